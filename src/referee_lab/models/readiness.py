"""Whether the software that a model needs is installed."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from referee_lab.errors import MissingExtraError


def search_path() -> str:
    """Return PATH, with the programs of the environment that runs the pipeline, activated or not."""
    return os.environ.get("PATH", "") + os.pathsep + str(Path(sys.executable).parent)


def program_path(program: str) -> str | None:
    """Find a program on PATH, or beside this Python."""
    return shutil.which(program, path=search_path())


def require_packages(purpose: str, *packages: str) -> None:
    """Refuse `purpose` unless these packages of the `local` extra are installed."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise MissingExtraError(purpose, package, "local")


def missing_package(error: Exception) -> str | None:
    """Return the optional package whose lack made transformers fail. It names one only in prose."""
    named = (package for package in ("timm", "torchvision", "num2words") if package in str(error).lower())
    return next((package for package in named if importlib.util.find_spec(package) is None), None)


def require_torch(purpose: str) -> None:
    require_packages(purpose, "torch", "transformers")
