"""Made-up studies of one question and referee, for the statistics of the bench."""

import numpy as np
from scipy.special import expit

DESIGNS = {
    "45 clips, each of its own episode": [1] * 45,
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
