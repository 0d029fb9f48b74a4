"""The audits that `after` lists, and what a later one takes from them. Their folders are only read."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import question_keys
from referee_lab.audit.nights import NothingNew
from referee_lab.audit.store.certificate import AuditMetadata, read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.ledger import Entry, read_ledger
from referee_lab.config import Audit
from referee_lab.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Earlier:
    """An audit that `after` names."""

    name: str
    folder: AuditFolder
    subject: AuditMetadata

    @classmethod
    def read(cls, audits: Path, name: str) -> "Earlier":
        folder = AuditFolder(audits / name)
        if not folder.certificate.exists():
            raise UserError(
                f"audit.after: there is no audit in {folder.root}. Run it first, or correct the name."
            )
        return cls(name, folder, read_certificate(folder).subject)

    def answers_for(self, tallies: Iterable[JudgeAnswers]) -> list[Entry]:
        """Return what the same judge told this audit about today's very clips, which is not asked again."""
        entries = read_ledger(self.folder.ledger)
        return [
            replace(entry, inherited_from=self.name)
            for tally in tallies
            for entry in entries
            if (position := tally.position(entry)) is not None and position not in tally.history
        ]


def earlier_audits(audit_input: AuditInput) -> list[Earlier]:
    """Read the audits under `after`, and refuse one of another question or encoder."""
    found = [
        Earlier.read(audit_input.audits, name)
        for name in _with_clips(audit_input.audits, audit_input.settings.after)
    ]
    for audit in found:
        if audit_input.settings.questions and audit.subject.settings.questions:
            _require_same_question(audit_input.settings, audit)
            _require_same_encoder(audit_input.encoder, audit)
    return found


def _with_clips(audits: Path, names: Sequence[str]) -> list[str]:
    """Replace each night that had nothing new by the audits that it came after."""
    waiting, found = list(names), dict[str, bool]()
    while waiting:
        if (name := waiting.pop(0)) not in found:
            record = NothingNew.read(AuditFolder(audits / name))
            found[name] = record is None
            waiting[:0] = record.after if record else []
    return [name for name, has_clips in found.items() if has_clips]


def _require_same_question(settings: Audit, audit: Earlier) -> None:
    ours, theirs = question_keys(settings.questions), question_keys(audit.subject.settings.questions)
    changed = [name for name, key in ours.items() if name in theirs and key not in theirs.values()]
    if changed or set(ours.values()).isdisjoint(theirs.values()):
        asked = next(c for c in audit.subject.settings.questions if not changed or c.name == changed[0])
        raise UserError(
            f'audit.after: "{audit.name}" asked another question: "{asked.text}". Give the check the same '
            "text, guidance and answers as it had there, or take that audit out of `after`."
        )


def _require_same_encoder(encoder: Mapping[str, object] | None, audit: Earlier) -> None:
    theirs = audit.subject.encoder
    if encoder and theirs and encoder != theirs:
        raise UserError(
            f'audit.after: "{audit.name}" used another encoder, {_named(theirs)}, and this audit uses '
            f"{_named(encoder)}. Set `probe` as it was there, or take that audit out of `after`."
        )
    if encoder and not theirs:
        log.warning('audit.after: "%s" ran without `learn`, so it has no features to train on.', audit.name)


def _named(encoder: Mapping[str, object]) -> str:
    return " ".join(str(value) for value in encoder.values() if value)
