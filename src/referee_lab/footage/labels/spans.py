"""Reads a row's time span from a known pair of columns, and refuses a row whose span may stand elsewhere."""

import itertools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from referee_lab.errors import UserError
from referee_lab.footage.labels.headings import FRAMES, SCOPES, UNITS, Meaning, meaning_of, plain_heading
from referee_lab.storage.tables import TableRow

Span = tuple[float | None, float | None]
"""In seconds. None is the episode's own start or end."""
FrameTime = Callable[[float], float]
"""Says when a frame of the row's episode starts."""

_TIME = r"\d[\d:.]*(?:[a-z]{1,3})?"
_TWO_TIMES = re.compile(
    rf"[\[(]?\s*({_TIME})\s*(?:-+>?|\N{{EN DASH}}|to|\.\.|[,;]\s|(?<=\d),(?=.*[\])]))\s*({_TIME})\s*[\])]?"
)
_CLOCK = re.compile(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:e[-+]?\d+)? ?([a-z]*)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_BEGINS_WITH_A_NUMBER = re.compile(r"[\[({\s]*(['\"]\w+['\"]: *)?-?\.?\d")
_NESTED_SPAN = re.compile(r"[\[{].*['\"]start", re.DOTALL)
_SAME_WITHIN_SECONDS = 0.002

# These words only decide whether a row with no whole span is refused. None makes a column count.
_EDGE_WORDS = {"start", "begin", "end", "stop", "from", "to", "onset", "offset"}
_TIME_WORDS = {*_EDGE_WORDS, *UNITS, "time", "times", "timestamp", "timestamps", "timecode", "t", "ts", "tc"}
_LENGTH_WORDS = {"duration", "length", "len", "total", "num", "count"}
_NO_TIME_WORDS = {"note", "notes", "comment", "comments", "date", "created", "updated", "lead", "effector"}
_OTHER_NUMBER_WORDS = {
    *("id", "index", "row", "unnamed", "by", "annotator", "rater", "score", "confidence", "rating"),
    *("fps", "width", "height", "size", "hash"),
}


@dataclass(frozen=True)
class _Column:
    heading: str
    meaning: Meaning


@dataclass(frozen=True)
class _Pair:
    """A start with its end or its duration. Only `start` and `end` themselves may stand alone."""

    start: _Column | None
    other: _Column | None

    @cached_property
    def columns(self) -> list[_Column]:
        return [column for column in (self.start, self.other) if column]

    @cached_property
    def rank(self) -> tuple[bool, bool, bool, int]:
        """Order the pairs: `start` and `end` first, times before frames, and ends before durations."""
        first, last = self.columns[0].meaning, self.columns[-1].meaning
        is_plain = all(map(_is_plain, self.columns))
        return not is_plain, first.unit == FRAMES, last.role == "duration", SCOPES.index(first.scope)

    def has_heading(self, heading: str) -> bool:
        return any(plain_heading(column.heading) == plain_heading(heading) for column in self.columns)

    def is_whole_in(self, row: TableRow) -> bool:
        return bool(self.start and self.other and row[self.start.heading] and row[self.other.heading])


def _is_plain(column: _Column) -> bool:
    return plain_heading(column.heading) in ("start", "end")


def _go_together(start: Meaning, other: Meaning) -> bool:
    if start.role != "start" or start.unit != other.unit:
        return False
    if other.role == "duration":
        return other.scope in ("", start.scope)
    return other.role == "end" and (start.words, start.scope) == (other.words, other.scope)


def _words(heading: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).lower()))


class SpanColumns:
    """The columns of one header that give spans."""

    def __init__(self, headings: Iterable[str], times: str | None = None) -> None:
        """Find the pairs of columns. With `times`, only the pair that has this heading counts."""
        self._words = {heading: _words(heading) for heading in headings}
        self._known = [_Column(name, meaning) for name in self._words if (meaning := meaning_of(name))]
        pairs = [
            _Pair(start, other)
            for start, other in itertools.permutations(self._known, 2)
            if _go_together(start.meaning, other.meaning)
        ]
        if times and (chosen := [pair for pair in pairs if pair.has_heading(times)]):
            ignored = {column.heading for pair in pairs for column in pair.columns}
            ignored -= {column.heading for pair in chosen for column in pair.columns}
            pairs, self._known = chosen, [column for column in self._known if column.heading not in ignored]
            self._words = {name: words for name, words in self._words.items() if name not in ignored}
        self.lacks_times = bool(times) and not any(pair.has_heading(times or "") for pair in pairs)
        self._has_pair = bool(pairs)
        self._has_end = any(column.meaning.role == "end" for column in self._known)
        for column in filter(_is_plain, self._known):
            if not any(column in pair.columns for pair in pairs):
                pairs.append(_Pair(column, None) if column.meaning.role == "start" else _Pair(None, column))
        self._pairs = sorted(pairs, key=lambda pair: pair.rank)
        self.unused: dict[str, None] = {}
        """The columns of numbers that were passed over in rows with no span."""

    def span(self, row: TableRow, frame_time: FrameTime) -> Span:
        """Read the span from the first pair that the row fills, and refuse a row whose pairs disagree."""
        begun = next((pair for pair in self._pairs if self._is_begun(row, pair)), None)
        if begun is None:
            return self._in_one_cell(row, frame_time) or self._whole_episode(row)
        filled = next(column for column in begun.columns if row[column.heading])
        whole = [pair for pair in self._pairs if pair.is_whole_in(row)]
        chosen = next((pair for pair in whole if filled in pair.columns), None)
        if chosen is None:
            self._refuse_other_half(row, begun, filled)
            return _read(row, begun, frame_time)
        span = _read(row, chosen, frame_time)
        # Where the app has answered a row, it has put the clip's own start and end beside the user's.
        is_ours = row["video_hash"] and all(map(_is_plain, chosen.columns))
        for rival in [] if is_ours else whole:
            # A duration beside an end may be the whole episode's.
            has_end = any(pair.start == rival.start and pair.rank < rival.rank for pair in whole)
            if rival is not chosen and not has_end and not _agrees(row, chosen, rival, frame_time):
                raise UserError(
                    f"{row.path}: {_named(chosen)} give another span than {_named(rival)}. Keep one pair, or "
                    f"say which counts, as in {{file: {row.path}, times: {rival.columns[0].heading}}}."
                )
        return span

    def portable(self, row: TableRow) -> dict[str, str]:
        """Return the row's cells so that they mean the same in plain CSV with `start` and `end`."""
        cells = dict(row.cells)
        for column in self._known:
            if row.comma_is_decimal and column.meaning.role != "span":
                cells[column.heading] = re.sub(r"(?<=\d),(?=\d)", ".", cells[column.heading])
        for pair in self._pairs:
            if pair.start and not self._has_end and self._is_begun(row, pair):
                cells[pair.start.heading] = cells[pair.start.heading].strip() or "0"
        return cells

    def _is_begun(self, row: TableRow, pair: _Pair) -> bool:
        # Beside an empty start and an empty end, a duration is the episode's.
        return any(
            row[column.heading] and not (column.meaning.role == "duration" and self._has_end)
            for column in pair.columns
        )

    def _in_one_cell(self, row: TableRow, frame_time: FrameTime) -> Span | None:
        for column in (column for column in self._known if column.meaning.role == "span"):
            if times := _TWO_TIMES.fullmatch(cell := row[column.heading]):
                first, last = (replace(row, cells={column.heading: text}) for text in times.groups())
                return _seconds(first, column, frame_time), _seconds(last, column, frame_time)
            if cell.startswith(("[", "{")) and _BEGINS_WITH_A_NUMBER.match(cell):
                raise row.error(f'"{column.heading}" is not one span. Give each a row, with start and end.')
        return None

    def _numbers(self, row: TableRow) -> tuple[list[str], list[str], list[str]]:
        """Sort the row's numeric columns into those that look like a time, lengths, and unknown numbers."""
        times, lengths, unknown = list[str](), list[str](), list[str]()
        roles = {column.heading: column.meaning.role for column in self._known}
        for heading, words in self._words.items():
            cell, role = row[heading], roles.get(heading)
            if words & _NO_TIME_WORDS or not (_BEGINS_WITH_A_NUMBER.match(cell) or _NESTED_SPAN.match(cell)):
                continue
            number = _NUMBER.fullmatch(cell)
            has_times = _CLOCK.match(cell) or _NESTED_SPAN.match(cell) or (number and number[1] in UNITS)
            if role == "duration" or words & _LENGTH_WORDS:
                lengths.append(heading)
            elif role in ("start", "end") or words & _EDGE_WORDS:
                times.append(heading)
            elif words & _TIME_WORDS or has_times:
                (unknown if self._has_pair else times).append(heading)
            elif heading.strip() and not words & _OTHER_NUMBER_WORDS:
                if number and not number[1]:
                    unknown.append(heading)
                elif _TWO_TIMES.fullmatch(cell):
                    (unknown if self._has_pair else times).append(heading)
        return times, lengths, unknown

    def _whole_episode(self, row: TableRow) -> Span:
        times, lengths, unknown = self._numbers(row)
        could_be_a_pair = unknown and len(unknown + lengths) > 1 and not self._has_pair
        if times or could_be_a_pair:
            raise _unknown_columns(row, [*times, *lengths, *unknown])
        if not self._has_pair:
            self.unused |= dict.fromkeys([*lengths, *unknown])
        return None, None

    def _refuse_other_half(self, row: TableRow, pair: _Pair, filled: _Column) -> None:
        """Refuse half a span where another column may hold the rest."""
        times, lengths, unknown = self._numbers(row)
        is_paired = len(pair.columns) == 2
        suspects = [*times, *lengths] if is_paired else [*times, *lengths, *unknown]
        if not (suspects := [heading for heading in suspects if heading != filled.heading]):
            return
        if not is_paired:
            raise _unknown_columns(row, [filled.heading, *suspects])
        empty = next(column.heading for column in pair.columns if column != filled)
        raise row.error(f'{empty} is empty, but "{suspects[0]}" holds a time. Fill in {empty}.')


def _named(pair: _Pair) -> str:
    return " and ".join(f'"{column.heading.strip()}"' for column in pair.columns)


def _agrees(row: TableRow, pair: _Pair, other: _Pair, frame_time: FrameTime) -> bool:
    """Tell whether two pairs give one span. Frames may count from 1, or include the last."""
    try:
        slack = _SAME_WITHIN_SECONDS
        if any(column.meaning.unit == FRAMES for column in (*pair.columns, *other.columns)):
            slack += frame_time(2) - frame_time(0)
        edges = zip(_read(row, pair, frame_time), _read(row, other, frame_time), strict=True)
    except UserError:
        return False
    return all(math.isclose(one or 0, another or 0, abs_tol=slack) for one, another in edges)


def _unknown_columns(row: TableRow, headings: list[str]) -> UserError:
    names = " and ".join(f'"{heading.strip()}"' for heading in headings)
    units = {meaning.unit for heading in headings if (meaning := meaning_of(heading))}
    cause = "are not in one unit" if len(units) > 1 else "may give a span, but not as a known pair of columns"
    return UserError(
        f"{row.path}: {names} {cause}. Use start and end for seconds, start_ms and end_ms, or start_frame "
        'and end_frame. To have a column ignored, put "note" in its heading.'
    )


def _read(row: TableRow, pair: _Pair, frame_time: FrameTime) -> Span:
    start, other = (column if column and row[column.heading] else None for column in (pair.start, pair.other))
    first = _seconds(row, start, frame_time) if start else None
    if other is None:
        return first, None
    if other.meaning.role == "end" or start is None:
        return first, _seconds(row, other, frame_time)
    if other.meaning.unit == FRAMES:
        return first, frame_time(_frame(row, start) + _frame(row, other))
    return first, round((first or 0) + _seconds(row, other, frame_time), 6)


def _amount(row: TableRow, column: _Column) -> float:
    heading = column.heading
    # Thousands of frames or milliseconds are common, and thousandths of one are not.
    if column.meaning.unit < 1 and _THOUSANDS.fullmatch(cell := row[heading]):
        raise row.error(
            f'{heading} "{cell}" may have a thousands separator. Write a whole number without one.'
        )
    if (amount := row.real(heading)) < 0:
        raise row.error(f"{heading} is negative. Count from the start of the episode.")
    return amount


def _frame(row: TableRow, column: _Column) -> float:
    if not (frame := _amount(row, column)).is_integer():
        raise row.error(f"{column.heading} ({row[column.heading]}) is no frame's number. Write a whole one.")
    return frame


def _seconds(row: TableRow, column: _Column, frame_time: FrameTime) -> float:
    heading, unit = column.heading, column.meaning.unit
    if unit == FRAMES:
        return frame_time(_frame(row, column) + column.meaning.inclusive)
    if clock := _CLOCK.fullmatch(row[heading]):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if (with_unit := re.fullmatch(r"([\d.,]+) ?([a-z]+)", row[heading])) and with_unit[2] in UNITS:
        bare = replace(row, cells={heading: with_unit[1]})
        return _seconds(bare, _Column(heading, replace(column.meaning, unit=UNITS[with_unit[2]])), frame_time)
    amount = _amount(row, column)
    return amount if unit == 1 else round(amount * unit, 6)
