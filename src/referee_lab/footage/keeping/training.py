"""Writes the `lerobot-train` line for a dataset, or for some of its episodes."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path

from referee_lab.config import local_folder

MOST_LISTED = 200
"""More episodes than this are named by a file: one argument holds only about 20,000."""
_NO_UPLOADS = ("--policy.push_to_hub=false", "--trackio.push_to_hub=false")
# lerobot keeps times as float32, whose steps pass its tolerance of 0.1 ms in a long episode.
_LONG_SECONDS, _TOLERANCE_IF_LONG = 1000, "--tolerance_s=0.005"


def training_command(
    source: str,
    revision: str | None = None,
    episodes: Sequence[int | str] | Path | None = None,
    longest_seconds: float = 0,
    is_handed_on: bool = False,
) -> str:
    """Return a command that trains lerobot's ACT policy, and uploads nothing.

    Args:
        source: A folder or a Hub id.
        episodes: Their numbers, a JSON file that lists them, or None for all.
        is_handed_on: Whether others will read it. It then names no folder outside the working one.
    """
    place = _without_private_folders if is_handed_on else Path.resolve
    if folder := local_folder(source):
        words = [f"--dataset.repo_id=local/{folder.resolve().name}", f"--dataset.root={place(folder)}"]
    else:
        words = [f"--dataset.repo_id={source}", *([f"--dataset.revision={revision}"] if revision else [])]
    words = [shlex.quote(word) for word in words]
    if episodes is not None:
        # "include PATH" is how lerobot's parser, draccus, takes a value from a file.
        is_file = isinstance(episodes, Path)
        value = f"include {place(episodes)}" if isinstance(episodes, Path) else json.dumps(episodes)
        words.append(f"--dataset.episodes={shlex.quote(value if is_file else value.replace(' ', ''))}")
    if longest_seconds > _LONG_SECONDS:
        words.append(_TOLERANCE_IF_LONG)
    return " ".join(["lerobot-train", *words, "--policy.type=act", *_NO_UPLOADS])


def _without_private_folders(path: Path) -> Path:
    whole, here = path.resolve(), Path.cwd()
    return whole.relative_to(here) if whole.is_relative_to(here) else Path("/path/to", whole.name)
