"""Give every routed clip its final answer, and write the review page and the summary."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from referee_lab.family.study_record import RESULTS_FORMAT
from referee_lab.footage.clips.stored import StoredClips
from referee_lab.labelling.offline import MAX_PAGE_CLIPS, label_page
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_in, running
from referee_lab.questions.queries import ESCALATION, UNLABELLED
from referee_lab.questions.runs import read_runs
from referee_lab.routing.apply import settled, worst_escalated
from referee_lab.routing.decision import ESCALATE, RouteDecision
from referee_lab.routing.peoples_answers import REVIEW_DOWNLOAD
from referee_lab.routing.savings import saving
from referee_lab.storage.files import read_json, write_json, write_text
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips, people, strong = clips_in(job.input.clips), job.params.people, job.params.escalate_to
    decisions = list(read_records(job.input.scored, RouteDecision))
    replies = read_runs(job.results.runs(UNLABELLED + ESCALATION, strong)) if strong else []
    by_people, review = people.read(StoredClips.of(clips))
    answers = {run.id: run.answer for run in replies} | by_people
    write_records(job.output.decisions, RouteDecision, settled(decisions, answers))

    count, escalated = len(decisions), sum(row.decision == ESCALATE for row in decisions)
    router, drift = job.params.router.read(), read_json(job.input.drift)
    worst = worst_escalated(clips, decisions, by_people, MAX_PAGE_CLIPS, has_cap=bool(router.episode_cap))
    title = f"Review escalated clips, worst first ({len(worst):,} of {escalated:,})"
    write_text(job.output.page, label_page(title, REVIEW_DOWNLOAD, job.params.question, worst, clips, review))

    router.promise, withdrawn = router.promise_for(drift)
    saved, in_words = saving(job.results, job.params.bills, count, unanswered=0 if strong else escalated)
    summary = {
        "format": RESULTS_FORMAT,
        "clips": count,
        "share_escalated": escalated / count,
        "cost_saved": saved,
        "promise": router.promise,
        "promise_withdrawn": None if router.share else withdrawn,
        "drift": drift,
    }
    write_json(job.output.summary, summary | asdict(clips.summary))
    outcome = f"Escalated {escalated:,} of {count:,} clips ({escalated / count:.1%}). {in_words}"
    events.finding(f"{router.describe()}\n{outcome}")
    reviewing = f"review {job.results / 'review.html'} and save its download as {people.reviewed}, or "
    events.next_step(f"{reviewing if worst else ''}run `referee-lab run export`.")
