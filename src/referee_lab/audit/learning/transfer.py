"""What one audit leaves for a later one, and what that one takes. The earlier folder is only read."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.earlier import Earlier
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples
from referee_lab.audit.learning.pca import Basis, Floats
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.rig import Rig
from referee_lab.models.encoder import torch_precision
from referee_lab.storage.files import replacing

log = logging.getLogger(__name__)
MAX_EXAMPLES = 2000
_MOVED_BEYOND, _BY_CHANCE = 0.15, 3


class StoredExamples(NamedTuple):
    """What an audit keeps of one question: the first clips that were judged, and what its pool was like."""

    contents: NDArray[np.str_]
    answers: NDArray[np.str_]
    components: Floats
    clips: int
    basis: Basis
    precision: str


def _precision_of(arrays: Mapping[str, Any], key: str) -> str:
    # Audit format 1 does not record it, and always computed in torch.
    return str(arrays[key]) if key in arrays else torch_precision()


def precision_after(audits: Sequence[Path]) -> str | None:
    """Return the precision of the newest of these audits that learned, which today's features must share."""
    for folder in reversed(audits):
        if (file := AuditFolder(folder).examples).exists():
            with np.load(file) as arrays:
                return _precision_of(arrays, next((key for key in arrays if key.endswith(".precision")), ""))
    return None


def _left_by(audit: Earlier, question: str) -> StoredExamples | None:
    """Read what an audit kept of a question. It is None if it did not learn a referee for it."""
    if not audit.folder.examples.exists():
        return None
    with np.load(audit.folder.examples) as arrays:
        if f"{question}.basis" not in arrays:
            return None
        contents, answers, components, clips, basis = (
            arrays[f"{question}.{key}"] for key in ("contents", "answers", "components", "clips", "basis")
        )
        precision = _precision_of(arrays, f"{question}.precision")
        return StoredExamples(
            contents, answers, components, int(clips), Basis.of(arrays, str(basis)), precision
        )


def examples_from(earlier: Sequence[Earlier], pool: CheckPool, question: str) -> Examples | None:
    """Gather the earlier audits' examples in today's components, the newest first.

    Clips that today's pool holds too are left out, since their answers are in today's ledger.
    """
    met, components, judgements = set(pool.items.contents), [], []
    for audit in reversed(earlier):
        if pool.components and (left := _left_by(audit, question)):
            if left.precision != pool.components.precision:
                log.warning(
                    'audit.after: "%s" has features of another precision, so it trains nothing.', audit.name
                )
                continue
            rows = pool.components.basis.taken_over(left.components, left.basis)
            for content, answer, row in zip(left.contents, left.answers, rows, strict=True):
                if content not in met:
                    met.add(content)
                    components.append(row)
                    judgements.append(pool.check.answers.index(answer))
    return Examples(np.array(components, np.float32), np.array(judgements, np.intp)) if judgements else None


def write_examples(
    folder: AuditFolder, pools: Mapping[str, CheckPool], answers_by_check: Mapping[str, JudgeAnswers]
) -> None:
    """Store the first clips that were judged: those that trained the referee, and then the draw."""
    arrays: dict[str, Any] = {}
    for name, pool in pools.items():
        if pool.components is None:
            continue
        judged, basis = answers_by_check[name], f"{pool.check.per}.{pool.check.camera or ''}"
        said = judged.judgements
        positions = [position for position in judged.history if said[position] >= 0][:MAX_EXAMPLES]
        kept = StoredExamples(
            contents=np.array([pool.items.contents[position] for position in positions], str),
            answers=np.array(pool.check.answers)[said[positions]],
            components=pool.components[pool.rows[positions]].astype(np.float16),
            clips=pool.components.clips,
            basis=pool.components.basis,
            precision=pool.components.precision,
        )
        # Questions on the same clips share one copy of the basis.
        arrays |= {
            f"{judged.question}.{key}": value for key, value in (kept._asdict() | {"basis": basis}).items()
        }
        arrays |= kept.basis.arrays(basis)
    if arrays or folder.examples.exists():
        with replacing(folder.examples, "wb") as file:
            np.savez(file, **arrays)


def scene_has_changed(earlier: Basis, today: Basis, clips: Sequence[int]) -> bool:
    """Tell whether the average clip has moved by more than chance would move it, in pools of these sizes."""
    return today.distance(earlier) > _MOVED_BEYOND + sum(_BY_CHANCE / count for count in clips)


def rig_changes(last: Earlier, rig: Rig, pools: Mapping[str, CheckPool]) -> Iterator[str]:
    """Describe how today's footage differs from the last audit's."""
    yield from rig.changes_since(last.subject.rig)
    for name, question in question_keys([pool.check for pool in pools.values()]).items():
        if (today := pools[name].components) and (left := _left_by(last, question)):
            if scene_has_changed(left.basis, today.basis, [left.clips, today.clips]):
                yield "the encoder sees a different scene"
            return
