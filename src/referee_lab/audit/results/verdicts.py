"""Which episodes pass, whole and after trimming, and which drops rest on the judge or a measurement alone."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.results.decisions import Decided
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.clip_lists import Timeline
from referee_lab.footage.keeping.verdicts import fewest_good


@dataclass(frozen=True)
class Spans:
    """A run of the timeline's clips in each episode. It is empty where `stop` is `first`."""

    first: Positions
    stop: Positions

    @property
    def sizes(self) -> Positions:
        return self.stop - self.first

    def count(self, flags: Flags) -> Positions:
        """Count the flagged clips of each span."""
        before = np.append(0, np.cumsum(flags))
        return np.asarray(before[self.stop] - before[self.first])

    def trimmed_to(self, flags: Flags) -> "Spans":
        """Cut each span back to its first and its last flagged clip."""
        flagged = np.append(np.flatnonzero(flags), 0)
        first, stop = np.searchsorted(flagged[:-1], self.first), np.searchsorted(flagged[:-1], self.stop)
        return Spans(*np.where(first < stop, [flagged[first], flagged[stop - 1] + 1], self.first))


def barred_episodes(subject: AuditMetadata) -> dict[int | str, list[str]]:
    """Give the reasons of the episodes that cannot pass, since some of what a check needs is missing."""
    barred = defaultdict(list)
    for gap in subject.outside:
        barred[gap.episode].append(gap.reason)
    if any(check.needs_task and check.without_task == "fail" for check in subject.settings.questions):
        for episode in subject.without_task:
            barred[episode].append("it has no task")
    return {episode: list(dict.fromkeys(reasons)) for episode, reasons in barred.items()}


class EpisodeVerdicts:
    """The flags up to `idle` have an entry per clip of the timeline, and the rest per episode.

    A clip is good if it passes every check. `idle` only trims, unless an episode is idle throughout.
    A check on whole episodes makes no clip bad: it keeps the episode from passing.
    """

    def __init__(self, timeline: Timeline, checks: Sequence[Decided], subject: AuditMetadata) -> None:
        self.min_share = subject.min_share
        edges = np.append(0, np.cumsum(timeline.counts))
        self.whole = Spans(edges[:-1], edges[1:])
        self.episode_of = np.repeat(np.arange(len(timeline.counts)), timeline.counts)

        def in_any(flags: Iterable[Flags]) -> Flags:
            return np.asarray(np.logical_or.reduce([np.zeros(len(timeline), bool), *flags]))

        judging = [check for check in checks if check.decides_clips]
        self.idle = in_any(check.on_timeline(check.fails) for check in checks if check.only_trims)
        self.idle_throughout = self.whole.count(self.idle) == self.whole.sizes
        never_moves = self.idle_throughout[self.episode_of]
        self.undecided = in_any(~check.on_timeline(check.final >= 0) & ~check.skipped for check in judging)
        failing = in_any(check.on_timeline(check.fails) for check in judging)
        self.good = ~(failing | self.undecided | never_moves)
        self.surely_bad = never_moves | in_any(
            check.on_timeline(check.fails & check.confirmed) for check in judging
        )

        def among(names: Container[int | str]) -> Flags:
            return np.array([episode in names for episode in timeline.episodes])

        faults, is_lacking = subject.inspection.faults, among(barred_episodes(subject))
        self.has_fault = among({fault.episode for fault in faults if not fault.mend})
        barred, is_unlisted = is_lacking | self.has_fault, among({fault.episode for fault in faults})
        self.trimmed = self.whole.trimmed_to(self.good & ~self.idle)
        self.clips_pass = self._enough(self.whole, self.good) & ~is_lacking
        self.trimmed_clips_pass = self._enough(self.trimmed, self.good) & ~is_lacking
        self.passes = self.clips_pass & ~is_unlisted
        self.passes_trimmed = self.trimmed_clips_pass & ~is_unlisted

        # A drop is confirmed if it stands when every clip that is not surely bad is taken for good.
        self.confirmed = barred | ~self._enough(self.whole, ~self.surely_bad)
        self.widest = self.whole.trimmed_to(~self.surely_bad & ~self.idle)
        self.trim_hides_the_cause = self._enough(self.trimmed, ~self.surely_bad)
        could_pass = self._enough(self.widest, ~self.surely_bad) | self.trim_hides_the_cause
        self.unconfirmed = ~self.clips_pass & ~self.confirmed
        self.unconfirmed_trimmed = ~self.trimmed_clips_pass & ~barred & could_pass

    def _enough(self, spans: Spans, good: Flags) -> Flags:
        return np.asarray((spans.sizes > 0) & (spans.count(good) >= fewest_good(spans.sizes, self.min_share)))
