"""Caches clips: an entry says what a cut gave, and where in the packs its keyframes lie."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from referee_lab.footage.clips.clip import Clip, Cut
from referee_lab.footage.clips.packs import Packed, PackWriter
from referee_lab.footage.failures import NoGripperError
from referee_lab.storage.cache import PackedStore
from referee_lab.storage.files import sha256


class CutCache:
    """Keeps each cut's clips and keyframes. A damaged entry counts as missing."""

    def __init__(self, cache: Path) -> None:
        self._store = PackedStore(cache, "cuts")
        self._packs = PackWriter(PackedStore(cache, "packs").folder)

    def count(self, key: str, count: Callable[[], int]) -> int:
        """Return the cached number, or work it out and keep it."""
        if (known := self._store.get(key)) is None:
            self._store.put(key, known := str(count()).encode())
        return int(known)

    def cuts(self, key: str, cut: Callable[[], list[Cut]]) -> list[Cut]:
        """Return the cached cuts, or make and keep them. That an episode has no gripper is kept too."""
        for entry in self._store.versions(key):
            if (known := self._read(json.loads(entry))) is not None:
                return known
        try:
            made = [(clip, self._packs.append(frames)) for clip, frames in cut()]
        except NoGripperError as error:
            self._store.put(key, json.dumps(str(error)).encode())
            raise
        rows = [(clip.row(), frames.pack.name, frames.offset) for clip, frames in made]
        self._store.put(key, json.dumps(rows).encode())
        return list(made)

    def _read(self, entry: Any) -> list[Cut] | None:
        """Return an entry's cuts, or None if their pack is lost or damaged."""
        if isinstance(entry, str):
            raise NoGripperError(entry)
        cuts: list[Cut] = []
        for row, pack, offset in entry:
            clip = Clip(**row)
            try:
                frames = Packed.read(self._packs.folder / pack, offset, clip.sizes)
            except OSError:
                return None
            if list(map(sha256, frames)) != clip.sha256:
                return None
            cuts.append((clip, frames))
        return cuts
