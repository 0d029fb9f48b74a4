"""Derives a sealed study's scores and tables again, to check the stored ones. It runs no user's code."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.family.predictors.learned import LearnedFolder
from referee_lab.family.predictors.prompted import prompted_predictor
from referee_lab.family.scores import SCORES, GoldClips, Kind, Predictor, ScoreTable
from referee_lab.family.scoring import Baseline, Bench
from referee_lab.family.transfer import TRANSFER, transfer_rows
from referee_lab.questions.runs import Run
from referee_lab.storage.paths import Results
from referee_lab.storage.records import as_row, read_by_pair

_TOLERANCE = 2e-6


def derive_again(
    results: Results[Any], pairs: Sequence[tuple[GoldClips, Mapping[str, Sequence[Run]]]], precision: float
) -> tuple[list[str], dict[str, list[dict[str, Any]]]]:
    """Check scores.csv against the raw replies and learned weights, and derive the tables from it.

    Args:
        pairs: Each pair's clips, with the replies of its prompted candidates.

    Returns:
        What is wrong with scores.csv, and the rows that baselines.csv and transfer.csv must hold.
    """
    table, learned = ScoreTable(results / SCORES), LearnedFolder(results)
    stated = read_by_pair(results / "baselines.csv", Baseline)
    problems, benches = list[str](), []
    for clips, replies in pairs:
        rows = {row.model: row for row in stated.get(clips.pair, [])}
        kinds = {name: cast(Kind, row.kind) for name, row in rows.items()}
        kinds |= dict.fromkeys(replies, "prompted")
        predictors = [
            replace(its, not_run=rows[its.name].reason, trained=rows[its.name].trained)
            if its.name in rows
            else its
            for its in table.predictors(clips, kinds)
        ]
        problems += _unfounded(clips, predictors, replies, learned)
        benches.append(Bench(clips, predictors, precision))
    baselines = [
        as_row(row) | {"question": bench.clips.pair[0], "referee": bench.clips.pair[1]}
        for bench in benches
        for row in bench.baselines()
    ]
    tables = {"baselines.csv": baselines}
    if (results / TRANSFER).is_file():
        tables[TRANSFER] = list(map(as_row, transfer_rows(benches)))
    return problems, tables


def _unfounded(
    clips: GoldClips,
    stored: Sequence[Predictor],
    replies: Mapping[str, Sequence[Run]],
    learned: LearnedFolder,
) -> Iterator[str]:
    for predictor in stored:
        if predictor.kind == "prompted":
            derived, source = (
                prompted_predictor(predictor.name, replies.get(predictor.name, []), clips),
                "raw replies",
            )
        elif predictor.kind == "learned" or predictor.name == QUESTION_ONLY:
            derived, source = learned.predictor(predictor.name, clips), "learned weights"
        else:
            continue
        numbers = [predictor.score, predictor.chance], [derived.score, derived.chance]
        if (
            not np.allclose(*numbers, rtol=0, atol=_TOLERANCE, equal_nan=True)
            or (predictor.says != derived.says).any()
        ):
            whose = f"{predictor.name} on {' with '.join(clips.pair)}"
            yield f"{SCORES}: the scores of {whose} do not follow from its {source}"
