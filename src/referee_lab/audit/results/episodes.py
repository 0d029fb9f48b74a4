"""episodes.csv, verdicts.json and keep.json: the verdict on each episode, with its reasons."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, TypeAdapter

from referee_lab.audit.results.decisions import JUDGE, Decided, EpisodeName, FailedSpan, stretches
from referee_lab.audit.results.verdicts import EpisodeVerdicts, barred_episodes
from referee_lab.audit.store.certificate import AuditMetadata, EpisodeCounts
from referee_lab.audit.store.clip_lists import NOT_COVERED, Timeline
from referee_lab.config.checks import MeasuredCheck
from referee_lab.footage.keeping.listing import Listing, list_episodes
from referee_lab.footage.keeping.verdicts import KeptSpan, Verdict

_STRETCHES_NAMED = 3
_FULL_DOUBT = 1.0
VERDICTS = TypeAdapter(list[Verdict])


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


class EpisodeTable:
    """Derives each episode's results from the decisions on its clips."""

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
        """Count the episodes that pass, and the drops that are unconfirmed."""
        verdicts = self.verdicts
        return EpisodeCounts(
            total=len({*self._timeline.episodes, *self._barred}),
            passing=int(verdicts.passes.sum()),
            unconfirmed_drops=int(verdicts.unconfirmed.sum()),
            passing_after_trim=int(verdicts.passes_trimmed.sum()),
            unconfirmed_after_trim=int(verdicts.unconfirmed_trimmed.sum()),
        )

    @cached_property
    def by_clips(self) -> list[Verdict]:
        """What each episode's clips come to, in the timeline's order. Those that gave no clip come last."""
        timeline, verdicts, reasons = self._timeline, self.verdicts, self._failed_checks()
        good, undecided = (
            verdicts.whole.count(flags).tolist() for flags in (verdicts.good, verdicts.undecided)
        )
        incomplete, stretches, found = (
            {gap.episode for gap in self._subject.outside},
            self._good_stretches(),
            [],
        )
        for i, episode in enumerate(timeline.episodes):
            if verdicts.idle_throughout[i]:
                reasons[episode].append("it is idle throughout")
            if episode in self._barred:
                reasons[episode] += self._barred[episode]
            elif undecided[i]:
                reasons[episode].append(f"{undecided[i]} of its clips have no final answer")
            trimmed = verdicts.trimmed.first[i], verdicts.trimmed.stop[i]
            found.append(
                Verdict(
                    episode=episode,
                    passes=bool(verdicts.clips_pass[i]),
                    reason="; ".join(reasons[episode]),
                    clips=timeline.counts[i],
                    good=good[i],
                    undecided=undecided[i],
                    is_complete=episode not in incomplete,
                    whole=self._span(verdicts.whole.first[i], verdicts.whole.stop[i]),
                    trimmed=self._span(*trimmed) if verdicts.trimmed_clips_pass[i] else None,
                    stretches=tuple(stretches[episode]),
                )
            )
        listed = set(timeline.episodes)
        return found + [
            Verdict(episode, reason="; ".join(why), is_complete=False)
            for episode, why in self._barred.items()
            if episode not in listed
        ]

    @cached_property
    def listing(self) -> Listing:
        """What becomes of each episode, by this audit alone."""
        verdicts = {verdict.episode: verdict for verdict in self.by_clips}
        return list_episodes(verdicts, self._subject.inspection.by_episode(), self._subject.split)

    def rows(self) -> list[EpisodeResult]:
        """Give the rows of episodes.csv."""
        verdicts, groups = self.verdicts, self._subject.groups or {}
        seen = np.logical_or.reduce([check.on_timeline(check.seen) for check in self._checks])
        looks = zip(
            verdicts.whole.count(seen).tolist(), self._doubts(), verdicts.confirmed.tolist(), strict=True
        )
        looks_and_none = itertools.chain(looks, itertools.repeat((0, 0.0, True)))
        return [
            EpisodeResult(
                verdict.episode,
                verdict.clips,
                verdict.good,
                verdict.undecided,
                outcome.is_whole and not outcome.needs_mending,
                outcome.reason,
                groups.get(str(verdict.episode)),
                *look,
            )
            for verdict, outcome, look in zip(
                self.by_clips, self.listing.outcomes, looks_and_none, strict=False
            )
        ]

    def _span(self, first: int, stop: int) -> KeptSpan:
        """Locate a run of the timeline's clips."""
        timeline, last = self._timeline, stop - 1
        episode = timeline.episodes[self.verdicts.episode_of[first]]
        frames = timeline.first_frames[first], timeline.last_frames[last]
        return KeptSpan(episode, timeline.starts[first], timeline.ends[last], *frames)

    def _good_stretches(self) -> dict[int | str, list[KeptSpan]]:
        """Find the runs of good clips. A clip that could not be decoded ends a run too."""
        timeline, verdicts = self._timeline, self.verdicts
        good = verdicts.good & ~verdicts.idle
        follows = np.equal(timeline.first_frames[1:], np.add(timeline.last_frames[:-1], 1))
        joined = good[1:] & good[:-1] & follows & (np.diff(verdicts.episode_of) == 0)
        firsts, lasts = (np.flatnonzero(good & ~np.insert(joined, at, False)) for at in (0, len(joined)))
        stretches = defaultdict(list)
        for span in map(self._span, firsts.tolist(), (lasts + 1).tolist()):
            stretches[span.episode].append(span)
        return stretches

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
            if not decided.decides_clips:
                continue
            on_camera = f" on {check.camera}" if isinstance(check, MeasuredCheck) and check.camera else ""
            for episode, spans in itertools.groupby(found, lambda span: span.episode):
                reasons[episode].append(f"{check.name} fails{on_camera} at {_times(list(spans))}")
        return reasons


def _times(spans: Sequence[FailedSpan]) -> str:
    named = ", ".join(f"{span.start:.1f}-{span.end:.1f} s" for span in spans[:_STRETCHES_NAMED])
    more = len(spans) - _STRETCHES_NAMED
    return f"{named} and {more} more" if more > 0 else named
