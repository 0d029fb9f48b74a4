"""What one audit leaves for a later one, and what that one takes. The earlier folder is only read."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples
from referee_lab.audit.learning.drift import Rig, scene_has_changed
from referee_lab.audit.learning.pca import Basis, Floats
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.store.certificate import AuditMetadata, read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.ledger import Entry, read_ledger
from referee_lab.errors import UserError
from referee_lab.storage.files import replacing

log = logging.getLogger(__name__)
MAX_EXAMPLES = 2000


class Keepsake(NamedTuple):
    """What an audit keeps of one question: the first clips that were judged, and what its pool was like."""

    contents: NDArray[np.str_]
    answers: NDArray[np.str_]
    components: Floats
    clips: int
    basis: Basis


@dataclass(frozen=True)
class Earlier:
    name: str
    folder: AuditFolder
    subject: AuditMetadata

    def answers_for(self, tallies: Iterable[JudgeAnswers]) -> list[Entry]:
        """What the same judge told this audit about today's very clips, which is not asked again."""
        entries = read_ledger(self.folder.ledger)
        return [
            replace(entry, inherited_from=self.name)
            for tally in tallies
            for entry in entries
            if (position := tally.position(entry)) is not None and position not in tally.history
        ]

    def left(self, question: str) -> Keepsake | None:
        """None if it did not learn a referee for this question."""
        if not self.folder.examples.exists():
            return None
        with np.load(self.folder.examples) as arrays:
            if f"{question}.basis" not in arrays:
                return None
            contents, answers, components, clips, basis = (
                arrays[f"{question}.{key}"] for key in Keepsake._fields
            )
            return Keepsake(contents, answers, components, int(clips), Basis.of(arrays, str(basis)))


def earlier_audits(given: AuditInput) -> list[Earlier]:
    questions, found = question_keys(given.settings.checks), []
    for name in dict.fromkeys(given.settings.after):
        folder = AuditFolder(given.audits / name)
        if not folder.certificate.exists():
            raise UserError(
                f"audit.after: there is no audit in {folder.root}. Run it first, or correct the name."
            )
        subject = read_certificate(folder).subject
        theirs = question_keys(subject.settings.checks)
        changed = [
            check for check, key in questions.items() if check in theirs and key not in theirs.values()
        ]
        if changed or set(questions.values()).isdisjoint(theirs.values()):
            asked = next(c for c in subject.settings.checks if not changed or c.name == changed[0])
            raise UserError(
                f'audit.after: "{name}" asked another question: "{asked.text}". Give the check the same '
                "text, guidance and answers as it had there, or take that audit out of `after`."
            )
        if given.encoder and subject.encoder and given.encoder != subject.encoder:
            raise UserError(
                f'audit.after: "{name}" used another encoder, {_named(subject.encoder)}, and this audit uses '
                f"{_named(given.encoder)}. Set `probe` as it was there, or take that audit out of `after`."
            )
        if given.encoder and not subject.encoder:
            log.warning('audit.after: "%s" ran without `learn`, so it has no features to train on.', name)
        found.append(Earlier(name, folder, subject))
    return found


def _named(encoder: Mapping[str, object]) -> str:
    return " ".join(str(value) for value in encoder.values() if value)


def examples_from(earlier: Sequence[Earlier], material: CheckPool, question: str) -> Examples | None:
    """The newest first. Without clips that today's pool holds too: their answers are in today's ledger."""
    met, components, verdicts = set(material.items.contents), [], []
    for audit in reversed(earlier):
        if material.components and (left := audit.left(question)):
            rows = material.components.basis.taken_over(left.components, left.basis)
            for content, answer, row in zip(left.contents, left.answers, rows, strict=True):
                if content not in met:
                    met.add(content)
                    components.append(row)
                    verdicts.append(material.check.answers.index(answer))
    return Examples(np.array(components, np.float32), np.array(verdicts, np.intp)) if verdicts else None


def write_examples(
    folder: AuditFolder, material: Mapping[str, CheckPool], tallies: Mapping[str, JudgeAnswers]
) -> None:
    """The first clips that were judged are those that trained the referee, and then the draw."""
    arrays: dict[str, Any] = {}
    for name, one in material.items():
        if one.components is None:
            continue
        tally, basis = tallies[name], f"{one.check.per}."
        positions = [position for position in tally.history if tally.verdicts[position] >= 0][:MAX_EXAMPLES]
        kept = Keepsake(
            contents=np.array([one.items.contents[position] for position in positions], str),
            answers=np.array(one.check.answers)[tally.verdicts[positions]],
            components=one.components[one.rows[positions]].astype(np.float16),
            clips=one.components.clips,
            basis=one.components.basis,
        )
        # Questions on the same clips share one copy of the basis.
        arrays |= {
            f"{tally.question}.{key}": value for key, value in (kept._asdict() | {"basis": basis}).items()
        }
        arrays |= kept.basis.arrays(basis)
    if arrays or folder.examples.exists():
        with replacing(folder.examples, "wb") as file:
            np.savez(file, **arrays)


def rig_changes(last: Earlier, rig: Rig, material: Mapping[str, CheckPool]) -> Iterator[str]:
    yield from rig.changes_since(last.subject.rig)
    for name, question in question_keys([one.check for one in material.values()]).items():
        if (today := material[name].components) and (left := last.left(question)):
            if scene_has_changed(left.basis, today.basis, [left.clips, today.clips]):
                yield "the encoder sees a different scene"
            return
