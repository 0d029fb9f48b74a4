"""Reads what an audit has left for later ones to learn from. Its folder is only read."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.learning.pca import Floats, PrincipalAxes
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.models.encoder import torch_precision

_MOVED_BEYOND, _BY_CHANCE = 0.15, 3


class StoredExamples(NamedTuple):
    """What an audit keeps of one question: the first clips that were judged, and what its pool was like."""

    contents: NDArray[np.str_]
    answers: NDArray[np.str_]
    components: Floats
    clips: int
    basis: PrincipalAxes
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


def read_examples(folder: AuditFolder, question: str) -> StoredExamples | None:
    """Read what an audit kept of a question. It is None if it did not learn a referee for it."""
    if not folder.examples.exists():
        return None
    with np.load(folder.examples) as arrays:
        if f"{question}.basis" not in arrays:
            return None
        contents, answers, components, clips, basis = (
            arrays[f"{question}.{key}"] for key in ("contents", "answers", "components", "clips", "basis")
        )
        precision = _precision_of(arrays, f"{question}.precision")
        return StoredExamples(
            contents, answers, components, int(clips), PrincipalAxes.of(arrays, str(basis)), precision
        )


def scene_has_changed(earlier: PrincipalAxes, today: PrincipalAxes, clips: Sequence[int]) -> bool:
    """Tell whether the average clip has moved by more than chance would move it, in pools of these sizes."""
    return today.distance(earlier) > _MOVED_BEYOND + sum(_BY_CHANCE / count for count in clips)
