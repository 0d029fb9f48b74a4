"""A user's table of scores, as a predictor."""

import csv
import difflib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.family.scores import SCORES, GoldClips, Kind, Predictor, ScoreTable
from referee_lab.storage.files import csv_cell, replacing
from referee_lab.storage.paths import Results
from referee_lab.storage.records import PAIR_COLUMNS, PairKey
from referee_lab.storage.tables import TableRow, read_table

ScoresById = dict[str, float]


def read_score_file(path: Path, ids: Mapping[PairKey, Collection[str]]) -> dict[PairKey, ScoresById]:
    """Read the scores of each pair. `ids` holds the dev clips of every pair of the study.

    An empty score counts as none. An id that is unknown or repeated is refused, by its row.
    """
    scores: dict[PairKey, ScoresById] = {pair: {} for pair in ids}
    first_rows: dict[tuple[PairKey, str], int] = {}
    questions, referees = (list(dict.fromkeys(names)) for names in zip(*ids, strict=True))
    for row in read_table(path, ["id", "score"], PAIR_COLUMNS):
        pair, clip = (_named(row, "question", questions), _named(row, "referee", referees)), row["id"].lower()
        if not clip:
            raise row.error("the id is empty. Fill it in, or delete the row.")
        if clip not in ids[pair]:
            raise row.error(
                f'"{row["id"][:40]}" is not a dev clip of the question {pair[0]}. Use the ids of gold.csv: '
                "they change with the footage and with `clips`."
            )
        if (first := first_rows.setdefault((pair, clip), row.number)) != row.number:
            raise row.error(f'"{clip}" already has a score, in row {first}. Keep one of the two rows.')
        if row["score"]:
            scores[pair][clip] = row.real("score")
    if not any(scores.values()):
        raise UserError(f"{path} holds no score. Add a row for each clip, with its id and its score.")
    return scores


def _named(row: TableRow, column: str, names: Sequence[str]) -> str:
    """Return the question or referee that a row is about. The cell may be empty where there is only one."""
    if not (cell := row[column]):
        if len(names) > 1:
            raise row.error(f"it names no {column}. Add the column `{column}`, with {' or '.join(names)}.")
        return names[0]
    spellings = {name.casefold(): name for name in names}
    if cell.casefold() not in spellings:
        nearest = difflib.get_close_matches(cell, names, 1) or names
        raise row.error(
            f'the study has no {column} "{cell[:120]}". Write {" or ".join(nearest)}, or delete the row.'
        )
    return spellings[cell.casefold()]


def user_predictor(name: str, kind: Kind, scores: ScoresById | str, clips: GoldClips) -> Predictor:
    """Line a file's or a function's scores up with a pair's clips. Text says why there are none.

    A clip that they lack counts as an error.
    """
    if isinstance(scores, str):
        return Predictor.absent(name, kind, len(clips), scores)
    return Predictor.by_score(name, kind, list(scores.values())).take(clips.rows_in(scores))


def export_scores(results: Results[Any], name: str, path: Path) -> bool:
    """Write a candidate's stored scores as a file that a candidate can name. Tell whether it has any."""
    if not (stored := list(ScoreTable(results / SCORES).of_candidate(name))):
        return False
    with replacing(path) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "score", *PAIR_COLUMNS])
        for pair, ids, predictor in stored:
            for clip, score in zip(ids, predictor.score.tolist(), strict=True):
                table.writerow([csv_cell(clip), score, *map(csv_cell, pair)])
    return True
