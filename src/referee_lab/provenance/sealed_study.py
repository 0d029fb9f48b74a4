"""A finished study, read back from its results or its archive by the rules of its own format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.family.content_id import CLIP_KEYS, SplitContent
from referee_lab.family.gold import Gold, derive_gold, gold_answers
from referee_lab.family.learned import learned_runs
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.family.study_record import StudyRecord, check_format
from referee_lab.family.validation.errors import rescored
from referee_lab.provenance.archive import open_sealed
from referee_lab.questions.runs import Run, read_runs
from referee_lab.storage.files import read_json, read_jsonl
from referee_lab.storage.paths import Results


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


class SealedStudy:
    def __init__(self, results: Results[Any], record: StudyRecord) -> None:
        self.results, self.record = results, record

    @property
    def splits(self) -> list[str]:
        return [DEV, TRAIN] if "train" in self.record else [DEV]

    @property
    def learned(self) -> list[str]:
        return self.record["train"]["learned"] if "train" in self.record else []

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(read_json(self.results / "config.json"))

    def manifest(self, role: str, split: str) -> Iterator[ManifestRow]:
        return read_jsonl(self.results.manifest(self.record["tasks"][role], split))

    def referee_file(self, split: str) -> Any:
        task = self.record["tasks"]["question"] if split == DEV else self.record["train"]["task"]
        return self.results.runs(task, self.record["referee"]["model"])

    def split(self, name: str) -> SealedSplit:
        rows: Iterator[Mapping[str, Any]] = self.manifest("question", name)
        clips = [{key: row[key] for key in CLIP_KEYS} for row in rows]
        truth, answers = (
            {clip["id"]: clip["answer"] for clip in clips},
            self.record["evals"]["question"]["answers"],
        )
        referee = rescored(read_runs(self.referee_file(name)), answers, truth, self.record["format"])
        return SealedSplit(clips, referee, derive_gold(referee))

    def candidates(self, gold: list[Gold]) -> dict[str, list[Run]]:
        """Return each candidate's predictions, from its raw replies or from its learned weights."""
        task, answers, truth = (
            self.record["tasks"]["router"],
            self.record["evals"]["router"]["answers"],
            gold_answers(gold),
        )
        return {
            name: learned_runs(self.results, name, truth)
            if name in self.learned
            else rescored(read_runs(self.results.runs(task, name)), answers, truth, self.record["format"])
            for name in self.record["candidates"]
        }


@contextmanager
def open_study(path: Path) -> Iterator[SealedStudy]:
    """Open results or an archive that `verify` has found to hold a finished study."""
    with open_sealed(path) as (root, names):
        if "study.json" not in names:
            raise UserError(f"{path} holds no finished study. Run `referee-lab run` for it first.")
        record = read_json(root / "study.json")
        check_format(record["format"], path)
        yield SealedStudy(Results(root), record)
