"""`certify_pool`, as a user calls it."""

import doctest
import re
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from referee_lab.audit import api
from referee_lab.audit.method.attempt import (
    Promises,
    fewest_answers,
)
from referee_lab.errors import UserError
from tests.support.pools import fair_referee, perfect, square
from tests.support.studies import ROOT

certify_pool = partial(api.certify_pool, seed=0)


def recorded(pool, **options):
    rounds = []
    result = certify_pool(
        pool.scores, pool.answers, lambda asked: rounds.append(asked) or pool.judge(asked), **options
    )
    return result, rounds


def test_the_example_in_the_docstring_is_true():
    assert doctest.testmod(api) == (0, 2)


def test_the_example_in_the_manual_prints_what_it_says(capsys):
    [example] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/method/audit.md").read_text(), re.DOTALL)
    exec(example, {})
    assert capsys.readouterr().out == example.rpartition("# ")[2]


def test_importing_the_package_loads_no_numerical_library():
    subprocess.run(
        [sys.executable, "-c", "import sys, referee_lab; assert 'numpy' not in sys.modules"], check=True
    )


@pytest.mark.parametrize("clips", [1, 3, 19, 45, 400, 20_000])
@pytest.mark.parametrize("options", [{}, {"max_missed": 0.05, "passing": [1]}])
def test_with_no_budget_all_is_decided_in_six_rounds_and_nothing_is_asked_twice(clips, options):
    pool = square(clips)
    result, rounds = recorded(pool, **options)
    assert len(rounds) <= 6
    assert (
        sorted(position for asked in rounds for position in asked) == np.flatnonzero(result.judged).tolist()
    )
    assert (result.accepted ^ result.judged).all()
    assert list(result.final) == list(np.where(result.judged, pool.truth, pool.answers))
    assert result.error_bound <= 0.05


@pytest.mark.parametrize("options", [{}, {"max_missed": 0.1, "passing": [1]}])
def test_a_larger_budget_goes_on_with_the_same_draw_and_decides_no_less(options):
    before, decided = [], 0
    for budget in (80, 131, 400, 3000):
        result, rounds = recorded(square(), budget=budget, **options)
        asked = [position for asked in rounds for position in asked]
        assert asked[: len(before)] == before
        assert len(set(asked)) == len(asked) <= budget
        assert (result.accepted | result.judged).sum() >= decided
        assert result.error_bound <= 0.05
        before, decided = asked, (result.accepted | result.judged).sum()
        assert sum(answer is not None for answer in result.final) == decided
    assert decided == 3000 > len(asked)


@pytest.mark.parametrize("clips", [30, 600, 10_000])
def test_the_fewest_answers_accept_something_of_a_perfect_referee_and_one_less_is_warned_of(clips):
    fewest = fewest_answers(clips, Promises(0.05, None, 0.95))
    assert certify_pool(*perfect(clips).given, budget=fewest).accepted.any()
    with pytest.warns(UserWarning, match=f"takes {fewest} or more"):
        assert not certify_pool(*perfect(clips).given, budget=fewest - 1).accepted.any()


def test_a_perfect_referee_is_let_off_early():
    assert certify_pool(*perfect(50_000).given).judged.sum() < 150


def test_missed_defects_cost_a_fair_referee_little_and_a_blind_one_nearly_all():
    pools = [fair_referee(10_000, 0.1, np.random.default_rng(seed)) for seed in range(10)]
    options = {"max_missed": 0.05, "passing": [1]}
    assert np.mean([certify_pool(*pool.given, **options).judged.mean() for pool in pools]) < 0.3
    assert certify_pool(np.zeros(10_000), np.ones(10_000), pools[0].judge, **options).judged.mean() > 0.9


@pytest.mark.parametrize("budget", [None, 300])
def test_the_share_of_missed_defects_is_bounded_even_when_it_is_not_promised(budget):
    pool = fair_referee(5000, 0.3, np.random.default_rng(0))
    result = certify_pool(*pool.given, passing=[1], budget=budget)
    wrong = result.accepted & (pool.answers != pool.truth)
    assert 0 < (wrong & (pool.truth == 0)).sum() / (pool.truth == 0).sum() <= result.missed_bound < 0.5
    assert wrong.sum() / result.accepted.sum() <= result.accepted_error_bound


def test_lists_series_and_any_hashable_answers_give_the_same_audit():
    pool, words = square(500), [("no", 0), "yes"]
    index = [f"clip {number}" for number in range(500)]
    result = certify_pool(
        pd.Series(pool.scores, index),
        [words[answer] for answer in pool.answers],
        lambda asked: (words[pool.truth[position]] for position in asked),
    )
    plain = certify_pool(*pool.given)
    assert list(result.final) == [words[answer] for answer in plain.final]
    assert result.table["accepted"].to_dict() == dict(zip(index, plain.accepted, strict=True))
    assert (certify_pool(*pool.given, seed=1).judged != plain.judged).any()


def test_the_draw_is_fresh_unless_its_seed_is_given_again():
    first, second = (api.certify_pool(*square(500).given) for _ in range(2))
    assert (first.judged != second.judged).any()
    assert (api.certify_pool(*square(500).given, seed=first.seed).judged == first.judged).all()


def test_what_the_judge_cannot_tell_is_judged_and_stays_open():
    result = certify_pool(
        [0.1, 0.2, None], ["a", "b", None], lambda asked: [[None, np.nan, "c"][at] for at in asked]
    )
    assert result.judged.all()
    assert list(result.final) == list(result.table["final"]) == [None, None, "c"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scores": [0.1, np.nan]}, "position 1 is NaN"),
        ({"scores": ["low", "high"]}, "must be numbers"),
        ({"scores": np.zeros((2, 2))}, "flat list"),
        ({"scores": [0.1]}, "1 scores and 2 answers"),
        ({"scores": [], "answers": []}, "no items"),
        ({"scores": pd.Series([1, 2]), "answers": pd.Series([1, 2], [1, 0])}, "different indexes"),
        ({"answers": [["a"], ["b"]]}, "unhashable"),
        ({"judge": ["a", "b"]}, "must be a function"),
        ({"judge": lambda asked: ["a"]}, "asked about 2 items and gave 1"),
        ({"judge": dict.fromkeys}, "flat list"),
        ({"max_error": 5}, "`max_error` is 5"),
        ({"confidence": 0.05}, "`confidence` is 0.05"),
        ({"max_missed": 0.1}, "which answers pass"),
        ({"budget": 0.5}, "whole number"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message) as raised:
        certify_pool(
            **{"scores": [0.1, 0.2], "answers": ["a", "b"], "judge": lambda asked: ["a", "b"]} | change
        )
    assert isinstance(raised.value, UserError)


@pytest.fixture
def frames():
    """Sorted, so that its labels are no longer its positions."""
    return pd.DataFrame(square(500)._asdict()).sort_values("scores")


@pytest.mark.parametrize(
    "judge",
    [
        lambda truth, asked: truth.iloc[asked],
        lambda truth, asked: truth.iloc[asked].sort_index(),
        lambda truth, asked: pd.Series(truth.to_numpy()[asked]),
    ],
    ids=["by position", "in another order", "with no labels"],
)
def test_a_series_from_the_judge_is_matched_by_its_index(frames, judge):
    result = certify_pool(frames.scores, frames.answers, lambda asked: judge(frames.truth, asked))
    assert result.table["final"][result.judged].tolist() == frames.truth[result.judged].tolist()


def test_a_judge_that_takes_positions_for_labels_is_refused(frames):
    with pytest.raises(ValueError, match=r"other items .* \.iloc"):
        certify_pool(frames.scores, frames.answers, lambda asked: frames.truth[asked])
