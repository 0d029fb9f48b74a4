"""Caches clips: an entry says what a cut gave, and where in the packs its keyframes lie."""

from collections.abc import Callable
from pathlib import Path

from referee_lab.footage.clips.clip import Clip, Cut
from referee_lab.footage.clips.packs import Packed, PackWriter
from referee_lab.footage.failures import NoGripperError
from referee_lab.storage.cache import Store
from referee_lab.storage.files import sha256


class CutCache:
    """Keeps each cut's clips and keyframes. A damaged entry counts as missing."""

    def __init__(self, cache: Path) -> None:
        self._store = Store(cache, "cuts")
        self._packs = PackWriter(Store(cache, "packs").folder)

    def count(self, key: str, count: Callable[[], int]) -> int:
        """Return the cached number, or work it out and keep it."""
        return int(self._store.get_json(key) or self._store.keep_first(key, count()))

    def cuts(self, key: str, cut: Callable[[], list[Cut]]) -> list[Cut]:
        """Return the cached cuts, or make and keep them. That an episode has no gripper is kept too."""
        if (known := self._known(key)) is not None:
            return known
        try:
            made = [(clip, self._packs.append(frames)) for clip, frames in cut()]
        except NoGripperError as error:
            self._store.put_json(key, str(error))
            raise
        self._store.put_json(key, [(clip.row(), frames.pack.name, frames.offset) for clip, frames in made])
        return list(made)

    def _known(self, key: str) -> list[Cut] | None:
        """Read an entry's cuts. None if there is none, or its pack is lost or damaged."""
        if (entry := self._store.get_json(key)) is None:
            return None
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
