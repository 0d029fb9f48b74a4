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
) -> str:
    """Return a command that trains lerobot's ACT policy, and uploads nothing.

    Args:
        source: A folder or a Hub id.
        episodes: Their numbers, a JSON file that lists them, or None for all.
    """
    if folder := local_folder(source):
        words = [f"--dataset.repo_id=local/{folder.resolve().name}", f"--dataset.root={folder.resolve()}"]
    else:
        words = [f"--dataset.repo_id={source}", *([f"--dataset.revision={revision}"] if revision else [])]
    words = [shlex.quote(word) for word in words]
    if episodes is not None:
        # "include PATH" is how lerobot's parser, draccus, takes a value from a file.
        is_file = isinstance(episodes, Path)
        value = f"include {episodes.resolve()}" if isinstance(episodes, Path) else json.dumps(episodes)
        words.append(f"--dataset.episodes={shlex.quote(value if is_file else value.replace(' ', ''))}")
    if longest_seconds > _LONG_SECONDS:
        words.append(_TOLERANCE_IF_LONG)
    return " ".join(["lerobot-train", *words, "--policy.type=act", *_NO_UPLOADS])
