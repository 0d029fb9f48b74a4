"""The stages that compare routers, certify one, and score unlabelled clips with it."""

import itertools
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from referee_lab.config import Probe, Study
from referee_lab.errors import UserError
from referee_lab.family.gold import read_gold
from referee_lab.family.questions import AGREEMENT, ESCALATION, HARD, ROUTE_CALL, UNLABELLED
from referee_lab.family.runs import Run, read_runs
from referee_lab.family.statistics import group_numbers
from referee_lab.files import Row, read_jsonl, replacing, write_csv, write_json, write_jsonl
from referee_lab.models.identity import identity
from referee_lab.pipeline.findings import candidate_runs, label_source, referee_runs
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import router_path
from referee_lab.progress import progress
from referee_lab.questions.prompts import question_prompt
from referee_lab.routing.choice import choose_and_certify, past_the_cap, routing_scores
from referee_lab.routing.comparison import ROUTER_COLUMNS, Labelled, compare, context, probe_verdict
from referee_lab.routing.drift import drift_reference, drifted
from referee_lab.routing.embeddings import Encoder, encoder_identity, read_embeddings
from referee_lab.routing.router_file import RouterFile, read_router
from referee_lab.routing.routers import KINDS
from referee_lab.routing.signals import NO_ANSWER, Signals, doubt_without_route_call, referee_signals

log = logging.getLogger(__name__)
PAST_THE_CAP = 2
_NO_ROUTE_CALL = "Add route: {max_error: 0.05, confidence: 0.95} to the config to have one certified."


def made_for(study: Study) -> Row:
    name = study.referee.model
    return {
        "referee": identity(name, study.models[name], study.cache),
        "question": {"prompt": list(question_prompt(study.question)), "answers": study.question.answers},
        "kind of clip": study.clips.model_dump(include={"seconds", "keyframes", "max_side"}),
        "route.clips_per_episode": study.routing.clips_per_episode,
        "temperature": study.referee.temperature,
    }


def checked_router(study: Study) -> RouterFile:
    return read_router(router_path(study), made_for(study))


def _probe_for(job: Job) -> Probe | None:
    if job.stage == "routers":
        return job.study.probe
    if (wanted := checked_router(job.study).encoder) is None:
        return None
    probe = (
        job.study.probe
        if "files" in wanted
        else Probe(encoder=wanted["weights"], revision=wanted["revision"])
    )
    if encoder_identity(probe, job.study.cache) != wanted:
        raise UserError(
            f"{router_path(job.study)} was made with the encoder {wanted['weights']}. "
            "Point probe.encoder at it."
        )
    return probe


def embed_batch(job: Job, output: Path) -> None:
    probe, folder = _probe_for(job), job.clips
    with replacing(output, "wb") as file, progress("embeddings", len(folder) // job.batches) as bar:
        mine = itertools.islice(folder, job.batch, None, job.batches)
        for vector in Encoder(probe, job.study.cache).embed(mine, folder) if probe else []:
            file.write(vector.tobytes())
            bar.update()


def _streamed(job: Job, task: str) -> Iterable[Run]:
    return map(Run.of, read_jsonl(job.results.runs(task, job.study.referee.model)))


def compare_and_certify(job: Job, embeddings: Sequence[Path]) -> None:
    study, answers = job.study, job.study.question.answers
    table = [
        (c.id, c.episode, answers.index(str(c.answer)), c.episode_clips, (c.brightness, c.sharpness))
        for c in job.clips
    ]
    ids, episodes, truths, sizes, images = zip(*table, strict=True)
    truth, image = np.array(truths), np.array(images)
    extra = list(_streamed(job, AGREEMENT)) if "agreement" in study.routers else []
    answered = np.ones(len(ids), dtype=bool)
    if study.asks_route_call:
        calls = list(_streamed(job, ROUTE_CALL))
        answered = np.array([run.error is None for run in calls])
        signals = Signals(
            len(answers),
            image,
            *referee_signals(ids, answers, calls, extra),
            read_embeddings(embeddings, len(ids)),
        )
    else:
        signals = Signals(len(answers), image, doubt=doubt_without_route_call(ids, referee_runs(job)))

    gold, strong = read_gold(job.results / "gold.csv"), _strong_correct(job, ids)
    rows = np.flatnonzero(
        [clip in gold for clip in ids] & answered & (strong >= 0 if strong is not None else True)
    )
    if not len(rows):
        raise UserError(
            "no clip has both gold and an answer at temperature 0. Add `--forcerun referee` to retry."
        )
    compared = signals.take(rows)
    labelled = Labelled(
        ids=[ids[row] for row in rows],
        signals=compared,
        truth=truth[rows],
        episodes=group_numbers(episodes)[rows],
        hard=np.array([gold[ids[row]] == HARD for row in rows]),
        wrong=None if compared.answer is None else compared.answer != truth[rows],
        strong_correct=None if strong is None else strong[rows] == 1,
    )
    routers, figures = compare(labelled, candidate_runs(job), extra, study.clips.keyframes), context(labelled)
    write_csv(job.results / "routers.csv", ROUTER_COLUMNS, routers)
    costs = [study.models[name].cost for name in (study.referee.model, study.escalate_to) if name]
    write_json(
        job.folder / "curves.json",
        {"routers": routers, "figures": figures, "costs": costs, "strong": study.escalate_to},
    )

    fields: Row = {"note": _NO_ROUTE_CALL}
    if study.asks_route_call:
        fields = choose_and_certify(
            signals, truth, episodes, np.array(sizes), study.routing, label_source(study)
        )
        needs = KINDS[fields["router"]].needs
        fields["encoder"] = encoder_identity(study.probe, study.cache) if "embedding" in needs else None
        fields["extra_samples"] = study.agreement.samples if "dissent" in needs else 0
    target = study.routing.model_dump(include={"max_error", "confidence"})
    router = RouterFile(**fields, **target, label_source=label_source(study), made_for=made_for(study))
    write_json(job.results / "router.json", router.model_dump(mode="json"))
    log.info("%s", " ".join(filter(None, [router.describe(), probe_verdict(figures)])))


def _strong_correct(job: Job, ids: Sequence[str]) -> np.ndarray | None:
    """1 or 0 for each clip, and -1 where the call failed."""
    if not job.study.escalate_to:
        return None
    runs = read_runs(job.results.runs(ESCALATION, job.study.escalate_to))
    outcomes = {run.id: int(bool(run.correct)) for run in runs if run.error is None}
    return np.array([outcomes.get(clip, -1) for clip in ids]) if outcomes else None


def score_unlabelled(job: Job, embeddings: Sequence[Path]) -> None:
    """Writes a score for every clip, and the table of those that are escalated."""
    router, answers, folder = checked_router(job.study), job.study.question.answers, job.clips
    ids, episodes, images = zip(
        *((c.id, c.episode, (c.brightness, c.sharpness)) for c in folder), strict=True
    )
    extra = _streamed(job, UNLABELLED + AGREEMENT) if router.extra_samples else []
    answer, doubt, dissent = referee_signals(ids, answers, _streamed(job, UNLABELLED + ROUTE_CALL), extra)
    doubt = np.ones(len(ids)) if doubt is None else doubt
    signals = Signals(
        len(answers), np.array(images), answer, doubt, dissent, read_embeddings(embeddings, len(ids))
    )
    try:
        scores = routing_scores(router.fitted, signals)
    except (ValueError, IndexError):
        raise UserError(
            f"{router_path(job.study)} is damaged: its weights do not fit. Copy it again."
        ) from None
    # Scores run from 0 to 1, so this puts a clip past any threshold and keeps its rank among its like.
    final = scores + PAST_THE_CAP * past_the_cap(ids, episodes, router.episode_cap)
    accepted = final <= (-np.inf if router.threshold is None else router.threshold)
    write_jsonl(
        job.folder / "scores.jsonl",
        (
            {"answer": None, "score": None, "accepted": False}
            if given == NO_ANSWER
            else {"answer": answers[given], "score": float(value), "accepted": bool(kept)}
            for given, value, kept in zip(answer, final, accepted, strict=True)
        ),
    )
    write_jsonl(
        job.folder / "clips.jsonl", (c.row() for c, kept in zip(folder, accepted, strict=True) if not kept)
    )
    write_json(
        job.folder / "drift.json",
        drifted(router.reference, drift_reference(signals, scores, group_numbers(episodes))),
    )
