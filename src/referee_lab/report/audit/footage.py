"""The footage in an audit's report: timelines, the worst episodes, and where the judge differed."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from markupsafe import Markup

from referee_lab.audit.pool import CheckPool
from referee_lab.audit.results.decisions import AuditDecision
from referee_lab.audit.results.episodes import EpisodeResult
from referee_lab.audit.results.load import LoadedAudit
from referee_lab.report.rendering import spread, thumbnail
from referee_lab.report.svg import strip

_MAX_LANES = 1500
_DIFFERENCES_WITH_FRAMES = 24
_WORST_EPISODES = 6
_FRAMES = 4


@dataclass(frozen=True)
class Shot:
    decision: AuditDecision
    frames: list[str | None]


@dataclass(frozen=True)
class Timeline:
    result: EpisodeResult
    seconds: float
    lanes: dict[str, Markup]
    """By check."""
    shots: list[Shot]
    """Of its failing clips, if it is among the worst."""


@dataclass(frozen=True)
class FootageSection:
    episodes: int
    passed: int
    timelines: list[Timeline]
    """The worst first."""
    differences: list[AuditDecision]
    """The least doubted first."""
    shots: list[Shot]
    """Of the first differences."""


@dataclass
class _Episode:
    result: EpisodeResult
    seconds: float = 0
    failing: list[AuditDecision] = field(default_factory=list)
    spans: dict[tuple[str, str], list[tuple[float, float]]] = field(default_factory=lambda: defaultdict(list))
    """By check and kind."""

    def add(self, check: str, kind: str, start: float, end: float) -> None:
        self.seconds = max(self.seconds, end)
        self.spans[check, kind].append((start, end))

    def lane(self, check: str) -> Markup:
        spans = {kind: self.spans[check, kind] for kind in ("passing", "undecided", "failing")}
        return strip(self.seconds, spans, f"{check}: {len(spans['failing']):,} failing")


def _badness(row: EpisodeResult) -> tuple[float, int, bool]:
    failing = row.clips - row.passing - row.open
    return failing / row.clips, failing, not row.passed


def _shots(rows: Sequence[AuditDecision], material: Mapping[str, CheckPool], frames: int) -> list[Shot]:
    shots = []
    for row in rows:
        one = material[row.check]
        keyframes = one.folder.frames(one.clips[one.items.ids.index(row.id)])
        shots.append(Shot(row, [thumbnail(frame) for frame in spread(keyframes, frames)]))
    return shots


def footage_of(audit: LoadedAudit, material: Mapping[str, CheckPool]) -> FootageSection:
    results = audit.episode_records
    ranked = sorted((row for row in results if row.clips), key=_badness, reverse=True)
    episodes = {row.episode: _Episode(row) for row in ranked[: _MAX_LANES // len(material)]}
    worst = set(itertools.islice(episodes, _WORST_EPISODES))
    differences = []
    for row in audit.decision_records():
        if row.decided_by == "judge" and row.answer not in (None, row.final_answer):
            differences.append(row)
        if episode := episodes.get(row.episode):
            passes = row.final_answer in (material[row.check].check.passing or [])
            kind = "undecided" if row.final_answer is None else "passing" if passes else "failing"
            episode.add(row.check, kind, row.start, row.end)
            if kind == "failing" and row.episode in worst:
                episode.failing.append(row)
    for part in audit.certificate.subject.outside:
        if episode := episodes.get(part.episode):
            episode.seconds = max(episode.seconds, part.end or 0)
    timelines = [
        Timeline(
            one.result,
            one.seconds,
            {check: one.lane(check) for check in material},
            _shots(spread(sorted(one.failing, key=lambda row: row.start), _FRAMES), material, frames=1),
        )
        for one in episodes.values()
    ]
    differences.sort(key=lambda row: row.score or 0)
    shown = _shots(differences[:_DIFFERENCES_WITH_FRAMES], material, _FRAMES)
    return FootageSection(len(results), sum(row.passed for row in results), timelines, differences, shown)
