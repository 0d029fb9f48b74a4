"""Write every predictor's scores, and derive the candidates' table and the transfer from them."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from referee_lab.config import Candidate
from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.family.baselines import baselines_table
from referee_lab.family.gold import gold_by_pair
from referee_lab.family.predictors.files import read_score_file, user_predictor
from referee_lab.family.predictors.learned import LearnedFolder
from referee_lab.family.predictors.prompted import prompted_predictor
from referee_lab.family.scores import Predictor, write_scores
from referee_lab.family.scoring import Baseline, Bench
from referee_lab.family.transfer import TRANSFER, TransferRow, transfer_rows
from referee_lab.messages import events
from referee_lab.models.features import pooled_features
from referee_lab.pipeline.job import clips_by_name, running
from referee_lab.questions.runs import not_run
from referee_lab.routing.studied_pair import StudiedPair, studied_pairs
from referee_lab.storage.files import read_jsonl
from referee_lab.storage.records import write_by_pair, write_records

if TYPE_CHECKING:
    from snakemake.iocontainers import snakemake

with running(snakemake) as job:
    pairs, candidates, embedding = job.params.pairs, job.params.candidates, job.params.embedding
    folders, learned = clips_by_name(job.input.clips), LearnedFolder(job.results)
    functions = [candidate.name for candidate in candidates if candidate.function]
    by_users = {
        name: {tuple(row["pair"]): row["scores"] for row in read_jsonl(file)}
        for name, file in zip(functions, job.input.functions, strict=True)
    }
    if score_files := [its.candidate for its in job.params.score_files]:
        ids = {name: {clip.id for clip in folder} for name, folder in folders.items()}
        dev = {pair.key: ids[pair.repeats.footage] for pair in pairs}
        by_users |= {candidate.name: read_score_file(candidate.file, dev) for candidate in score_files}

    def predictor(candidate: Candidate, pair: StudiedPair) -> Predictor:
        name = candidate.name
        if candidate.kind == "learned":
            return learned.predictor(name, pair.clips)
        if candidate.kind == "prompted":
            reason = not_run(
                job.results, [query for query in pair.queries.candidates if query.model == name]
            ).get(name)
            return prompted_predictor(name, pair.prompted[name], pair.clips, reason)
        scores = by_users[name][pair.clips.pair] or "its file has no score for this question and referee."
        is_trained = candidate.kind == "function" and job.params.has_training
        return replace(user_predictor(name, candidate.kind, scores, pair.clips), trained=is_trained)

    benches, embed = [], partial(pooled_features, embedding.probe, job.cache) if embedding else None
    for pair in studied_pairs(job.results, pairs, gold_by_pair(job.input.gold), folders, embed):
        predictors = [*(predictor(candidate, pair) for candidate in candidates), *pair.sample.predictors()]
        if job.params.has_training:
            predictors.append(learned.predictor(QUESTION_ONLY, pair.clips))
        benches.append(Bench(pair.clips, predictors, job.params.precision))

    write_scores(job.output.scores, ((bench.clips, bench.predictors) for bench in benches))
    rows = {bench.clips.pair: bench.baselines() for bench in benches}
    write_by_pair(job.output.baselines, Baseline, rows)
    if job.output.transfer:
        write_records(job.staged / TRANSFER, TransferRow, transfer_rows(benches))
    if candidates and len(pairs) == 1:
        events.finding(baselines_table(rows[pairs[0].key], benches[0].clips.gold))
