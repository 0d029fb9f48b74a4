"""Checking results against their seal, and their gold and baselines against the raw replies."""

import itertools
import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.family.baselines import derive_baselines
from referee_lab.family.content_id import content_id
from referee_lab.family.gold import gold_answers
from referee_lab.family.p_easy import derive_p_easy
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.family.study_record import check_format
from referee_lab.family.validation.errors import stays_inside
from referee_lab.family.validation.family import DAMAGE
from referee_lab.provenance.archive import open_sealed
from referee_lab.provenance.seal_record import RECORD, SealRecord, in_brief
from referee_lab.provenance.sealed_study import SealedSplit, SealedStudy
from referee_lab.questions.runs import read_exchanges
from referee_lab.storage.checksums import SUMS, compare_sums, read_sums
from referee_lab.storage.files import csv_cell, file_sha256, read_csv, read_json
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
    """Check every hash of a results folder or an archive, and derive its tables again."""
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
        outcome.unsealed = compare_sums(sealed, found)
        if RECORD in sealed and ("study.json" not in sealed or "study.json" in outcome.outdated):
            return outcome
        del sealed
        try:
            study = read_json(root / "study.json")
            check_format(study["format"], path)
            if not all(stays_inside(task) for task in study["tasks"].values()):
                raise ValueError("a path leads outside")
            outcome.content_id = study["content_id"]
            outcome.unfounded += _frame_problems(SealedStudy(Results(root), study), found)
            del found
            outcome.unfounded += _derivation_problems(SealedStudy(Results(root), study))
        except _UNREADABLE:
            outcome.unfounded.append(
                "gold and baselines cannot be derived: study.json, a manifest or runs/ is damaged"
            )
        return outcome


def require_finished(path: Path) -> str:
    """Refuse results that do not verify or hold no finished, current study. Return its content id."""
    if not (verification := verify(path)).ok:
        raise UserError(verification.describe(path))
    if not verification.content_id:
        raise UserError(f"{path} holds no finished, current study. Run `referee-lab run` for it first.")
    return verification.content_id


def _frame_problems(study: SealedStudy, hashes: Mapping[str, str]) -> Iterator[str]:
    for (role, task), split in itertools.product(study.record["tasks"].items(), study.splits):
        for row in study.manifest(role, split):
            for frame, expected in zip(row["frames"], row["sha256"], strict=True):
                if hashes.get(name := f"environments/{task}/assets/{split}/{frame}") != expected:
                    yield f"{name} is not the frame that its manifest names"


def _derivation_problems(study: SealedStudy) -> Iterator[str]:
    record, splits = study.record, {name: study.split(name) for name in study.splits}
    dev, train = splits[DEV], splits.get(TRAIN)
    candidates = study.candidates(dev.gold)
    baselines = derive_baselines(
        candidates, record["not_run"], dev.gold, dev.by_clip("episode"), record["precision"], study.learned
    )
    yield from _differences("gold.csv", list(read_csv(study.results / "gold.csv")), dev.gold)
    yield from _differences("baselines.csv", list(read_csv(study.results / "baselines.csv")), baselines)
    for name, split in splits.items():
        if not _router_manifest_follows(study, name, split):
            yield f"the {name} manifest of {record['tasks']['router']} does not follow from the raw replies"
    derived = content_id(dev.content, candidates, baselines, train.content if train else None)
    if derived != record["content_id"]:
        yield f"study.json gives the content id {record['content_id']}, but the content has {derived}"


def _router_manifest_follows(study: SealedStudy, name: str, split: SealedSplit) -> bool:
    answers, stated = {}, {}
    for row in study.manifest("router", name):
        answers[row["id"]] = row["answer"]
        if (p_easy := row.get("p_easy")) is not None:
            stated[row["id"]] = p_easy
    if answers != gold_answers(split.gold):
        return False
    calls = (call for call in read_exchanges(study.referee_file(name)) if call.id in stated) if stated else ()
    derived = derive_p_easy(calls, study.record["evals"]["question"]["answers"], split.by_clip("answer"))
    return all(_same(str(stated[clip]), chance) for clip, chance in derived.items())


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
        return math.isclose(float(cell), value, abs_tol=2e-6)
    return cell == ("" if value is None else str(value))
