"""Score every pair's predictors as routers, and make router.json for the pair that `route` uses."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from referee_lab.family.design import Omission
from referee_lab.family.gold import gold_by_pair
from referee_lab.family.predictors.learned import LearnedFolder
from referee_lab.family.scores import ScoreTable
from referee_lab.family.scoring import Bench
from referee_lab.messages import events
from referee_lab.models.encoder import encoder_identity
from referee_lab.models.features import pooled_features
from referee_lab.pipeline.job import clips_by_name, running
from referee_lab.routing.choice import blank_router, certified_router, router_for_share, what_it_buys
from referee_lab.routing.pair_summary import RouterRow, save_summaries
from referee_lab.routing.router_table import RouterTable
from referee_lab.routing.studied_pair import studied_pairs
from referee_lab.storage.files import write_json
from referee_lab.storage.records import read_records, write_by_pair

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    goal, candidates, embedding = job.params.goal, job.params.candidates, job.params.embedding
    folders, scores = clips_by_name(job.input.clips), ScoreTable(job.input.scores)
    embed = partial(pooled_features, embedding.probe, job.cache) if embedding else None
    encoder = encoder_identity(embedding.probe, job.cache, "pooled") if embedding else None
    note = (
        "Add `route: {share: 0.2}` to the config for a router, or `route: {max_error: 0.05}` to certify one."
    )
    router, summaries = blank_router(goal, "Its referee was not run." if goal.is_asked_for else note), []

    for pair in studied_pairs(job.results, job.params.pairs, gold_by_pair(job.input.gold), folders, embed):
        bench = Bench(pair.clips, scores.predictors(pair.clips, {its.name: its.kind for its in candidates}))
        table = RouterTable(bench, pair.sample.outcomes(), pair.costs(candidates, goal.purpose.keyframes))
        in_use = None
        if pair.clips.pair == goal.pair and pair.sample.replies.at_temperature_zero:
            if goal.route.share:
                router = router_for_share(goal, pair.sample, table, LearnedFolder(job.results), encoder)
            else:
                clips = list(folders[pair.queries.repeats.footage])
                skipped = [
                    row.episode for file in job.input.unlabelled for row in read_records(file, Omission)
                ]
                router = certified_router(goal, pair.sample, clips, skipped, encoder)
            in_use = what_it_buys(router, pair.sample, pair.clips, table) if goal.is_asked_for else None
        summaries.append(replace(table.summary(in_use), probe=pair.sample.probe_alone()))

    write_by_pair(
        job.output.routers, RouterRow, {its.pair: [r.row for r in its.routers] for its in summaries}
    )
    write_json(job.output.router, router.model_dump(mode="json"))
    save_summaries(job.output.summaries, summaries)
    if router.share:  # The report says what it buys.
        events.summary(f"{router.router} escalates {router.share:.0%}")
    elif goal.is_asked_for:
        events.finding(router.describe())
