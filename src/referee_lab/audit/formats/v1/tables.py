"""The rows of format 1's decisions.csv, episodes.csv and groups.csv."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.formats.v1.draw import ReplayedCheck
from referee_lab.audit.formats.v1.stored import StoredItems, StoredSubject
from referee_lab.audit.method.attempt import NO_ANSWER
from referee_lab.audit.method.good_hours import Evidence, good_hours

Row = dict[str, Any]
DECISIONS = [
    "id", "episode", "camera", "start", "end", "check", "answer", "score", "decided_by", "final_answer",
]  # fmt: skip
EPISODES = ["episode", "clips", "passing", "open", "passed", "reason"]
GROUPS = ["group", "clips", "hours", "good_hours", "good_hours_low", "good_hours_high"]
_GROUP_KEYS = [*GROUPS, "drawn", "bears_errors"]
_DECIDERS = ("referee", "judge", "escalation", "open")
_NOT_ASKED, _STRETCHES_NAMED = -1, 3


class FinalAnswers(NamedTuple):
    replayed: ReplayedCheck
    items: StoredItems
    escalations: NDArray[np.intp]

    @property
    def ways(self) -> list[NDArray[np.bool_]]:
        return [self.replayed.bounds.accepted, self.replayed.ledger.verdicts >= 0, self.escalations >= 0]

    @property
    def codes(self) -> NDArray[np.intp]:
        answers = [self.replayed.attempt.answers, self.replayed.ledger.verdicts, self.escalations]
        return np.select(self.ways, answers, NO_ANSWER)


def decision_rows(final: FinalAnswers) -> Iterator[Row]:
    items, attempt, check = final.items, final.replayed.attempt, final.replayed.check
    words = [*check.answers, None]
    columns = attempt.answers, attempt.scores, np.select(final.ways, [0, 1, 2], 3), final.codes
    places = zip(items.ids, items.episodes, items.cameras, items.starts, items.ends, strict=True)
    for place, answer, score, way, code in zip(places, *(c.tolist() for c in columns), strict=True):
        doubt = None if answer == NO_ANSWER else score
        cells = *place, check.name, words[answer], doubt, _DECIDERS[way], words[code]
        yield dict(zip(DECISIONS, cells, strict=True))


def _line_up(checks: Sequence[FinalAnswers]) -> tuple[StoredItems, list[NDArray[np.intp]]]:
    """Return the clips of the finest check and, for each check, its item that covers each of them."""
    ours = max(checks, key=lambda final: (final.replayed.check.per == "clip", len(final.items.ids))).items
    lined_up = []
    for final in checks:
        theirs, per_clip = final.items, final.replayed.check.per == "clip"
        items = zip(theirs.episodes, theirs.starts, strict=True) if per_clip else theirs.episodes
        clips = zip(ours.episodes, ours.starts, strict=True) if per_clip else ours.episodes
        places = {item: place for place, item in enumerate(items)}
        lined_up.append(np.array([places.get(clip, _NOT_ASKED) for clip in clips], np.intp))
    return ours, lined_up


def _failures(final: FinalAnswers) -> Iterator[tuple[int | str, str]]:
    """Give each episode in which the check fails, with the sentence that says when."""
    check, unbroken = final.replayed.check, None
    stretches: list[Row] = []
    for row in decision_rows(final):
        if row["final_answer"] in (None, *check.passing):
            unbroken = None
        elif (
            unbroken == row["episode"]
            and row["start"] - stretches[-1]["end"] < (row["end"] - row["start"]) / 2
        ):
            stretches[-1]["end"] = row["end"]
        else:
            stretches.append(row)
            unbroken = row["episode"]
    for episode, rows in itertools.groupby(stretches, lambda row: row["episode"]):
        spans = [f"{row['start']:.1f}-{row['end']:.1f} s" for row in rows]
        more = f" and {len(spans) - _STRETCHES_NAMED} more" if len(spans) > _STRETCHES_NAMED else ""
        yield episode, f"{check.name} fails at {', '.join(spans[:_STRETCHES_NAMED])}{more}"


def episode_rows(checks: Sequence[FinalAnswers], subject: StoredSubject) -> Iterator[Row]:
    finest, lined_up = _line_up(checks)
    good, undecided = np.ones(len(finest.ids), bool), np.zeros(len(finest.ids), bool)
    reasons, barred = defaultdict(list), defaultdict(list)
    for final, places in zip(checks, lined_up, strict=True):
        codes = np.where(places == _NOT_ASKED, NO_ANSWER, final.codes[places])
        good &= (codes >= 0) & final.replayed.attempt.passing[codes]
        undecided |= codes < 0
        for episode, sentence in _failures(final):
            reasons[episode].append(sentence)
    for gap in subject.outside:
        barred[gap.episode].append(gap.reason)
    for episode in subject.without_task:
        barred[episode].append("it has no task")
    clips = Counter(finest.episodes)
    passing, waiting = (Counter(itertools.compress(finest.episodes, mask)) for mask in (good, undecided))
    for episode in dict.fromkeys([*clips, *barred]):
        if episode in barred:
            reasons[episode] += dict.fromkeys(barred[episode])
        elif waiting[episode]:
            reasons[episode].append(f"{waiting[episode]} of its clips have no final answer")
        passed = passing[episode] >= subject.min_share * clips[episode] - 1e-9 and episode not in barred
        cells = episode, clips[episode], passing[episode], waiting[episode], passed
        yield dict(zip(EPISODES, (*cells, "; ".join(reasons[episode])), strict=True))


def group_rows(checks: Sequence[FinalAnswers], subject: StoredSubject) -> list[Row]:
    finest, lined_up = _line_up(checks)
    seconds = np.subtract(finest.ends, finest.starts)
    named = subject.groups
    groups = np.array([named[str(episode)] for episode in finest.episodes]) if named else None
    covered = np.all([places != _NOT_ASKED for places in lined_up], axis=0)
    evidence = [
        Evidence(final.replayed.attempt, final.replayed.ledger.verdicts, final.replayed.bounds, at[covered])
        for final, at in zip(checks, lined_up, strict=True)
    ]
    members = None if groups is None else groups[covered].tolist()
    found = good_hours(seconds[covered], members, evidence, subject.settings.confidence)
    rows = {row.group: {key: getattr(row, key) for key in _GROUP_KEYS} for row in found}
    for clip in np.flatnonzero(~covered):
        for group in ["all"] if groups is None else ["all", str(groups[clip])]:
            empty = group, 0, 0.0, 0.0, 0.0, 0.0, 0, False
            row = rows.setdefault(group, dict(zip(_GROUP_KEYS, empty, strict=True)))
            row["clips"] += 1
            row["hours"] += float(seconds[clip]) / 3600
            row["good_hours_high"] += float(seconds[clip]) / 3600
    return [rows.pop("all"), *(rows[group] for group in sorted(rows))]
