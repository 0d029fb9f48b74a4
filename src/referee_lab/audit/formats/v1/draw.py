"""How format 1 gets from frozen scores and a ledger to the bounds of each check."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.formats.v1.stored import StoredCheck, StoredTerms
from referee_lab.audit.method.attempt import NO_ANSWER, UNASKED, Attempt, Bounds, Promises, frozen_hash
from referee_lab.audit.store.ledger import Entry
from referee_lab.storage.files import digest

_CANNOT_TELL, _KEY_LENGTH = "?", 24


class LedgerVerdicts(NamedTuple):
    verdicts: NDArray[np.intp]
    disputed: NDArray[np.bool_]
    shared: int
    differing: int


class ReplayedCheck(NamedTuple):
    check: StoredCheck
    question: str
    ledger: LedgerVerdicts
    attempt: Attempt
    bounds: Bounds

    @property
    def open(self) -> NDArray[np.bool_]:
        return ~self.bounds.accepted & (self.ledger.verdicts < 0)


def questions_of(checks: Sequence[StoredCheck]) -> dict[str, str]:
    """Return the key under which the ledger holds each check's answers."""
    met: Counter[str] = Counter()
    keys = {}
    for check in checks:
        key = digest(check.text, check.guidance, sorted(check.answers), check.per)
        keys[check.name] = (digest(key, met[key]) if met[key] else key)[:_KEY_LENGTH]
        met[key] += 1
    return keys


def _voice(entry: Entry) -> str:
    return entry.by if entry.judge == "people" else ""


def paid_for(entries: Sequence[Entry], judge: str, question: str | None = None) -> int:
    """Count the first answers that no earlier audit paid for."""
    first: dict[tuple[str, str, str], bool] = {}
    for entry in entries:
        if entry.judge == judge and question in (None, entry.question):
            first.setdefault((entry.question, entry.content, _voice(entry)), not entry.inherited_from)
    return sum(first.values())


def ledger_verdicts(
    entries: Sequence[Entry], judge: str, question: str, contents: Sequence[str], answers: Sequence[str]
) -> LedgerVerdicts:
    """Give each clip its newest definite answer. Two answers that were both reflected are a dispute."""
    histories = defaultdict(list)
    for entry in entries:
        if (entry.question, entry.judge) == (question, judge):
            histories[entry.content].append(entry)
    verdicts, disputed = np.full(len(contents), UNASKED, np.intp), np.zeros(len(contents), bool)
    shared = differing = 0
    for position, content in enumerate(contents):
        if not (history := histories.get(content)):
            continue
        newest: dict[str, str] = {}
        for entry in reversed(history):
            newest.setdefault(_voice(entry), entry.answer)
        definite = [answer for answer in newest.values() if answer != _CANNOT_TELL]
        verdicts[position] = answers.index(definite[0]) if definite else NO_ANSWER
        disputed[position] = len(set({(_voice(e), e.batch): e.answer for e in history}.values())) > 1
        shared += len(newest) > 1
        differing += len(set(newest.values())) > 1
    return LedgerVerdicts(verdicts, disputed, shared, differing)


def replay_draw(
    terms: StoredTerms, arrays: Mapping[str, NDArray[Any]], entries: Sequence[Entry], opened: int
) -> tuple[list[ReplayedCheck], str]:
    """Return each check's bounds, and the seed of their queue. `opened` entries came before the attempt."""
    settings, judge = terms.settings, terms.judge.identity
    questions, budgeted = questions_of(settings.checks), settings.budget is not None
    confidence = round(1 - (1 - settings.confidence) / len(settings.checks), 12)
    frozen, prints = [], []
    for check in settings.checks:
        contents = arrays[f"{check.name}.contents"].astype(str).tolist()
        asked = judge, questions[check.name], contents, check.answers
        seen = np.asarray(ledger_verdicts(entries[:opened], *asked).verdicts != UNASKED)
        scores, answers = arrays[f"{check.name}.scores"], arrays[f"{check.name}.answers"]
        passing = np.isin(check.answers, check.passing)
        promised = Promises(check.max_error, check.max_missed, confidence), budgeted, seen
        promised_passing = np.asarray(passing & bool(check.max_missed))
        prints.append(frozen_hash(scores, answers, promised_passing, *promised))
        frozen.append((check, ledger_verdicts(entries, *asked), (scores, answers, passing, *promised)))
    queue_seed = digest(settings.seed, sorted(prints))
    left = None if settings.budget is None else max(0, settings.budget - paid_for(entries, judge))
    replayed = []
    for check, ledger, arguments in frozen:
        attempt = Attempt(*arguments, queue_seed)
        # How checks share what is left bears only on what is asked next, not on whether anything is.
        bounds = attempt.standing(ledger.verdicts, ledger.disputed, left)
        replayed.append(ReplayedCheck(check, questions[check.name], ledger, attempt, bounds))
    return replayed, queue_seed
