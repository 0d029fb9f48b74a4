"""The family as it is read back from its evals' folders, and from nothing else."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

from referee_lab.config import DEV, TRAIN
from referee_lab.errors import UserError
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.study_record import EvalRecord, PairRecord, as_pair_record, check_format, pair_key
from referee_lab.questions.runs import Run
from referee_lab.storage.files import read_json, read_jsonl, sha256, stays_inside
from referee_lab.storage.records import PairKey

DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(eq=False)
class EvalFolder:
    """One split of one eval."""

    root: Path
    split: str = DEV
    problems: list[str] = field(default_factory=list)
    """Lines of the manifest that could not be used. Filled when `rows` is first read."""

    @cached_property
    def assets(self) -> Path:
        return self.root / "assets" / self.split

    @cached_property
    def train(self) -> "EvalFolder":
        return EvalFolder(self.root, TRAIN)

    @cached_property
    def frame_problems(self) -> list[str]:
        """Say which frames are not what the manifest states."""
        problems = []
        for row in self.rows:
            if len(row["frames"]) != len(row["sha256"]):
                problems.append(f"{self.root.name}: {row['id']} has not one hash for each frame")
            for frame, expected in zip(row["frames"], row["sha256"], strict=False):
                if problem := self._frame_problem(frame, expected):
                    problems.append(f"{self.root.name}: {frame} {problem}")
        return problems

    def _frame_problem(self, frame: str, expected: str) -> str | None:
        if not stays_inside(frame):
            return "lies outside the eval's folder"
        try:
            return None if sha256((self.assets / frame).read_bytes()) == expected else "has changed"
        except OSError:
            return "is missing"

    @cached_property
    def rows(self) -> list[ManifestRow]:
        manifest, rows = self.assets / "manifest.jsonl", []
        if not manifest.is_file():
            self.problems.append(f"{self.root.name}: manifest.jsonl is missing")
            return []
        # 100,000 rows would otherwise each keep their own copy of every key and dataset name.
        shared: dict[str, str] = {}
        with manifest.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    row = json.loads(line)
                    _check_shape(row)
                    lean = {
                        shared.setdefault(k, k): shared.setdefault(v, v) if isinstance(v, str) else v
                        for k, v in row.items()
                    }
                    rows.append(cast(ManifestRow, lean))
                except DAMAGE:
                    if line.strip():
                        self.problems.append(f"{self.root.name}: manifest line {number} is not a valid row")
        return rows

    @cached_property
    def answers(self) -> dict[str, str]:
        return {row["id"]: row["answer"] for row in self.rows}

    @cached_property
    def spec(self) -> EvalRecord:
        return cast(EvalRecord, read_json(self.assets / "eval.json"))

    @cached_property
    def replies(self) -> dict[str, list[Run]]:
        runs = defaultdict(list)
        name = "replies.jsonl" if self.split == DEV else f"{self.split}_replies.jsonl"
        for row in read_jsonl(self.root / "evidence" / name):
            runs[row["model"]].append(Run.of(row))
        return dict(runs)


def _check_shape(row: ManifestRow) -> None:
    lists = row["frames"], row["sha256"]
    texts = [row["id"], row["answer"], *row["frames"], *row["sha256"]]
    if not all(isinstance(x, list) and x for x in lists) or not all(isinstance(x, str) for x in texts):
        raise TypeError


@dataclass
class EvalPair:
    """A question's eval and one referee's router eval, on one split."""

    study: PairRecord
    question: EvalFolder
    router: EvalFolder

    @property
    def key(self) -> PairKey:
        return pair_key(self.study)

    @cached_property
    def train(self) -> "EvalPair | None":
        """The same two evals, on their training split."""
        if self.question.split == TRAIN or not (
            "train" in self.study or (self.router.root / "assets" / TRAIN).exists()
        ):
            return None
        return EvalPair(self.study, *(folder.train for folder in self.evals))

    @property
    def splits(self) -> "list[EvalPair]":
        return [self, self.train] if self.train else [self]

    @property
    def evals(self) -> tuple[EvalFolder, EvalFolder]:
        return self.question, self.router

    @property
    def referee(self) -> list[Run]:
        return self.question.replies[self.study["referee"]["model"]]


def open_pairs(path: Path) -> Iterator[EvalPair]:
    """Open each pair of a results folder, or of the folder that holds its evals.

    A question's pairs follow each other and share its eval, so that it is read once.
    """
    folder = path / "environments" if (path / "environments").is_dir() else path
    if not (files := sorted(folder.glob("*/evidence/study.json"))):
        raise UserError(f"{path} holds no evals. Give a results folder, or its environments folder.")
    records = {}
    for file in files:
        try:
            record = as_pair_record(read_json(file))
            check_format(record["format"], file)
            pair_key(record)
            records[record["family"].index(record["tasks"]["router"])] = record
        except DAMAGE:
            raise UserError(f"{file} is damaged. Add `--forcerun environments` to write it again.") from None
    question = None
    for _, record in sorted(records.items()):
        if question is None or question.root.name != record["tasks"]["question"]:
            question = EvalFolder(folder / record["tasks"]["question"])
        yield EvalPair(record, question, EvalFolder(folder / record["tasks"]["router"]))
