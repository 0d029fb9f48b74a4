"""A finished study, read back from its results or its archive by the rules of its own format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from referee_lab.config import DEV, TRAIN
from referee_lab.family.content_id import CLIP_KEYS, SplitContent
from referee_lab.family.gold import Gold, derive_gold, gold_answers
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.scores import SCORES, read_says, stored_name
from referee_lab.family.study_record import PairRecord, pair_key, read_study_record
from referee_lab.family.validation.errors import rescored
from referee_lab.provenance.archive import open_sealed
from referee_lab.provenance.formats import v3
from referee_lab.questions.runs import Run, read_runs
from referee_lab.storage.files import read_json, read_jsonl
from referee_lab.storage.paths import Results
from referee_lab.storage.records import rows_of_pair


@dataclass(frozen=True)
class SealedSplit:
    """One split's clips, with the referee's raw replies scored afresh."""

    clips: list[dict[str, Any]]
    referee: list[Run]
    gold: list[Gold]

    @property
    def content(self) -> SplitContent:
        return SplitContent(self.clips, self.referee, self.gold)

    def by_clip(self, key: str) -> dict[str, Any]:
        return {clip["id"]: clip[key] for clip in self.clips}


class SealedPair:
    """One question and referee of a finished study."""

    def __init__(self, results: Results[Any], record: PairRecord) -> None:
        self.results, self.record, self.key = results, record, pair_key(record)

    @property
    def splits(self) -> list[str]:
        return [DEV, TRAIN] if "train" in self.record else [DEV]

    def manifest(self, role: str, split: str) -> Iterator[ManifestRow]:
        return read_jsonl(self.results.manifest(self.record["tasks"][role], split))

    def referee_file(self, split: str) -> Any:
        task = self.record["tasks"]["question"] if split == DEV else self.record["train"]["task"]
        return self.results.runs(task, self.record["referee"]["model"])

    def split(self, name: str) -> SealedSplit:
        rows: Iterator[Mapping[str, Any]] = self.manifest("question", name)
        clips = [{key: row[key] for key in CLIP_KEYS} for row in rows]
        truth = {clip["id"]: clip["answer"] for clip in clips}
        referee = self._rescored(self.referee_file(name), "question", truth)
        return SealedSplit(clips, referee, derive_gold(referee))

    def prompted(self, gold: list[Gold]) -> dict[str, list[Run]]:
        """Return each prompted candidate's replies."""
        task, truth = self.record["tasks"]["router"], gold_answers(gold)
        names = [name for name in self.record["candidates"] if name not in v3.learned_candidates(self.record)]
        return {name: self._rescored(self.results.runs(task, name), "router", truth) for name in names}

    def _rescored(self, file: Any, role: str, truth: dict[str, str]) -> list[Run]:
        return rescored(read_runs(file), self.record["evals"][role]["answers"], truth, self.record["format"])


class SealedStudy:
    """A finished study, in a results folder or an archive."""

    def __init__(self, results: Results[Any]) -> None:
        self.results, self.record = results, read_study_record(results / "study.json")
        self.pairs = [SealedPair(results, record) for record in self.record["pairs"]]

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(read_json(self.results / "config.json"))

    @property
    def has_scores(self) -> bool:
        """Whether its candidates' scores are in scores.csv. Up to format 3 they were derived when needed."""
        return self.record["format"] > 3

    def predictions(self, pair: SealedPair, gold: list[Gold]) -> dict[str, dict[str, str | None]]:
        """Return what each of a pair's candidates says of the clips that it answered."""
        if not self.has_scores:
            runs = v3.candidate_runs(self.results, pair.record, pair.prompted(gold), gold_answers(gold))
            return {
                name: {run.id: run.answer for run in its if run.error is None} for name, its in runs.items()
            }
        names = [row["model"] for row in rows_of_pair(self.results / "baselines.csv", pair.key)]
        return {name: dict(self._says.get((*pair.key, stored_name(name)), {})) for name in names}

    @cached_property
    def _says(self) -> dict[tuple[str, str, str], dict[str, str]]:
        return read_says(self.results / SCORES)


@contextmanager
def open_study(path: Path) -> Iterator[SealedStudy]:
    """Open results or an archive that `verify` has found to hold a finished study."""
    with open_sealed(path) as (root, _):
        yield SealedStudy(Results(root))
