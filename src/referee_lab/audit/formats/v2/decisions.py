"""The rows of format 2's decisions.csv and stretches.csv."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.formats.v1.stored import StoredItems
from referee_lab.audit.formats.v1.tables import DECISIONS, Row
from referee_lab.audit.formats.v2.draw import ReplayedQuestion
from referee_lab.audit.formats.v2.stored import StoredMeasure, StoredQuestion, StoredTimeline
from referee_lab.audit.method.attempt import NO_ANSWER
from referee_lab.audit.method.ranking import Flags, Positions

STRETCHES = ["episode", "group", "camera", "check", "start", "end", "decided_by"]
_DECIDERS = ("measure", "judge", "escalation", "referee", "open")
MEASURE, JUDGE, ESCALATION, REFEREE, OPEN = range(len(_DECIDERS))
NOT_COVERED = -1


class Decided(NamedTuple):
    """One check. The arrays up to `fails` have an entry per item, and the others per clip of the timeline."""

    check: StoredQuestion | StoredMeasure
    items: StoredItems
    words: Sequence[str]
    proposed: Positions
    scores: NDArray[np.float64]
    deciders: Positions
    final: Positions
    seen: Flags
    fails: Flags
    places: Positions
    skipped: Flags

    @property
    def only_trims(self) -> bool:
        return isinstance(self.check, StoredMeasure) and self.check.name == "idle"

    def on_timeline(self, flags: Flags) -> Flags:
        return np.asarray(flags[self.places] & (self.places != NOT_COVERED))

    def rows(self) -> Iterator[Row]:
        items, words = self.items, [*self.words, None]
        places = zip(items.ids, items.episodes, items.cameras, items.starts, items.ends, strict=True)
        columns = (column.tolist() for column in (self.proposed, self.scores, self.deciders, self.final))
        for place, proposed, score, decider, final in zip(places, *columns, strict=True):
            known = score if score == score else None
            cells = *place, self.check.name, words[proposed], known, _DECIDERS[decider], words[final]
            yield dict(zip(DECISIONS, cells, strict=True))

    def stretches(self, groups: Mapping[str, str] | None) -> list[Row]:
        """Join the failing clips that follow each other."""
        found: list[Row] = []
        for row in itertools.compress(self.rows(), self.fails):
            if (
                found
                and (found[-1]["episode"], found[-1]["camera"]) == (row["episode"], row["camera"])
                and row["start"] - found[-1]["end"] < (row["end"] - row["start"]) / 4
            ):
                firmest = min(found[-1]["decided_by"], row["decided_by"], key=_DECIDERS.index)
                found[-1] |= {"end": row["end"], "decided_by": firmest}
            else:
                found.append(row | {"group": groups[str(row["episode"])] if groups else None})
        return found


def _places(timeline: StoredTimeline, items: StoredItems, per: str) -> Positions:
    episodes = itertools.chain.from_iterable(map(itertools.repeat, timeline.episodes, timeline.counts))
    theirs = zip(items.episodes, items.starts, strict=True) if per == "clip" else items.episodes
    ours = zip(episodes, timeline.starts, strict=True) if per == "clip" else episodes
    positions = {item: position for position, item in enumerate(theirs)}
    return np.array([positions.get(clip, NOT_COVERED) for clip in ours], np.intp)


def by_judge(
    replayed: ReplayedQuestion,
    items: StoredItems,
    escalations: Positions,
    timeline: StoredTimeline,
    without_task: Sequence[int | str],
) -> Decided:
    check, attempt, verdicts = replayed.check, replayed.attempt, replayed.verdicts
    ways = [replayed.bounds.accepted, verdicts >= 0, escalations >= 0]
    final = np.select(ways, [attempt.answers, verdicts, escalations], NO_ANSWER)
    skipped = set(without_task if check.needs_task and check.without_task == "skip" else ())
    return Decided(
        check=check,
        items=items,
        words=check.answers,
        proposed=attempt.answers,
        scores=np.where(attempt.answers == NO_ANSWER, np.nan, attempt.scores),
        deciders=np.select(ways, [REFEREE, JUDGE, ESCALATION], OPEN),
        final=final,
        seen=replayed.tally.seen,
        fails=~attempt.passes(final) & (final >= 0),
        places=_places(timeline, items, check.per),
        skipped=np.repeat([episode in skipped for episode in timeline.episodes], timeline.counts),
    )


def by_measure(
    check: StoredMeasure, items: StoredItems, values: NDArray[np.float64], timeline: StoredTimeline
) -> Decided:
    flagged = values < check.threshold
    if check.name == "idle":
        sizes = [len(list(clips)) for _, clips in itertools.groupby(items.episodes)]
        at_the_ends = [
            np.logical_and.accumulate(episode) | np.logical_and.accumulate(episode[::-1])[::-1]
            for episode in np.split(flagged, np.cumsum(sizes)[:-1])
        ]
        flagged = np.concatenate(at_the_ends)
    return Decided(
        check=check,
        items=items,
        words=["yes", "no"],
        proposed=np.full(len(values), NO_ANSWER),
        scores=values,
        deciders=np.full(len(values), MEASURE),
        final=np.where(flagged, 0, 1),
        seen=np.zeros(len(values), bool),
        fails=flagged,
        places=_places(timeline, items, "clip"),
        skipped=np.zeros(len(timeline.starts), bool),
    )
