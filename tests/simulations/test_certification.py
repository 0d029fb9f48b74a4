import csv
import json
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.risk_control import BinaryClassificationController, precision
from scipy import stats

from referee_lab.cli.main import main
from referee_lab.routing.learn_then_test import best_cap, certify
from referee_lab.routing.metrics import Cascade, aurc, calibration_error
from tests.support.studies import shared_data


def allowed_breaks(trials, failure=0.05):
    return stats.binom.ppf(0.99, trials, failure)


def routellm(name):
    with (shared_data("routellm") / f"{name}_outcomes.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["contaminated"] == "0"]


def test_59_faultless_clips_certify_5_percent_and_58_do_not():
    assert certify(np.arange(59), np.zeros(59), 0.05, 0.95).threshold == 58
    short = certify(np.arange(20), np.zeros(20), 0.05, 0.95)
    assert (short.threshold, short.more_groups) == (None, 39)
    assert certify(np.arange(58), np.zeros(58), 0.05, 0.95).threshold is None
    assert certify(np.arange(580), np.zeros(580), 0.05, 0.95, [n // 10 for n in range(580)]).threshold is None
    assert certify(np.arange(500), np.ones(500), 0.05, 0.95).more_groups is None


def test_the_promise_holds_on_a_known_risk_and_covers_most_of_what_the_truth_allows():
    """The error rate at score s is s²/2, so the risk below t is t²/6, and 5% allows t = 0.548."""
    rng = np.random.default_rng(3)
    samples = (rng.random(1000) for _ in range(400))
    thresholds = np.array(
        [certify(s, rng.random(1000) < s**2 / 2, 0.05, 0.95).threshold or 0 for s in samples]
    )
    assert (thresholds**2 / 6 > 0.05).sum() <= allowed_breaks(400)
    assert thresholds.mean() >= 0.38
    assert np.median(thresholds) >= 0.38


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_risk_just_over_the_target_is_rarely_certified(rows):
    rng = np.random.default_rng(4)
    passed = sum(
        certify(rng.random(rows), rng.random(rows) < 0.051, 0.05, 0.95).threshold is not None
        for _ in range(500)
    )
    assert passed <= allowed_breaks(500)


def test_alike_clips_break_a_test_by_rows_but_not_ours():
    rng, groups = np.random.default_rng(5), np.repeat(np.arange(100), 10).tolist()
    by_rows = by_groups = 0
    for _ in range(300):
        scores, errors = rng.random(100)[groups], (rng.random(100) < 0.06)[groups]
        by_rows += certify(scores, errors, 0.05, 0.95).threshold is not None
        by_groups += certify(scores, errors, 0.05, 0.95, groups).threshold is not None
    assert by_groups <= allowed_breaks(300) < by_rows


def test_the_promise_is_about_clips_when_long_episodes_fail_more():
    """By episode the error is 2%. By clip it is 10%."""
    rng, passed = np.random.default_rng(6), 0
    for _ in range(200):
        long = rng.random(600) < 0.1
        errors = long & (rng.random(600) < 0.2)
        passed += (
            certify(rng.random(600), errors, 0.05, 0.95, range(600), [np.where(long, 1, 1 / 9)]).threshold
            is not None
        )
    assert passed <= allowed_breaks(200)


def test_a_cap_spares_equal_episodes_and_rises_with_the_labels():
    assert best_cap(np.full(100, 7), 0.05, 0.05) == best_cap(np.full(5, 7), 0.05, 0.05) == 7
    assert best_cap(np.array([3] * 99 + [100]), 0.05, 0.05) == 3
    sizes = np.random.default_rng(9).geometric(0.1, 10_000)
    assert (
        best_cap(sizes[:100], 0.05, 0.05) < best_cap(sizes[:1000], 0.05, 0.05) < best_cap(sizes, 0.05, 0.05)
    )


@pytest.mark.parametrize(("name", "max_error"), [("gsm8k", 0.3), ("mmlu", 0.3), ("mmlu", 0.33)])
def test_the_promise_holds_on_samples_of_routellm(name, max_error):
    rows = routellm(name)
    scores, errors = (
        np.array([int(r["prompt_chars"]) for r in rows]),
        np.array([r["weak_correct"] == "0" for r in rows]),
    )
    rng, risks = np.random.default_rng(7), []
    for _ in range(300):
        drawn = rng.integers(len(rows), size=1000)
        if (threshold := certify(scores[drawn], errors[drawn], max_error, 0.95).threshold) is not None:
            risks.append(errors[scores <= threshold].mean())
    assert risks
    assert sum(risk > max_error for risk in risks) <= allowed_breaks(300)


def test_mapie_certifies_from_the_raw_rows_what_we_do():
    """MAPIE counts the rows and errors itself, and tests one threshold with its own bound."""

    def mapie_accepts(scores, errors, threshold, confidence=0.95):
        controller = BinaryClassificationController(
            lambda rows: np.c_[rows, 1 - rows],
            precision,
            target_level=0.95,
            confidence_level=confidence,
            list_predict_params=np.array([1 - threshold - 1e-9]),
        )
        with warnings.catch_warnings(action="ignore"):
            return len(controller.calibrate(scores, (~errors).astype(int)).valid_predict_params) == 1

    rng, passed = np.random.default_rng(8), []
    for _ in range(15):
        scores = rng.random(2000)
        errors = rng.random(2000) < scores**2 / 2
        # At 90%, since MAPIE's rounding can add one error where the count is no power of two.
        assert mapie_accepts(scores, errors, certify(scores, errors, 0.05, 0.95).threshold, 0.9)
        # With one score for all there is one threshold, so the two must agree.
        errors = rng.random(256) < 0.025
        passed.append(certify(np.full(256, 0.5), errors, 0.05, 0.95).threshold is not None)
        assert mapie_accepts(np.full(256, 0.5), errors, 0.5) == passed[-1]
    assert any(passed)
    assert not all(passed)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.booleans(), st.integers(0, 30)), min_size=1, max_size=60),
    st.randoms(),
)
def test_the_order_of_the_rows_changes_nothing(rows, random):
    def outcome():
        scores, errors, groups = zip(*rows, strict=True)
        return certify(scores, errors, 0.6, 0.6, groups), aurc(scores, errors)

    before = outcome()
    random.shuffle(rows)
    assert outcome() == before


def test_curves_match_hand_calculations():
    cascade = Cascade.of([4, 3, 2, 1], [0, 1, 0, 1], [1, 1, 1, 1])
    assert (cascade.apgr, cascade.cpt(0.5), cascade.cpt(0.8)) == pytest.approx((0.625, 0.25, 0.65))
    assert Cascade.of([0, 0], [0, 1], [1, 1]).apgr == 0.5
    assert Cascade.of([0, 1], [0, 1], [1, 0]).apgr is None
    assert aurc([1, 2, 3], [0, 0, 1]) == pytest.approx(1 / 9)
    assert calibration_error(np.array([0.1, 0.1, 0.9, 0.9]), [0, 0, 1, 0]) == pytest.approx(0.25)


def test_score_reproduces_the_reference_figures_for_gsm8k(tmp_path, capsys):
    lines = [f"{r['prompt_chars']};{r['weak_correct']};{r['strong_correct']}" for r in routellm("gsm8k")]
    (tmp_path / "t.csv").write_text("\n".join(["Score;Weak correct;strong_correct", *lines]))
    main(["score", str(tmp_path / "t.csv"), "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["apgr"], result["cpt50"], result["cpt80"]) == pytest.approx(
        (0.5978, 0.366, 0.6675), abs=5e-4
    )
    assert (result["rows"], result["threshold"], result["coverage"]) == (1307, None, 0)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("score,weak_correct\nnan,1", "row 2: score"),
        ("score,weak_correct\n1,0.5", "row 2: weak_correct"),
        ("score,weak_correct,group\n1,1,a\n2,1,", "row 3: group is empty"),
        ("score,weak_correct,groups\n1,1,a", "looks like"),
        ("score,weak_correct", "no rows"),
    ],
)
def test_score_refuses_a_table_that_it_could_misread(tmp_path, capsys, table, message):
    (tmp_path / "t.csv").write_text(table)
    with pytest.raises(SystemExit):
        main(["score", str(tmp_path / "t.csv")])
    assert message in capsys.readouterr().err
