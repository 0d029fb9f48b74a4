"""What a learned referee saves on real footage, and what learning costs.

REFEREE_LAB_CACHE names a cache to use, such as one that holds SmolVLM's replies already.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from referee_lab.models.frame_features import FrameFeatures, features_dtype

from benchmarks.measuring import PROGRAMS, measure, verdict
from benchmarks.studies import fresh, snakemake
from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.judges.judge_file import Answer, read_answers
from referee_lab.audit.learning.pca import Basis, views_of, write_components
from referee_lab.audit.session import AuditSession
from referee_lab.config import Probe
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.storage.files import read_csv, write_csv, write_json
from referee_lab.storage.paths import Paths
from tests.support.studies import shared_data

SEEDS, ERRORS = 10, (0.05, 0.02)
SMOLVLM = {"backend": "transformers", "weights": "HuggingFaceTB/SmolVLM-500M-Instruct", "max_tokens": 8}


class Footage(NamedTuple):
    name: str
    source: str
    seconds: int
    question: str | dict[str, str]
    labels: str
    column: str = "answer"


GRIPPER = Footage(
    "gripper-closed",
    "droid-wrist-100",
    2,
    {"name": "gripper-closed", "text": "Is the gripper closed?"},
    "droid-wrist-100-closed.csv",
)
HANDS = Footage("hands", "egohands-400/videos", 1, "hands", "egohands-400/labels.csv")
PARTNER = HANDS._replace(
    name="partner-hands",
    question={"name": "partner-hands", "text": "Are both hands of the other person in view?"},
    column="both_partner_hands",
)
TARGETS = {GRIPPER.name: (0.30, 0.46), HANDS.name: (0.48, 0.55)}


class Audited(NamedTuple):
    share: float
    training: float
    error: float
    """Of the final answers, counted on every clip."""
    answers: int
    rig_changes: int


def config_for(scratch: Path, footage: Footage) -> dict[str, Any]:
    judge, columns = scratch / "learning" / f"{footage.name}.csv", ["episode", "start", "end", "answer"]
    write_csv(
        judge,
        columns,
        (row | {"answer": row[footage.column]} for row in read_csv(shared_data(footage.labels))),
    )
    return {
        "dataset": {"source": str(shared_data(footage.source))},
        "question": footage.question,
        "clips": {"seconds": footage.seconds, "keyframes": 1},
        "audit": {"judge": {"file": str(judge)}, "learn": True},
        "cache": str(Path(os.environ.get("REFEREE_LAB_CACHE", scratch / "learning" / "cache")).resolve()),
    }


def _built(folder: Path, config: dict[str, Any], target: str) -> str:
    return snakemake(folder, config | {"results": str(folder / "results")}, target).output


def prepared(folder: Path, config: dict[str, Any]) -> AuditInput:
    """The input of the pipeline's own audit, to be audited again with other seeds."""
    _built(folder, config, "audit")
    given = AuditInput.load(Paths(folder / "results").audit_input("main"))
    return given.model_copy(update={"audits": folder / "seeds"})


def _audited(
    given: AuditInput, error: float, seed: int, name: str = "", after: tuple[str, ...] = ()
) -> Audited:
    """A named audit is written, for later ones to go on from."""
    (check,), prefix = given.settings.questions, f"{error}-{seed}-"
    changes = {"name": prefix + name, "seed": seed, "after": [prefix + one for one in after]}
    checks = [check.model_copy(update={"max_error": error})]
    given = given.model_copy(
        update={"settings": given.settings.model_copy(update=changes | {"checks": checks})}
    )
    assert given.settings.judge_file
    with AuditSession(given) as audit:
        truth = read_answers(given.settings.judge_file, given, audit.pools)[check.name]
        while places := [wanted.positions[check.name] for wanted in audit.wanted()]:
            audit.record([Answer(check.name, place, truth[place]) for place in places])
        (state,) = audit.states()
        warned = len(audit.write().subject.rig_changes) if name else 0
    wrong = sum(
        check.answers[state.attempt.answers[i]] != truth[i]
        for i in np.flatnonzero(state.standing.accepted).tolist()
    )
    return Audited(
        state.asked.mean(), state.attempt.seen.mean(), wrong / len(truth), audit.state.paid, warned
    )


def _rows(given: AuditInput, title: str, targets: tuple[float, ...] = ()) -> Iterator[str]:
    for level, error in enumerate(ERRORS):
        shares, training, errors, *_ = np.array([_audited(given, error, seed) for seed in range(SEEDS)]).T
        line = (
            f"{title}, at {error:.0%}: judged {shares.mean():.3f} "
            f"({shares.min():.2f} to {shares.max():.2f}), {training.mean():.3f} in training; "
            f"true error {errors.mean():.2%}, at worst {errors.max():.2%}"
        )
        yield (
            f"{line}; {verdict(f'at most {targets[level]}', shares.mean() <= targets[level])}"
            if targets
            else line
        )


def _learned(scratch: Path, footage: Footage) -> Iterator[str]:
    given = prepared(fresh(scratch / "learning" / footage.name), config_for(scratch, footage))
    yield from _rows(given, f"{footage.name}, learned", TARGETS.get(footage.name, ()))


def _with_smolvlm(scratch: Path, footage: Footage) -> Iterator[str]:
    folder, config = fresh(scratch / "learning" / f"{footage.name}-smolvlm"), config_for(scratch, footage)
    config |= {"referee": {"model": "smolvlm"}, "models": {"smolvlm": SMOLVLM}}
    config["audit"]["learn"] = False
    if "smolvlm: 0 calls" not in _built(folder, config, "estimate"):
        write_json(file := folder / "study.json", config)
        yield (
            f"{footage.name}, SmolVLM-500M: skipped, since its replies are not all cached. With --scratch, "
            f"`referee-lab run audit --configfile {file}` asks for them."
        )
        return
    yield from _rows(prepared(folder, config), f"{footage.name}, SmolVLM-500M")
    config["audit"]["learn"] = True
    yield from _rows(prepared(fresh(folder), config), f"{footage.name}, learned with SmolVLM-500M")


def learned_referee(scratch: Path) -> Iterator[str]:
    """The judge's share of the clips, over ten seeds. The recipe was tuned on these two questions."""
    for footage in (GRIPPER, HANDS):
        yield from _learned(scratch, footage)


def untuned_question(scratch: Path) -> Iterator[str]:
    """The same for a question that had no part in choosing the recipe."""
    yield from _learned(scratch, PARTNER)


def smolvlm_referee(scratch: Path) -> Iterator[str]:
    """The same audits with SmolVLM-500M as the referee, and as features of the learned one."""
    for footage in (GRIPPER, HANDS, PARTNER):
        yield from _with_smolvlm(scratch, footage)


def _days(given: AuditInput, folder: Path) -> Iterator[AuditInput]:
    ((name, files),) = given.checks.items()
    whole, features = ClipFolder(files.clips), FrameFeatures(Probe(), given.cache, features_dtype())
    for number, episodes in enumerate(np.array_split(sorted({clip.episode for clip in whole}), 3)):
        day, clips = folder / f"day-{number}", [clip for clip in whole if clip.episode in episodes]
        ClipFolder(day).write((clip, whole.frames(clip)) for clip in clips)
        whole.summary.write(ClipFolder(day).summary_file)
        views = [views_of(features.of(clip.sha256, list)) for clip in clips]
        write_components(day / "features.npy", Basis.fit(views), views, len(clips))
        yield given.model_copy(
            update={"checks": {name: CheckInput(clips=day, features=day / "features.npy")}}
        )


def third_day(scratch: Path) -> Iterator[str]:
    """droid-wrist-100, split by episode into three days: the answers that the third takes, over ten seeds."""
    folder = fresh(scratch / "learning" / "days")
    first, second, third = _days(prepared(folder, config_for(scratch, GRIPPER)), folder)
    alone, after = [], []
    for seed in range(SEEDS):
        _audited(first, ERRORS[0], seed, "first")
        _audited(second, ERRORS[0], seed, "second", ("first",))
        after.append(_audited(third, ERRORS[0], seed, "third", ("first", "second")))
        alone.append(_audited(third, ERRORS[0], seed))
    for title, runs in [("alone", alone), ("after the other two", after)]:
        _, _, error, answers, _ = np.mean(runs, axis=0)
        yield f"{title}: {answers:.0f} answers, true error {error:.2%}"
    ratio = sum(run.answers for run in after) / sum(run.answers for run in alone)
    yield f"{sum(run.rig_changes > 0 for run in after)} of {SEEDS} warned of a changed rig"
    yield verdict(f"{ratio:.2f} of the answers, and at most 0.8 is wanted", ratio <= 0.8)


def learning_at_scale(scratch: Path) -> Iterator[str]:
    """An audit of made-up clips and features, from opening it to its written certificate."""
    program = [sys.executable, PROGRAMS / "learned_audit.py"]
    for clips in (10_000, 1_000_000):
        folder = fresh(scratch / "learning" / str(clips))
        measure([*program, "make", clips], folder)
        usage = measure([*program, "audit"], folder)
        slowest, summary = usage.output.splitlines()[-1].split(" ", 1)
        yield f"{clips:,} clips: {usage}; {summary}; the slowest training round took {slowest} CPU s"
        if clips == 10_000:
            yield verdict("a round takes under a second", float(slowest) < 1)
    yield verdict("a million clips take under 2 GB", usage.peak_mb < 2000)
