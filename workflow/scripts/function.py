"""Call a user's function for each pair, and keep its scores or the reason that there are none."""

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.family.gold import gold_answers, gold_by_pair
from referee_lab.family.predictors.functions import FrameFiles, FunctionError, FunctionRunner
from referee_lab.family.replies import Split
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_by_name, running
from referee_lab.storage.files import write_jsonl

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job, tempfile.TemporaryDirectory() as scratch:
    candidate, log_file = job.params.function.candidate, Path(snakemake.log[0])
    gold, folders, frames = (
        gold_by_pair(job.input.gold),
        clips_by_name(job.input.clips),
        FrameFiles(Path(scratch)),
    )
    outcomes = []
    with FunctionRunner(candidate, log_file) as runner:
        for pair, about_dev, asked in job.params.pairs:
            if not (scored := gold_answers(gold.get(pair, []))):
                continue
            folder = folders[about_dev.footage]
            dev = frames.rows(pair, folder, (clip for clip in folder if clip.id in scored))
            train = (
                frames.training_rows(pair, Split.read(job.results, asked, folders[asked.footage]))
                if asked
                else []
            )
            try:
                outcomes.append({"pair": pair, "scores": runner.predict(train, dev)})
            except FunctionError as error:
                outcomes.append({"pair": pair, "scores": str(error)})
                events.log.warning("%s was not run: %s See %s.", candidate.name, error, log_file)
                job.retry = True
    write_jsonl(job.output.scores, outcomes)
    events.summary(candidate.name)
