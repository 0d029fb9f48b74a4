"""A study's content id: the same for the same clips, frames, replies, gold and baselines, wherever it ran."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from referee_lab.family.baselines import Baseline
from referee_lab.family.gold import Gold
from referee_lab.questions.runs import Run
from referee_lab.storage.files import csv_cell

CLIP_KEYS = ["id", "answer", "sha256", "episode", "camera", "frame_indices", "crop"]
_GOLD = ["id", "gold", "repeats", "correct"]
# Counts only: the last digits of an interval depend on the version of scipy.
_BASELINE = ["model", "scored", "errors", "correct"]


class SplitContent(NamedTuple):
    clips: Iterable[Mapping[str, object]]
    referee: Iterable[Run]
    gold: Iterable[Gold]


def content_id(
    dev: SplitContent,
    candidates: Mapping[str, Iterable[Run]],
    baselines: Sequence[Baseline],
    train: SplitContent | None = None,
) -> str:
    """Hash a study's content. A learned candidate is left out: its features differ a little by machine."""
    lines = list(_split_lines(dev))
    for row in baselines:
        if not row.trained:
            lines += [*_reply_lines(row.model, candidates[row.model]), _row_line("baseline", _BASELINE, row)]
    if train:
        lines += [f"train {line}" for line in _split_lines(train)]
    content = hashlib.sha256()
    for line in sorted(lines):
        content.update(line.encode() + b"\n")
    return content.hexdigest()[:16]


def _split_lines(split: SplitContent) -> Iterator[str]:
    yield from (json.dumps(["clip", *(row[key] for key in CLIP_KEYS)]) for row in split.clips)
    yield from _reply_lines(None, split.referee)
    yield from (_row_line("gold", _GOLD, row) for row in split.gold)


def _reply_lines(model: str | None, runs: Iterable[Run]) -> Iterator[str]:
    return (json.dumps(["reply", model, run.id, run.repeat, run.reply]) for run in runs)


def _row_line(table: str, columns: Sequence[str], row: object) -> str:
    return json.dumps([table, *(csv_cell(getattr(row, column)) for column in columns)])
