"""Finds the rows of a v3.0 table that could lead into another episode's frames."""

import itertools
from collections.abc import Iterator, Sequence

from referee_lab.footage.datasets.lerobot_metadata import Span


def mark_contradictions(spans: Sequence[Span]) -> None:
    """Give a `problem` to each span that is short of frames, out of date, or overlaps another."""
    placed = [span for span in spans if not span.problem]
    _mark_short(placed)
    for span in _stale(placed):
        span.problem = f"its metadata points into other episodes' frames in {span.file}"
        span.length = 0
    for pair in _overlapping(placed):
        for span, other in (pair, pair[::-1]):
            span.problem = (
                span.problem or f"its metadata gives it frames of episode {other.episode} in {span.file}"
            )


def _mark_short(spans: Sequence[Span]) -> None:
    for in_file in _by_file(spans):
        for span, following in itertools.zip_longest(in_file, in_file[1:]):
            # Some datasets give the last frame's time as the end. Then the next episode starts a frame later.
            ends_on_last_frame = span.stated == span.length - 1 and (
                not following or following.first == span.stop
            )
            if span.stated < span.length and not ends_on_last_frame:
                span.problem = f"it has {span.length} rows but only {max(0, span.stated)} frames of video"
                span.length = max(0, span.stated)


def _stale(spans: Sequence[Span]) -> list[Span]:
    """Find rows that start the clock again in a used file, and end where the next file's rows begin."""
    runs: list[list[Span]] = []
    for span in spans:
        if not runs or span.file != runs[-1][-1].file or span.first < runs[-1][-1].stop:
            runs.append([])
        runs[-1].append(span)
    return [
        span
        for before, run, after in zip(runs, runs[1:], runs[2:], strict=False)
        if before[0].file == run[0].file != after[0].file
        and run[0].first == 0
        and run[-1].stop == after[0].first
        for span in run
    ]


def _overlapping(spans: Sequence[Span]) -> Iterator[tuple[Span, Span]]:
    for furthest, *others in _by_file([span for span in spans if span.length]):
        for span in others:
            if span.first < furthest.stop:
                yield span, furthest
            furthest = max(furthest, span, key=lambda either: either.stop)


def _by_file(spans: Sequence[Span]) -> Iterator[list[Span]]:
    ordered = sorted(spans, key=lambda span: (span.file, span.first))
    return (list(in_file) for _, in_file in itertools.groupby(ordered, lambda span: span.file))
