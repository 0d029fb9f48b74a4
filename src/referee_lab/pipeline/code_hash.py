"""Hashes the code that a rule's script uses, since Snakemake watches the script alone."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from referee_lab.storage.files import code_digest, digest, sha256

_SOURCE = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *from (referee_lab[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_FOR_TYPES = re.compile(r"^if TYPE_CHECKING:\n(    .*\n)+", re.MULTILINE)
_DATA_FOLDERS = ("templates", "static", "package")
_IMPORTS_CHANGE_NO_OUTPUT = ("referee_lab.pipeline.settings.", "referee_lab.provenance.safekeeping")
"""What the settings' imports work out is in the settings. Safekeeping only copies earlier results."""


def code_hash(scripts: Iterable[Path], modules: Iterable[str] = ()) -> str:
    """Hash these scripts and modules, and every module of ours that they import, directly or not."""
    files = set(scripts)
    found = set(modules).union(*map(imported_modules, files))
    waiting = list(found)
    while waiting:
        if file := _file_of(name := waiting.pop()):
            files.add(file)
            if not name.startswith(_IMPORTS_CHANGE_NO_OUTPUT):
                waiting += imported_modules(file) - found
                found |= imported_modules(file)
    return digest(sorted(map(_own_hash, files)))[:16]


def whole_code_hash() -> str:
    """Hash the whole package, for the record of what made the results."""
    return code_digest(_SOURCE / "referee_lab")[:16]


@cache
def _file_of(module: str) -> Path | None:
    path = _SOURCE.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def imported_modules(file: Path) -> frozenset[str]:
    """Name the modules of ours that a file imports when it runs. Parsing every file would slow each plan."""
    imported = set()
    for module, names in _IMPORT.findall(_FOR_TYPES.sub("", file.read_text(encoding="utf-8"))):
        is_package = (found := _file_of(module)) and found.name == "__init__.py"
        inner = [f"{module}.{name}" for name in re.findall(r"\w+", names)] if is_package else []
        imported |= {name for name in [module, *inner] if _file_of(name)}
    return frozenset(imported)


@cache
def _own_hash(file: Path) -> str:
    """Hash a file, with the folders of data beside it that it names."""
    source = file.read_text(encoding="utf-8")
    folders = [file.with_name(name) for name in _DATA_FOLDERS if f'"{name}' in source]
    return digest(sha256(source.encode()), [code_digest(folder) for folder in folders if folder.is_dir()])
