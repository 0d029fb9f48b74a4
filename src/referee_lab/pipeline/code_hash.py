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
    read = [_read(script) for script in scripts]
    found = {name for name in modules if _file_of(name)}.union(*(imported for _, imported in read))
    waiting = list(found)
    while waiting:
        name = waiting.pop()
        own, imported = _read(_file_of(name))
        read.append((own, imported))
        if not name.startswith(_IMPORTS_CHANGE_NO_OUTPUT):
            waiting += imported - found
            found |= imported
    return digest(sorted(own for own, _ in read))[:16]


def whole_code_hash() -> str:
    """Hash the whole package, for the record of what made the results."""
    return code_digest(_SOURCE / "referee_lab")[:16]


@cache
def _file_of(module: str) -> Path | None:
    path = _SOURCE.joinpath(*module.split("."))
    return next((file for file in (path.with_suffix(".py"), path / "__init__.py") if file.is_file()), None)


@cache
def _read(file: Path) -> tuple[str, set[str]]:
    """Return the hash of a file and of the data folders that it names, and the modules that it imports."""
    source = file.read_text(encoding="utf-8")
    folders = [file.with_name(name) for name in _DATA_FOLDERS if f'"{name}' in source]
    imported = set()
    for module, names in _IMPORT.findall(_FOR_TYPES.sub("", source)):
        is_package = (found := _file_of(module)) and found.name == "__init__.py"
        inner = [f"{module}.{name}" for name in re.findall(r"\w+", names)] if is_package else []
        imported |= {name for name in [module, *inner] if _file_of(name)}
    data = [code_digest(folder) for folder in folders if folder.is_dir()]
    return digest(sha256(source.encode()), data), imported
