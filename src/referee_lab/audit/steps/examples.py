"""Carries judged clips from one audit to the next, to start its learned referee."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from referee_lab.audit.earlier import Earlier
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples
from referee_lab.audit.learning.transfer import StoredExamples, read_examples, scene_has_changed
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.rig import Rig
from referee_lab.storage.files import replacing

log = logging.getLogger(__name__)
MAX_EXAMPLES = 2000


def examples_from(earlier: Sequence[Earlier], pool: CheckPool, question: str) -> Examples | None:
    """Gather the earlier audits' examples in today's components, the newest first.

    Clips that today's pool holds too are left out, since their answers are in today's ledger.
    """
    met, components, judgements = set(pool.items.contents), [], []
    for audit in reversed(earlier):
        if pool.components and (left := read_examples(audit.folder, question)):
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


def rig_changes(last: Earlier, rig: Rig, pools: Mapping[str, CheckPool]) -> Iterator[str]:
    """Describe how today's footage differs from the last audit's."""
    yield from rig.changes_since(last.subject.rig)
    for name, question in question_keys([pool.check for pool in pools.values()]).items():
        if (today := pools[name].components) and (left := read_examples(last.folder, question)):
            if scene_has_changed(left.basis, today.basis, [left.clips, today.clips]):
                yield "the encoder sees a different scene"
            return
