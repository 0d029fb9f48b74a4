"""Give each clip the stronger model's answer as its truth."""

from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.family.gold import check_losses
from referee_lab.family.runs import read_runs
from referee_lab.files import write_jsonl
from referee_lab.pipeline.asking import gather_runs
from referee_lab.pipeline.job import running

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    gather_runs(job, list(map(Path, snakemake.input.parts)))
    runs = read_runs(Path(snakemake.output.runs[0]))
    lost = {run.id: run.error or "the reply names no answer" for run in runs if run.answer is None}
    check_losses(lost, len(runs), job.study.referee.max_lost)
    answers = {run.id: run.answer for run in runs if run.answer}
    labelled = (clip.row() | {"answer": answers[clip.id]} for clip in job.clips if clip.id in answers)
    write_jsonl(job.folder / "clips.jsonl", labelled)
