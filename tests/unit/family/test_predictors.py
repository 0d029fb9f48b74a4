"""A user's function and a user's file of scores, and what scores.csv makes of them."""

import textwrap

import numpy as np
import psutil
import pytest

from referee_lab.config import Candidate
from referee_lab.errors import UserError
from referee_lab.family.gold import Gold
from referee_lab.family.predictors.files import export_scores, read_score_file, user_predictor
from referee_lab.family.predictors.functions import FunctionError, FunctionRunner
from referee_lab.family.scores import GoldClips, Predictor, ScoreTable, write_scores
from referee_lab.family.scoring import Bench
from referee_lab.storage.paths import Results

PAIR = ("held", "ref")
IDS = ["ca", "cb", "cc", "cd"]
CLIPS = GoldClips.of(
    PAIR,
    [
        Gold(clip, gold, 2, 2 * (gold == "easy"), 0)
        for clip, gold in zip(IDS, ["easy", "hard"] * 2, strict=True)
    ],
    dict.fromkeys(IDS, "yes"),
    dict(zip(IDS, range(4), strict=True)),
)
ROUTER = """
import os, subprocess, sys, time
import pandas as pd
from beside import SCORES

def predict(train, dev):
    print("a line for the log")
    match dev.question[0]:
        case "list": return SCORES
        case "shuffled": return pd.Series(SCORES).iloc[::-1]
        case "by id": return dict(zip(dev.id[::-1], SCORES[::-1]))
        case "sorted in place":
            dev.sort_values("id", ascending=False, inplace=True)
            return SCORES[::-1]
        case "short": return SCORES[:3]
        case "two columns": return [[1 - score, score] for score in SCORES]
        case "words": return ["easy", "hard"] * 2
        case "nothing": return None
        case "gaps": return [None, 0.2, float("nan"), 0.4]
        case "raises": raise KeyError("a secret")
        case "exits": sys.exit(3)
        case "crashes": os._exit(9)
        case "hangs":
            open(dev.referee[0], "w").write(str(subprocess.Popen(["sleep", "1000"]).pid))
            time.sleep(1000)
"""


def test_a_function_is_matched_with_its_clips_and_survives_every_way_of_failing(tmp_path):
    (tmp_path / "router.py").write_text(ROUTER)
    (tmp_path / "beside.py").write_text("SCORES = [0.1, 0.2, 0.3, 0.4]")
    failures = {
        "short": "3 scores, and dev has 4 rows",
        "two columns": "several columns",
        "words": "Return a number",
        "nothing": "Return a number",
        "raises": r"^it raised KeyError, at line \d+ of router.py.$",
        "exits": "SystemExit",
        "crashes": "ended without an answer",
    }

    def dev(question):
        return [{"id": clip, "question": question, "referee": str(tmp_path / "pid")} for clip in IDS]

    with FunctionRunner(
        Candidate(name="mine", function=f"{tmp_path}/router.py:predict"), tmp_path / "log"
    ) as runner:
        for question, message in failures.items():
            with pytest.raises(FunctionError, match=message):
                runner.predict([], dev(question))
        for question in ("list", "shuffled", "by id", "sorted in place"):
            assert runner.predict([], dev(question)) == {"ca": 0.1, "cb": 0.2, "cc": 0.3, "cd": 0.4}
        assert runner.predict([], dev("gaps")) == {"cb": 0.2, "cd": 0.4}
    assert "KeyError: 'a secret'" in (tmp_path / "log").read_text()

    hanging = FunctionRunner(
        Candidate(name="mine", function=f"{tmp_path}/router.py:predict", timeout=1), tmp_path / "log"
    )
    with hanging, pytest.raises(FunctionError, match="no scores within 1 s"):
        hanging.predict([], dev("hangs"))
    if (pid := tmp_path / "pid").exists() and pid.read_text() and psutil.pid_exists(int(pid.read_text())):
        assert psutil.Process(int(pid.read_text())).status() == psutil.STATUS_ZOMBIE


def scores_in(tmp_path, text, pairs=(PAIR,)):
    (tmp_path / "scores.csv").write_text(textwrap.dedent(text))
    return read_score_file(tmp_path / "scores.csv", dict.fromkeys(pairs, IDS))


def test_a_file_is_read_as_users_save_it_and_missing_clips_are_errors(tmp_path):
    scores = scores_in(tmp_path, "My router\nID;Score;note\nCA;0,25;x\n\ncb;0,75;\ncc;;unsure\n")[PAIR]
    [row] = Bench(CLIPS, [user_predictor("theirs", "file", scores, CLIPS)], 0.05).baselines()
    assert (row.scored, row.errors, row.accuracy, row.auroc, row.is_ranked) == (2, 2, 1, 1, False)


def test_scores_outside_0_to_1_are_ranked_and_get_no_accuracy(tmp_path):
    scores = scores_in(tmp_path, "id,score\nca,-3\ncb,1e-20\ncc,0\ncd,7\n")[PAIR]
    write_scores(tmp_path / "scores.csv", [(CLIPS, [user_predictor("random", "file", scores, CLIPS)])])
    [row] = Bench(
        CLIPS, ScoreTable(tmp_path / "scores.csv").predictors(CLIPS, {"random": "file"}), 0.05
    ).baselines()
    assert (row.scored, row.accuracy, row.auroc) == (4, None, 1)
    assert export_scores(Results(tmp_path), "random", tmp_path / "again.csv")
    assert read_score_file(tmp_path / "again.csv", {PAIR: IDS})[PAIR] == scores


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,score\nca,1\ncx,1", 'row 3: "cx" is not a dev clip'),
        ("id,score\nca,1\ncb,1\nca,0", 'row 4: "ca" already has a score, in row 2'),
        ("id,score\nca,high", 'row 2: score "high" is not a number'),
        ("id,score\n,0.5", "row 2: the id is empty"),
        ("id,score,referee\nca,1,reff", 'no referee "reff". Write ref,'),
        ("id,score\n", "holds no score"),
    ],
)
def test_a_faulty_file_is_refused_by_its_row(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        scores_in(tmp_path, text)


def test_a_file_names_the_referee_only_where_there_are_several(tmp_path):
    pairs = [PAIR, ("held", "other")]
    with pytest.raises(UserError, match="row 2: it names no referee"):
        scores_in(tmp_path, "id,score\nca,1", pairs)
    scores = scores_in(tmp_path, "id,score,referee\nca,1,ref\nca,0,Other", pairs)
    assert list(scores.values()) == [{"ca": 1}, {"ca": 0}]


def test_among_many_useless_predictors_few_studies_find_one():
    rng, ids, alarms = np.random.default_rng(0), list(map(str, range(120))), 0
    for _ in range(40):
        gold = [Gold(clip, rng.choice(["easy", "hard"]), 1, 0, 0) for clip in ids]
        clips = GoldClips.of(PAIR, gold, dict.fromkeys(ids, "yes"), {clip: int(clip) // 2 for clip in ids})
        coins = [Predictor.by_score(str(number), "file", rng.normal(size=120)) for number in range(20)]
        alarms += any(row.predicts_referee == "yes" for row in Bench(clips, coins, 0.05).baselines())
    assert alarms <= 2
