"""decisions.csv and stretches.csv: each clip's final answer to each check, and who gave it."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from referee_lab.audit.items import Items
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.clip_lists import NOT_COVERED, ClipLists
from referee_lab.config.audit import AnyCheck, Check
from referee_lab.config.checks import IDLE, MeasuredCheck

DECIDERS = ("measure", "judge", "escalation", "referee", "open")
"""From the firmest word to none."""
MEASURE, JUDGE, ESCALATION, REFEREE, OPEN = range(len(DECIDERS))
_MEASURED_ANSWERS = ["yes", "no"]
EpisodeName = Annotated[int | str, Field(union_mode="left_to_right")]
"""A LeRobot episode is a number. A video's name has a suffix, and so never reads as one."""


@dataclass(frozen=True, slots=True)
class AuditDecision:
    """A row of decisions.csv."""

    id: str
    episode: EpisodeName
    camera: str
    start: float
    end: float
    check: str
    answer: str | None
    score: float | None
    decided_by: str
    final_answer: str | None


@dataclass(frozen=True)
class Decided:
    """One check's decisions.

    The arrays up to `confirmed` have an entry per item, and the others per clip of the timeline.
    """

    check: AnyCheck
    items: Items
    answers: Sequence[str]
    proposed: Positions
    """The referee's answers, as places among `answers`."""
    scores: NDArray[np.float64]
    """NaN where there is none."""
    deciders: Positions
    final: Positions
    seen: Flags
    """By the judge."""
    confirmed: Flags
    """The final answer is a measurement's or the judge's, and does not rest on a person's single look."""
    places: Positions
    """The item that covers each clip, or NOT_COVERED."""
    skipped: Flags
    """The clips that pass unasked, under `without_task: skip`."""

    @property
    def only_trims(self) -> bool:
        """Whether it is `idle`, which marks an episode's ends and fails no clip."""
        return isinstance(self.check, MeasuredCheck) and self.check.name == IDLE

    @property
    def decides_clips(self) -> bool:
        """Whether it says which clips are good. `idle` only trims, and some checks fail whole episodes."""
        return not isinstance(self.check, MeasuredCheck) or self.check.measurement.reads == "pictures"

    @cached_property
    def passes(self) -> Flags:
        return np.isin(self.final, [self.answers.index(answer) for answer in self.check.passing or []])

    @cached_property
    def fails(self) -> Flags:
        return ~self.passes & (self.final >= 0)

    def on_timeline(self, flags: Flags) -> Flags:
        """Give each clip the flag of the item that covers it. One that no item covers is not flagged."""
        return np.asarray(flags[self.places] & (self.places != NOT_COVERED))

    def rows(self, positions: Positions | None = None) -> Iterator[AuditDecision]:
        """Yield the rows of decisions.csv, for these positions or for all."""
        items, words = self.items, [*self.answers, None]
        chosen = np.arange(len(items)) if positions is None else positions
        columns = (
            chosen,
            self.proposed[chosen],
            self.scores[chosen],
            self.deciders[chosen],
            self.final[chosen],
        )
        for i, proposed, score, decider, final in zip(*(column.tolist() for column in columns), strict=True):
            place = items.ids[i], items.episodes[i], items.cameras[i], items.starts[i], items.ends[i]
            known = score if score == score else None
            yield AuditDecision(
                *place, self.check.name, words[proposed], known, DECIDERS[decider], words[final]
            )


class Decider:
    """Turns the states of an audit's questions into the decisions of all its checks, on one timeline."""

    def __init__(self, lists: ClipLists, subject: AuditMetadata) -> None:
        self.lists, self.subject = lists, subject
        timeline, settings = lists.timeline, subject.settings
        self._places = {
            check.name: timeline.places_in(lists.pool[check.name], check.per) for check in settings.questions
        }
        without_task = set(subject.without_task)
        self._no_task = np.repeat([name in without_task for name in timeline.episodes], timeline.counts)
        self._measured = {}
        for camera in lists.measured:
            places = timeline.places_in(camera.items, "clip")
            for place, values in camera.values.items():
                check = settings.measures[place]
                self._measured[check] = _by_measure(check, camera.items, np.array(values), places)

    def decide(self, states: Sequence[CheckState], escalations: Mapping[str, Positions]) -> list[Decided]:
        """Return the checks in the config's order.

        `escalations` has the codes of `escalate_to`, by question.
        """
        by_name = {state.check.name: state for state in states}
        return [
            self._by_judge(by_name[check.name], escalations.get(check.name))
            if isinstance(check, Check)
            else self._measured[check]
            for check in self.subject.settings.checks
        ]

    def _by_judge(self, state: CheckState, escalations: Positions | None) -> Decided:
        check, attempt = state.check, state.attempt
        escalations = np.full_like(state.judgements, UNASKED) if escalations is None else escalations
        ways = [state.standing.accepted, state.judgements >= 0, escalations >= 0]
        return Decided(
            check=check,
            items=self.lists.pool[check.name],
            answers=check.answers,
            proposed=attempt.answers,
            scores=np.where(attempt.answers == NO_ANSWER, np.nan, attempt.scores),
            deciders=np.select(ways, [REFEREE, JUDGE, ESCALATION], OPEN),
            final=np.select(ways, [attempt.answers, state.judgements, escalations], NO_ANSWER),
            seen=state.tally.look_counts > 0,
            confirmed=state.judged.confirmed & (state.judgements >= 0),
            places=self._places[check.name],
            skipped=self._no_task & (check.needs_task and check.without_task == "skip"),
        )


def _at_the_ends(flags: Flags, episodes: Sequence[int | str]) -> Flags:
    """Keep only the runs of flagged clips that touch an episode's start or end."""
    sizes = [len(list(clips)) for _, clips in itertools.groupby(episodes)]
    runs = [
        np.logical_and.accumulate(episode) | np.logical_and.accumulate(episode[::-1])[::-1]
        for episode in np.split(flags, np.cumsum(sizes)[:-1])
    ]
    return np.concatenate(runs)


def _by_measure(
    check: MeasuredCheck, items: Items, values: NDArray[np.float64], places: Positions
) -> Decided:
    flagged = values < check.threshold
    if check.name == IDLE:
        flagged = _at_the_ends(flagged, items.episodes)
    return Decided(
        check=check,
        items=items,
        answers=_MEASURED_ANSWERS,
        proposed=np.full(len(items), NO_ANSWER),
        scores=values,
        deciders=np.full(len(items), MEASURE),
        final=np.where(flagged, _MEASURED_ANSWERS.index("yes"), _MEASURED_ANSWERS.index("no")),
        seen=np.zeros(len(items), bool),
        confirmed=np.ones(len(items), bool),
        places=places,
        skipped=np.zeros(len(places), bool),
    )


@dataclass(frozen=True, slots=True)
class FailedSpan:
    """A run of clips in which a check's final answers do not pass."""

    episode: EpisodeName
    group: str | None
    camera: str
    check: str
    start: float
    end: float
    decided_by: str
    """The firmest among its clips: `judge` if the judge failed any of them."""


def stretches(failing: Iterable[AuditDecision], groups: Mapping[str, str] | None) -> list[FailedSpan]:
    """Join failing clips that follow each other. They come in the order of decisions.csv."""
    found: list[FailedSpan] = []
    for row in failing:
        last = found[-1] if found else None
        if (
            last
            and (last.episode, last.camera, last.check) == (row.episode, row.camera, row.check)
            and row.start - last.end < (row.end - row.start) / 4
        ):
            firmest = min(last.decided_by, row.decided_by, key=DECIDERS.index)
            found[-1] = replace(last, end=row.end, decided_by=firmest)
        else:
            group = groups[str(row.episode)] if groups else None
            found.append(
                FailedSpan(row.episode, group, row.camera, row.check, row.start, row.end, row.decided_by)
            )
    return found
