"""Reading a study's runs back, and writing down what it was."""

from pathlib import Path

from referee_lab.config import Study
from referee_lab.family.content_id import content_id
from referee_lab.family.environments import Findings
from referee_lab.family.folders import RESULTS_FORMAT
from referee_lab.family.gold import lost_clips
from referee_lab.family.questions import (
    GOLD_ANSWERS,
    LABELS,
    candidate_prompt,
    question_task,
    referee_description,
    router_task,
)
from referee_lab.family.runs import Run, read_runs
from referee_lab.files import Row, read_csv, read_json
from referee_lab.footage.clips import ClipFolder
from referee_lab.pipeline.job import Job
from referee_lab.questions.prompts import question_prompt

LEFT_OUT_COLUMNS = ["stage", "episode", "id", "reason"]


def label_source(study: Study) -> str:
    if isinstance(study.labels, Path):
        return f"file:{study.labels.name}"
    return f"model:{study.labeller}" if study.labeller else "constructed"


def referee_runs(job: Job) -> list[Run]:
    return read_runs(job.results.runs(question_task(job.study.question), job.study.referee.model))


def candidate_runs(job: Job) -> dict[str, list[Run]]:
    task = router_task(job.study.question)
    return {name: read_runs(job.results.runs(task, name)) for name in job.study.candidates}


def not_run(job: Job) -> dict[str, str]:
    task = router_task(job.study.question)
    reasons = {name: read_json(job.results.asked(task, name))["not_run"] for name in job.study.candidates}
    return {name: reason for name, reason in reasons.items() if reason}


def gather_findings(job: Job) -> Findings:
    study, question, folder = job.study, job.study.question, job.clips
    clips, referee, candidates = {clip.id: clip for clip in folder}, referee_runs(job), candidate_runs(job)
    gold, baselines = list(read_csv(job.results / "gold.csv")), list(read_csv(job.results / "baselines.csv"))
    tasks = {"question": question_task(question), "router": router_task(question)}
    asked = [
        (tasks["question"], study.referee.model),
        *((tasks["router"], name) for name in study.candidates),
    ]
    asked += [(LABELS, study.labeller)] if study.labeller else []
    record = {
        "format": RESULTS_FORMAT,
        "content_id": content_id(
            (clip.row() for clip in clips.values()), referee, candidates, gold, baselines
        ),
        "tasks": tasks,
        "question": question.model_dump(),
        "evals": {
            "question": {"prompt": question_prompt(question), "answers": question.answers},
            "router": {
                "prompt": candidate_prompt(question, referee_description(study)),
                "answers": GOLD_ANSWERS,
            },
        },
        "referee": study.referee.model_dump(exclude={"max_lost"}),
        "candidates": study.candidates,
        "not_run": not_run(job),
        "precision": study.precision,
        "footage": {key: value for key, value in folder.summary.items() if key != "left_out"},
        "label_source": label_source(study),
        "labelled_by": study.labelled_by,
        "models": {name: read_json(job.results.asked(task, name))["identity"] for task, name in asked},
    }
    return Findings(record, clips, referee, candidates, gold, baselines)


def left_out(job: Job, findings: Findings) -> list[Row]:
    rows = [{"stage": "keyframes", **row} for row in job.clips.summary["left_out"]]
    if job.study.labeller:
        episodes = {clip.id: clip.episode for clip in ClipFolder(job.paths.stage("keyframes"))}
        for run in read_runs(job.results.runs(LABELS, job.study.labeller)):
            if run.answer is None:
                reason = f"its label failed: {run.error or 'the reply names no answer'}"
                rows.append({"stage": "truth", "episode": episodes[run.id], "id": run.id, "reason": reason})
    for clip, error in lost_clips(findings.referee).items():
        reason = f"it has no gold, because a referee call failed: {error}"
        rows.append({"stage": "gold", "episode": findings.clips[clip].episode, "id": clip, "reason": reason})
    return rows
