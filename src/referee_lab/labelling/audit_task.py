"""An open audit as the app's work, and its certificate as the app's last page."""

from collections.abc import Iterator

from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.session import BATCH, AuditSession
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import public_name
from referee_lab.labelling.work import Ending, Item, WorkProgress


class AuditWork:
    def __init__(self, audit: AuditSession) -> None:
        self._audit = audit
        self.title = f"Audit of {public_name(audit.given.dataset.source)}"

    def _item(self, check: str, position: int) -> Item:
        one = self._audit.pools[check]
        return Item(one.check, position, one.clips[position], one.folder)

    def wanted(self, person: str) -> Iterator[list[Item]]:
        for wanted in self._audit.wanted(person):
            yield [self._item(check, position) for check, position in wanted.positions.items()]

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        return [(self._item(one.check, one.position), one.answer) for one in self._audit.answered_by(person)]

    def record(self, item: Item, answer: str, person: str) -> None:
        self._audit.record([Answer(item.question.name, item.position, answer)], person)

    def headway(self) -> WorkProgress:
        progress, answers = self._audit.progress(), self._audit.state.paid
        self._audit.think_ahead()  # A page asks for this just after it has shown a clip.
        # Counting down between two batches tells nothing about any answer.
        certain = progress.remaining_low - answers + progress.answers
        remaining = 0 if progress.phase == "done" else max(1, certain)
        left = {
            "training": f"About {remaining:,} remain to train the model, then more to check it.",
            "judging": f"About {remaining:,} remain.",
            "done": "None remain.",
        }
        statement = f"If you stopped now: {progress.statement} This is updated every {BATCH} answers."
        return WorkProgress(answers, remaining, f"{answers:,} answered. {left[progress.phase]}", statement)


def audit_ending(certificate: Certificate, folder: AuditFolder, again: str) -> Ending:
    """`again` is the command that opens the app."""
    done, cost = certificate.status == "done", certificate.cost
    notes = [
        f"It took {cost.judge_answers:,} answers, {cost.judge_share:.1%} of what judging every clip takes.",
        f"The report is {folder.report}, and the decisions are in {folder.decisions}.",
        f"To {'correct an answer or revisit an unsure clip' if done else 'go on'}, run: {again}",
    ]
    heading = "The audit is done" if done else "The audit was stopped, and every answer is kept"
    return Ending(heading, certificate.statement, [one.text for one in certificate.warnings], notes)
