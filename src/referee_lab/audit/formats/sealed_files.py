"""Which files the seal of an audit covers, in each format."""

from pathlib import Path

from referee_lab.audit.store.folder import AuditFolder
from referee_lab.storage.files import file_sha256


def added_by_later_formats(folder: AuditFolder) -> list[Path]:
    """List the files that today's format has, and the folder's own lacks. There, they are someone else's."""
    added_by = {2: [folder.stretches, folder.keep, folder.measures, folder.timeline], 3: [folder.verdicts]}
    stored = folder.stated()["format"]
    return [path for version, paths in added_by.items() if version > stored for path in paths]


def covered_files(folder: AuditFolder) -> list[Path]:
    """List the files in the folder that its seal covers."""
    later = added_by_later_formats(folder)
    return [path for path in folder.ours() if path.is_file() and path not in later]


def covered_hashes(folder: AuditFolder) -> dict[str, str]:
    """Hash the files that the seal covers, by their paths within the folder."""
    return {path.relative_to(folder.root).as_posix(): file_sha256(path) for path in covered_files(folder)}
