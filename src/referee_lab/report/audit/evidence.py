"""Makes what shows a defect: the frame that failed, the stretch as a video, or a plot of the column.

Each kind has a budget of bytes, so the page's size does not grow with the footage. The rest is linked.
"""

import base64
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from referee_lab.audit.judges.wanted_file import episode_starts
from referee_lab.audit.results.decisions import AuditDecision, FailedSpan
from referee_lab.config import Dataset
from referee_lab.config.section import beside
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.clips.preview import Player
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.evidence import Traces, failing_keyframe
from referee_lab.footage.quality.faults import Fault
from referee_lab.report.rendering import image_address
from referee_lab.report.svg import Axis, Plot, time_ticks

FRAME_BYTES, VIDEO_BYTES, PLOT_BYTES = 8_000_000, 4_000_000, 1_000_000
MAX_VIDEOS = 8
"""Each takes a moment to encode, on every run."""
_FRAME_SIDE = 480
_VIDEO_SECONDS, _LEAD_IN_SECONDS = 4.0, 0.5
_PLOTTED_BINS = 150
ClipOf = Callable[[AuditDecision], tuple[Clip, ClipFolder]]


@dataclass(frozen=True)
class Stretch:
    """A run of failing clips, and where to watch it."""

    span: FailedSpan
    first: AuditDecision
    link: str | None = None
    """To the stretch in its video file."""
    video: str | None = None
    """A data address."""


class Evidence:
    """Reads the footage for a report. Use it in a `with` block, since it may start a decoder."""

    def __init__(self, clip_of: ClipOf, dataset: Dataset, cache_folder: Path, page_folder: Path) -> None:
        self._clip_of, self._dataset, self._page_folder = clip_of, dataset, page_folder
        self._source = open_source(dataset, cache_folder)
        catalogue = Catalogue.open(self._source)
        self._starts = cache(lambda camera: episode_starts(catalogue, camera))
        self._traces, self._player = Traces(catalogue), Player(dataset, cache_folder)
        self._frame_bytes, self._video_bytes, self._plot_bytes = FRAME_BYTES, VIDEO_BYTES, PLOT_BYTES
        self._videos = MAX_VIDEOS

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._player.__exit__(*error)

    def task(self, row: AuditDecision) -> str | None:
        return self._clip_of(row)[0].task

    def frame(self, row: AuditDecision) -> str | None:
        """Return the keyframe that shows a clip's defect, unless it is damaged or the page is full."""
        if self._frame_bytes <= 0:
            return None
        try:
            clip, folder = self._clip_of(row)
            frames = folder.frames(clip)
            address = image_address(frames[failing_keyframe(row.check, frames)], _FRAME_SIDE)
        except OSError:
            return None
        self._frame_bytes -= len(address)
        return address

    @cached_property
    def _footage_link(self) -> Path:
        """Link to the footage from beside the audits, so that the page names none of its folders."""
        assert self._source.root
        audit = self._page_folder.resolve()
        link = beside(audit.parent, ".{}-footage") / audit.name
        with suppress(OSError):  # Where links cannot be made, the page names the file and the time.
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self._source.root.resolve())
        return link

    def linked(self, stretch: Stretch) -> Stretch:
        """Add the address of the stretch in the footage: a path from the page, or the file on the Hub."""
        clip, source = self._clip_of(stretch.first)[0], self._source
        if source.root:
            path = os.path.relpath(self._footage_link, self._page_folder.resolve())
            address = "./" + quote(f"{path}/{clip.source_file}")
        else:
            file = f"{self._dataset.source}/resolve/{source.commit}/{clip.source_file}"
            address = f"https://huggingface.co/datasets/{quote(file)}"
        start, end = (self._starts(clip.camera).get(clip.episode, 0) + time for time in _times(stretch.span))
        return replace(stretch, link=f"{address}#t={start:.2f},{end:.2f}")

    def embedded(self, stretch: Stretch) -> Stretch:
        """Add the stretch's first seconds as a video, unless the footage is gone or the page is full."""
        if not self._videos or self._video_bytes <= 0:
            return stretch
        self._videos -= 1
        clip, (start, end) = self._clip_of(stretch.first)[0], _times(stretch.span)
        start = max(start, clip.lead_in)
        try:
            video = self._player.video(replace(clip, start=start, end=min(end, start + _VIDEO_SECONDS)))
        except (UserError, OSError):
            return stretch
        address = "data:video/webm;base64," + base64.b64encode(video).decode()
        self._video_bytes -= len(address)
        return replace(stretch, video=address) if self._video_bytes > 0 else stretch

    def plot(self, fault: Fault) -> Markup | None:
        """Plot the column in which a fault lies, if it holds numbers and the page has room."""
        if self._plot_bytes <= 0 or (trace := self._traces.of(fault)) is None or len(trace[0]) < 2:
            return None
        plot = trace_plot(trace[0].tolist(), trace[1].tolist(), fault)
        self._plot_bytes -= len(plot)
        return plot


def _times(span: FailedSpan) -> tuple[float, float]:
    """Begin a little early, so that a freeze is seen to set in."""
    return max(0, span.start - _LEAD_IN_SECONDS), span.end


def trace_plot(times: Sequence[float], values: Sequence[float], fault: Fault) -> Markup:
    """Draw a column over time, with the fault's span marked. However long, it keeps its peaks."""
    column = np.asarray(values)
    finite = np.flatnonzero(np.isfinite(column))
    low, high = (float(column[finite].min()), float(column[finite].max())) if len(finite) else (0.0, 0.0)
    name = f"{fault.column}" + ("" if fault.dimension is None else f"[{fault.dimension}]")
    seconds = Axis("Seconds", 0, times[-1], {tick: f"{tick:g}" for tick in time_ticks(times[-1])})
    margin = 0 if high > low else 1
    plot = Plot(seconds, Axis(name, low - margin, high + margin, {end: f"{end:.3g}" for end in (low, high)}))
    marks = []
    if fault.start is not None:
        start = min(fault.start, 0.99 * times[-1])
        end = min(times[-1], max(fault.end or start, start + times[-1] / 100))
        marks.append(plot.box(start, end, plot.up.low, plot.up.high, "fault"))
    bins = np.array_split(finite, min(_PLOTTED_BINS, len(finite))) if len(finite) else []
    peaks = sorted({int(rows[pick(column[rows])]) for rows in bins for pick in (np.argmin, np.argmax)})
    if peaks:
        marks.append(plot.line([(times[row], values[row]) for row in peaks], "curve trace", name))
    return plot.draw(f"{name} over the episode, from {low:.3g} to {high:.3g}. {fault.reason}", marks)
