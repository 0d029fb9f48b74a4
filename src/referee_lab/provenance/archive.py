"""The archive: the sealed results as one zip file. It is read in place and never unpacked."""

import re
import shutil
import stat
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.provenance.seal import write_seal, written_files
from referee_lab.provenance.seal_record import Lineage
from referee_lab.storage.checksums import SUMS, every_file
from referee_lab.storage.files import file_sha256, read_json, replacing, stays_inside
from referee_lab.storage.paths import Paths

# Replies compress about tenfold, and frames hardly at all.
MAX_EXPANSION = 100
_ALWAYS_ALLOWED = 100_000_000
_WORKING_PAGE = re.compile(r"(label(-[a-z0-9-]+)?|review)\.html")
"""These hold every column of a label file, and frames of routed footage, so they are not handed on."""


def archive_results(
    paths: Paths, cache: Path, archives: Path, config: Mapping[str, Any], lineage: Lineage
) -> Path:
    """Pack the results that are not outdated into the folder `archives`, and return the archive's path."""
    current = {rule: files for rule, files in written_files(paths).items() if rule not in lineage.outdated}
    packed = pack(paths, cache, config, current, lineage)
    return shelve(packed, archives, read_json(paths.results / "study.json")["content_id"])


def pack(
    paths: Paths,
    cache: Path,
    config: Mapping[str, Any] | None,
    written: Mapping[str, Mapping[str, str]],
    lineage: Lineage,
) -> Path:
    """Zip these files of the results under a seal of their own. `config` is as for `write_seal`."""
    kept = {
        rule: {name: known for name, known in files.items() if not _WORKING_PAGE.fullmatch(name)}
        for rule, files in written.items()
    }
    seal, packed = paths.work / "archive/seal", paths.work / "archive/archive.zip"
    write_seal(seal, paths.results.root, cache, config, kept, lineage)
    files = {name: paths.results / name for names in kept.values() for name in names}
    write_archive(files | {name: seal / name for name in every_file(seal)}, packed)
    shutil.rmtree(seal)
    return packed


def write_archive(files: Mapping[str, Path], destination: Path) -> None:
    """Write a zip file whose bytes depend only on the files' names and content."""
    with replacing(destination, "wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, path in sorted(files.items()):
            entry = zipfile.ZipInfo(name)  # Dated 1980, so that the same results give the same archive.
            entry.compress_type = zipfile.ZIP_STORED if name.endswith(".jpg") else zipfile.ZIP_DEFLATED
            entry.external_attr, entry.file_size = (stat.S_IFREG | 0o644) << 16, path.stat().st_size
            with path.open("rb") as source, archive.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


def shelve(archive: Path, folder: Path, content_id: str) -> Path:
    """Move an archive into `folder` under its content id, plus its own hash if that name is taken."""
    own = file_sha256(archive)
    names = (folder / f"{content_id}{suffix}.zip" for suffix in ("", f"-{own[:8]}", f"-{own}"))
    for name in names:
        if not name.exists():
            with replacing(name, "wb") as target, archive.open("rb") as source:
                shutil.copyfileobj(source, target)
        elif file_sha256(name) != own:
            continue
        archive.unlink()
        return name
    raise UserError(f"{folder} holds other files under every name of this archive. Move them away.")


@contextmanager
def open_sealed(path: Path) -> Iterator[tuple[Traversable, list[str]]]:
    """Open a results folder or an archive, and give its root and the names of all its files."""
    if path.is_dir():
        yield path, every_file(path)
        return
    if not path.is_file():
        raise UserError(f"{path}: there is no such file or folder. Give an archive or a results folder.")
    try:
        archive = zipfile.ZipFile(path)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise UserError(
            f"{path} is not a whole zip archive. Copy it again, or give a results folder."
        ) from None
    with archive:
        entries = [entry for entry in archive.infolist() if not entry.is_dir()]
        for entry in entries:
            if not stays_inside(entry.filename) or stat.S_ISLNK(entry.external_attr >> 16):
                raise UserError(f"{path}: {entry.filename!r} leads outside the archive. Do not unpack it.")
        names = sorted(entry.filename for entry in entries)
        if len(set(names)) < len(names):
            raise UserError(f"{path} holds two files under one name. Ask for a fresh archive.")
        if sum(entry.file_size for entry in entries) > max(
            _ALWAYS_ALLOWED, MAX_EXPANSION * path.stat().st_size
        ):
            raise UserError(
                f"{path} expands more than {MAX_EXPANSION} times, which no study does. Do not unpack it."
            )
        # Zipping a results folder by hand puts its name in front of everything.
        prefix = min(
            (name.removesuffix(SUMS) for name in names if name.split("/")[-1] == SUMS), key=len, default=""
        )
        yield zipfile.Path(archive, prefix), [name.removeprefix(prefix) for name in names]
