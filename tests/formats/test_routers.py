"""A router of format 3, with the learned weights and the scores of the study that made it."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from referee_lab.family.predictors.learned import LearnedFolder
from referee_lab.family.scores import ScoreTable
from referee_lab.routing.router_file import read_router
from referee_lab.storage.paths import Results


def test_a_stored_learned_router_gives_the_scores_that_its_study_wrote(tmp_path):
    zipfile.ZipFile(Path(__file__).parent / "router-3/learned.zip").extractall(tmp_path)
    router = read_router(tmp_path / "router.json")
    assert (router.share, router.expected.accuracy) == (0.35, 1)
    pair, ids, stored = next(ScoreTable(tmp_path / "scores.csv").of_candidate("learned"))
    file = LearnedFolder(Results(tmp_path)).file("learned")
    features = np.load(tmp_path / "learned/dev_features.npy")[list(map(file.dev_clips.index, ids))]
    for learned in (router.learned, file.router(pair)):
        assert learned.chance_of_hard(features) == pytest.approx(stored.score, abs=2e-6)
