"""Serves an open audit as the app's work."""

from collections.abc import Iterator

from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.progress import Progress
from referee_lab.audit.session import BATCH, AuditSession
from referee_lab.config import public_name
from referee_lab.labelling.work import Item, WorkProgress

_WHEN_DONE = (
    "The audit is done. Changing an answer can withdraw its certificate, and ask for dozens more answers."
)
_UNDER_WAY = "Changing an older answer may count as an error of the referee, and ask for more answers."


class AuditWork:
    def __init__(self, session: AuditSession) -> None:
        self._session = session
        self.title = f"Audit of {public_name(session.given.dataset.source)}"

    def people(self) -> list[str]:
        return self._session.people()

    def wanted(self, person: str, others_present: bool) -> Iterator[list[Item]]:
        for wanted in self._session.wanted(person, others_present):
            yield [self._item(check, position) for check, position in wanted.positions.items()]

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        given = self._session.answered_by(person)
        return [(self._item(check, position), answer) for check, position, answer in given]

    def record(self, item: Item, answer: str, person: str, correction: bool) -> None:
        self._session.record([Answer(item.question.name, item.position, answer)], person, correction)

    def progress(self) -> WorkProgress:
        progress, answers = self._session.progress(), self._session.state.paid
        self._session.think_ahead()  # A page asks for this just after it has shown a clip.
        statement = f"If you stopped now: {progress.statement} This is updated every {BATCH} answers."
        if progress.phase == "done":
            return WorkProgress(answers, 0, f"{answers:,} answered. None remain.", statement, _WHEN_DONE)
        low, high = _remaining(progress, answers)
        left = f"{low:,} to {high:,} more to go." if low < high else f"{low:,} more to go."
        cost = _UNDER_WAY if progress.phase == "judging" else ""
        return WorkProgress(answers, (low + high) // 2, f"{answers:,} answered. {left}", statement, cost)

    def _item(self, check: str, position: int) -> Item:
        pool = self._session.pools[check]
        return Item(pool.check, position, pool.clips[position], pool.folder)


def _remaining(progress: Progress, answers: int) -> tuple[int, int]:
    """Count the range down between two batches, which tells nothing about any answer."""
    since = answers - progress.answers
    low = max(1, progress.remaining_low - since)
    return low, max(low, progress.remaining_high - since)
