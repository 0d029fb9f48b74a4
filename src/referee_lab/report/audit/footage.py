"""Chooses the footage that an audit's report shows: failing episodes, and where the judge differed."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from markupsafe import Markup

from referee_lab.audit.results.decisions import AuditDecision, FailedSpan
from referee_lab.audit.results.episodes import EpisodeResult
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.report.audit.failure_rates import FailureRates, Lane, Verdict, verdicts
from referee_lab.report.rendering import spread, thumbnail
from referee_lab.report.svg import strip, time_ticks

T = TypeVar("T", bound=Hashable)
Keyframes = Callable[[AuditDecision], list[bytes]]
MAX_EPISODES = 500
MAX_FRAMES = 600
"""For all the episodes together."""
_MAX_LANES = 3000
_FRAMES_PER_LANE = 3
_DIFFERENCES_WITH_FRAMES = 24
_FRAMES_PER_DIFFERENCE = 4
_DRAWN_IN_ORDER: tuple[Verdict, ...] = ("passing", "undecided", "failing")


@dataclass(frozen=True)
class Shot:
    decision: AuditDecision
    frames: list[str | None]


@dataclass
class Track:
    """One lane of one episode."""

    spans: dict[Verdict, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    failing: list[AuditDecision] = field(default_factory=list)
    stretches: list[FailedSpan] = field(default_factory=list)
    shots: list[Shot] = field(default_factory=list)

    @property
    def share(self) -> float:
        return len(self.failing) / sum(map(len, self.spans.values()))


@dataclass
class EpisodeStrip:
    result: EpisodeResult
    seconds: float = 0
    tracks: dict[Lane, Track] = field(default_factory=lambda: defaultdict(Track))

    @property
    def ticks(self) -> list[float]:
        return time_ticks(self.seconds)

    def strip(self, track: Track) -> Markup:
        spans = {str(verdict): track.spans[verdict] for verdict in _DRAWN_IN_ORDER}
        return strip(self.seconds, spans, f"{len(track.failing):,} failing")


@dataclass(frozen=True)
class FootageSection:
    rates: FailureRates
    flawed: int
    """How many episodes have a failing or open clip."""
    timelines: list[EpisodeStrip]
    """Of those, or of the worst of them in each group and check. The worst come first."""
    differences: list[AuditDecision]
    """The least doubted first."""
    shots: list[Shot]
    """Of the first differences."""


def footage_of(audit: LoadedAudit, keyframes: Keyframes) -> FootageSection:
    """Choose the episodes and frames by taking turns, so that every group and check leads to some."""
    rates = FailureRates(audit)
    flawed = [
        row for row in audit.episode_records if row.episode in rates.failing or (row.clips and row.open)
    ]
    flawed.sort(key=_badness, reverse=True)
    queues = _queues(flawed, rates)
    most = min(MAX_EPISODES, _MAX_LANES // max(1, len(rates.lanes)))
    chosen = set(itertools.islice(dict.fromkeys(episode for episode, _ in _in_turn(queues)), most))
    timelines = _timelines(audit, [row for row in flawed if row.episode in chosen])
    tracks = [timelines[name].tracks[lane] for name, lane in _in_turn(queues) if lane and name in chosen]
    _add_shots(tracks, keyframes)
    differences = sorted(rates.overruled, key=lambda row: row.score or 0)
    shots = [_shot(row, keyframes, _FRAMES_PER_DIFFERENCE) for row in differences[:_DIFFERENCES_WITH_FRAMES]]
    return FootageSection(rates, len(flawed), list(timelines.values()), differences, shots)


def _badness(row: EpisodeResult) -> tuple[float, int, bool]:
    failing = row.clips - row.passing - row.open
    return failing / max(1, row.clips), failing, not row.passed


def _queues(
    flawed: Sequence[EpisodeResult], rates: FailureRates
) -> list[list[tuple[int | str, Lane | None]]]:
    """List the episodes for each group and lane, worst first. Those that are only open have no lane."""
    queues: dict[tuple[str | None, Lane | None], list[tuple[float, int | str]]] = defaultdict(list)
    for row in flawed:
        if row.episode not in rates.failing:
            queues[row.group, None].append((0, row.episode))
        for lane, failing in rates.failing.get(row.episode, {}).items():
            queues[row.group, lane].append((failing / max(1, row.clips), row.episode))
    return [
        [(episode, lane) for _, episode in sorted(queue, key=lambda entry: -entry[0])]
        for (_, lane), queue in queues.items()
    ]


def _in_turn(queues: Iterable[Sequence[T]]) -> list[T]:
    """Take the first of each queue, then the second of each, and so on."""
    ranked = [(rank, entry) for queue in queues for rank, entry in enumerate(queue)]
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def _timelines(audit: LoadedAudit, results: Sequence[EpisodeResult]) -> dict[int | str, EpisodeStrip]:
    timelines = {row.episode: EpisodeStrip(row) for row in results}
    for row, lane, verdict in verdicts(audit):
        if timeline := timelines.get(row.episode):
            timeline.seconds = max(timeline.seconds, row.end)
            timeline.tracks[lane].spans[verdict].append((row.start, row.end))
            if verdict == "failing":
                timeline.tracks[lane].failing.append(row)
    for stretch in audit.failures:
        if timeline := timelines.get(stretch.episode):
            timeline.tracks[Lane(stretch.check, stretch.camera)].stretches.append(stretch)
    for part in audit.certificate.subject.outside:
        if timeline := timelines.get(part.episode):
            timeline.seconds = max(timeline.seconds, part.end or 0)
    return timelines


def _add_shots(tracks: Sequence[Track], keyframes: Keyframes) -> None:
    each = min(_FRAMES_PER_LANE, max(1, MAX_FRAMES // max(1, len(tracks))))
    for track in tracks[:MAX_FRAMES]:
        track.shots = [_shot(row, keyframes, 1) for row in spread(track.failing, each)]


def _shot(row: AuditDecision, keyframes: Keyframes, frames: int) -> Shot:
    return Shot(row, [thumbnail(frame) for frame in spread(keyframes(row), frames)])
