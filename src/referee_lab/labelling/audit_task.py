"""Serves an open audit as the app's work."""

import math
from collections.abc import Iterator

from referee_lab.audit.session import AuditSession
from referee_lab.audit.steps.choose import BATCH
from referee_lab.audit.steps.progress import Progress
from referee_lab.audit.wanted import Answer
from referee_lab.config import public_name
from referee_lab.labelling.work import Correction, Item, WorkProgress, item_id
from referee_lab.messages.plurals import counted

_WHEN_DONE = (
    "The audit is done. Changing an answer can withdraw its certificate, and ask for dozens more answers."
)
_UNDER_WAY = "Changing an older answer may count as an error of the referee, and ask for more answers."


class AuditWork:
    """The clips that an audit wants, as `Work`."""

    def __init__(self, session: AuditSession) -> None:
        self._session = session
        self.title = f"Audit of {public_name(session.audit_input.dataset.source)}"
        self._ceiling = math.inf
        """How many answers the audit is said to take in all, at most."""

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

    def corrections(self, person: str) -> dict[str, Correction]:
        return {
            item_id(check, position): Correction(answer, is_own)
            for (check, position, answer), is_own in self._session.corrections(person)
        }

    def progress(self) -> WorkProgress:
        progress, answers = self._session.progress(), self._session.state.paid
        self._session.think_ahead()  # A page asks for this just after it has shown a clip.
        statement = f"If you stopped now: {progress.statement} This is updated every {BATCH} answers."
        if progress.phase == "done":
            return WorkProgress(
                answers, 0, f"{counted(answers, 'answer')}. None remain.", statement, _WHEN_DONE
            )
        left = self._most_left(progress, answers)
        count = f"{counted(answers, 'answer')} so far. Up to about {left:,} more."
        return WorkProgress(
            answers, left, count, statement, _UNDER_WAY if progress.phase == "judging" else ""
        )

    def _most_left(self, progress: Progress, answers: int) -> int:
        """Estimate the answers to come. The figure only falls, unless more than it says are certain."""
        latest, certain = (
            progress.answers + left for left in (progress.remaining_high, progress.remaining_low)
        )
        self._ceiling = latest if self._ceiling < certain else min(self._ceiling, latest)
        return max(1, int(self._ceiling) - answers)

    def _item(self, check: str, position: int) -> Item:
        pool = self._session.pools[check]
        return Item(pool.check, position, pool.clips[position], pool.folder)
