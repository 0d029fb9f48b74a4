"""Which columns of a label file give a row's time span, in which unit, whatever the tool called them."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from referee_lab.errors import UserError
from referee_lab.storage.tables import TableRow

Role = Literal["start", "end", "duration", "both"]
_ROLES: dict[str, Role] = {
    **dict.fromkeys(["start", "begin", "beginning", "from", "in", "onset", "first", "t0"], "start"),
    **dict.fromkeys(["end", "stop", "finish", "to", "until", "out", "last"], "end"),
    **dict.fromkeys(["duration", "dur", "length", "len", "num", "n", "count"], "duration"),
}
_FRAMES = 0.0
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "msecs", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["frame", "frames"], _FRAMES),
}
_MOMENTS = {"time", "times", "timestamp", "timestamps", "timecode", "ts", "t", "tc", "offset", "at", "point"}
_SPANS = {"clip", "segment", "span", "range", "interval", "window", "action", "event", "label", "temporal"}
_ORDINALS = {"index", "idx", "number", "no", "id"}
_GLUED = re.compile(f"(.*?)(start|begin|end|stop|duration)(|{'|'.join([*_UNITS, *_MOMENTS])})")
_TIME = r"\d[\d:.]*(?:[a-z]{1,3})?"
_PAIR = re.compile(
    rf"[\[(]?\s*({_TIME})\s*(?:-+>?|\N{{EN DASH}}|to|\.\.|[,;]\s|(?<=\d),(?=.*[\])]))\s*({_TIME})\s*[\])]?"
)
_NUMERIC = re.compile(r"[\[({]*(['\"]\w+['\"]: *)?-?\.?\d.*", re.DOTALL)
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")


@dataclass(frozen=True)
class Column:
    heading: str
    role: Role
    unit: float = 1.0
    """In seconds, or `_FRAMES`."""
    rank: int = 0
    """Of the columns with one role, a row takes the lowest that it fills."""
    inclusive: bool = False


def _words(heading: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower().replace("\N{MICRO SIGN}", "u")
    # A note on the form, as in "start (hh:mm:ss)", and the "in" of "start in seconds" say nothing.
    words = re.findall(r"[a-z0-9]+", re.sub(r"\b[hms]+(:[hms]+)+(\.\w+)?|(?<=\w)[ _]in(?=[ _])", " ", spaced))
    glued = [(word, _GLUED.fullmatch(word)) for word in words]
    known = {"", *_MOMENTS, *_SPANS, *_UNITS}
    return [part for word, m in glued for part in (m.groups() if m and m[1] in known else [word]) if part]


def _understood(heading: str, roles: dict[str, Role]) -> Column | None:
    words = _words(heading)
    named = {roles[word] for word in words if word in roles}
    units = {_UNITS[word] for word in words if word in _UNITS}
    filler = {*_MOMENTS, *_SPANS, *(_ORDINALS if _FRAMES in units else ())}
    if not words or len(named) > 1 or len(units) > 1 or set(words) - {*roles, *_UNITS, *filler}:
        return None
    unit = next(iter(units), 1.0)
    if {"n", "num", "count"} & set(words) and unit != _FRAMES:
        return None
    rank = 0 if words in (["start"], ["end"]) else 2 if unit == _FRAMES else 1
    return Column(heading, next(iter(named), "both"), unit, rank, unit == _FRAMES and "last" in words)


def _resembles(heading: str) -> str | None:
    words = _words(heading)
    roles = [_ROLES[word] for word in words if word in ("start", "begin", "end", "stop")]
    return next(iter(roles + difflib.get_close_matches(heading.lower(), ["start", "end"], 1, 0.8)), None)


class SpanColumns:
    def __init__(self, place: str, headings: Iterable[str]) -> None:
        self._place, headings = place, list(headings)
        # Pairs in which a word changes its meaning: onset and offset, t0 and t1, t1 and t2.
        said, roles = {word for heading in headings for word in _words(heading)}, dict(_ROLES)
        for first, second in [("onset", "offset"), ("t0", "t1"), ("t1", "t2")]:
            if {first, second} <= said and roles.get(first) != "end":
                roles |= {first: "start", second: "end"}
        found = sorted(filter(None, (_understood(h, roles) for h in headings)), key=lambda c: c.rank)
        if {c.role for c in found} >= {"both", "duration"} and not any(c.role == "start" for c in found):
            found = [
                replace(c, role="start") if c.role == "both" and _MOMENTS & {*_words(c.heading)} else c
                for c in found
            ]
        self._columns = found
        self._roles = {column.role for column in found} - {"both"}
        self._complete = len(self._roles) > 1
        used = {column.heading for column in found if column.role in ("start", "end")}
        self._others = {heading: _resembles(heading) for heading in headings if heading not in used}
        self.unused: dict[str, None] = {}
        """The columns of times or numbers that were passed over in rows with no whole span."""

    def span(self, row: TableRow, frame_time: Callable[[float], float]) -> tuple[float | None, float | None]:
        """In seconds. `frame_time` says when a frame of the row's episode starts."""
        start, end, duration = (self._filled(row, role) for role in ("start", "end", "duration"))
        if not (start or end) and (both := self._in_one_cell(row, frame_time)):
            return both
        if [start, end, duration].count(None) > 1:
            self._check_others(row, start, end)
        first, last = (_seconds(row, column, frame_time) if column else None for column in (start, end))
        # With no column for the end, a duration counts also where the start is left empty.
        if duration and not end and (start or self._roles == {"start", "duration"}):
            if start and start.unit == duration.unit == _FRAMES:
                return first, frame_time(_amount(row, start) + _amount(row, duration))
            last = round((first or 0) + _seconds(row, duration, frame_time), 6)
        if duration and end and not start:
            first = max(0, round((last or 0) - _seconds(row, duration, frame_time), 6))
        return first, last

    def _in_one_cell(self, row: TableRow, frame_time: Callable[[float], float]) -> tuple[float, float] | None:
        for column in (c for c in self._columns if c.role == "both"):
            if pair := _PAIR.fullmatch(cell := row[column.heading]):
                first, last = (replace(row, cells={column.heading: text}) for text in pair.groups())
                return _seconds(first, column, frame_time), _seconds(last, column, frame_time)
            if cell.startswith(("[", "{")) and _NUMERIC.fullmatch(cell):
                raise row.error(f'"{column.heading}" is not one span. Give each a row, with start and end.')
        return None

    def _filled(self, row: TableRow, role: str) -> Column | None:
        filled = [c for c in self._columns if c.role == role and row[c.heading]]
        if not self._complete:  # Alone, "to" or "length" may be anything.
            filled = [c for c in filled if not c.rank or _NUMERIC.fullmatch(row[c.heading])]
        for other in filled[1:]:
            if other.rank == filled[0].rank and row[other.heading] != row[filled[0].heading]:
                names = f'"{filled[0].heading}" and "{other.heading.strip()}"'
                raise UserError(f"{self._place}: both {names} give the {role}. Keep one.")
        return filled[0] if filled else None

    def _check_others(self, row: TableRow, start: Column | None, end: Column | None) -> None:
        """With half a span or none, the rest may stand in a column that was not understood."""
        for column in (c for c in (start, end) if c and c.rank and not self._complete):
            raise UserError(
                f'{self._place}: "{column.heading}" looks like the column "{column.role}", but no '
                "column gives the span's other end. Add one, or rename this one to have it ignored."
            )
        for heading, role in self._others.items():
            if not _NUMERIC.fullmatch(row[heading]):
                continue
            if role and not (start if role == "start" else end):
                raise UserError(
                    f'{self._place}: "{heading}" looks like the column "{role}". Name it {role}_seconds, '
                    f"{role}_ms or {role}_frame to use it, or something else to have it ignored."
                )
            self.unused[heading] = None


def _amount(row: TableRow, column: Column) -> float:
    if (amount := row.real(column.heading)) < 0:
        raise row.error(f"{column.heading} is negative. Count from the start of the episode.")
    return amount


def _seconds(row: TableRow, column: Column, frame_time: Callable[[float], float]) -> float:
    if column.unit == _FRAMES:
        if not (frame := _amount(row, column)).is_integer():
            raise row.error(
                f"{column.heading} ({row[column.heading]}) is no frame's number. Write a whole one."
            )
        return frame_time(frame + column.inclusive)
    if clock := _CLOCK.fullmatch(row[column.heading]):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if (with_unit := re.fullmatch(r"([\d.,]+) ?([a-z]+)", row[column.heading])) and with_unit[2] in _UNITS:
        bare = replace(row, cells={column.heading: with_unit[1]})
        return _seconds(bare, replace(column, unit=_UNITS[with_unit[2]]), frame_time)
    amount = _amount(row, column)
    return amount if column.unit == 1 else round(amount * column.unit, 6)
