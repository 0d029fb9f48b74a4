"""Reads each pair of a study back, for the jobs that score its predictors and choose its router."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Candidate
from referee_lab.config.candidates import QUESTION_ONLY
from referee_lab.family.gold import Gold
from referee_lab.family.p_easy import derive_p_easy
from referee_lab.family.scores import CANDIDATE, GoldClips
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import Run, read_exchanges, read_runs
from referee_lab.routing.router_inputs import PairQueries
from referee_lab.routing.router_table import Cost
from referee_lab.routing.routers import KINDS
from referee_lab.routing.sample import LabelledClips, Replies, RouterSample
from referee_lab.storage.paths import Results
from referee_lab.storage.records import PairKey


@dataclass(frozen=True)
class StudiedPair:
    """One pair's clips with gold, its routers' signals, and its prompted candidates' replies."""

    queries: PairQueries
    clips: GoldClips
    sample: RouterSample
    prompted: Mapping[str, Sequence[Run]]

    def costs(self, candidates: Sequence[Candidate], keyframes: int) -> dict[str, Cost]:
        """Return what each router takes for a clip, by its name in routers.csv. A user's own is not known."""
        encoding = Cost(encoder_frames_per_clip=keyframes)
        costs = {name: encoding for name, kind in KINDS.items() if "embedding" in kind.needs}
        costs |= {QUESTION_ONLY: encoding, "agreement": Cost.of_calls(self.sample.replies.extra_samples)}
        for candidate in candidates:
            own = encoding if candidate.learn else Cost(tokens_per_clip=None)
            runs = self.prompted.get(candidate.name)
            costs[CANDIDATE + candidate.name] = Cost.of_calls(runs) if runs else own
        return costs


def studied_pairs(
    results: Results[Path],
    pairs: Sequence[PairQueries],
    gold: Mapping[PairKey, Sequence[Gold]],
    folders: Mapping[str, ClipFolder],
    embed: Callable[[ClipFolder], NDArray[np.float32]] | None,
) -> Iterator[StudiedPair]:
    """Yield each pair that has gold. `embed` gives the features for `probe`, if the study has one."""

    def runs(query: Query | None) -> list[Run]:
        return list(read_runs(results.runs(query.task, query.model))) if query else []

    @lru_cache(maxsize=1)  # A question's pairs follow each other.
    def labelled_clips(footage: str) -> LabelledClips:
        return LabelledClips.of(folders[footage], embed(folders[footage]) if embed else None)

    for pair in pairs:
        if not gold.get(pair.key):
            continue
        asked, labelled = pair.repeats, labelled_clips(pair.repeats.footage)
        truth = dict(zip(labelled.ids, labelled.answers, strict=True))
        episodes = dict(zip(labelled.ids, labelled.episodes, strict=True))
        p_easy = derive_p_easy(read_exchanges(results.runs(asked.task, asked.model)), asked.answers, truth)
        clips = GoldClips.of(pair.key, gold[pair.key], truth, episodes, p_easy)
        replies = Replies(*map(runs, (asked, pair.at_temperature_zero, pair.extra_samples, pair.stronger)))
        sample = RouterSample(labelled, asked.answers, replies, clips)
        yield StudiedPair(pair, clips, sample, {query.model: runs(query) for query in pair.candidates})
