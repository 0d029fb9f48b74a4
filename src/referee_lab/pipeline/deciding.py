"""The end of `route`: a decision for every clip, the page to review them, and what it all saved."""

import heapq
import logging
from collections import Counter
from collections.abc import Iterator

from referee_lab.config import Study
from referee_lab.family.folders import RESULTS_FORMAT
from referee_lab.family.questions import ESCALATION, UNLABELLED
from referee_lab.files import Row, read_json, read_jsonl, write_csv, write_json, write_text
from referee_lab.footage.clips import Clip
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.routing import PAST_THE_CAP, checked_router
from referee_lab.report.label_page import MAX_PAGE_CLIPS, label_page

log = logging.getLogger(__name__)
DECISION_COLUMNS = ["id", "episode", "camera", "start", "end", "answer", "score", "decision", "final_answer"]


def _scored(job: Job) -> Iterator[tuple[Clip, Row]]:
    return zip(job.clips, read_jsonl(job.paths.stage("route_scores") / "scores.jsonl"), strict=True)


def _saving(study: Study, escalated: float, extra_samples: int) -> tuple[float | None, str]:
    referee, strong = (
        study.models[study.referee.model].cost,
        study.escalate_to and study.models[study.escalate_to].cost,
    )
    calls = f"{1 - escalated:.1%} of the calls to {study.escalate_to or 'a stronger model or a person'}"
    if referee is None or not strong:
        return None, f"Cost saved: {calls}, for {1 + extra_samples} referee call(s) a clip."
    saved = 1 - (referee * (1 + extra_samples) + float(strong) * escalated) / float(strong)
    return saved, f"Cost saved: {saved:.1%}, counting the referee's calls ({calls})."


def decide(job: Job) -> None:
    study, router = job.study, checked_router(job.study)
    runs = (
        read_jsonl(job.results.runs(UNLABELLED + ESCALATION, study.escalate_to))
        if study.escalate_to
        else iter(())
    )
    strong = {run["id"]: run["answer"] for run in runs}
    counts: Counter[str] = Counter()

    def rows() -> Iterator[Row]:
        for clip, scored in _scored(job):
            decision = "accept" if scored["accepted"] else "escalate"
            counts[decision] += 1
            final = scored["answer"] if scored["accepted"] else strong.get(clip.id)
            yield clip.row() | scored | {"decision": decision, "final_answer": final}

    write_csv(job.results / "decisions.csv", DECISION_COLUMNS, rows())
    escalated = (pair for pair in _scored(job) if not pair[1]["accepted"])
    worst = heapq.nlargest(
        MAX_PAGE_CLIPS,
        escalated,
        lambda pair: 2.0 if pair[1]["score"] is None else pair[1]["score"] % PAST_THE_CAP,
    )
    title = f"Review escalated clips, worst first ({len(worst):,} of {counts['escalate']:,})"
    write_text(
        job.results / "review.html",
        label_page(title, "reviewed.csv", study.question, [c for c, _ in worst], job.clips),
    )

    share, drift = (
        counts["escalate"] / counts.total(),
        read_json(job.paths.stage("route_scores") / "drift.json"),
    )
    saved, saving = _saving(study, share, router.extra_samples)
    if drift:
        router.promise = None
        log.warning(
            "Warning: this footage has drifted from the labelled sample in %s. No promise holds for it: "
            "label a sample of it, and make a new router.",
            ", ".join(drift),
        )
    summary = {
        "format": RESULTS_FORMAT,
        "clips": counts.total(),
        "share_escalated": share,
        "cost_saved": saved,
    }
    write_json(
        job.results / "route.json", summary | {"promise": router.promise, "drift": drift, **job.clips.summary}
    )
    log.info(
        "%s\nEscalated %d of %d clips (%.1f%%). %s",
        router.describe(),
        counts["escalate"],
        counts.total(),
        100 * share,
        saving,
    )
