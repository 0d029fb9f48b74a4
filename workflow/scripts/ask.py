"""Ask one model about one batch of clips."""

from functools import partial
from typing import TYPE_CHECKING

from referee_lab.family.gold import gold_answers, gold_by_pair
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import clips_by_name, unrecorded
from referee_lab.pipeline.settings.asking import query_groups
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.questions.ask import ask_batch
from referee_lab.questions.collect import COUNTS

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, snakemake.wildcards.role) as job:
    # If the run ends before this batch is collected, the next must ask again where calls failed.
    SettingsFile(job.paths, job.wildcards.role).ask_to_run_again()
    asking, model, folders = job.params.asking, job.wildcards.model, clips_by_name(job.input.clips)
    gold = gold_by_pair(job.input.gold) if asking.gold else {}
    truth = {task: gold_answers(gold.get(pair, [])) for task, pair in asking.gold.items()}
    groups = query_groups(asking.all_queries(), model, folders, truth)
    later = query_groups(asking.later, model, folders, {})
    number, batches = parse_batch(job.wildcards.batch)
    connect = partial(job.client, asking.backends[model], asking.clips)
    ask_batch(connect, groups, number, batches, job.output.replies / COUNTS, later)
