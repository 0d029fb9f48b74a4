"""Compare the routers, and certify the threshold of the one that is chosen."""

from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.family.design import Omission
from referee_lab.family.gold import gold_answers, gold_by_pair
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import pooled_features
from referee_lab.pipeline.job import clips_in, running
from referee_lab.routing.compare import probe_verdict
from referee_lab.routing.comparison import RouterRow
from referee_lab.routing.fitting import fit_routers
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    clips, embedding = clips_in(job.input.clips), job.params.embedding
    features = pooled_features(embedding.probe, job.cache, clips) if embedding else None
    encoder = encoder_identity(embedding.probe, job.cache, "pooled") if embedding else None
    gold = gold_answers(gold_by_pair(job.input.gold)[job.params.pair.key])
    unlabelled = [row.episode for table in job.input.unlabelled for row in read_records(table, Omission)]
    router, comparison = fit_routers(
        job.params.study, job.results, clips, gold, unlabelled, features, encoder
    )
    write_records(job.output.routers, RouterRow, (compared.row for compared in comparison.routers))
    write_json(job.output.router, router.model_dump(mode="json"))
    comparison.save(job.output.comparison)
    if comparison.context:  # Otherwise the config asks for no router.
        events.finding(" ".join(filter(None, [router.describe(), probe_verdict(comparison.context)])))
