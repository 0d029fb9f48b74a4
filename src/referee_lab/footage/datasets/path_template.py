"""Fills in and matches the paths that a LeRobot dataset declares, whatever it calls their fields."""

import re
import string
from collections.abc import Mapping
from pathlib import PurePosixPath

from referee_lab.footage.datasets.sources import Source

_FIELD_WORDS = {"chunk": "chunk", "file": "file", "episode": "episode", "key": "camera", "cam": "camera"}
Numbers = dict[str, int]
"""A file's "chunk", "file" or "episode" numbers."""


def inside(path: str) -> str:
    """Return the path, or refuse it if it leads out of the dataset."""
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError(f"the path {path} leads out of the dataset")
    return path


class PathTemplate:
    """Reads a path with fields, each understood by the word before it or else by those in its name."""

    def __init__(self, template: str, camera: str) -> None:
        self._parts: list[tuple[str, str | None, str]] = []
        self._camera = camera
        for text, name, form, _ in string.Formatter().parse(template):
            kind = None
            if name is not None:
                before = re.search(r"(chunk|file)[-_]$", text)
                hints = [before[1]] if before else [name.lower(), text.rpartition("/")[2].lower()]
                kinds = [kind for hint in hints for word, kind in _FIELD_WORDS.items() if word in hint]
                if not kinds:
                    raise ValueError(
                        f"{{{name}}} in the path {template} is no chunk, file, episode or camera"
                    )
                kind = kinds[0]
            self._parts.append((text, kind, form or ""))
        self.numbers = {kind for _, kind, _ in self._parts if kind and kind != "camera"}

    def path(self, numbers: Mapping[str, int]) -> str:
        """Fill in the fields."""
        values = {**numbers, "camera": self._camera}
        return inside(
            "".join(text + (format(values[kind], form) if kind else "") for text, kind, form in self._parts)
        )

    def existing(self, source: Source) -> list[Numbers]:
        """List the numbers of each file that fits, in order."""
        fields = {None: "", "camera": re.escape(self._camera)}
        pattern = re.compile(
            "".join(re.escape(text) + fields.get(kind, r"(\d+)") for text, kind, _ in self._parts)
        )
        kinds = [kind for _, kind, _ in self._parts if kind and kind != "camera"]
        paths = source.list(inside(self._parts[0][0]).rpartition("/")[0])
        found = sorted([*map(int, match.groups())] for match in map(pattern.fullmatch, paths) if match)
        return [dict(zip(kinds, row, strict=True)) for row in found]
