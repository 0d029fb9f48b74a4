"""Guards the folder of an export, by a record of which files in it are ours to replace."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.storage.files import read_json, write_json

RECORD = "meta/referee-lab.json"
_FORMAT = 3
# Format 1 lists no files. These are the ones that lerobot writes.
_LEROBOT_FILE = re.compile(
    r"meta/(info\.json|stats\.json|tasks\.parquet)"
    r"|(meta/episodes|data)/chunk-\d+/file-\d+\.parquet|videos/[^/]+/chunk-\d+/file-\d+\.mp4"
)


def _sizes(folder: Path) -> Iterator[tuple[str, int]]:
    """List the size of each file but the record. Hidden files and links count too."""
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for path in (Path(parent, name) for name in sorted(files + links)):
            if (name := path.relative_to(folder).as_posix()) != RECORD:
                yield name, path.lstat().st_size


def write_record(
    folder: Path,
    parts: Sequence[tuple[int | str, range | None]],
    left_out: Mapping[int | str, str],
    changed: Mapping[int | str, Sequence[str]],
) -> None:
    """Record each episode's source and frames, what was left out or changed, and the files written."""
    record: dict[str, object] = {
        "format": _FORMAT,
        "source_episodes": [episode for episode, _ in parts],
        "left_out": [{"episode": episode, "reason": reason} for episode, reason in left_out.items()],
        "changed": [{"episode": episode, "changes": changes} for episode, changes in changed.items()],
    }
    if any(frames for _, frames in parts):
        record["source_frames"] = [
            frames and {"first_frame": frames[0], "last_frame": frames[-1]} for _, frames in parts
        ]
    write_json(folder / RECORD, record | {"files": dict(sorted(_sizes(folder)))})


def _foreign_files(folder: Path) -> list[str]:
    record = read_json(folder / RECORD)
    if record["format"] == 1:
        return [name for name, _ in _sizes(folder) if not _LEROBOT_FILE.fullmatch(name)]
    return [name for name, size in _sizes(folder) if record["files"].get(name) != size]


def check_destination(destination: Path, root: Path | None) -> None:
    """Refuse a folder that overlaps the source, or holds anything but an earlier export."""
    target = destination.resolve()
    if root and (target.is_relative_to(root.resolve()) or root.resolve().is_relative_to(target)):
        raise UserError(f"export.path ({destination}) overlaps the source. Choose a folder outside it.")
    if not target.exists() or (target.is_dir() and not any(target.iterdir())):
        return
    try:
        foreign = _foreign_files(target)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"export.path ({destination}) holds files that are no earlier export. Choose another."
        ) from None
    if foreign:
        more = f" and {len(foreign) - 5} more" if len(foreign) > 5 else ""
        raise UserError(
            f"export.path ({destination}) holds {', '.join(foreign[:5])}{more}, which the export did not "
            "write like that. A new export replaces the whole folder: move them out, or choose another."
        )
