"""Chooses the episodes that an audit's report shows, and the evidence for each."""

import csv
import io
import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from markupsafe import Markup

from referee_lab.audit.results.decisions import AuditDecision
from referee_lab.audit.results.episodes import EpisodeResult
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.config.checks import BROKEN
from referee_lab.footage.quality.faults import Fault
from referee_lab.report.audit.evidence import Evidence, Stretch
from referee_lab.report.audit.failure_rates import CheckOnCamera, FailureRates, Outcome, clip_outcomes
from referee_lab.report.rendering import spread
from referee_lab.report.svg import strip, time_ticks

T = TypeVar("T", bound=Hashable)
MAX_EPISODES, MAX_TRACKS = 400, 1000
_STRETCHES_PER_TRACK, _FAULTS_PER_EPISODE = 8, 4
_FRAMES_PER_TRACK = 3
_DIFFERENCES_WITH_FRAMES = 24
_DRAWN_IN_ORDER: tuple[Outcome, ...] = ("passing", "undecided", "failing")


@dataclass(frozen=True)
class Shot:
    """A clip's decision, with its frame's data address."""

    decision: AuditDecision
    frame: str


@dataclass
class Track:
    """One check's clips in one episode."""

    spans: dict[Outcome, list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    failing: list[AuditDecision] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    """The first few, of `stretch_count`."""
    stretch_count: int = 0
    shots: list[Shot] = field(default_factory=list)

    @property
    def share(self) -> float:
        return len(self.failing) / sum(map(len, self.spans.values()))


@dataclass
class EpisodeCard:
    """All that the page shows of one episode."""

    result: EpisodeResult
    is_kept: bool
    """After the overrides."""
    override: str | None
    """What overrides.csv says of it."""
    seconds: float = 0
    task: str | None = None
    tracks: dict[CheckOnCamera, Track] = field(default_factory=lambda: defaultdict(Track))
    faults: list[tuple[Fault, Markup | None]] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    """Why some of it gave no clips."""

    @property
    def ticks(self) -> list[float]:
        return time_ticks(self.seconds)

    def strip(self, track: Track) -> Markup:
        spans = {str(outcome): track.spans[outcome] for outcome in _DRAWN_IN_ORDER}
        return strip(self.seconds, spans, f"{len(track.failing):,} failing")

    @property
    def can_be_overridden(self) -> bool:
        is_broken = any(fault.check == BROKEN and not fault.mend for fault, _ in self.faults)
        return not (self.override or self.gaps or is_broken)

    @property
    def overriding_row(self) -> str:
        """The row of overrides.csv that turns its verdict round."""
        csv.writer(row := io.StringIO()).writerow([self.result.episode, "no" if self.is_kept else "yes"])
        return row.getvalue().strip()


@dataclass(frozen=True)
class EpisodeSection:
    rates: FailureRates
    flawed: int
    """How many episodes are dropped, or have a failing or open clip."""
    cards: list[EpisodeCard]
    """Of those, or of the worst of them in each group and check. The dropped come first, the worst first."""
    differences: list[AuditDecision]
    """Where the judge overruled the referee, the least doubted first."""
    shots: list[Shot]
    """Of the first differences."""


def episode_section(
    audit: LoadedAudit, evidence: Evidence, overrides: Mapping[int | str, tuple[bool, str]]
) -> EpisodeSection:
    """Choose the episodes and their evidence by taking turns, so that every group and check has some.

    `overrides` says of an episode whether it is kept, and why.
    """
    rates = FailureRates(audit)
    flawed = [
        row
        for row in audit.episode_records
        if not row.passed or row.open or row.episode in rates.failing or row.episode in overrides
    ]
    flawed.sort(key=_badness, reverse=True)
    turns = _in_turn(_queues(flawed, rates))
    chosen = _within_limits(dict.fromkeys(episode for episode, _ in turns), rates)
    cards = {
        row.episode: EpisodeCard(row, *overrides.get(row.episode, (row.passed, None)))
        for row in flawed
        if row.episode in chosen
    }
    _add_tracks(cards, audit, evidence)
    _add_faults(cards, audit, evidence)
    differences = sorted(rates.overruled, key=lambda row: row.score or 0)
    shots = _shots(differences[:_DIFFERENCES_WITH_FRAMES], evidence)
    tracks = [
        cards[name].tracks[check] for name, check in turns if name in cards and check in cards[name].tracks
    ]
    _add_footage(tracks, evidence)
    return EpisodeSection(rates, len(flawed), list(cards.values()), differences, shots)


def _badness(row: EpisodeResult) -> tuple[bool, float, int]:
    failing = row.clips - row.passing - row.open
    return not row.passed, failing / row.clips if row.clips else 1, failing


def _queues(
    flawed: Sequence[EpisodeResult], rates: FailureRates
) -> list[list[tuple[int | str, CheckOnCamera | None]]]:
    """List the episodes for each group and check, worst first. Those that fail none are listed apart."""
    queues: dict[tuple[str | None, CheckOnCamera | None], list[tuple[float, int | str]]] = defaultdict(list)
    for row in flawed:
        if row.episode not in rates.failing:
            queues[row.group, None].append((0, row.episode))
        for check, failing in rates.failing.get(row.episode, {}).items():
            queues[row.group, check].append((failing / max(1, row.clips) + (not row.passed), row.episode))
    return [
        [(episode, check) for _, episode in sorted(queue, key=lambda entry: -entry[0])]
        for (_, check), queue in queues.items()
    ]


def _in_turn(queues: Iterable[Sequence[T]]) -> list[T]:
    """Take the first of each queue, then the second of each, and so on."""
    ranked = [(rank, entry) for queue in queues for rank, entry in enumerate(queue)]
    return [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])]


def _within_limits(episodes: Iterable[int | str], rates: FailureRates) -> set[int | str]:
    first = list(itertools.islice(episodes, MAX_EPISODES))
    tracks = itertools.accumulate(len(rates.failing.get(episode, ())) for episode in first)
    return {episode for episode, count in zip(first, tracks, strict=True) if count <= MAX_TRACKS}


def _add_tracks(cards: Mapping[int | str, EpisodeCard], audit: LoadedAudit, evidence: Evidence) -> None:
    """Give each card the checks that fail in it or leave a clip open, with their stretches."""
    for row, check, outcome in clip_outcomes(audit):
        if card := cards.get(row.episode):
            card.seconds = max(card.seconds, row.end)
            card.tracks[check].spans[outcome].append((row.start, row.end))
            if outcome == "failing":
                card.tracks[check].failing.append(row)
    for card in cards.values():
        card.tracks = {c: own for c, own in card.tracks.items() if own.failing or own.spans["undecided"]}
        if failing := next((track.failing[0] for track in card.tracks.values() if track.failing), None):
            card.task = evidence.task(failing)
    for span in audit.failures:
        card = cards.get(span.episode)
        if card and (track := card.tracks.get(CheckOnCamera(span.check, span.camera))):
            track.stretch_count += 1
            if len(track.stretches) < _STRETCHES_PER_TRACK:
                first = next(row for row in track.failing if row.start == span.start)
                track.stretches.append(evidence.linked(Stretch(span, first)))


def _add_faults(cards: Mapping[int | str, EpisodeCard], audit: LoadedAudit, evidence: Evidence) -> None:
    subject = audit.certificate.subject
    for fault in subject.inspection.faults:
        if (card := cards.get(fault.episode)) and len(card.faults) < _FAULTS_PER_EPISODE:
            card.faults.append((fault, evidence.plot(fault)))
    for gap in subject.outside:
        if (card := cards.get(gap.episode)) and not card.faults and len(card.gaps) < _FAULTS_PER_EPISODE:
            card.seconds = max(card.seconds, gap.end or 0)
            card.gaps.append(gap.reason)


def _add_footage(tracks: Sequence[Track], evidence: Evidence) -> None:
    """Give each track one frame before any gets a second, and the first tracks a video."""
    for track in tracks:
        if track.stretches:
            track.stretches[0] = evidence.embedded(track.stretches[0])
    for turn in range(_FRAMES_PER_TRACK):
        for track in tracks:
            track.shots += _shots(spread(track.failing, _FRAMES_PER_TRACK)[turn : turn + 1], evidence)


def _shots(rows: Iterable[AuditDecision], evidence: Evidence) -> list[Shot]:
    return [Shot(row, frame) for row in rows if (frame := evidence.frame(row))]
