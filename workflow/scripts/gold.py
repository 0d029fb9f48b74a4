"""Derive each clip's gold from its referee's repeats."""

from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.family.evals import HARD
from referee_lab.family.gold import Gold, derive_gold
from referee_lab.messages import events
from referee_lab.pipeline.job import running
from referee_lab.questions.runs import not_run, read_runs
from referee_lab.storage.records import write_by_pair

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gold = {
        pair.key: derive_gold(read_runs(job.results.runs(pair.question_task, pair.referee)))
        for pair, asked in zip(job.params.pairs, job.params.asked, strict=True)
        if not not_run(job.results, asked)
    }
    if lost := {pair.question.name for pair in job.params.pairs} - {question for question, _ in gold}:
        raise UserError(
            f'no referee answered all of "{min(lost)}". Mend what the warnings name, and run again.'
        )
    write_by_pair(job.output.gold, Gold, gold)
    answers = [clip.gold for rows in gold.values() for clip in rows]
    pairs = f", in {len(gold)} pairs" if len(gold) > 1 else ""
    events.summary(f"{len(answers) - answers.count(HARD):,} easy, {answers.count(HARD):,} hard{pairs}")
