"""A study's content id: the same for the same clips, frames, replies, gold and baselines, wherever it ran."""

import hashlib
import json
from collections.abc import Iterable, Mapping

from referee_lab.family.baselines import Baseline
from referee_lab.family.gold import Gold
from referee_lab.questions.runs import Run
from referee_lab.storage.files import csv_cell

CLIP_KEYS = ["id", "answer", "sha256", "episode", "camera", "frame_indices", "crop"]
_GOLD = ["id", "gold", "repeats", "correct"]
# Counts only: the last digits of an interval depend on the version of scipy.
_BASELINE = ["model", "scored", "errors", "correct"]


def content_id(
    clips: Iterable[Mapping[str, object]],
    referee: Iterable[Run],
    candidates: Mapping[str, Iterable[Run]],
    gold: Iterable[Gold],
    baselines: Iterable[Baseline],
) -> str:
    lines = [json.dumps(["clip", *(row[key] for key in CLIP_KEYS)]) for row in clips]
    for model, runs in [(None, referee), *candidates.items()]:
        lines += [json.dumps(["reply", model, run.id, run.repeat, run.reply]) for run in runs]
    for name, keys, rows in [("gold", _GOLD, gold), ("baseline", _BASELINE, baselines)]:
        lines += [json.dumps([name, *(csv_cell(getattr(row, key)) for key in keys)]) for row in rows]
    content = hashlib.sha256()
    for line in sorted(lines):
        content.update(line.encode() + b"\n")
    return content.hexdigest()[:16]
