"""Checking results against their seal, and their gold and baselines against the raw replies."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from referee_lab.errors import UserError
from referee_lab.family.baselines import derive_baselines
from referee_lab.family.content_id import CLIP_KEYS, content_id
from referee_lab.family.gold import derive_gold, gold_answers
from referee_lab.family.study_record import StudyRecord, check_format
from referee_lab.family.validation.errors import rescored, stays_inside
from referee_lab.family.validation.family import DAMAGE
from referee_lab.provenance.archive import open_sealed
from referee_lab.provenance.seal_record import RECORD, SealRecord, in_brief
from referee_lab.questions.runs import read_runs
from referee_lab.storage.checksums import SUMS, read_sums
from referee_lab.storage.files import csv_cell, file_sha256, read_csv, read_json, read_jsonl
from referee_lab.storage.paths import Results
from referee_lab.storage.records import as_row

_UNREADABLE = (*DAMAGE, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ArithmeticError)


@dataclass
class Verification:
    files: int = 0
    content_id: str | None = None
    unsealed: list[str] = field(default_factory=list)
    """Files that are changed, missing or extra."""
    unfounded: list[str] = field(default_factory=list)
    """Results that do not follow from the raw replies and frames."""

    outdated: list[str] = field(default_factory=list)
    not_ours: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.unsealed or self.unfounded)

    def describe(self, path: Path) -> str:
        if self.ok:
            return " ".join(filter(None, [self._intact(path), *self._remarks()]))
        advice = "Restore these files from where they came from."
        if self.unsealed and path.is_dir():
            advice = (
                "The seal is out of date. Any run of the pipeline that ends well renews it, and makes "
                "again what its targets lack. Otherwise restore these files."
            )
        return "\n".join([*self.unsealed, *self.unfounded, f"{path} does not verify. {advice}"])

    def _intact(self, path: Path) -> str:
        matching = f"All {self.files:,} files match the seal"
        if not self.content_id:
            return f"{path} is intact. {matching}. It holds no finished, current study to derive again."
        derived = "gold and baselines follow from the raw replies"
        return f"{path}: study {self.content_id} is intact. {matching}, and {derived}."

    def _remarks(self) -> Iterator[str]:
        for kind, names in (("Outdated", self.outdated), ("Not ours, and not checked", self.not_ours)):
            if names:
                yield f"{kind}: {in_brief(names)}."


def _hash(root: Traversable, name: str) -> str:
    file = root / name
    if isinstance(file, Path) and (file.is_symlink() or not file.is_file()):
        return "not a plain file"
    try:
        return file_sha256(file)
    except _UNREADABLE:
        return "unreadable"


def verify(path: Path) -> Verification:
    with open_sealed(path) as (root, names):
        if SUMS not in names:
            raise UserError(
                f"{path} has no {SUMS}. Give a results folder or an archive; the `seal` target seals one."
            )
        try:
            sealed = read_sums(root / SUMS)
        except _UNREADABLE:
            raise UserError(f"{path}: {SUMS} cannot be read. Copy it again.") from None
        outcome = Verification(len(sealed))
        if RECORD in sealed and (record := SealRecord.find(root)):
            check_format(record.format, path)
            outcome.outdated = record.outdated
            outcome.not_ours = [name for name in record.not_ours if name not in sealed]
        unchecked = {SUMS, *outcome.not_ours}
        found = {name: _hash(root, name) for name in names if name not in unchecked}
        for name in sorted(sealed.keys() | found.keys()):
            if sealed.get(name) != found.get(name):
                kind = "extra" if name not in sealed else "missing" if name not in found else "changed"
                outcome.unsealed.append(f"{kind}: {name if name.isprintable() else ascii(name)}")
        if RECORD in sealed and ("study.json" not in sealed or "study.json" in outcome.outdated):
            return outcome
        del sealed
        try:
            study = read_json(root / "study.json")
            check_format(study["format"], path)
            if not all(stays_inside(task) for task in study["tasks"].values()):
                raise ValueError("a path leads outside")
            outcome.content_id = study["content_id"]
            outcome.unfounded += frame_problems(Results(root), study, found)
            del found
            outcome.unfounded += _derivation_problems(Results(root), study)
        except _UNREADABLE:
            outcome.unfounded.append(
                "gold and baselines cannot be derived: study.json, a manifest or runs/ is damaged"
            )
        return outcome


def frame_problems(results: Results[Any], study: StudyRecord, hashes: Mapping[str, str]) -> Iterator[str]:
    for task in study["tasks"].values():
        for row in read_jsonl(results.manifest(task)):
            for frame, expected in zip(row["frames"], row["sha256"], strict=True):
                if hashes.get(name := f"environments/{task}/assets/dev/{frame}") != expected:
                    yield f"{name} is not the frame that its manifest names"


def _derivation_problems(results: Results[Any], study: StudyRecord) -> Iterator[str]:
    tasks, evals = study["tasks"], study["evals"]
    clips = [{key: row[key] for key in CLIP_KEYS} for row in read_jsonl(results.manifest(tasks["question"]))]
    truth, episodes = ({clip["id"]: clip[key] for clip in clips} for key in ("answer", "episode"))
    referee = rescored(
        read_runs(results.runs(tasks["question"], study["referee"]["model"])),
        evals["question"]["answers"],
        truth,
        study["format"],
    )
    gold = derive_gold(referee)
    answers = gold_answers(gold)
    candidates = {
        name: rescored(
            read_runs(results.runs(tasks["router"], name)),
            evals["router"]["answers"],
            answers,
            study["format"],
        )
        for name in study["candidates"]
    }
    baselines = derive_baselines(candidates, study["not_run"], gold, episodes, study["precision"])
    yield from _differences("gold.csv", list(read_csv(results / "gold.csv")), gold)
    yield from _differences("baselines.csv", list(read_csv(results / "baselines.csv")), baselines)
    if {row["id"]: row["answer"] for row in read_jsonl(results.manifest(tasks["router"]))} != answers:
        yield f"the manifest of {tasks['router']} does not follow from the raw replies"
    if (derived := content_id(clips, referee, candidates, gold, baselines)) != study["content_id"]:
        yield f"study.json gives the content id {study['content_id']}, but the content has {derived}"


def _differences(name: str, stored: Sequence[Mapping[str, str]], derived: Sequence[object]) -> Iterator[str]:
    if len(stored) != len(derived):
        yield f"{name} has {len(stored)} rows, but the raw replies give {len(derived)}"
        return
    for number, (was, now) in enumerate(zip(stored, map(as_row, derived), strict=True), start=2):
        # The stored columns, so that results from before a column was added still verify.
        for column, cell in was.items():
            if not _same(cell, now.get(column)):
                right = csv_cell(now.get(column))
                yield f'{name}, row {number}: {column} is "{cell}", but the raw replies give "{right}"'


def _same(cell: str, value: object) -> bool:
    if isinstance(value, float) and cell:
        return math.isclose(float(cell), value, abs_tol=1e-6)
    return cell == ("" if value is None else str(value))
