"""Reading a study's file for a command that needs it before Snakemake starts."""

from pathlib import Path
from typing import Any

import yaml

from referee_lab.config import Study
from referee_lab.config.study import DEFAULT_CONFIG
from referee_lab.errors import UserError
from referee_lab.pipeline.loading import load_study

__all__ = ["DEFAULT_CONFIG", "read_config", "read_study"]


def read_config(path: Path) -> dict[str, Any]:
    """Read a study's YAML file, without validating its keys."""
    if not path.is_file():
        raise UserError(
            f"there is no study at {path}, which starts at {Path.cwd()}. Name one with --configfile, "
            "or begin one with `referee-lab audit` or `referee-lab init`."
        )
    try:
        config = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}. Correct it.") from None
    if not isinstance(config, dict):
        raise UserError(f"{path} holds no study. config/README.md describes its keys.")
    return config


def read_study(path: Path) -> Study:
    """Read and check a study's config file."""
    return load_study(read_config(path), [path])
