"""Checking results against their seal, and their gold and baselines against the raw replies."""

import math
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from referee_lab.config import DEV, TRAIN
from referee_lab.errors import UserError
from referee_lab.family.content_id import content_id, pair_id
from referee_lab.family.gold import Gold, gold_answers
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.p_easy import derive_p_easy
from referee_lab.family.rederive import derive_again
from referee_lab.family.scores import GoldClips
from referee_lab.family.study_record import check_format
from referee_lab.family.validation.folders import DAMAGE
from referee_lab.provenance.archive import open_sealed
from referee_lab.provenance.formats import v3
from referee_lab.provenance.seal_record import RECORD, SealRecord, in_brief
from referee_lab.provenance.sealed_study import SealedPair, SealedSplit, SealedStudy
from referee_lab.questions.runs import read_exchanges
from referee_lab.storage.checksums import SUMS, compare_sums, read_sums
from referee_lab.storage.differences import table_differences
from referee_lab.storage.files import file_sha256, stays_inside
from referee_lab.storage.paths import Results
from referee_lab.storage.records import PAIR_COLUMNS, as_row

_UNREADABLE = (*DAMAGE, zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ArithmeticError)
_ROUNDING = 2e-6


@dataclass
class Verification:
    """What `verify` found."""

    files: int = 0
    content_id: str | None = None
    unsealed: list[str] = field(default_factory=list)
    """Sealed files that are changed or missing, and in an archive any others."""
    unfounded: list[str] = field(default_factory=list)
    """Results that do not follow from the raw replies and frames."""

    outdated: list[str] = field(default_factory=list)
    not_covered: list[str] = field(default_factory=list)
    """A folder's files that the seal does not list: the user's own, or those of a later run."""

    @property
    def ok(self) -> bool:
        return not (self.unsealed or self.unfounded)

    def describe(self, path: Path) -> str:
        if self.ok:
            return " ".join(filter(None, [self._intact(path), *self._remarks()]))
        advice = "Restore these files from where they came from."
        if self.unsealed and path.is_dir():
            advice = (
                "If a run to another target has changed these files, the `seal` target renews the seal. "
                "Otherwise restore them, or have `--forcerun` write them again."
            )
        return "\n".join([*self.unsealed, *self.unfounded, f"{path} does not verify. {advice}"])

    def _intact(self, path: Path) -> str:
        matching = f"All {self.files:,} files match the seal"
        if not self.content_id:
            return f"{path} is intact. {matching}. It holds no finished, current study to derive again."
        derived = "gold and baselines follow from the raw replies"
        return f"{path}: study {self.content_id} is intact. {matching}, and {derived}."

    def _remarks(self) -> Iterator[str]:
        if self.outdated:
            yield f"Outdated: {in_brief(self.outdated)}."
        if self.not_covered:
            renewing = "The `seal` target adds those that a rule of ours wrote."
            yield f"Not covered by the seal: {in_brief(self.not_covered)}. {renewing}"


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
        if path.is_dir():
            outcome.not_covered = [name for name in names if name not in sealed and name != SUMS]
        unchecked = {SUMS, *outcome.not_covered}
        found = {name: _hash(root, name) for name in names if name not in unchecked}
        outcome.unsealed = compare_sums(sealed, found)
        if RECORD in sealed and ("study.json" not in sealed or "study.json" in outcome.outdated):
            return outcome
        del sealed
        try:
            study = SealedStudy(Results(root))
            if not all(stays_inside(task) for pair in study.pairs for task in pair.record["tasks"].values()):
                raise ValueError("a path leads outside")
            outcome.content_id = study.record["content_id"]
            outcome.unfounded += _frame_problems(study, found)
            del found
            outcome.unfounded += _derivation_problems(study)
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
    evals = {task: (pair, role) for pair in study.pairs for role, task in pair.record["tasks"].items()}
    for task, (pair, role) in evals.items():
        for split in pair.splits:
            for row in pair.manifest(role, split):
                for frame, expected in zip(row["frames"], row["sha256"], strict=True):
                    if hashes.get(name := f"environments/{task}/assets/{split}/{frame}") != expected:
                        yield f"{name} is not the frame that its manifest names"


def _derivation_problems(study: SealedStudy) -> Iterator[str]:
    ids, gold, benches = {}, list[dict[str, Any]](), []
    for pair in study.pairs:
        splits = {name: pair.split(name) for name in pair.splits}
        dev, train = splits[DEV], splits.get(TRAIN)
        p_easy = {name: _p_easy(pair, name, split) for name, split in splits.items()}
        for name, split in splits.items():
            if not _router_manifest_follows(pair.manifest("router", name), split.gold, p_easy[name]):
                task = pair.record["tasks"]["router"]
                yield f"the {name} manifest of {task} does not follow from the raw replies"
        prompted = pair.prompted(dev.gold)
        ids[pair.key] = pair_id(dev.content, prompted, train.content if train else None)
        gold += [as_row(row) | dict(zip(PAIR_COLUMNS, pair.key, strict=True)) for row in dev.gold]
        clips = GoldClips.of(pair.key, dev.gold, dev.by_clip("answer"), dev.by_clip("episode"), p_easy[DEV])
        benches.append((clips, prompted))
    if study.has_scores and not (study.results / "scores.csv").is_file():
        tables: dict[str, list[dict[str, Any]]] = {}
    elif study.has_scores:
        problems, tables = derive_again(study.results, benches, pair.record["precision"])
        yield from problems
    else:
        candidates = v3.candidate_runs(study.results, pair.record, prompted, gold_answers(dev.gold))
        rows = v3.baseline_rows(pair.record, candidates, dev.gold, dev.by_clip("episode"))
        tables = {"baselines.csv": list(rows)}
    for name, derived in ({"gold.csv": gold} | tables).items():
        # The stored columns, so that results from before a column was added still verify.
        yield from table_differences(
            study.results / name, derived, "the raw replies give", tolerance=_ROUNDING
        )
    if (stated := study.record["content_id"]) != content_id(ids):
        yield f"study.json gives the content id {stated}, but the content has {content_id(ids)}"


def _p_easy(pair: SealedPair, name: str, split: SealedSplit) -> dict[str, float | None]:
    answers = pair.record["evals"]["question"]["answers"]
    return derive_p_easy(read_exchanges(pair.referee_file(name)), answers, split.by_clip("answer"))


def _router_manifest_follows(
    rows: Iterable[ManifestRow], gold: Sequence[Gold], p_easy: Mapping[str, float | None]
) -> bool:
    answers = {}
    for row in rows:
        answers[row["id"]] = row["answer"]
        if (stated := row.get("p_easy")) is not None:
            derived = p_easy.get(row["id"])
            if derived is None or not math.isclose(stated, derived, abs_tol=_ROUNDING):
                return False
    return answers == gold_answers(gold)
