"""scores.csv: every predictor's score for every clip with gold, from which all their figures follow."""

import csv
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from referee_lab.config.candidates import QUESTION_ONLY, CandidateKind
from referee_lab.family.evals import EASY, HARD
from referee_lab.family.gold import Gold
from referee_lab.stats import Flags, Floats, Integers, group_numbers
from referee_lab.storage.files import cell_text, csv_cell, read_csv, replacing
from referee_lab.storage.records import PairKey

SCORES = "scores.csv"
NAMES_NO_ANSWER = "none"
CANDIDATE = "candidate:"
"""Precedes a candidate's name in routers.csv, and in scores.csv where a built-in router has that name."""
REFERENCES = ("constant", "random", QUESTION_ONLY)
"""The predictors that the others are read against."""
ROUTERS = ("confidence", "answer+confidence", "probe+referee", "agreement", "probe", "image statistics")
Kind = CandidateKind | Literal["router", "reference"]
_COLUMNS = ("question", "referee", "predictor", "id", "score", "chance", "says")


@dataclass(frozen=True)
class GoldClips:
    """One pair's clips that have gold. Every array has an entry for each."""

    pair: PairKey
    gold: Sequence[Gold]
    hard: Flags
    truth: NDArray[np.str_]
    episodes: Integers
    p_easy: Floats
    """NaN where it is not known."""

    @classmethod
    def of(
        cls,
        pair: PairKey,
        gold: Sequence[Gold],
        truth: Mapping[str, str],
        episodes: Mapping[str, Hashable],
        p_easy: Mapping[str, float | None] | None = None,
    ) -> "GoldClips":
        """Line up the true answers, episodes and `p_easy`, each by clip id, with the rows of gold."""
        return cls(
            pair,
            gold,
            hard=np.array([row.gold == HARD for row in gold], bool),
            truth=np.array([truth[row.id] for row in gold], str),
            episodes=group_numbers([episodes[row.id] for row in gold]),
            p_easy=np.array([(p_easy or {}).get(row.id) for row in gold], float),
        )

    def __len__(self) -> int:
        return len(self.gold)

    @cached_property
    def ids(self) -> list[str]:
        return [row.id for row in self.gold]

    def rows_in(self, ids: Iterable[str]) -> Integers:
        """Return where each of these clips stands among `ids`, or -1 where it is absent."""
        places = {clip: place for place, clip in enumerate(ids)}
        return np.array([places.get(clip, -1) for clip in self.ids], np.intp)


@dataclass(frozen=True)
class Predictor:
    """What a candidate or a router makes of some clips. Every array has an entry for each."""

    name: str
    kind: Kind
    score: Floats
    """Higher is harder. NaN where it gave none, which counts as an error."""
    chance: Floats
    """Of hard. NaN where it states none."""
    says: NDArray[np.str_]
    """Easy, hard or `NAMES_NO_ANSWER`. Empty where it only ranks."""
    not_run: str | None = field(default=None, kw_only=True)
    trained: bool = field(default=False, kw_only=True)

    @classmethod
    def by_chance(cls, name: str, kind: Kind, chances: Floats, scores: Floats | None = None) -> "Predictor":
        """Call a clip hard from an even chance up. The chances rank the clips too, unless `scores` do."""
        says = np.where(np.isnan(chances), "", np.where(chances >= 0.5, HARD, EASY))
        return cls(name, kind, chances if scores is None else scores, chances, says)

    @classmethod
    def by_score(cls, name: str, kind: Kind, scores: ArrayLike) -> "Predictor":
        """Take scores for chances of hard if all lie from 0 to 1, and otherwise only for a ranking."""
        values = np.asarray(scores, float)
        are_chances = not ((values < 0) | (values > 1)).any()
        return cls.by_chance(name, kind, values if are_chances else np.full(len(values), np.nan), values)

    @classmethod
    def absent(cls, name: str, kind: Kind, clips: int, reason: str | None) -> "Predictor":
        """Stand in for a predictor that scored no clip."""
        return replace(cls.by_chance(name, kind, np.full(clips, np.nan)), not_run=reason)

    @property
    def is_candidate(self) -> bool:
        return self.kind not in ("router", "reference")

    @property
    def router_name(self) -> str:
        return CANDIDATE + self.name if self.is_candidate else self.name

    @property
    def scored(self) -> Flags:
        return ~np.isnan(self.score)

    def take(self, rows: Integers) -> "Predictor":
        """Return its entries at `rows`. A row of -1 has no score."""
        score, chance = (np.append(values, np.nan)[rows] for values in (self.score, self.chance))
        return replace(self, score=score, chance=chance, says=np.append(self.says, "")[rows])


def stored_name(candidate: str) -> str:
    """Return a candidate's name as scores.csv has it."""
    is_taken = candidate in (*REFERENCES, *ROUTERS) or candidate.startswith(CANDIDATE)
    return CANDIDATE + candidate if is_taken else candidate


def write_scores(path: Path, pairs: Iterable[tuple[GoldClips, Sequence[Predictor]]]) -> None:
    """Write scores.csv. Numbers keep every digit, so that it gives the same figures when it is read."""
    with replacing(path) as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(_COLUMNS)
        for clips, predictors in pairs:
            for predictor in predictors:
                name = stored_name(predictor.name) if predictor.is_candidate else predictor.name
                names = [csv_cell(text) for text in (*clips.pair, name)]
                columns = predictor.score.tolist(), predictor.chance.tolist(), predictor.says.tolist()
                table.writerows(
                    (*names, clip, score, "" if math.isnan(chance) else chance, says)
                    for clip, score, chance, says in zip(clips.ids, *columns, strict=True)
                    if not math.isnan(score)
                )


class ScoreTable:
    """scores.csv, as it is read back."""

    def __init__(self, path: Traversable) -> None:
        cells: dict[tuple[str, ...], list[str]] = defaultdict(list)
        shared: dict[str, str] = {}  # Each predictor repeats the ids, and two words.
        with path.open("r", encoding="utf-8") as file:
            rows = csv.reader(file)
            next(rows, None)
            for question, referee, name, clip, score, chance, says in rows:
                own = shared.setdefault(clip, clip), score, chance or "nan", shared.setdefault(says, says)
                cells[question, referee, name] += own
        self._ids: dict[PairKey, dict[str, list[str]]] = defaultdict(dict)
        self._read: dict[PairKey, dict[str, Predictor]] = defaultdict(dict)
        for key, flat in cells.items():
            question, referee, name = map(cell_text, key)
            kind: Kind = "reference" if name in REFERENCES else "router"
            self._ids[question, referee][name] = flat[::4]
            self._read[question, referee][name] = Predictor(
                name, kind, np.array(flat[1::4], float), np.array(flat[2::4], float), np.array(flat[3::4])
            )

    def predictors(self, clips: GoldClips, candidates: Mapping[str, Kind]) -> list[Predictor]:
        """Return a pair's predictors: these candidates, whether or not they have rows, then the built-in."""
        ids = self._ids[clips.pair]
        read = {name: its.take(clips.rows_in(ids[name])) for name, its in self._read[clips.pair].items()}
        nothing = Predictor.absent("", "router", len(clips), None)
        own = [
            replace(read.get(stored_name(c), nothing), name=c, kind=kind) for c, kind in candidates.items()
        ]
        return [*own, *(its for name, its in read.items() if name in (*REFERENCES, *ROUTERS))]

    def of_candidate(self, name: str) -> Iterator[tuple[PairKey, list[str], Predictor]]:
        """Yield each pair in which a candidate scored clips, with their ids and its entries."""
        for pair, predictors in self._read.items():
            if stored_name(name) in predictors:
                yield pair, self._ids[pair][stored_name(name)], predictors[stored_name(name)]


def read_says(path: Traversable) -> dict[tuple[str, str, str], dict[str, str]]:
    """Return what each predictor says of each clip, by its question, referee and name in scores.csv."""
    says: dict[tuple[str, str, str], dict[str, str]] = defaultdict(dict)
    for row in read_csv(path):
        if row["says"]:
            says[row["question"], row["referee"], row["predictor"]][row["id"]] = row["says"]
    return dict(says)
