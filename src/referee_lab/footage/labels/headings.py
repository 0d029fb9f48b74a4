"""The table of column headings that give a time span, matched without regard to case or separators."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Literal

Role = Literal["start", "end", "duration", "span"]
FRAMES = 0.0
"""As a unit. Every other unit is its length in seconds."""
UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["frame", "frames"], FRAMES),
}
_SUFFIXES = {
    "": 1.0,
    **UNITS,
    **{f"in{name}": unit for name, unit in UNITS.items()},
    # Notes on the form, such as ELAN's "ss.msec" and "hh:mm:ss.ms".
    **dict.fromkeys(["ssmsec", "hhmmssms", "hhmmss", "hmmss", "mmss"], 1.0),
    **dict.fromkeys(["frameidx", "frameindex", "frameid", "framenumber", "frameno"], FRAMES),
}
# A word of the left list pairs only with one of the right list beside it.
_WORD_PAIRS = [
    (["start", "begin"], ["end", "stop", "finish"]),
    (["from"], ["to", "until"]),
    (["in"], ["out"]),
    (["onset"], ["offset"]),
    (["t0"], ["t1"]),
]
_FORMS = ["{}", "{}time", "{}timestamp", "time{}", "timestamp{}", "t{}"]
SCOPES = ["", "segment", "temporalsegment", "action", "event", "video", "clip"]
"""Prefixes. A start pairs only with an end that has the same."""
_DURATIONS = ["duration", "dur", "length", "len"]
_WHOLE_SPANS = ["segment", "span", "range", "timerange", "timespan", "interval", "temporalcoordinates"]


@dataclass(frozen=True)
class Meaning:
    """What a heading says of its column: which edge of a span it gives, and in which unit."""

    role: Role
    unit: float
    words: int = 0
    """Its place in the table of word pairs."""
    scope: str = ""
    inclusive: bool = False
    """Whether it is the span's last frame, and not the first after it."""


def _meanings() -> Iterator[tuple[str, Meaning]]:
    roles: tuple[Role, Role] = "start", "end"
    for place, pair in enumerate(_WORD_PAIRS):
        for role, words in zip(roles, pair, strict=True):
            for word in words:
                yield f"frame{word}", Meaning(role, FRAMES, place)
                for form, (suffix, unit) in itertools.product(_FORMS, _SUFFIXES.items()):
                    yield form.format(word) + suffix, Meaning(role, unit, place)
    for suffix, unit in _SUFFIXES.items():
        yield from ((word + suffix, Meaning("duration", unit)) for word in _DURATIONS)
        yield from ((word + suffix, Meaning("span", unit)) for word in _WHOLE_SPANS)
        if unit == FRAMES:
            yield f"first{suffix}", Meaning("start", FRAMES)
            yield f"last{suffix}", Meaning("end", FRAMES, inclusive=True)
    yield from ((name, Meaning("duration", FRAMES)) for name in ("numframes", "nframes", "framecount"))


@cache
def _table() -> dict[str, Meaning]:
    return dict(_meanings())


def plain_heading(heading: str) -> str:
    """Return a heading's letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", heading.lower().replace("\N{MICRO SIGN}", "u"))


def meaning_of(heading: str) -> Meaning | None:
    """Look a heading up in the table. Return None for one that it does not hold."""
    plain = plain_heading(heading)
    for scope in SCOPES:
        if plain.startswith(scope) and (found := _table().get(plain.removeprefix(scope))):
            return Meaning(found.role, found.unit, found.words, scope, found.inclusive)
    return None
