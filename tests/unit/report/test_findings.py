"""The sentences of a study's first screen: on the studies that once misled, and on random ones."""

import dataclasses
import html
import re

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.study.findings import Findings, Setup
from tests.support.simulated_studies import MadeUpStudy, random_study

SETUP = Setup(0.05, "big")
SEEDS = range(120)


def found(study):
    summary = study.table().summary()
    return summary, Findings.of(summary, SETUP)


@pytest.fixture(scope="module")
def studies():
    return [(study, *found(study)) for study in map(random_study, SEEDS)]


def test_random_studies_reach_every_outcome_of_every_finding(studies):
    for name in ("trust", "prediction", "escalation"):
        assert {getattr(findings, name).outcome for *_, findings in studies} == {"yes", "no", "cannot tell"}


def test_no_recommended_router_is_at_chance(studies):
    recommended = 0
    for study, _, findings in studies:
        # A wrong answer is likelier to be the rarer one, so the router that sees the answer knows more.
        for router in {findings.prediction.router, findings.escalation.router} - {None, "answer+confidence"}:
            scores = {"candidate:mine": study.candidates["mine"], "confidence": study.doubt}[router]
            scored = ~np.isnan(scores)
            assert scored.mean() >= 0.9
            assert roc_auc_score(study.wrong[scored], scores[scored]) > 0.6
            recommended += 1
    assert recommended > 20


def test_escalating_buys_nothing_only_where_no_curve_gains(studies):
    for _, summary, findings in studies:
        if "buys nothing" in findings.describe():
            assert all(y <= its.cascade[0][1] for its in summary.routers for _, y in its.cascade)
            assert findings.escalation.outcome == "no"


def test_one_changed_clip_never_turns_a_yes_into_a_no(studies):
    for seed, (study, _, before) in enumerate(studies):
        flipped = np.arange(len(study.wrong)) == seed % len(study.wrong)
        _, after = found(dataclasses.replace(study, wrong=study.wrong ^ flipped))
        for pair in zip(before.by_question.values(), after.by_question.values(), strict=True):
            assert {finding.outcome for finding in pair} != {"yes", "no"}


def test_every_figure_in_a_sentence_is_in_a_table(studies):
    template = TEMPLATES.from_string('{% import "parts.html" as parts %}{% include "study/routers.html" %}')
    for _, summary, findings in studies:
        view = {"summary": summary, "pair": {"referee": "ref"}, "study": {"referee": {"repeats": 2}}}
        page = template.render(
            view=view, plots={}, second="errors", id="", stronger="big", max_error=0.05, ranked_share=0.9
        )
        tables = html.unescape(" ".join(re.findall(r"<tbody>.*?</tbody>", page, re.DOTALL)))
        figures = r"[\d.]*\d%|\d\.\d\d+"
        said = re.findall(figures, findings.describe().replace("95% interval", ""))
        assert set(said) <= set(re.findall(figures, tables))
        assert not re.search(r"\b1 \w+s\b|- to -|None|nan", findings.describe() + tables)


def study_of(count, wrong_share, yes_share=0.5, **more):
    rng = np.random.default_rng(0)
    wrong, truth = (rng.permutation(count) < share * count for share in (wrong_share, yes_share))
    return MadeUpStudy(wrong, truth, np.arange(count), **more)


def unsure_where_wrong(study):
    study.doubt = 0.3 * study.wrong + np.random.default_rng(1).uniform(0, 0.2, len(study.wrong))
    return study


def test_a_router_that_works_is_named_beside_a_useless_candidate():
    study = unsure_where_wrong(study_of(100, 0.22, candidates={"mine": np.full(100, 0.3)}))
    _, findings = found(study)
    assert (findings.prediction.outcome, findings.prediction.router) == ("yes", "confidence")
    assert "`route: {share: 0.2}`" in findings.next_step.text


@pytest.mark.parametrize("count", [45, 400])
def test_a_referee_below_a_constant_is_called_that_first(count):
    _, findings = found(study_of(count, 0.58, 0.6))
    assert findings.trust.outcome == "no"
    assert re.match("ref (is|does) worse than a constant answer", findings.trust.sentence)
    assert "try another `referee.model`" in findings.next_step.text


def test_a_weaker_model_that_errs_elsewhere_still_buys_something():
    study = unsure_where_wrong(study_of(200, 0.18))
    study.stronger_wrong = np.random.default_rng(2).random(200) < 0.29
    summary, findings = found(study)
    assert findings.escalation.outcome == "yes"
    assert summary.escalation.accuracy > 0.9 > 0.82 > summary.escalation.stronger_accuracy


def test_without_logprobs_no_router_is_recommended():
    _, findings = found(study_of(600, 0.3, stronger_wrong=np.zeros(600, bool)))
    assert "No router beats chance" in findings.escalation.sentence
    assert "random" not in findings.describe()
    assert "logprobs" in findings.next_step.text


def test_models_that_differ_by_one_clip_cannot_be_told_apart():
    study = study_of(45, 0.3, doubt=np.random.default_rng(3).uniform(0, 0.5, 45))
    study.stronger_wrong = np.roll(study.wrong, 1)
    study.stronger_wrong[study.stronger_wrong.argmax()] = False
    summary, findings = found(study)
    assert findings.escalation.outcome == "cannot tell"
    assert {its.row.apgr for its in summary.routers} == {None}


def test_a_candidate_that_scored_few_clips_is_not_ranked():
    study = study_of(300, 0.4)
    study.candidates = {"mine": np.where(np.arange(300) < 60, study.wrong, np.nan)}
    assert "mine" not in found(study)[1].describe()


def test_a_referee_that_is_always_right_is_not_told_to_escalate_better():
    _, findings = found(study_of(45, 0, stronger_wrong=np.zeros(45, bool)))
    assert findings.trust.outcome == "cannot tell"
    assert "clips: {count:" in findings.next_step.text
    assert found(study_of(400, 0, stronger_wrong=np.zeros(400, bool)))[1].trust.outcome == "yes"


def test_the_accuracy_to_expect_at_a_share_holds_for_the_best_of_many():
    """Every router is a coin, so escalating 30% of clips, of which 30% are wrong, gives 79%."""
    held = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        coins = {str(number): rng.random(100) for number in range(8)}
        table = MadeUpStudy(
            rng.random(100) < 0.3, rng.random(100) < 0.5, np.arange(100) // 4, candidates=coins
        ).table()
        best, tried = table.best()
        expected = table.escalation(best.row.router, 0.3, tried)
        held += expected.accuracy_low <= 0.79 <= expected.accuracy_high
    assert held >= 38
