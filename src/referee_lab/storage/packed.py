"""The shelves of the cache that hold an entry for each clip, in few files and with no lock.

Each writer appends to segments of its own, so machines can share them over a network file system. SQLite,
LMDB and their like need locks there.
"""

import os
import struct
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from referee_lab.storage import segments
from referee_lab.storage.segments import PLACE, PREFIX_BYTES

_SEGMENT_BYTES = 64 * 1024 * 1024
_SLOT = struct.Struct(f">{PREFIX_BYTES}sII")  # The start of a key, its segment's number and its offset.
_BUCKET_BYTES = 2
# One search of an index on the disk takes as long as loading this many of its places.
_PLACES_PER_SEARCH = 50
# Looking for what other jobs have added takes at most this share of the time.
_SHARE_SPENT_LOOKING = 0.02
_LONGEST_SECONDS_BLIND = 5


@dataclass(eq=False)
class _Segment:
    path: Path
    number: int
    known_bytes: int
    """Every record before this offset is in the table, or in an index that is still searched on the disk."""


class PackedFolder:
    """Payloads by key, in a folder of segments. Nothing is replaced: a key may gain further payloads.

    An index stays on the disk until searching it has cost as much as loading it would. So a small study
    reads little of a large cache.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._segments: list[_Segment] = []
        self._by_name: dict[str, _Segment] = {}
        self._searches_left: dict[_Segment, int] = {}
        # Slots end to end take 16 bytes an entry, where a dict would take a hundred.
        self._table: defaultdict[bytes, bytearray] = defaultdict(bytearray)
        self._next_look = 0.0
        self._own: _Segment | None = None
        self._own_process = 0

    def payloads(self, key: str) -> list[bytes]:
        """Return the key's sound payloads, oldest first."""
        hashed = sha256(key.encode()).digest()
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._look_for_new_records()
            places = set(self._places(hashed[:PREFIX_BYTES]))
        records = (segments.read_record(self._segments[number].path, offset) for number, offset in places)
        return [record.payload for record in sorted(filter(None, records)) if record.key == hashed]

    def append(self, key: str, payload: bytes) -> None:
        """Add a payload under the key, at the end of this writer's own segment."""
        hashed = sha256(key.encode()).digest()
        with self._lock:
            own = self._own_segment()
            # Closing the file is what makes a network file system store it, and show it to other machines.
            with own.path.open("ab") as file:
                offset = file.tell()
                size = file.write(segments.pack_record(hashed, payload))
            self._add(own, PLACE.pack(hashed[:PREFIX_BYTES], offset))
            own.known_bytes = offset + size

    def is_empty(self) -> bool:
        return not any(file.stat().st_size for file in self._folder.glob(f"*{segments.SUFFIX}"))

    def _own_segment(self) -> _Segment:
        """Return the segment to append to: a new one if the last is full, deleted or a parent process's."""
        if (own := self._own) and self._own_process == os.getpid() and own.path.exists():
            if own.known_bytes < _SEGMENT_BYTES:
                return own
            segments.update_index(own.path)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._own, self._own_process = self._register(os.urandom(8).hex() + segments.SUFFIX), os.getpid()
        weakref.finalize(self, segments.update_index, self._own.path.absolute())
        return self._own

    def _register(self, name: str) -> _Segment:
        self._by_name[name] = segment = _Segment(self._folder / name, len(self._segments), 0)
        self._segments.append(segment)
        return segment

    def _look_for_new_records(self) -> None:
        began, sizes = time.monotonic(), {}
        with suppress(OSError), os.scandir(self._folder) as files:
            for file in files:
                if file.name.endswith(segments.SUFFIX):
                    with suppress(OSError):
                        sizes[file.name] = file.stat().st_size
        pause = min((time.monotonic() - began) / _SHARE_SPENT_LOOKING, _LONGEST_SECONDS_BLIND)
        for name, size in sizes.items():
            if (segment := self._by_name.get(name)) is None:
                segments.update_index((segment := self._register(name)).path)
                records, segment.known_bytes = segments.index_extent(segment.path)
                if records:
                    self._searches_left[segment] = records // _PLACES_PER_SEARCH
            if size > segment.known_bytes:
                self._scan(segment)
        self._next_look = time.monotonic() + pause

    def _scan(self, segment: _Segment) -> None:
        with suppress(OSError):
            places, segment.known_bytes = segments.scan(segment.path, segment.known_bytes)
            self._add(segment, places)

    def _add(self, segment: _Segment, places: bytes) -> None:
        for prefix, offset in PLACE.iter_unpack(places):
            self._table[prefix[:_BUCKET_BYTES]] += _SLOT.pack(prefix, segment.number, offset)

    def _places(self, prefix: bytes) -> Iterator[tuple[int, int]]:
        """Yield the segment and the offset of each record whose key starts so."""
        for segment, left in list(self._searches_left.items()):
            if left:
                self._searches_left[segment] -= 1
                yield from ((segment.number, at) for at in segments.search_index(segment.path, prefix))
            else:
                del self._searches_left[segment]
                places, segment.known_bytes = segments.read_index(segment.path)
                self._add(segment, places)
                self._scan(segment)  # This is all of it, if the index was damaged.
        slots, at = self._table.get(prefix[:_BUCKET_BYTES], b""), -1
        while (at := slots.find(prefix, at + 1)) >= 0:
            if at % _SLOT.size == 0:
                yield _SLOT.unpack_from(slots, at)[1:]
