"""A segment of the cache: a file of records that one process appends to, and its index.

A record is `_FRAME` and then the bytes that its checksum covers: `_HEAD` and the payload. Records never
change, so any process may index a segment, even one that is still growing or whose writer was killed.
The index, beside it, is `_INDEX_HEAD` and then a sorted `PLACE` for each record.
"""

import os
import struct
import time
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from referee_lab.storage.files import replacing

SUFFIX = ".records"
PREFIX_BYTES = 8
PLACE = struct.Struct(f">{PREFIX_BYTES}sI")
"""The start of a record's key, and the record's offset."""
_MARK = b"\xf7rl2"
_FRAME = struct.Struct(">4sII")  # The mark, and the size and CRC-32 of what follows.
_HEAD = struct.Struct(">32sQ")  # The key, and when it was written, in nanoseconds.
_INDEX_HEAD = struct.Struct(">QII")  # The segment's bytes that it covers, and its places' size and CRC-32.
_MOST_UNINDEXED_BYTES = 64 * 1024


class Record(NamedTuple):
    """One entry of a segment. Records sort by when they were written."""

    written: int
    key: bytes
    payload: bytes


def pack_record(key: bytes, payload: bytes) -> bytes:
    """Return an entry's bytes, stamped with the time and a checksum."""
    body = _HEAD.pack(key, time.time_ns()) + payload
    return _FRAME.pack(_MARK, len(body), zlib.crc32(body)) + body


def _unpack_record(data: bytes, start: int) -> Record | None:
    """Return the record that starts there, or None if it is damaged or incomplete."""
    if len(data) < start + _FRAME.size + _HEAD.size:
        return None
    _, size, checksum = _FRAME.unpack_from(data, start)
    body = data[start + _FRAME.size : start + _FRAME.size + size]
    if len(body) != size or size < _HEAD.size or zlib.crc32(body) != checksum:
        return None
    key, written = _HEAD.unpack_from(body)
    return Record(written, key, body[_HEAD.size :])


def read_record(segment: Path, offset: int) -> Record | None:
    """Return the record at an offset, or None if it is damaged or gone."""
    with suppress(OSError, struct.error), segment.open("rb", buffering=0) as file:
        frame = os.pread(file.fileno(), _FRAME.size, offset)
        size = min(_FRAME.size + _FRAME.unpack(frame)[1], os.fstat(file.fileno()).st_size)
        return _unpack_record(os.pread(file.fileno(), size, offset), 0)
    return None


def scan(segment: Path, start: int) -> tuple[bytes, int]:
    """Return the places of the sound records from `start` on, and where the last of them ends."""
    with segment.open("rb") as file:
        file.seek(start)
        data = file.read()
    places, end, at = bytearray(), 0, 0
    while (at := data.find(_MARK, at)) >= 0:
        if record := _unpack_record(data, at):
            places += PLACE.pack(record.key[:PREFIX_BYTES], start + at)
            at = end = at + _FRAME.size + _HEAD.size + len(record.payload)
        else:
            at += 1  # The next mark may be the next record's.
    return bytes(places), start + end


def _index_of(segment: Path) -> Path:
    return segment.with_suffix(".index")


def index_extent(segment: Path) -> tuple[int, int]:
    """Return how many records the index lists, and how many bytes it covers. This reads only its head."""
    with suppress(OSError, struct.error), _index_of(segment).open("rb", buffering=0) as file:
        covered, size, _ = _INDEX_HEAD.unpack(file.read(_INDEX_HEAD.size))
        if os.fstat(file.fileno()).st_size == _INDEX_HEAD.size + size and covered <= segment.stat().st_size:
            return size // PLACE.size, covered
    return 0, 0


def read_index(segment: Path) -> tuple[bytes, int]:
    """Return the index's places, and how many bytes they cover. A damaged index is removed, and is empty."""
    with suppress(OSError, struct.error):
        data = _index_of(segment).read_bytes()
        covered, _, checksum = _INDEX_HEAD.unpack_from(data)
        if _index_checksum(places := data[_INDEX_HEAD.size :], covered) == checksum:
            return places, covered
        _index_of(segment).unlink()
    return b"", 0


def _index_checksum(places: bytes, covered: int) -> int:
    return zlib.crc32(places, covered % 2**32)


def search_index(segment: Path, prefix: bytes) -> Iterator[int]:
    """Yield the offsets of the records whose key starts so, by a binary search on the disk."""
    with suppress(OSError), _index_of(segment).open("rb", buffering=0) as file:

        def place_at(start: int) -> bytes:
            return os.pread(file.fileno(), PLACE.size, start)

        starts = range(_INDEX_HEAD.size, os.fstat(file.fileno()).st_size - PLACE.size + 1, PLACE.size)
        for place in map(place_at, starts[bisect_left(starts, prefix, key=place_at) :]):
            if not place.startswith(prefix):
                return
            yield PLACE.unpack(place)[1]


def update_index(segment: Path) -> None:
    """Index the records that are not yet, unless they are few. A cache that is read-only does without."""
    with suppress(OSError):
        if segment.stat().st_size - index_extent(segment)[1] <= _MOST_UNINDEXED_BYTES:
            return
        with replacing(_index_of(segment), "wb") as file:
            known, covered = read_index(segment)
            new, covered = scan(segment, covered)
            places = b"".join(PLACE.pack(*place) for place in sorted(PLACE.iter_unpack(known + new)))
            file.write(_INDEX_HEAD.pack(covered, len(places), _index_checksum(places, covered)) + places)
