"""episodes.csv and keep.json: the verdict on each episode, with its reasons."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from referee_lab.audit.inputs import Record
from referee_lab.audit.results.decisions import JUDGE, Decided, EpisodeName, FailedSpan, stretches
from referee_lab.audit.results.verdicts import EpisodeVerdicts, barred_episodes
from referee_lab.audit.store.certificate import AuditMetadata, EpisodeCounts
from referee_lab.audit.store.clip_lists import NOT_COVERED, Timeline
from referee_lab.config.audit import MeasuredCheck

_STRETCHES_NAMED = 3
_FULL_DOUBT = 1.0
MARK_COLUMNS = ["episode", "marks"]


@dataclass(frozen=True, slots=True)
class EpisodeResult:
    """A row of episodes.csv. Format 1 has none of the columns after `reason`."""

    episode: EpisodeName
    clips: int
    passing: int
    open: int
    passed: bool
    reason: Annotated[str, BeforeValidator(lambda cell: cell or "")]
    group: str | None = None
    judged: int | None = None
    doubt: float | None = None
    """The referee's highest doubt among the clips that the judge has not decided."""
    confirmed: bool | None = None
    """Whether it is dropped, and would be on judged and measured clips alone."""


class KeptSpan(Record):
    episode: int | str
    start: float
    end: float
    first_frame: int
    last_frame: int
    """Inclusive, and counted within the episode."""


class Keep(Record):
    episodes: list[int | str]
    """Those that pass whole."""
    spans: list[KeptSpan]
    """What passes once the failing clips at each episode's ends are cut off."""


class EpisodeTable:
    def __init__(self, timeline: Timeline, checks: Sequence[Decided], subject: AuditMetadata) -> None:
        self._timeline, self._checks, self._subject = timeline, checks, subject
        self.verdicts = EpisodeVerdicts(timeline, checks, subject)
        self._barred = barred_episodes(subject)
        self._stretches = [
            stretches(check.rows(np.flatnonzero(check.fails)), subject.groups) for check in checks
        ]

    @property
    def stretches(self) -> list[FailedSpan]:
        return list(itertools.chain.from_iterable(self._stretches))

    def counts(self) -> EpisodeCounts:
        verdicts = self.verdicts
        return EpisodeCounts(
            total=len({*self._timeline.episodes, *self._barred}),
            passing=int(verdicts.passes.sum()),
            unconfirmed_drops=int(verdicts.unconfirmed.sum()),
            passing_after_trim=int(verdicts.passes_trimmed.sum()),
            unconfirmed_after_trim=int(verdicts.unconfirmed_trimmed.sum()),
        )

    def keep(self) -> Keep:
        timeline, verdicts = self._timeline, self.verdicts
        runs = zip(timeline.episodes, verdicts.trimmed.first, verdicts.trimmed.stop - 1, strict=True)
        spans = [
            KeptSpan(
                episode=episode,
                start=timeline.starts[first],
                end=timeline.ends[last],
                first_frame=timeline.first_frames[first],
                last_frame=timeline.last_frames[last],
            )
            for episode, first, last in itertools.compress(runs, verdicts.passes_trimmed)
        ]
        return Keep(episodes=list(itertools.compress(timeline.episodes, verdicts.passes)), spans=spans)

    def marks(self) -> list[dict[str, object]]:
        """Spell each episode's clips, one letter each, for the list over all nights."""
        return [{"episode": episode, "marks": ""} for episode in self._timeline.episodes]

    def rows(self) -> list[EpisodeResult]:
        timeline, verdicts, groups = self._timeline, self.verdicts, self._subject.groups or {}
        seen = np.logical_or.reduce([check.on_timeline(check.seen) for check in self._checks])
        passing, undecided, judged = (
            verdicts.whole.count(flags).tolist() for flags in (verdicts.good, verdicts.undecided, seen)
        )
        doubts, reasons = self._doubts(), self._failed_checks()
        rows = []
        for i, episode in enumerate(timeline.episodes):
            if verdicts.idle_throughout[i]:
                reasons[episode].append("it is idle throughout")
            if episode in self._barred:
                reasons[episode] += self._barred[episode]
            elif undecided[i]:
                reasons[episode].append(f"{undecided[i]} of its clips have no final answer")
            rows.append(
                EpisodeResult(
                    episode=episode,
                    clips=timeline.counts[i],
                    passing=passing[i],
                    open=undecided[i],
                    passed=bool(verdicts.passes[i]),
                    reason="; ".join(reasons[episode]),
                    group=groups.get(str(episode)),
                    judged=judged[i],
                    doubt=doubts[i],
                    confirmed=bool(verdicts.confirmed[i]),
                )
            )
        listed = set(timeline.episodes)
        return rows + [
            EpisodeResult(episode, 0, 0, 0, False, "; ".join(why), groups.get(str(episode)), 0, 0.0, True)
            for episode, why in self._barred.items()
            if episode not in listed
        ]

    def _doubts(self) -> list[float]:
        doubts = np.zeros(len(self._timeline))
        for check in self._checks:
            own = np.where(check.deciders > JUDGE, np.nan_to_num(check.scores, nan=_FULL_DOUBT), 0.0)
            doubts = np.maximum(doubts, np.where(check.places == NOT_COVERED, 0.0, own[check.places]))
        return list(np.maximum.reduceat(doubts, self.verdicts.whole.first).tolist())

    def _failed_checks(self) -> dict[int | str, list[str]]:
        reasons = defaultdict(list)
        for decided, found in zip(self._checks, self._stretches, strict=True):
            check = decided.check
            if decided.only_trims:
                continue
            on_camera = f" on {check.camera}" if isinstance(check, MeasuredCheck) and check.camera else ""
            for episode, spans in itertools.groupby(found, lambda span: span.episode):
                reasons[episode].append(f"{check.name} fails{on_camera} at {_times(list(spans))}")
        return reasons


def _times(spans: Sequence[FailedSpan]) -> str:
    named = ", ".join(f"{span.start:.1f}-{span.end:.1f} s" for span in spans[:_STRETCHES_NAMED])
    more = len(spans) - _STRETCHES_NAMED
    return f"{named} and {more} more" if more > 0 else named
