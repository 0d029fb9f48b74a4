"""A study's content id: the same for the same clips, frames, replies, gold and baselines, wherever it ran."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from referee_lab.family.gold import Gold
from referee_lab.questions.runs import Run
from referee_lab.storage.files import csv_cell, digest
from referee_lab.storage.records import PairKey

CLIP_KEYS = ["id", "answer", "sha256", "episode", "camera", "frame_indices", "crop"]
_DIGITS = 16


class SplitContent(NamedTuple):
    """The parts of one split that the content id covers."""

    clips: Iterable[Mapping[str, object]]
    referee: Iterable[Run]
    gold: Iterable[Gold]


def pair_id(dev: SplitContent, candidates: Mapping[str, Sequence[Run]], train: SplitContent | None) -> str:
    """Hash one pair's content, with the prompted candidates' replies.

    Other candidates are left out: features, and a user's own code, differ a little by machine.
    """
    lines = list(_split_lines(dev))
    for model, runs in candidates.items():
        scored = [bool(run.correct) for run in runs if run.error is None]
        # Counts only: the last digits of an interval depend on the version of scipy.
        counts = [len(scored), len(runs) - len(scored), sum(scored) if scored else None]
        lines += [*_reply_lines(model, runs), _row_line("baseline", [model, *counts])]
    if train:
        lines += [f"train {line}" for line in _split_lines(train)]
    content = hashlib.sha256()
    for line in sorted(lines):
        content.update(line.encode() + b"\n")
    return content.hexdigest()[:_DIGITS]


def content_id(pair_ids: Mapping[PairKey, str]) -> str:
    """Return a study's content id. That of a single pair is the pair's own."""
    if len(pair_ids) == 1:
        return next(iter(pair_ids.values()))
    return digest(sorted(pair_ids.items()))[:_DIGITS]


def _split_lines(split: SplitContent) -> Iterator[str]:
    yield from (json.dumps(["clip", *(row[key] for key in CLIP_KEYS)]) for row in split.clips)
    yield from _reply_lines(None, split.referee)
    yield from (_row_line("gold", [row.id, row.gold, row.repeats, row.correct]) for row in split.gold)


def _reply_lines(model: str | None, runs: Iterable[Run]) -> Iterator[str]:
    return (json.dumps(["reply", model, run.id, run.repeat, run.reply]) for run in runs)


def _row_line(table: str, cells: Sequence[object]) -> str:
    return json.dumps([table, *map(csv_cell, cells)])
