"""Made-up studies of one question and referee, for the statistics of the bench."""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from referee_lab.family.gold import derive_gold
from referee_lab.family.scores import GoldClips, Predictor
from referee_lab.family.scoring import Bench
from referee_lab.questions.runs import Run
from referee_lab.routing.router_table import RouterTable
from referee_lab.routing.sample import LabelledClips, Replies, RouterSample
from referee_lab.storage.files import sha256

DESIGNS = {
    "45 clips, each of its own episode": [1] * 45,
    "4 episodes of 30": [30] * 4,
    "5 episodes of 20": [20] * 5,
    "6 episodes of 2 to 100": [100, 30, 10, 5, 3, 2],
    "8 episodes of 25": [25] * 8,
    "16 episodes of 1 to 60": [60, 40, 30, 20, 15, 10, 8, 6, 5, 4, 3, 2, 2, 1, 1, 1],
    "one episode of 100 and 30 of 2": [100] + [2] * 30,
    "90 episodes of 4": [4] * 90,
}


def made_up_scores(rng, sizes, effect=0.0, alike=1.0, hard_shares=(-1.0, 1.0)):
    """Scores that know the true answer, which sways gold. `effect` is how well they know the rest.

    `alike` is the spread that an episode's clips share, in their scores and in their difficulty.
    """
    episodes = np.repeat(np.arange(len(sizes)), sizes)
    truth = rng.integers(2, size=len(episodes))

    def varying():
        return alike * rng.normal(size=len(sizes))[episodes] + rng.normal(size=len(episodes))

    difficulty = varying()
    hard = rng.random(len(episodes)) < expit(1.5 * difficulty + np.array(hard_shares)[truth])
    return 2 * truth + varying() + effect * difficulty, hard, episodes, truth


@dataclass
class MadeUpStudy:
    """A referee that is wrong on given clips, with all that the routers are scored on. Arrays are by clip."""

    wrong: np.ndarray
    truth: np.ndarray
    episodes: np.ndarray
    doubt: np.ndarray | None = None
    stronger_wrong: np.ndarray | None = None
    candidates: dict = field(default_factory=dict)
    """The scores of each, with NaN for none."""
    at_temperature_zero: bool = True
    embedding: np.ndarray | None = None

    def _runs(self, ids, wrong, repeats, doubt=None):
        for place, clip in enumerate(ids):
            said, other = ("yes", "no") if self.truth[place] != wrong[place] else ("no", "yes")
            chances = None if doubt is None else {said: 1 - doubt[place], other: doubt[place]}
            yield from (Run(clip, n, said, said, not wrong[place], None, chances) for n in range(repeats))

    def sample(self):
        ids = ["c" + sha256(str(place).encode())[:15] for place in range(len(self.wrong))]
        truth = np.where(self.truth, "yes", "no").tolist()
        image = np.random.default_rng(0).random((len(ids), 2))
        replies = Replies(
            list(self._runs(ids, self.wrong, 2, self.doubt)),
            list(self._runs(ids, self.wrong, int(self.at_temperature_zero), self.doubt)),
            stronger=[] if self.stronger_wrong is None else list(self._runs(ids, self.stronger_wrong, 1)),
        )
        by_id = (dict(zip(ids, values, strict=True)) for values in (truth, self.episodes.tolist()))
        clips = GoldClips.of(("held", "ref"), derive_gold(replies.repeats), *by_id)
        labelled = LabelledClips(
            ids, self.episodes.tolist(), truth, np.ones(len(ids), int), image, self.embedding
        )
        return RouterSample(labelled, ["yes", "no"], replies, clips), clips

    def table(self):
        sample, clips = self.sample()
        own = [Predictor.by_score(name, "function", scores) for name, scores in self.candidates.items()]
        return RouterTable(Bench(clips, [*own, *sample.predictors()], 0.05), sample.outcomes(), {})


def random_study(seed):
    """Any size and any referee, with routers from useless to perfect, and any stronger model or none."""
    rng = np.random.default_rng(seed)
    count = int(rng.choice([1, 3, 12, 45, 45, 150, 150, 600]))

    def coins(*shares):
        return rng.random(count) < rng.choice(shares)

    wrong = coins(0, 0.02, 0.1, 0.2, 0.3, 0.6)

    def knowing(*effects):
        return expit(rng.choice(effects) * wrong + rng.normal(size=count))

    study = MadeUpStudy(wrong, coins(0.5, 0.5, 0.6, 0.9, 1), np.arange(count) // rng.choice([1, 1, 4, 30]))
    study.doubt = knowing(0, 1, 4) / 2 if rng.random() < 0.7 else None
    study.stronger_wrong = [None, coins(0, 0.05, 0.3, 1), wrong | coins(0, 0.1)][rng.integers(3)]
    study.at_temperature_zero = study.stronger_wrong is not None or rng.random() < 0.5
    study.candidates = {"mine": np.where(coins(0, 0, 0.05, 0.8), np.nan, knowing(0, 0, 1, 4))}
    return study
