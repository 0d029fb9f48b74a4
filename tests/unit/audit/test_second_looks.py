"""Second looks: the protocol that people follow, and the promise with that protocol as the judge."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom

from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.audit.wanted import Answer
from tests.support.audits import Day, other, rows_of, write_rows
from tests.support.simulated_audits import (
    Footage,
    SimulatedAudit,
    normal_referee,
    slipping,
)


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path)


def work(day, audit, say, people=("Ann",)):
    """Answer to the end, in turns. `say` gets the truth and the number of the look. Returns who saw what."""
    shown, looks = [], Counter()
    while audit.progress().phase != "done":
        before = len(shown)
        for person in people:
            if wanted := next(audit.wanted(person, others_present=len(people) > 1), None):
                answers = day.answers(wanted)
                looks.update(answer[:2] for answer in answers)
                audit.record([a._replace(answer=say(a, looks[a[:2]])) for a in answers], person)
                shown += [(person, *answer[:2]) for answer in answers]
        assert len(shown) > before
    return shown


def first_agreeing(day, audit):
    """The position of the draw's first clip on which the referee is right."""
    clips = (
        wanted
        for wanted in audit.wanted()
        if day.reading("lit", wanted.clip).answer == day.answers(wanted)[0].answer
    )
    return next(clips).positions["lit"]


@pytest.mark.parametrize(
    ("said", "looks", "final"),
    [
        (["wrong", "right", "right"], 3, "right"),
        (["wrong", "wrong"], 2, "wrong"),
        (["wrong", "right", "?"], 3, ""),
    ],
)
def test_a_majority_of_up_to_three_looks_stands(day, said, looks, final):
    with AuditSession(day.given("people")) as audit:
        slip = first_agreeing(day, audit)
        truth = day.reading("lit", audit.pools["lit"].clips[slip]).answer
        words = {"right": truth, "wrong": other(truth), "?": "?", "": ""}
        shown = work(day, audit, lambda a, look: words[said[look - 1]] if a.position == slip else a.answer)
        certificate = audit.write()
    assert shown.count(("Ann", "lit", slip)) == looks
    assert day.decisions()[slip]["final_answer"] == words[final]
    assert certificate.checks[0].disputed == 0
    assert certificate.cost.judge_answers == len(shown)
    assert any("second looks" in sentence for sentence in certificate.unsaid)
    seal_audit(day.folder)
    assert verify_audit(day.folder).ok


def test_a_clip_is_unanswered_until_its_second_look(day):
    with AuditSession(day.given("people")) as audit:
        slip = first_agreeing(day, audit)
        answers = [answer for wanted in audit.wanted() for answer in day.answers(wanted)]
        audit.record(
            [a._replace(answer=other(a.answer)) if a.position == slip else a for a in answers], "Ann"
        )
        assert audit.write().status == "waiting"
    assert day.decisions()[slip]["decided_by"] == "open"


def test_a_control_look_that_differs_gets_a_third_and_measures_the_slips(day):
    referee = [day.reading("lit", clip).answer for clip, _ in day.cuts["clip"]]

    def careless_when_bored(answer, look):
        return (
            other(answer.answer) if look == 2 and answer.answer == referee[answer.position] else answer.answer
        )

    with AuditSession(day.given("people")) as audit:
        work(day, audit, careless_when_bored)
        (check,) = audit.write().checks
    purposes = Counter(entry.purpose for entry in read_ledger(day.folder / "judged.jsonl"))
    assert purposes["third"] >= purposes["control"] >= purposes["second"] / 10 > 0
    assert check.slips.shared == check.slips.differing == purposes["control"]
    judged = [row for row in day.decisions() if row["decided_by"] == "judge"]
    assert all(row["final_answer"] == day.truth("lit", row["episode"], float(row["start"])) for row in judged)


def test_a_look_that_is_no_longer_wanted_is_no_correction(day):
    with AuditSession(day.given("people")) as audit:
        position = first_agreeing(day, audit)
        right = day.reading("lit", audit.pools["lit"].clips[position]).answer
        for word in (right, other(right)):
            audit.record([Answer("lit", position, word)], "Ann", correction=False)
            (check,) = audit.write().checks
    assert (check.disputed, check.slips.differing) == (0, 1)
    assert (check.unsettled, day.decisions()[position]["decided_by"]) == (1, "open")


@pytest.mark.parametrize("settings", [{}, {"learn": True}, {"budget": 600}])
def test_every_difference_from_the_referee_gets_a_second_look_and_never_at_once(day, settings):
    with AuditSession(day.given("people", **settings)) as audit:
        shown = [position for _, _, position in work(day, audit, lambda answer, look: answer.answer)]
        (state,) = audit.states()
    differing = state.asked & (state.judgements != state.attempt.answers)
    assert (differing & ~state.standing.drawn).any()
    assert (state.tally.look_counts[differing] == 2).all()
    assert all(
        position not in shown[i + 1 : i + 3] for i, position in enumerate(shown) if differing[position]
    )


def test_one_slip_among_the_first_answers_drops_no_episode(tmp_path):
    day = Day(tmp_path, episodes=60, length=5)
    day.truth = lambda check, episode, start: "no" if episode.endswith(("1.mp4", "2.mp4", "3.mp4")) else "yes"
    with AuditSession(day.given("people", learn=True, referee=False)) as audit:
        slip = next(a for wanted in audit.wanted() for a in day.answers(wanted) if a.answer == "yes")
        work(day, audit, lambda answer, look: "no" if (answer, look) == (slip, 1) else answer.answer)
        audit.write()
    assert day.decisions()[slip.position]["final_answer"] == "yes"


def test_no_drop_is_confirmed_on_a_single_look(day):
    with AuditSession(day.given("people")) as audit:
        work(day, audit, lambda answer, look: answer.answer)
        audit.write()
    looks = Counter(
        (e.episode, e.start) for e in read_ledger(day.folder / "judged.jsonl") if e.answer == "no"
    )
    confirmed = {row["episode"] for row in rows_of(day.folder / "episodes.csv") if row["confirmed"] == "True"}
    assert confirmed == {episode for (episode, _), count in looks.items() if count > 1} == set(day.episodes)


def test_an_answer_that_is_overturned_after_the_draw_counts_against_the_bound(day):
    with AuditSession(day.given("people", confirm_drops=False)) as audit:
        work(day, audit, lambda answer, look: answer.answer)
        before, (state,) = audit.write().checks[0], audit.states()
        position = int(np.flatnonzero(state.standing.drawn & (state.tally.look_counts == 1))[0])
        outvoting = Answer("lit", position, other(day.decisions()[position]["final_answer"]))
        for person in ("Bo", "Cy"):
            audit.record([outvoting], person, correction=False)
        after = audit.write().checks[0]
    assert day.decisions()[position]["final_answer"] == outvoting.answer
    assert (after.accepted, after.error_bound) == (
        before.accepted,
        pytest.approx(before.error_bound + 1 / 600),
    )


@pytest.mark.parametrize(
    "said", [["?", "?"], ["right", "right"], ["wrong", "wrong"], ["wrong", "right", "right"]]
)
@pytest.mark.parametrize("correction", ["right", "wrong"])
@pytest.mark.parametrize("reflected", [False, True])
def test_a_correction_is_final_whichever_look_it_follows(day, said, correction, reflected):
    with AuditSession(day.given("people")) as audit:
        position = first_agreeing(day, audit)
        truth = day.reading("lit", audit.pools["lit"].clips[position]).answer
        words = {"right": truth, "wrong": other(truth), "?": "?"}
        for word in said:
            audit.states()
            audit.record([Answer("lit", position, words[word])], "Ann", correction=False)
        if reflected:
            audit.states()
        audit.record([Answer("lit", position, words[correction])], "Ann", correction=True)
        (check,) = audit.write().checks
        assert position not in [wanted.positions["lit"] for wanted in audit.wanted("Bo")]
    assert day.decisions()[position]["final_answer"] == words[correction]
    assert check.disputed == (reflected and correction != said[-1])


def test_with_two_people_and_two_checks_the_other_person_looks_again(day):
    checks = ["hands", "gripper"]
    with AuditSession(day.given("people", checks=checks)) as audit:
        shown = work(day, audit, lambda answer, look: answer.answer, ("Ann", "Bob"))
        certificate = audit.write()
    assert max(Counter(shown).values()) == 1
    assert all(check.second_looks for check in certificate.checks)
    cost = certificate.cost
    assert cost.repeated_answers == len(shown) - len({look[1:] for look in shown})
    assert cost.attempt_answers + cost.repeated_answers + cost.confirming_answers == cost.judge_answers
    seal_audit(day.folder)
    assert verify_audit(day.folder).ok


@pytest.mark.parametrize("settings", [{}, {"max_missed": 0.2}, {"budget": 150}])
def test_the_protocol_goes_on_through_wanted_files_restarts_and_a_raised_budget(tmp_path, settings):
    day = Day(tmp_path, episodes=10)
    for raised in ({}, {"budget": 400} if "budget" in settings else {}):
        while (certificate := day.run("people", **settings | raised)).status == "waiting":
            rows = rows_of(day.folder / "wanted.csv")
            for row in rows[:60]:
                row["answer"] = day.truth("lit", row["episode"], float(row["start"]))
            write_rows(day.folder / "wanted.csv", rows)
        assert len(read_ledger(day.folder / "judged.jsonl")) <= (settings | raised).get("budget", 600)
        assert verify_audit(day.folder).ok
    assert (certificate.status, len(certificate.attempts)) == ("done", 1)
    assert certificate.checks[0].second_looks > 0
    assert certificate.checks[0].disputed == 0


@pytest.mark.parametrize(
    ("settings", "budgets", "trials"),
    [({}, [None], 30), ({"max_missed": 0.1}, [None], 15), ({}, [40, 80, 160], 8)],
)
def test_the_promises_hold_at_every_stop_with_the_protocol_as_the_judge(settings, budgets, trials):
    """The referee errs on twice what is allowed, and drops are confirmed.

    A low confidence lets few trials tell.
    """
    rng, broken, clips = np.random.default_rng(0), 0, 200
    for seed in range(trials):
        truth = (rng.random(clips) < 0.2).astype(int)
        footage = Footage(truth, truth ^ (rng.random(clips) < 0.2), rng.random(clips), [4] * 50)
        looks = slipping(truth, 0.1, rng)
        audit = SimulatedAudit(
            footage, seed, looks, max_error=0.1, confidence=0.8, budget=budgets[0], **settings
        )
        stops = (results for budget in budgets for results in audit.raise_budget(budget).rounds())
        broken += max(audit.breaks_its_statement() for _ in stops)
    assert broken <= binom.isf(0.01, trials, 0.2)


def test_second_looks_spare_a_judge_who_slips_much_of_the_work():
    rng, shares = np.random.default_rng(0), np.zeros(2)
    for seed in range(3):
        footage = normal_referee((rng.random(3000) < 0.3).astype(int), rng, 3.8)
        looks = slipping(footage.truth, 0.03, rng)
        settings = {"max_error": 0.02, "confirm_drops": False}
        shares += [
            SimulatedAudit(footage, seed, looks, second_looks=on, **settings).run().share
            for on in (True, False)
        ]
    assert shares[0] < 0.7 * shares[1]
