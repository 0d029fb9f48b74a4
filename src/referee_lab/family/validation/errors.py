"""The checks that fail a family: each returns what is broken, and an empty list if nothing is."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from referee_lab.config import DEV
from referee_lab.family.gold import derive_gold, gold_answers
from referee_lab.family.manifest import PROVENANCE, ManifestRow, manifest_order
from referee_lab.family.splits import ClipSource, HeldEpisodes
from referee_lab.family.validation.folders import EvalPair
from referee_lab.questions.reading import answer_in
from referee_lab.questions.runs import Run, read_runs
from referee_lab.storage.paths import Results
from referee_lab.storage.records import rows_of_pair


def manifests_are_valid(pair: EvalPair) -> Iterator[str]:
    """Both manifests hold well-formed rows, with unique ids and known answers."""
    for task in pair.study["family"]:
        if not (pair.question.root.with_name(task) / "evidence/study.json").is_file():
            yield f"{task}: the eval, or its evidence/study.json, is missing"
    for folder in pair.evals:
        name, rows = folder.root.name, folder.rows
        yield from folder.problems
        if not rows:
            yield f"{name}: the manifest has no clips"
        yield from (
            f"{name}: {i} appears {n} times" for i, n in Counter(r["id"] for r in rows).items() if n > 1
        )
        for row in rows:
            if row["answer"] not in folder.spec["answers"]:
                yield f'{name}: {row["id"]} has the unknown answer "{row["answer"]}"'
        for file in ("README.md", "ATTRIBUTION.md", "pyproject.toml"):
            if not (folder.root / file).is_file():
                yield f"{name}: {file} is missing"


def frames_match_hashes(pair: EvalPair) -> Iterator[str]:
    """Every frame has the hash that its manifest states, and a clip has the same frames in both evals."""
    for folder in pair.evals:
        yield from folder.frame_problems
    hashes = {row["id"]: row["sha256"] for row in pair.question.rows}
    for row in pair.router.rows:
        if hashes.get(row["id"], row["sha256"]) != row["sha256"]:
            yield f"{row['id']} has different frames in the two evals"


def provenance_is_complete(pair: EvalPair) -> Iterator[str]:
    """Every clip names its label's source, dataset, revision, episode, camera, frames and crop."""
    for folder in pair.evals:
        for row in folder.rows:
            absent = [k for k in PROVENANCE if k not in row or (k != "crop" and row.get(k) in (None, "", []))]
            if absent:
                yield f"{folder.root.name}: {row['id']} has no {', '.join(absent)}"
            elif len(row["frame_indices"]) != len(row["frames"]) or len(row["crop"] or "four") != 4:
                yield f"{folder.root.name}: {row['id']} has frame_indices or a crop that do not fit"


def rescored(
    runs: Iterable[Run], answers: Sequence[str], truth: dict[str, str], results_format: int
) -> list[Run]:
    """Score runs from the raw replies alone, whatever the rows claim, as results of that format read them."""
    fresh = []
    for run in runs:
        answer = correct = None
        if run.error is None:
            answer = answer_in(run.reply or "", run.finish_reason, answers, results_format)
            correct = answer is not None and answer == truth.get(run.id)
        same = (answer, correct) == (run.answer, run.correct)
        fresh.append(run if same else replace(run, answer=answer, correct=correct))
    return fresh


def gold_matches_runs(pair: EvalPair) -> Iterator[str]:
    """The router eval's answers are what the referee's raw replies give."""
    sources = {"the referee's replies": pair.referee}
    results = Results(pair.question.root.parent.parent)
    is_dev = pair.question.split == DEV
    beside = results.runs(
        pair.question.root.name if is_dev else pair.study["train"]["task"],
        pair.study["referee"]["model"],
    )
    if beside.is_file():
        sources[f"runs/{beside.parent.name}/{beside.name}"] = list(read_runs(beside))
    derived = {}
    for source, runs in sources.items():
        read = rescored(runs, pair.question.spec["answers"], pair.question.answers, pair.study["format"])
        derived[source] = gold_answers(derive_gold(read))
        asked = Counter(run.id for run in runs)
        for clip in sorted(asked.keys() | pair.question.answers.keys()):
            if clip not in pair.question.answers or asked[clip] != pair.study["referee"]["repeats"]:
                yield f"{clip} does not have a truth and all its repeats in {source}"
    if is_dev and (results / "gold.csv").is_file():
        rows = rows_of_pair(results / "gold.csv", pair.key)
        derived["gold.csv"] = {row["id"]: row["gold"] for row in rows}
    stated = pair.router.answers
    for source, answers in derived.items():
        for clip in sorted(answers.keys() | stated.keys()):
            if answers.get(clip) != stated.get(clip):
                said, found = stated.get(clip, "absent"), answers.get(clip, "absent")
                yield f"{clip} is {said} in the eval, but {found} by {source}"
    right = Counter(run.id for run in read if run.correct)
    for row in pair.router.rows:
        if row.get("repeats_correct", right[row["id"]]) != right[row["id"]]:
            yield f"{row['id']} has another repeats_correct than the referee's replies give"


def splits_are_disjoint(pair: EvalPair) -> Iterator[str]:
    """No episode and no frame is both in a training split and among the scored clips."""
    if not pair.train:
        return
    scored = [row for folder in pair.evals for row in folder.rows]
    episodes, frames = (
        HeldEpisodes(map(_origin, scored)),
        {frame for row in scored for frame in row["sha256"]},
    )
    for folder in pair.train.evals:
        for row in folder.rows:
            if _origin(row) in episodes:
                yield f"{folder.root.name}: episode {row['episode']} is in both splits"
            elif not frames.isdisjoint(row["sha256"]):
                yield f"{folder.root.name}: a frame of {row['id']} is in both splits"


def _origin(row: ManifestRow) -> ClipSource:
    return ClipSource(row["dataset"], row["episode"], row["camera"], row["revision"])


def no_answer_leak(pair: EvalPair) -> Iterator[str]:
    """No prompt, id, file name or order gives an answer away."""
    answers = [answer for folder in pair.evals for answer in folder.spec["answers"]]
    # A one-letter or numeric answer would be found in every hash.
    telling = {word for answer in answers for word in answer.split() if not re.fullmatch(r"[0-9a-f]+", word)}
    for folder in pair.evals:
        name, prompt = folder.root.name, " ".join(folder.spec["prompt"])
        choices = "|".join(map(re.escape, answers))
        if re.search(
            rf"\b(gold|truth|label|correct answer)( is|:)\W*({choices})\b(?! if| or| when)", prompt, re.I
        ):
            yield f"{name}: the prompt states an answer"
        for row in folder.rows:
            stems = [
                row["id"],
                *(str(PurePosixPath(f).with_suffix("")).removeprefix("frames/") for f in row["frames"]),
            ]
            if telling.intersection(re.findall(r"[^\W\d_]+", " ".join(stems).lower())):
                yield f"{name}: the id or file names of {row['id']} name an answer"
            if row["id"] in prompt or row.keys() & {"prompt", "hint"}:
                yield f"{name}: {row['id']} has a prompt of its own"
        if list(folder.answers) != manifest_order(folder.answers) and _is_patterned(folder.rows):
            yield f"{name}: the order of the clips predicts their answers"


def _is_patterned(rows: Sequence[ManifestRow]) -> bool:
    """Apply Wald and Wolfowitz's runs test, which finds sorted and alternating orders alike."""
    commonest = Counter(row["answer"] for row in rows).most_common(1)[0][0]
    flags = [row["answer"] == commonest for row in rows]
    total, pairs = len(flags), 2 * sum(flags) * (len(flags) - sum(flags))
    if pairs <= total:
        return False
    runs = sum(1 for _ in itertools.groupby(flags))
    return abs(runs - 1 - pairs / total) > 2.5 * math.sqrt(pairs * (pairs - total) / (total**2 * (total - 1)))


CHECKS = [
    manifests_are_valid,
    frames_match_hashes,
    provenance_is_complete,
    gold_matches_runs,
    no_answer_leak,
    splits_are_disjoint,
]
