"""Second looks: the protocol that people follow, and the promise with that protocol as the judge."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import binom

from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.results.checks import check_result
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.verify import seal_audit, verify_audit
from tests.support.audits import Day, other, rows_of, write_rows
from tests.support.simulated_audits import (
    BAD,
    Footage,
    SimulatedAudit,
    normal_referee,
    protocol_answers,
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


def test_control_looks_are_as_many_change_no_answer_and_measure_the_slips(day):
    referee = [day.reading("lit", clip).answer for clip, _ in day.cuts["clip"]]

    def careless_when_bored(answer, look):
        return (
            other(answer.answer) if look > 1 and answer.answer == referee[answer.position] else answer.answer
        )

    with AuditSession(day.given("people")) as audit:
        work(day, audit, careless_when_bored)
        (check,) = audit.write().checks
    purposes = Counter(entry.purpose for entry in read_ledger(day.folder / "judged.jsonl"))
    assert purposes["control"] >= purposes["second"] == check.second_looks > 0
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
    assert day.decisions()[position]["final_answer"] == right


def test_only_drawn_clips_get_a_second_look_and_never_at_once(day):
    with AuditSession(day.given("people")) as audit:
        shown = [position for _, _, position in work(day, audit, lambda answer, look: answer.answer)]
        (state,) = audit.states()
    differing = state.asked & (state.verdicts != state.attempt.answers)
    assert (differing & ~state.standing.drawn).any()
    assert np.array_equal(state.tally.second >= 0, differing & state.standing.drawn)
    assert all(
        position not in shown[i + 1 : i + 3] for i, position in enumerate(shown) if differing[position]
    )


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


def is_broken(audit, state, judges_answers):
    """Whether a promise is false now, where the judge would give these answers."""
    result, accepted = check_result(state, 1, 0.8), state.standing.accepted
    errors = accepted & (judges_answers != audit.footage.answers)
    missed, defects = (errors & (judges_answers == BAD)).sum(), (judges_answers == BAD).sum()
    allowed = result.max_missed * defects if result.max_missed else max(defects / 3, 0.02 * result.clips)
    return errors.sum() > result.error_bound * (result.clips - result.unanswered) + 1e-9 or missed > allowed


@pytest.mark.parametrize(
    ("settings", "budgets", "trials"),
    [({}, [None], 100), ({"max_missed": 0.1}, [None], 60), ({}, [40, 80, 160], 30)],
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
        protocol = protocol_answers(looks, footage.answers)
        audit = SimulatedAudit(
            footage, seed, looks, max_error=0.1, confidence=0.8, budget=budgets[0], **settings
        )
        stops = (state for budget in budgets for state in audit.raise_budget(budget).rounds())
        broken += any(is_broken(audit, state, protocol) for state in stops)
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
