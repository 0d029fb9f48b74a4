"""A judge's file, whose rows answer every clip with its middle in their span."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import Items
from referee_lab.audit.pool import CheckPool
from referee_lab.errors import UserError
from referee_lab.footage.labels.read import Label, read_labels

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    check: str
    position: int
    answer: str
    """One of the check's answers, or "?" for "can't tell"."""


def _middles(items: Items) -> dict[tuple[int | str, str], list[tuple[float, int]]]:
    middles = defaultdict(list)
    for position, place in enumerate(zip(items.episodes, items.cameras, strict=True)):
        # Rounded, so that a span typed to start at a clip's middle holds it.
        middles[place].append((round((items.starts[position] + items.ends[position]) / 2, 9), position))
    return {place: sorted(clips) for place, clips in middles.items()}


def read_answers(
    path: Path, given: AuditInput, material: Mapping[str, CheckPool]
) -> dict[str, dict[int, str]]:
    """By check and position."""
    choices = {name: one.check.answers for name, one in material.items()}
    labels = read_labels(path, given.catalogue(), given.dataset.camera, [], cannot_tell=True, checks=choices)
    answers = {}
    for name, one in material.items():
        middles = _middles(one.items)
        rows: dict[int, Label] = {}
        for label in (label for label in labels if label.check == name):
            clips = middles.get((label.episode.episode, label.episode.camera), [])
            first, stop = (
                bisect_left(clips, (edge, -1)) for edge in (label.start or 0, label.end or math.inf)
            )
            for middle, position in clips[first:stop]:
                if (other := rows.setdefault(position, label)).answer != label.answer:
                    raise UserError(
                        f"{path}, row {other.row} and row {label.row} give the clip at {middle:g} s of "
                        f'{label.episode.episode} two answers, "{other.answer}" and "{label.answer}". '
                        "Remove one of them, or correct their start and end."
                    )
        answers[name] = {position: label.answer for position, label in rows.items()}
    if labels and not any(answers.values()):
        log.warning("%s: no row holds the middle of a clip. Check its camera, start and end.", path)
    return answers
