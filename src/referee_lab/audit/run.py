"""Driving an audit as far as a file or a model can take it."""

import itertools
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

from referee_lab.audit.items import prompt_for
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.judges.replaced_videos import RowBindings
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.certificate import Certificate
from referee_lab.audit.wanted import Answer, Wanted
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL
from referee_lab.messages.progress import progress
from referee_lab.models.calls import Reply
from referee_lab.models.client import Ask, Client
from referee_lab.models.cost import CostLimitError
from referee_lab.questions.reading import read_reply

log = logging.getLogger(__name__)
# Replies that are not yet in the ledger are in the cache, so a kill costs no call.
_REPLIES_PER_WRITE = 100
_ONCE = [(0.0, 0)]


def run_audit(
    audit: AuditSession,
    judge: Client | None = None,
    escalation: Client | None = None,
    write: Callable[[AuditSession], Certificate] = AuditSession.write,
) -> Certificate:
    """Ask the judge until the audit ends or waits, and `write` the outputs, also if `max_cost` stops it."""
    try:
        if judge:
            _ask_until_stuck(judge, audit.wanted, audit.pools, audit.record)
        elif isinstance(audit.settings.judge, LabelFile):
            _answer_from(audit.settings.judge, audit)
        if escalation:
            _ask_until_stuck(escalation, audit.open_clips, audit.pools, audit.record_escalated)
    except CostLimitError:
        write(audit)
        raise
    return write(audit)


def require_models_answered(audit: AuditSession, judge: Client | None, escalation: Client | None) -> None:
    """Fail a run whose model could not be reached, or most of whose calls to the judge failed."""
    for client, model in (
        (judge, audit.audit_input.judge_model),
        (escalation, audit.audit_input.escalate_to),
    ):
        if client and model and client.unavailable:
            raise UserError(f"{model.name} cannot run: {client.unavailable} Every answer so far is kept.")
    if judge and sum(len(clip.positions) for clip in audit.wanted()) > audit.state.paid:
        raise UserError("most calls to the judge failed, so the audit waits. The same command asks again.")


def _answer_from(judge: LabelFile, audit: AuditSession) -> None:
    audit_input = audit.audit_input
    cutting = (
        audit_input.dataset.source,
        audit_input.dataset.decoder,
        audit_input.cut and audit_input.cut.model_dump(),
    )
    file = read_answers(judge, audit_input, audit.pools, RowBindings(audit_input.audits, judge.file, cutting))

    def known(asked: Iterable[tuple[str, int]]) -> list[Answer]:
        return [Answer(name, place, file[name][place]) for name, place in asked if place in file[name]]

    audit.follow_file(file)
    while answers := known(pair for wanted in audit.wanted() for pair in wanted.positions.items()):
        audit.record(answers)


def _ask_until_stuck(
    client: Client,
    wanted: Callable[[], Iterable[Wanted]],
    pools: Mapping[str, CheckPool],
    record: Callable[[Sequence[Answer]], None],
) -> None:
    """Ask a model round after round. A failed call is asked again for as long as others get through."""
    while asked := [pair for clip in wanted() for pair in clip.positions.items()]:
        errors = _ask_round(client, asked, pools, record)
        if len(errors) == len(asked):
            log.warning("%s calls failed (%s). The same command asks again.", f"{len(errors):,}", errors[0])
            return


def _ask_round(
    client: Client,
    asked: Sequence[tuple[str, int]],
    pools: Mapping[str, CheckPool],
    record: Callable[[Sequence[Answer]], None],
) -> list[str]:
    """Ask about these clips, record the answers, and return the errors of the calls that failed."""
    answers: list[Answer] = []
    errors: list[str] = []
    order = iter(asked)

    def ask(name: str, position: int) -> Ask:
        pool, clip = pools[name], pools[name].clips[position]
        return Ask(prompt_for(pool.check, clip), clip.sha256, partial(pool.folder.frames, clip), _ONCE)

    def deliver(replies: list[Reply]) -> None:
        (name, position), (reply,) = next(order), replies
        bar.update()
        if reply.error and not reply.refused:
            errors.append(reply.error)
            return
        answer = read_reply(reply, pools[name].check.answers).answer
        answers.append(Answer(name, position, answer or CANNOT_TELL))
        if len(answers) == _REPLIES_PER_WRITE:
            record(answers)
            answers.clear()

    with progress("Judging", len(asked)) as bar:
        try:
            client.ask_all(itertools.starmap(ask, asked), deliver)
        finally:
            record(answers)
    return errors
