"""Write the evals, study.json and the list of what was left out."""

from typing import TYPE_CHECKING

from referee_lab.family.design import Omission
from referee_lab.family.packaging import FamilyWriter
from referee_lab.family.replies import lost_in_cutting, lost_to_failed_calls, read_pair
from referee_lab.family.scoring import Baseline
from referee_lab.family.study_record import LostPair
from referee_lab.messages import events
from referee_lab.pipeline.job import clips_by_name, running
from referee_lab.questions.runs import not_run
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_by_pair, read_records, write_by_pair

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    folders, baselines = clips_by_name(job.input.clips), read_by_pair(job.input.baselines, Baseline)
    unlabelled = {table.parent.name: table for table in job.input.unlabelled}
    family = FamilyWriter(job.staged / "environments")
    lost, left_out, shards = list[LostPair](), {}, dict[str, str]()
    for design, asked in zip(job.params.designs, job.params.asked, strict=True):
        (question, referee), dev = design.pair.key, design.dev.referee.footage
        # What no referee saw is listed once for its question.
        left_out[question, ""] = [
            *lost_in_cutting(folders[dev].summary),
            *(read_records(unlabelled[dev], Omission) if dev in unlabelled else []),
        ]
        if reasons := not_run(job.results, asked):
            lost.append({"question": question, "referee": referee, "reason": reasons[referee]})
            continue
        pair = read_pair(job.results, design, folders)
        family.add(pair, baselines.get(design.pair.key, []))
        left_out[question, referee] = list(lost_to_failed_calls(pair.dev))
        shards |= {clip.source_file: clip.source_hash for clip in pair.dev.clips.values()}
    study = family.finish(lost)
    write_by_pair(job.output.left_out, Omission, left_out)
    write_json(job.output.study, study)
    write_json(job.output.shards, shards)
    events.summary(f"study {study['content_id']}")
