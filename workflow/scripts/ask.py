"""Ask one model about one batch of clips."""

from functools import partial
from typing import TYPE_CHECKING

from referee_lab.family.gold import gold_answers, read_gold
from referee_lab.pipeline.batches import parse_batch
from referee_lab.pipeline.job import unrecorded
from referee_lab.questions.ask import QueryGroup, ask_batch
from referee_lab.questions.collect import COUNTS

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with unrecorded(snakemake, snakemake.wildcards.role) as job:
    asking, backend = job.params.asking, job.params.asking.backends[job.wildcards.model]
    tables = job.input.clips if isinstance(job.input.clips, list) else [job.input.clips]
    gold = gold_answers(read_gold(job.input.gold)) if hasattr(job.input, "gold") else None
    groups = asking.groups(job.wildcards.model, tables, gold)
    later = [
        QueryGroup([query], groups[0].folder) for query in asking.while_loaded if query.model == backend.name
    ]
    number, batches = parse_batch(job.wildcards.batch)
    connect = partial(job.client, backend, asking.clips)
    ask_batch(connect, groups, number, batches, job.output.replies / COUNTS, later)
