"""No episode is dropped on the referee's word alone."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referee_lab.audit.results.findings import summary_lines
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.verify import verify_audit
from tests.support.audits import Day, chance
from tests.support.simulated_audits import BAD, GOOD, Footage, SimulatedAudit, normal_referee

LOOSE = {"judge": "file", "max_error": 0.5, "max_missed": 1}


def rare_defects(seed):
    rng = np.random.default_rng(seed)
    truth = (np.repeat(rng.random(100) < 0.2, 10) & (rng.random(1000) < 0.3)).astype(int)
    return normal_referee(truth, rng, 3.6, [10] * 100)


def trimmed(good):
    kept = np.flatnonzero(good)
    return good[kept[0] : kept[-1] + 1] if len(kept) else good[:0]


def passes(good, min_share):
    return len(good) > 0 and good.mean() >= min_share - 1e-9


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([1.0, 0.8, 0.5]))
def test_every_drop_stands_on_judged_clips_alone_whole_and_trimmed(seed, min_share):
    rng = np.random.default_rng(seed)
    counts = rng.integers(1, 9, 30).tolist()
    truth = (rng.random(sum(counts)) < np.repeat(rng.choice([0, 0.3, 1], 30), counts)).astype(int)
    audit = SimulatedAudit(normal_referee(truth, rng, 2.5, counts), seed, min_share=min_share, **LOOSE).run()
    final, judged_bad = audit.final == GOOD, audit.check.judgements == BAD
    for number, (first, stop) in enumerate(itertools.pairwise(np.cumsum([0, *counts]))):
        good, not_judged_bad = final[first:stop], ~judged_bad[first:stop]
        assert audit.verdicts.passes[number] == passes(good, min_share) == passes(not_judged_bad, min_share)
        assert audit.verdicts.passes_trimmed[number] == passes(trimmed(good), min_share)
        if not passes(trimmed(good), min_share):
            assert not passes(trimmed(not_judged_bad), min_share)
            kept = np.flatnonzero(good)
            assert not len(kept) or not passes(not_judged_bad[kept[0] : kept[-1] + 1], min_share)


def test_confirming_comes_after_the_draw_leaves_it_alone_and_drops_no_good_episode():
    footage = rare_defects(0)
    plain, confirmed = (
        SimulatedAudit(footage, 0, judge="file", confirm_drops=on).run() for on in (False, True)
    )
    good = footage.good_episodes(footage.truth)
    assert (good & ~plain.verdicts.passes).any()
    assert not (good & ~confirmed.verdicts.passes).any()
    assert [e.content for e in confirmed.entries[: len(plain.entries)]] == [e.content for e in plain.entries]
    assert np.array_equal(confirmed.check.standing.drawn, plain.check.standing.drawn)
    assert confirmed.check.standing.error_bound <= plain.check.standing.error_bound


def test_the_surest_failing_clip_is_asked_first_and_settles_the_episode():
    truth = np.zeros(400, int)
    truth[[3, 5, 7]] = BAD
    scores = np.linspace(0.5, 0.6, 400)
    scores[[3, 5, 7]] = 0.3, 0.1, 0.2
    audit = SimulatedAudit(Footage(truth, truth, scores, [10] * 40), 0, **LOOSE).run()
    assert audit.asked_for("confirm") == [5]


def test_people_get_passing_clips_mixed_in_and_a_file_does_not():
    footage = rare_defects(1)
    for judge, least, most in (("people", 0.18, 0.25), ("file", 0, 0)):
        audit = SimulatedAudit(footage, 1, judge=judge).run()
        asked = audit.asked_for("confirm")
        assert least <= np.mean(footage.answers[asked] == GOOD) <= most


def test_a_budget_confirms_with_what_is_left_and_goes_on_when_raised():
    footage = rare_defects(2)
    decided = len(SimulatedAudit(footage, 2, judge="file", budget=1000, confirm_drops=False).run().entries)
    audit = SimulatedAudit(footage, 2, judge="file", budget=decided + 2).run()
    assert [entry.purpose for entry in audit.entries] == ["first"] * decided + ["confirm"] * 2
    assert audit.verdicts.unconfirmed.any()
    assert not audit.raise_budget(1000).run().verdicts.unconfirmed.any()


def mostly_good(root):
    day = Day(root, episodes=60, length=10)
    day.truth = lambda check, episode, start: "no" if chance(check, episode, start) < 0.02 else "yes"
    return day


@pytest.mark.parametrize("confirm", [True, False])
def test_the_outputs_say_which_drops_are_unconfirmed(tmp_path, confirm):
    day = mostly_good(tmp_path)
    certificate = day.run(checks=["hands", "gripper"], confirm_drops=confirm, max_error=0.1, max_missed=1)
    audit = load_audit(day.folder)
    dropped = audit.episodes[~audit.episodes.passed].set_index("episode")
    firm = audit.decisions.query("decided_by == 'judge' and final_answer == 'no'").episode
    assert set(dropped.index[dropped.confirmed]) == set(firm)
    assert certificate.episodes.unconfirmed_drops == (~dropped.confirmed).sum()
    assert dropped.confirmed.all() == confirm
    assert ("unconfirmed" in {warning.kind for warning in certificate.warnings}) != confirm
    assert f"{60 - len(dropped)} of 60 episodes pass" in "\n".join(summary_lines(audit))
    assert verify_audit(day.folder).ok


def test_stopping_after_any_answer_changes_no_decision(tmp_path):
    unbroken, day, terms = (
        mostly_good(tmp_path / "a"),
        mostly_good(tmp_path / "b"),
        {"max_error": 0.1, "max_missed": 1},
    )
    assert unbroken.run(**terms).cost.confirming_answers > 10
    given = day.given(**terms)
    for _ in range(100):
        with AuditSession(given) as audit:
            if not (answers := [day.answers(wanted)[0] for wanted in itertools.islice(audit.wanted(), 7)]):
                break
            audit.record(answers)
    day.run(**terms)
    assert day.decisions() == unbroken.decisions()
