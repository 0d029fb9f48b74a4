"""Reads the NAL unit headers of an H.264 or HEVC packet, without decoding it."""

import re
from collections.abc import Iterator

# Where the avcC and hvcC records keep the size of the length that precedes each unit.
_LENGTH_SIZE_AT = {"h264": 4, "hevc": 21}
_H264_SLICE, _H264_IDR, _H264_ASIDES = 1, 5, (6, 9, 12)
_HEVC_LEAVES, _HEVC_IDR, _HEVC_ASIDES = (0, 2, 4, 6, 8), (19, 20), (35, 38, 39, 40, 62)


class Bitstream:
    """Tells a stream's packets apart. Of another codec, and of a malformed packet, it knows nothing."""

    def __init__(self, codec: str, extradata: bytes | None) -> None:
        self._codec, self.known = codec, codec in _LENGTH_SIZE_AT
        place, record = _LENGTH_SIZE_AT.get(codec, 0), extradata or b""
        self._length_size = (record[place] & 3) + 1 if record[:1] == b"\1" and len(record) > place else None
        self._top_layer = 0

    def _headers(self, data: memoryview) -> Iterator[tuple[int, int]]:
        if self._length_size is None:
            yield from ((unit[1][0], unit[1][1]) for unit in re.finditer(b"\0\0\1(..)", data, re.DOTALL))
            return
        place = 0
        while (start := place + self._length_size) + 2 <= len(data):
            yield data[start], data[start + 1]
            place = start + int.from_bytes(data[place:start])

    def starts_afresh(self, data: memoryview) -> bool:
        """Tell whether the packet is an IDR frame, past which nothing refers back."""
        if self._codec == "h264":
            return any(first & 31 == _H264_IDR for first, _ in self._headers(data))
        return any(first >> 1 in _HEVC_IDR for first, _ in self._headers(data))

    def is_leaf(self, data: memoryview) -> bool:
        """Tell whether no other frame refers to this one. Ask about the packets in their order."""
        if self._codec == "h264":
            # With a nal_ref_idc of 0, the first byte is the unit's type alone.
            return {first for first, _ in self._headers(data) if first not in _H264_ASIDES} == {_H264_SLICE}
        if self._codec != "hevc":
            return False
        units = {(a >> 1, b & 7) for a, b in self._headers(data) if a >> 1 not in _HEVC_ASIDES}
        # A frame that its own temporal layer does not refer to may still serve a higher one.
        self._top_layer = max([self._top_layer, *(layer for _, layer in units)])
        return bool(units) and all(kind in _HEVC_LEAVES and layer == self._top_layer for kind, layer in units)
