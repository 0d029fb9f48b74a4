from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from referee_lab.config import Route
from referee_lab.footage.clips.clip import LeftOut
from referee_lab.footage.keeping.verdicts import verdicts_of_answers
from referee_lab.report.study.remarks import probe_verdict
from referee_lab.routing.certify import choose_and_certify, is_for_choosing, past_the_cap, routing_scores
from referee_lab.routing.decision import RouteDecision
from referee_lab.routing.labelling_design import Labelling
from referee_lab.routing.routers import KINDS, Fitted, out_of_fold
from referee_lab.routing.signals import NO_ANSWER, Signals
from tests.support.simulated_studies import MadeUpStudy


def population(rng, count):
    """The embedding shows the truth, and the referee errs on a fifth of clips whatever its doubt."""
    truth = rng.integers(0, 2, count)
    embedding = (rng.normal(size=(count, 40)) + truth[:, None] * 0.8).astype(np.float32)
    answer = np.where(rng.random(count) < 0.2, 1 - truth, truth)
    return Signals(2, rng.random((count, 2)), answer, rng.random(count) / 2, None, embedding), truth


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_no_score_depends_on_the_labels_of_its_own_episode(kind):
    rng = np.random.default_rng(1)
    signals, truth = population(rng, 100)
    signals = Signals(**vars(signals) | {"dissent": rng.random(100)})
    episodes, wrong = np.arange(100) // 5, signals.answer != truth
    own = episodes == 3
    before = out_of_fold(kind, signals, wrong, truth, episodes)[1]
    after = out_of_fold(kind, signals, wrong ^ own, truth ^ own, episodes)[1]
    assert np.array_equal(before[own], after[own])
    assert kind.name == "constant" or not np.array_equal(before, after)


def test_the_probe_finds_errors_by_disagreeing_with_the_referee():
    signals, truth = population(np.random.default_rng(2), 300)
    wrong = signals.answer != truth
    area = {
        name: roc_auc_score(wrong, out_of_fold(KINDS[name], signals, wrong, truth, np.arange(300))[0])
        for name in ("probe+referee", "confidence")
    }
    assert area["probe+referee"] > 0.95
    assert area["confidence"] < 0.65


@pytest.mark.parametrize(
    ("share_of_rare", "shown", "recommended"), [(0.5, 1, True), (0.05, 0, False), (0, 0, False)]
)
def test_a_probe_is_recommended_only_if_it_beats_the_commonest_answer(share_of_rare, shown, recommended):
    rng = np.random.default_rng(6)
    truth, wrong = (rng.random(100) < share_of_rare) * 1, rng.random(100) < 0.4
    embedding = (rng.normal(size=(100, 40)) + shown * truth[:, None]).astype(np.float32)
    study = MadeUpStudy(wrong, truth == 0, np.arange(100), embedding=embedding)
    said = probe_verdict(replace(study.table().summary(), probe=study.sample()[0].probe_alone()))
    assert ("cheapest first stage" in said) == recommended
    assert (f"commonest answer ({1 - truth.mean():.1%})" in said) != recommended


def chosen(signals, truth, source="model:big"):
    return choose_and_certify(
        signals, truth, range(len(truth)), np.ones(len(truth), int), Route(), Labelling(source)
    )


def test_the_chosen_router_keeps_its_promise_on_new_clips_and_never_saw_those_that_certify_it():
    rng = np.random.default_rng(3)
    signals, truth = population(rng, 600)
    router = chosen(signals, truth)
    assert router.fitted.kind == "probe+referee"
    assert "disagree with big" in router.promise
    fresh, fresh_truth = population(rng, 5000)
    accepted = (
        routing_scores(Fitted.model_validate_json(router.fitted.model_dump_json()), fresh) <= router.threshold
    )
    assert accepted.mean() > 0.7
    assert (fresh.answer != fresh_truth)[accepted].mean() <= 0.05

    spoilt = chosen(signals, np.where(is_for_choosing(range(600)), truth, 1 - truth))
    assert spoilt.fitted == router.fitted
    assert spoilt.threshold is None
    assert spoilt.promise is None
    for source in ("constructed", "column:position above 0.2"):
        assert chosen(signals, truth, source).promise is None


def test_too_few_labels_escalate_everything_and_say_how_many_would_do():
    signals, _ = population(np.random.default_rng(4), 40)
    router = chosen(signals, signals.answer)
    assert router.threshold is None
    assert (
        f"{40 + router.evidence['more_episodes_needed']} labelled episodes at the very least" in router.note
    )


def test_with_a_cap_the_promise_holds_where_the_long_episodes_are_the_wrong_ones():
    """Of all clips 11% are wrong, and no score tells which. Of three an episode, 6% are."""
    rng, lengths, risks = np.random.default_rng(5), np.array([1, 1, 1, 2, 2, 3, 10]), []
    chances = np.where(lengths == 10, 0.2, 0.02)
    for _ in range(100):
        kinds = rng.integers(len(lengths), size=200)
        signals = Signals(2, np.zeros((200, 2)), np.zeros(200, int))
        wrong = (rng.random(200) < chances[kinds]) & ~is_for_choosing(range(200))
        router = choose_and_certify(
            signals, wrong * 1, range(200), lengths[kinds], Route(max_error=0.1), Labelling("model:big")
        )
        if router.threshold is not None:
            risks.append(np.average(chances, weights=np.minimum(lengths, router.episode_cap or 10)))
    assert len(risks) > 20
    assert sum(risk > 0.1 for risk in risks) <= 5
    past = past_the_cap(["c3", "c1", "c2", "c0"], ["a", "a", "a", "b"], 2)
    assert past.tolist() == [True, False, False, False]


def test_a_clip_without_an_answer_is_never_accepted():
    assert routing_scores(None, Signals(2, np.zeros((2, 2)), np.array([0, NO_ANSWER]))).tolist() == [
        0,
        np.inf,
    ]


def test_an_episode_passes_by_its_share_of_settled_clips():
    finals = {"a": ["yes", "yes"], "b": ["yes", "no"], "c": ["yes", ""], "d": ["yes", "yes"], "e": ["yes"]}
    rows = [
        RouteDecision("", episode, "", start, start + 1, None, None, "", answer or None)
        for episode, given in finals.items()
        for start, answer in enumerate(given)
    ]
    broken = [LeftOut("e", "it cannot be decoded")]
    for share, passing in [(1.0, "ad"), (0.5, "abcd")]:
        verdicts = verdicts_of_answers(rows, broken, ["yes"], share)
        assert [(name, own.passes) for name, own in verdicts.items()] == [(n, n in passing) for n in "abcde"]
