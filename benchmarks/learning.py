"""What a learned referee saves on real footage, and what learning costs.

REFEREE_LAB_CACHE names a cache to use, such as one that holds SmolVLM's replies already.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.learning_peers import judged_share, uncertainty_sampling
from benchmarks.measuring import PROGRAMS, measure, verdict
from benchmarks.studies import fresh, snakemake
from referee_lab.audit.inputs import AuditInput, CheckInput
from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.learning.active import learn
from referee_lab.audit.learning.pca import Components, write_pool_components
from referee_lab.audit.method.promises import Promises
from referee_lab.audit.session import AuditSession
from referee_lab.audit.wanted import Answer
from referee_lab.config import Probe
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.features import encode_batch
from referee_lab.storage.files import read_csv, write_csv
from tests.support.studies import shared_data

SEEDS, PEER_SEEDS, ERRORS = 20, 40, (0.05, 0.02)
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
        "clips": {"seconds": footage.seconds, "sync_frames": True},
        "export": {"passing": ["yes"]},
        "audit": {"judge": {"file": str(judge)}, "learn": True},
        "cache": str(Path(os.environ.get("REFEREE_LAB_CACHE", scratch / "learning" / "cache")).resolve()),
    }


def prepared(folder: Path, config: dict[str, Any]) -> AuditInput:
    """Run the pipeline's own audit, and return its input, to be audited again with other seeds."""
    snakemake(folder, config, "audit")
    with contextlib.chdir(folder):
        audit_input = AuditInput.load(next(folder.rglob("input.json")))
        checks = {
            name: CheckInput(**{key: path.resolve() for key, path in files if path})
            for name, files in audit_input.checks.items()
        }
    return audit_input.model_copy(update={"audits": folder / "seeds", "checks": checks})


def _components(folder: ClipFolder, cache: Path, path: Path, precision: str | None = None) -> Path:
    part = path.with_suffix(".precision")
    encode_batch(Probe(), cache, "grid", [folder], 0, 1, part, precision)
    write_pool_components(path, Probe(), cache, folder, [part])
    return path


def _audited(
    audit_input: AuditInput, error: float, seed: int, name: str = "", after: tuple[str, ...] = ()
) -> Audited:
    """Run one audit with the file as its judge. A named one is written, for later ones to go on from."""
    (check,), prefix = audit_input.settings.questions, f"{error}-{seed}-"
    changes = {"name": prefix + name, "seed": seed, "after": [prefix + earlier for earlier in after]}
    checks = [check.model_copy(update={"max_error": error})]
    audit_input = audit_input.model_copy(
        update={"settings": audit_input.settings.model_copy(update=changes | {"checks": checks})}
    )
    assert audit_input.settings.judge_file
    with AuditSession(audit_input) as audit:
        truth = read_answers(audit_input.settings.judge_file, audit_input, audit.pools)[check.name]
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


def _rows(audit_input: AuditInput, title: str) -> Iterator[str]:
    for error in ERRORS:
        shares, training, errors, *_ = np.array(
            [_audited(audit_input, error, seed) for seed in range(SEEDS)]
        ).T
        yield (
            f"{title}, at {error:.0%}: judged {shares.mean():.3f} "
            f"({shares.min():.2f} to {shares.max():.2f}), {training.mean():.3f} in training; "
            f"true error {errors.mean():.2%}, at worst {errors.max():.2%}"
        )


def _beside_peers(audit_input: AuditInput, title: str) -> Iterator[str]:
    """Change one thing at a time, on the promise on errors alone."""
    ((name, files),) = audit_input.checks.items()
    assert audit_input.settings.judge_file
    assert files.features
    with AuditSession(audit_input) as audit:
        answers = read_answers(audit_input.settings.judge_file, audit_input, audit.pools)[name]
    truth = np.array([answers[place] != "yes" for place in range(len(answers))], np.intp)
    ours = Components(files.features)
    exact = Components(
        _components(ClipFolder(files.clips), audit_input.cache, audit_input.audits / "exact.npy", "float32")
    )
    contenders = {
        f"ours, in {ours.precision}": (learn, ours, 1),
        "in float32": (learn, exact, 1),
        "LogisticRegression": (uncertainty_sampling, ours, 1),
        "ours with the default promise on defects": (learn, ours, None),
    }
    for error in ERRORS:
        for contender, (learner, components, max_missed) in contenders.items():
            promises = Promises.for_check(error, max_missed, 0.95)
            shares = [judged_share(learner, components, truth, promises, seed) for seed in range(PEER_SEEDS)]
            spread = np.std(shares) / PEER_SEEDS**0.5
            yield f"{title}, at {error:.0%}, {contender}: {np.mean(shares):.3f} ± {spread:.3f}"


def _learned(scratch: Path, footage: Footage) -> Iterator[str]:
    audit_input = prepared(fresh(scratch / "learning" / footage.name), config_for(scratch, footage))
    yield from _rows(audit_input, f"{footage.name}, learned")
    unconfirmed = audit_input.settings.model_copy(update={"confirm_drops": False})
    yield from _rows(
        audit_input.model_copy(update={"settings": unconfirmed, "audits": audit_input.audits / "b"}),
        "unconfirmed",
    )
    yield from _beside_peers(audit_input, footage.name)


def _with_smolvlm(scratch: Path, footage: Footage) -> Iterator[str]:
    folder, config = fresh(scratch / "learning" / f"{footage.name}-smolvlm"), config_for(scratch, footage)
    config |= {"referee": {"model": "smolvlm"}, "models": {"smolvlm": SMOLVLM}}
    config["audit"]["learn"] = False
    if "smolvlm: 0 calls" not in snakemake(folder, config, "estimate").output:
        yield (
            f"{footage.name}, SmolVLM-500M: skipped, since its replies are not all cached. With --scratch, "
            f"`referee-lab run audit --configfile study.json` in {folder} asks for them."
        )
        return
    yield from _rows(prepared(folder, config), f"{footage.name}, SmolVLM-500M")
    config["audit"]["learn"] = True
    yield from _rows(prepared(fresh(folder), config), f"{footage.name}, learned with SmolVLM-500M")


def learned_referee(scratch: Path) -> Iterator[str]:
    """The judge's share of the clips, over twenty seeds. The recipe was tuned on these two questions."""
    for footage in (GRIPPER, HANDS):
        yield from _learned(scratch, footage)


def untuned_question(scratch: Path) -> Iterator[str]:
    """The same for a question that had no part in choosing the recipe."""
    yield from _learned(scratch, PARTNER)


def keyframes_compared(scratch: Path) -> Iterator[str]:
    """One sync frame beside four keyframes, on the question whose clips have more than one frame."""
    config = config_for(scratch, GRIPPER)
    for title, cut in (("one sync frame", {"sync_frames": True}), ("four keyframes", {"keyframes": 4})):
        clips = {"clips": {"seconds": GRIPPER.seconds} | cut}
        yield from _rows(prepared(fresh(scratch / "learning" / "keyframes"), config | clips), title)


def smolvlm_referee(scratch: Path) -> Iterator[str]:
    """The same audits with SmolVLM-500M as the referee, and as features of the learned one."""
    for footage in (GRIPPER, HANDS, PARTNER):
        yield from _with_smolvlm(scratch, footage)


def _days(audit_input: AuditInput, folder: Path) -> Iterator[AuditInput]:
    ((name, files),) = audit_input.checks.items()
    whole = ClipFolder(files.clips)
    for number, episodes in enumerate(np.array_split(sorted({clip.episode for clip in whole}), 3)):
        day, clips = folder / f"day-{number}", [clip for clip in whole if clip.episode in episodes]
        ClipFolder(day).write((clip, whole.frames(clip)) for clip in clips)
        whole.summary.write(ClipFolder(day).summary_file)
        features = _components(ClipFolder(day), audit_input.cache, day / "features.npy")
        yield audit_input.model_copy(update={"checks": {name: CheckInput(clips=day, features=features)}})


def third_day(scratch: Path) -> Iterator[str]:
    """droid-wrist-100, split by episode into three days: the third's answers, over twenty seeds."""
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


BENCHMARKS = {
    "learned": learned_referee,
    "untuned": untuned_question,
    "one-keyframe": keyframes_compared,
    "smolvlm": smolvlm_referee,
    "days": third_day,
    "learning": learning_at_scale,
}
