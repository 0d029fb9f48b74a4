"""SHA256SUMS, in the form that `sha256sum -c` reads."""

import os
import re
from collections.abc import Mapping
from importlib.resources.abc import Traversable
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.storage.files import replacing

SUMS = "SHA256SUMS"


def every_file(root: Path) -> list[str]:
    """List the files under a folder, hidden ones too. A link to a folder is listed, not followed."""
    found = []
    for parent, folders, names in os.walk(root):
        prefix = "" if parent == str(root) else os.path.relpath(parent, root) + "/"
        found += [prefix + name for name in [*names, *(f for f in folders if Path(parent, f).is_symlink())]]
    return sorted(found)


def write_sums(root: Path, hashes: Mapping[str, str]) -> None:
    """Write a folder's SHA256SUMS."""
    write_sums_to(root / SUMS, hashes)


def write_sums_to(path: Path, hashes: Mapping[str, str]) -> None:
    """Write hashes by name to a file of that form."""
    with replacing(path) as file:
        file.writelines(f"{hashes[name]}  {name}\n" for name in sorted(hashes))


def read_sums(file: Traversable) -> dict[str, str]:
    """Read a SHA256SUMS file as hashes by name."""
    hashes = {}
    with file.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            if entry := re.fullmatch(r"([0-9a-f]{64}) [ *](.+?)\r?\n?", line.decode(errors="replace")):
                hashes[entry[2]] = entry[1]
            elif line.strip():
                raise UserError(f"{SUMS}, line {number} is damaged. Restore it, or run the `seal` target.")
    return hashes


def compare_sums(sealed: Mapping[str, str], found: Mapping[str, str]) -> list[str]:
    """Name each file that is changed, missing or extra, going by its sealed hash and the one found."""
    lines = []
    for name in sorted({name for name, _ in sealed.items() ^ found.items()}):
        kind = "extra" if name not in sealed else "missing" if name not in found else "changed"
        lines.append(f"{kind}: {name if name.isprintable() else ascii(name)}")
    return lines
