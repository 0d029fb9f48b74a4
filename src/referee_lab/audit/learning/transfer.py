"""What one audit leaves for a later one, and what that one takes. The earlier folder is only read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.earlier import Earlier
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples
from referee_lab.audit.learning.drift import Rig, scene_has_changed
from referee_lab.audit.learning.pca import Basis, Floats
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.storage.files import replacing

MAX_EXAMPLES = 2000


class Keepsake(NamedTuple):
    """What an audit keeps of one question: the first clips that were judged, and what its pool was like."""

    contents: NDArray[np.str_]
    answers: NDArray[np.str_]
    components: Floats
    clips: int
    basis: Basis


def _left_by(audit: Earlier, question: str) -> Keepsake | None:
    """Read what an audit kept of a question. It is None if it did not learn a referee for it."""
    if not audit.folder.examples.exists():
        return None
    with np.load(audit.folder.examples) as arrays:
        if f"{question}.basis" not in arrays:
            return None
        contents, answers, components, clips, basis = (
            arrays[f"{question}.{key}"] for key in Keepsake._fields
        )
        return Keepsake(contents, answers, components, int(clips), Basis.of(arrays, str(basis)))


def examples_from(earlier: Sequence[Earlier], material: CheckPool, question: str) -> Examples | None:
    """The newest first. Without clips that today's pool holds too: their answers are in today's ledger."""
    met, components, verdicts = set(material.items.contents), [], []
    for audit in reversed(earlier):
        if material.components and (left := _left_by(audit, question)):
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
        tally, basis = tallies[name], f"{one.check.per}.{one.check.camera or ''}"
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
        if (today := material[name].components) and (left := _left_by(last, question)):
            if scene_has_changed(left.basis, today.basis, [left.clips, today.clips]):
                yield "the encoder sees a different scene"
            return
