"""Notices the videos that were replaced after they were labelled, by their SHA-256."""

import re
from functools import cache

from referee_lab.footage.datasets.sources import Source
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest

HASH_DIGITS = 16
"""Of `Clip.source_hash`, in a label file's `video_hash` column."""
_HASH = re.compile(f"[0-9a-f]{{{HASH_DIGITS},}}")


def is_hash(cell: str) -> bool:
    """Tell whether a cell holds a hash. A spreadsheet may have made it a number, which says nothing."""
    return bool(_HASH.fullmatch(cell.lower()))


class VideoHashes:
    """Compares each video with its row's `video_hash` or, with none, with when the row was first read."""

    def __init__(self, source: Source) -> None:
        self.changed: dict[str, None] = {}
        """The videos that have changed since a row with no hash was first read."""
        self._is_local = source.root is not None
        self._store, self._key = (
            Store(source.cache, "labelled"),
            digest(str(source.root and source.root.resolve())),
        )
        self._first_seen: dict[str, str] = self._store.get_json(self._key) or {}
        self._known = len(self._first_seen)
        self.current = cache(
            lambda file: source.content_hash(file)[:HASH_DIGITS] if file and source.exists(file) else None
        )

    def contradicts(self, stated: str, file: str, row: tuple[object, ...]) -> bool:
        """Return whether the stated hash is another video's. With none, note in `changed` any change."""
        if is_hash(stated):
            return self.current(file) not in (None, stated.lower()[:HASH_DIGITS])
        if self._is_local and (now := self.current(file)):
            first = self._first_seen.setdefault(digest(file, *row)[:HASH_DIGITS], now)
            if first != now:
                self.changed[file] = None
        return False

    def save(self) -> None:
        """Remember the hashes of the videos that were labelled for the first time."""
        if len(self._first_seen) > self._known:
            self._store.put_json(self._key, self._first_seen)
