"""How format 2 gets from frozen scores and a ledger to the bounds of each question."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.formats.v2.stored import StoredQuestion, StoredTerms
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Attempt, Bounds, Promises, frozen_hash
from referee_lab.audit.method.ranking import Flags, Positions
from referee_lab.audit.store.ledger import Entry
from referee_lab.storage.files import digest

_CANNOT_TELL, _WITHDRAWN, _KEY_LENGTH = "?", "", 24
Look = tuple[str, str]


def questions_of(checks: Sequence[StoredQuestion]) -> dict[str, str]:
    """Return the key under which the ledger holds each question's answers."""
    met: Counter[str] = Counter()
    keys = {}
    for check in sorted(checks, key=lambda check: check.camera or ""):
        key = digest(check.text, check.guidance, sorted(check.answers), check.per)
        keys[check.name] = (digest(key, met[key]) if met[key] else key)[:_KEY_LENGTH]
        met[key] += 1
    return keys


def _look_of(entry: Entry) -> Look:
    return (
        "first" if entry.purpose == "confirm" else entry.purpose,
        entry.by if entry.judge == "people" else "",
    )


def paid_places(entries: Iterable[Entry], judge: str) -> list[int]:
    """Return the places of the entries that count against a budget."""
    first: dict[tuple[str, str, Look], int | None] = {}
    for place, entry in enumerate(entries):
        if entry.judge == judge:
            key = entry.question, entry.content, _look_of(entry)
            if entry.answer == _WITHDRAWN:
                first.pop(key, None)
            else:
                first.setdefault(key, None if entry.inherited_from else place)
    return sorted(place for place in first.values() if place is not None)


class Tally:
    """A judge's answers to one question. Each array has an entry per clip."""

    def __init__(
        self,
        entries: Sequence[Entry],
        judge: str,
        question: str,
        contents: Sequence[str],
        words: Sequence[str],
    ) -> None:
        histories = defaultdict(list)
        for entry in entries:
            if (entry.question, entry.judge) == (question, judge):
                histories[entry.content].append(entry)
        self._codes = {word: code for code, word in enumerate(words)} | {_CANNOT_TELL: NO_ANSWER}
        self.first, self.second, self.third, self.verdicts = np.full((4, len(contents)), UNASKED, np.intp)
        self.seen, self.disputed, self.confirming, self.controlled = np.zeros((4, len(contents)), bool)
        self.slips, self.agreement = {"shared": 0, "differing": 0}, {"shared": 0, "differing": 0}
        for position, content in enumerate(contents):
            if history := histories.get(content):
                self._read(position, history)

    def _read(self, position: int, history: Sequence[Entry]) -> None:
        looks: dict[Look, str] = {}
        for entry in history:
            looks.pop(_look_of(entry), None)
            if entry.answer != _WITHDRAWN:
                looks[_look_of(entry)] = entry.answer
        said: dict[str, int] = {}
        for (purpose, _), answer in looks.items():
            if answer != _CANNOT_TELL or purpose not in said:
                said[purpose] = self._codes[answer]
        votes = [said.get(purpose, UNASKED) for purpose in ("first", "second", "third")]
        self.first[position], self.second[position], self.third[position] = votes
        disputes = _disputed_purposes(history)
        self.seen[position], self.controlled[position] = bool(looks), "control" in said
        self.confirming[position] = bool(looks) and history[0].purpose == "confirm"
        self.disputed[position] = bool(looks) and bool(disputes)
        self.verdicts[position] = votes[0]
        if votes[2] != UNASKED and "first" not in disputes:
            code, count = Counter(votes).most_common(1)[0]
            self.verdicts[position] = code if count > 1 else NO_ANSWER
        unbiased = {look: answer for look, answer in looks.items() if look[0] in ("first", "control")}
        several_people = len({person for _, person in unbiased}) > 1
        for counts, applies in ((self.agreement, several_people), (self.slips, "control" in said)):
            if applies and len(looks) > 1:
                counts["shared"] += 1
                counts["differing"] += len(set(unbiased.values())) > 1


def _disputed_purposes(history: Sequence[Entry]) -> set[str]:
    reflected = {
        (_look_of(entry), entry.batch): entry.answer
        for entry in history
        if entry.answer != _WITHDRAWN and entry.purpose != "control"
    }
    answers = Counter(purpose for purpose, _ in {(look[0], said) for (look, _), said in reflected.items()})
    return {purpose for purpose, count in answers.items() if count > 1}


class ReplayedQuestion(NamedTuple):
    check: StoredQuestion
    question: str
    tally: Tally
    attempt: Attempt
    verdicts: Positions
    bounds: Bounds
    wants_more: bool
    """For its promises, whatever the budget."""

    @property
    def open(self) -> Flags:
        return ~self.bounds.accepted & (self.verdicts < 0)


def _in_some_draw(attempt: Attempt, asked: Flags) -> Flags:
    ranks = np.argsort(attempt.order)
    gaps = np.where((asked | attempt.seen)[attempt.queue], len(ranks), ranks[attempt.queue])
    reached = np.zeros_like(asked)
    reached[attempt.queue] = ranks[attempt.queue] < np.minimum.accumulate(gaps)
    return np.asarray(reached & asked & ~attempt.seen)


def _with_second_looks(tally: Tally, attempt: Attempt) -> tuple[Positions, Bounds, bool]:
    """Return the verdicts, their bounds, and whether more is wanted. Only drawn clips are asked again."""
    confirming, answered = tally.confirming & ~attempt.seen, tally.first != UNASKED
    reviewable = answered & (attempt.answers != NO_ANSWER) & ~attempt.seen & ~tally.disputed
    once = reviewable & (tally.first != attempt.answers) & (tally.second == UNASKED)
    split = reviewable & (tally.second != UNASKED) & (tally.second != tally.first) & (tally.third == UNASKED)
    drawn = _in_some_draw(attempt, answered & ~confirming)

    def bounds_without(owed: Flags) -> tuple[Positions, Bounds]:
        verdicts, disputed = np.where(owed, UNASKED, tally.verdicts), tally.disputed | (once & ~owed)
        return verdicts, attempt.standing(verdicts, disputed, confirming=confirming & ~owed)

    owed = split | (once & drawn if attempt.budgeted else once)
    verdicts, bounds = bounds_without(owed)
    if not attempt.budgeted:
        in_draw = np.isin(np.arange(len(once)), bounds.wanted if bounds.drawing else [])
        if (once & ~in_draw).any():
            verdicts, bounds = bounds_without(owed := split | (once & in_draw))
    agreed = drawn & reviewable & (tally.first == attempt.answers) & ~tally.controlled
    seconds = ((tally.second != UNASKED) & ~attempt.seen).sum() + (owed & once).sum()
    lacks_controls = agreed.any() and seconds > (tally.controlled & ~attempt.seen).sum()
    return verdicts, bounds, bool(len(bounds.wanted) or owed.any() or lacks_controls)


def replay_draw(
    terms: StoredTerms,
    arrays: Mapping[str, NDArray[Any]],
    entries: Sequence[Entry],
    opened: int,
    draw_key: Sequence[int | str] = (),
) -> tuple[list[ReplayedQuestion], str]:
    """Return each question's bounds, and their queue's seed. `opened` entries came before the attempt."""
    settings, keys = terms.settings, questions_of(terms.settings.questions)
    frozen, prints = [], []
    for check in settings.questions:
        contents = arrays[f"{check.name}.contents"].astype(str).tolist()
        asked = terms.judge.identity, keys[check.name], contents, check.answers
        seen = np.asarray(Tally(entries[:opened], *asked).verdicts != UNASKED)
        scores, answers = arrays[f"{check.name}.scores"], arrays[f"{check.name}.answers"]
        confidence = round(1 - (1 - settings.confidence) / len(settings.questions), 12)
        promises = Promises.for_check(check.max_error, check.max_missed, confidence)
        passing, promised = (
            np.isin(check.answers, check.passing),
            (promises, settings.budget is not None, seen),
        )
        prints.append(frozen_hash(scores, answers, passing & promises.limits_misses, *promised))
        frozen.append((check, Tally(entries, *asked), (scores, answers, passing, *promised)))
    queue_seed, replayed = digest(*draw_key, sorted(prints)), []
    for check, tally, arguments in frozen:
        attempt = Attempt(*arguments, queue_seed)
        if settings.second_looks:
            verdicts, bounds, wants_more = _with_second_looks(tally, attempt)
        else:
            verdicts = tally.verdicts
            bounds = attempt.standing(verdicts, tally.disputed, confirming=tally.confirming & ~attempt.seen)
            wants_more = bool(len(bounds.wanted))
        wants_more |= bool((attempt.seen & (verdicts == UNASKED)).any())
        replayed.append(
            ReplayedQuestion(check, keys[check.name], tally, attempt, verdicts, bounds, wants_more)
        )
    return replayed, queue_seed


def dispute_cost(replayed: ReplayedQuestion) -> int:
    """Run the method with and without the disputes, and return how many more clips they cost."""
    if not replayed.tally.disputed.any():
        return 0
    attempt, asked = replayed.attempt, []
    known = np.where(replayed.verdicts != UNASKED, replayed.verdicts, attempt.answers)
    for disputed in (replayed.tally.disputed, None):
        verdicts = np.where(attempt.seen, known, UNASKED)
        while len(wanted := attempt.standing(verdicts, disputed).wanted):
            verdicts[wanted] = known[wanted]
        asked.append(int((verdicts != UNASKED).sum()))
    return max(0, asked[0] - asked[1])
