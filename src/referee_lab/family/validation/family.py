"""The family as it is read back from its two environment folders, and from nothing else."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast

from referee_lab.errors import UserError
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.family.study_record import EvalRecord, StudyRecord, check_format
from referee_lab.questions.runs import Run
from referee_lab.storage.files import read_json, read_jsonl

DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass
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
class Family:
    study: StudyRecord
    question: EvalFolder
    router: EvalFolder

    @classmethod
    def open(cls, path: Path) -> "Family":
        """Open the evals of a results folder, or of the folder that holds the two."""
        folder = path / "environments" if (path / "environments").is_dir() else path
        records = sorted(folder.glob("*/evidence/study.json"))
        if not records:
            raise UserError(f"{path} holds no evals. Give a results folder, or its environments folder.")
        try:
            study = read_json(records[0])
            check_format(study["format"], records[0])
            return cls(study, *(EvalFolder(folder / study["tasks"][role]) for role in ("question", "router")))
        except DAMAGE:
            raise UserError(
                f"{records[0]} is damaged. Add `--forcerun environments` to write it again."
            ) from None

    @cached_property
    def train(self) -> "Family | None":
        """The same two evals, on their training split."""
        if self.question.split == TRAIN or not (
            "train" in self.study or (self.router.root / "assets" / TRAIN).exists()
        ):
            return None
        return Family(self.study, *(EvalFolder(folder.root, TRAIN) for folder in self.evals))

    @property
    def splits(self) -> "list[Family]":
        return [self, self.train] if self.train else [self]

    @property
    def evals(self) -> tuple[EvalFolder, EvalFolder]:
        return self.question, self.router

    @property
    def referee(self) -> list[Run]:
        return self.question.replies[self.study["referee"]["model"]]
