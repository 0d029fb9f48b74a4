"""People as the judge, and the ledger that keeps their work."""

import itertools
import resource
import signal
import subprocess
import sys
import threading
from concurrent import futures

import pytest

from referee_lab.audit.learning import active as learning
from referee_lab.audit.learning import prefetch
from referee_lab.audit.session import AuditSession
from referee_lab.audit.steps.choose import BATCH
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.errors import UserError
from tests.support.audits import QUESTION, UNLUCKY, Day, other, rows_of, write_rows

ONE_LOOK = {"second_looks": False, "confirm_drops": False}


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path)


@pytest.fixture
def audit(day):
    with AuditSession(day.given("people", **ONE_LOOK)) as opened:
        yield opened


def answer_next(day, audit, person, count=1):
    given = []
    while count > len(given) and (wanted := next(audit.wanted(person), None)):
        given.append(day.answers(wanted)[0])
        audit.record(given[-1:], person)
    return given


@pytest.mark.parametrize("learn", [False, True])
def test_one_person_who_watches_the_progress_decides_as_a_file_does(day, tmp_path, learn):
    by_file = Day(tmp_path / "file")
    by_file.run(learn=learn, **ONE_LOOK)
    phases = []
    with AuditSession(day.given("people", learn=learn, **ONE_LOOK)) as audit:
        while answer_next(day, audit, "Ann"):
            phases.append(audit.progress().phase)
        audit.write()
    assert day.decisions() == by_file.decisions()
    assert list(dict.fromkeys(phases)) == ["training"] * learn + ["judging", "done"]


@pytest.mark.parametrize("settings", [{}, {"budget": 200, "checks": [QUESTION.model_dump(), "hands"]}])
def test_thinking_ahead_spares_the_wait_for_training_and_changes_nothing(
    day, tmp_path, monkeypatch, settings
):
    by_file, waited_for = Day(tmp_path / "file"), []
    by_file.run(learn=True, **ONE_LOOK, **settings)

    def learn(*arguments):
        waited_for.append(threading.current_thread() is threading.main_thread())
        return learning.learn(*arguments)

    with AuditSession(day.given("people", learn=True, **ONE_LOOK, **settings)) as audit:
        audit.progress()
        monkeypatch.setattr(prefetch, "learn", learn)
        while wanted := next(audit.wanted("Ann"), None):
            audit.think_ahead()
            futures.wait(audit._scorer._prefetcher._steps.values())  # A person takes a while to look.
            audit.record(day.answers(wanted), "Ann")
        audit.write()
    assert set(waited_for) == {False}
    assert day.decisions() == by_file.decisions()


def test_progress_moves_in_batches(day, audit):
    counts = [audit.progress().answers for _ in range(2 * BATCH) if answer_next(day, audit, "Ann")]
    assert counts == [0] * (BATCH - 1) + [BATCH] * BATCH + [2 * BATCH]


@pytest.mark.parametrize("reflected", [False, True])
def test_a_correction_takes_an_error_back_only_before_it_was_reflected(day, audit, reflected):
    (first,) = answer_next(day, audit, "Ann")
    if reflected:
        audit.write()
    corrected = first._replace(answer=other(first.answer))
    audit.record([corrected], "Ann")
    audit.write()
    assert audit.answered_by("Ann") == [corrected]
    assert day.decisions()[first.position]["final_answer"] == corrected.answer
    assert audit.states()[0].tally.disputed[first.position] == reflected
    assert audit.progress().answers == 1
    assert len(read_ledger(day.folder / "judged.jsonl")) == 2


def test_a_clip_that_could_not_be_told_can_be_answered_later(day, audit):
    (answer,) = day.answers(next(audit.wanted()))
    audit.record([answer._replace(answer="?")], "Ann")
    assert audit.write().checks[0].cannot_tell == 1
    audit.record([answer], "Ann")
    assert audit.write().checks[0].cannot_tell == 0
    assert day.decisions()[answer.position]["final_answer"] == answer.answer


def test_a_second_person_gets_the_overlap_and_a_third_look_settles_a_difference(day):
    with AuditSession(day.given("people", overlap=0.3, **ONE_LOOK)) as audit:
        first = {answer.position: answer for answer in answer_next(day, audit, "Ann", 100)}
        offered = (wanted.positions["lit"] for wanted in audit.wanted("Bob"))
        shared = list(itertools.takewhile(first.__contains__, offered))
        assert 15 <= len(shared) <= 45
        assert next(audit.wanted("Ann")).positions["lit"] not in first
        differing = [first[p]._replace(answer=other(first[p].answer)) for p in shared[:5]]
        audit.record([*differing, *map(first.get, shared[5:])], "Bob")
        assert next(audit.wanted("Cy")).positions["lit"] not in first
        assert audit.write().checks[0].unsettled == 5
        answer_next(day, audit, "Ann", 600)
        certificate = audit.write()
    agreement = certificate.checks[0].agreement
    assert (agreement.shared, agreement.differing) == (len(shared), 5)
    assert "people" in {warning.kind for warning in certificate.warnings}
    assert all(day.decisions()[said.position]["final_answer"] != said.answer for said in differing)
    seal_audit(day.folder)
    assert verify_audit(day.folder).ok


def test_names_stay_with_the_study_and_match_in_any_case(day, tmp_path):
    with AuditSession(day.given("people")) as audit:
        given = answer_next(day, audit, "Ann Marker", 3)
        audit.write()
    later = Day(tmp_path, "later")
    with AuditSession(later.given("people", after="main")) as audit:
        assert audit.people() == ["Ann Marker"]
        assert audit.answered_by("ann MARKER") == given
        audit.write()
    handed_on = [path.read_bytes() for path in (tmp_path / "audits").rglob("*") if path.is_file()]
    assert not [content for content in handed_on if b"Marker" in content]


def test_a_reflected_correction_is_counted_as_a_dispute_with_its_cost(day, audit):
    right = [day.answers(wanted)[0] for wanted in itertools.islice(audit.wanted(), 10)]
    audit.record([answer._replace(answer=other(answer.answer)) for answer in right], "Ann")
    audit.write()
    audit.record(right, "Ann", correction=True)
    answer_next(day, audit, "Ann", 600)
    certificate = audit.write()
    assert certificate.checks[0].disputed == 10
    assert 0 < certificate.checks[0].dispute_cost <= certificate.cost.judge_answers
    assert "disputed" in {warning.kind for warning in certificate.warnings}


def test_the_range_of_remaining_answers_holds_what_is_then_asked(day):
    with AuditSession(day.given("people", learn=True)) as audit:
        forecasts = [audit.progress() for _ in iter(lambda: answer_next(day, audit, "Ann"), [])]
        total = audit.state.paid
    assert all(p.answers + p.remaining_low <= total <= p.answers + p.remaining_high for p in forecasts)


def test_people_cannot_pass_the_budget(day):
    with AuditSession(day.given("people", budget=80, overlap=1)) as audit:
        spare = day.answers(next(audit.wanted()))
        while answer_next(day, audit, "Ann") + answer_next(day, audit, "Bob"):
            pass
        assert len(read_ledger(day.folder / "judged.jsonl")) == 80
        with pytest.raises(UserError, match="budget of 80 answers is spent"):
            audit.record(spare, "Cy")


def fill_wanted(day, count, answer=None):
    rows = rows_of(day.folder / "wanted.csv")
    for row in rows[:count]:
        row["answer"] = answer or day.truth("lit", row["episode"], float(row["start"]))
    write_rows(day.folder / "wanted.csv", rows)
    return (day.folder / "wanted.csv").read_bytes()


def test_a_filled_in_wanted_file_is_taken_and_kept(day):
    day.run("people")
    filled = fill_wanted(day, 7)
    assert verify_audit(day.folder).ok
    assert day.run("people").cost.judge_answers == 7
    assert filled in day.stored().values()
    while day.run("people").status == "waiting":
        fill_wanted(day, None)
    assert day.true_error() <= UNLUCKY


def test_a_wanted_file_for_another_question_is_kept_but_not_used(day):
    day.run("people")
    filled = fill_wanted(day, 7)
    assert day.run("people", checks=[{"name": "lit", "text": "Is the lamp off?"}]).checks[0].judged == 0
    assert filled in day.stored().values()


def test_a_wanted_file_with_a_typing_error_stays_as_it_is(day):
    day.run("people")
    filled = fill_wanted(day, 7, "yse")
    for _ in range(2):
        with pytest.raises(UserError, match=r'wanted.csv, row 2: "yse"'):
            day.run("people")
    assert (day.folder / "wanted.csv").read_bytes() == filled


def test_an_open_audit_cannot_be_opened_again(day, audit):
    with pytest.raises(UserError, match="open in another run"):
        day.run()


KILLED = """
import os, pathlib, sys
from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.wanted import Answer
from referee_lab.audit.session import AuditSession

audit = AuditSession(AuditInput.load(pathlib.Path(sys.argv[1])))
for _ in range(3):
    audit.record([Answer("lit", next(audit.wanted()).positions["lit"], "yes")], "Ann")
os.kill(os.getpid(), 9)
"""


def test_a_kill_and_a_torn_line_lose_no_acknowledged_answer(day, tmp_path):
    day.given("people").save(tmp_path / "input.json")
    assert (
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "input.json"]).returncode == -signal.SIGKILL
    )
    with (day.folder / "judged.jsonl").open("a") as ledger:
        ledger.write('{"id":"ann/mon')
    with AuditSession(day.given("people")) as audit:
        answer_next(day, audit, "Bob")
        assert (len(audit.answered_by("Ann")), len(audit.answered_by("Bob"))) == (3, 1)
    assert len(read_ledger(day.folder / "judged.jsonl")) == 4


def test_a_training_round_that_was_cut_short_is_finished_as_it_began(day, tmp_path):
    unbroken = Day(tmp_path / "unbroken")
    unbroken.run(learn=True)
    with AuditSession(day.given(learn=True)) as audit:
        answer_next(day, audit, None, 23)
    day.run(learn=True)
    assert day.decisions() == unbroken.decisions()


def test_a_write_that_fails_halfway_is_not_acknowledged_and_harms_nothing(day, audit):
    answer_next(day, audit, "Ann", 3)
    ledger, limits = day.folder / "judged.jsonl", resource.getrlimit(resource.RLIMIT_FSIZE)
    before, wanted = ledger.read_bytes(), next(audit.wanted())
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50, limits[1]))
    try:
        with pytest.raises(OSError, match=r"judged\.jsonl"):
            audit.record(day.answers(wanted), "Ann")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert ledger.read_bytes() == before
    assert next(audit.wanted()) == wanted
    answer_next(day, audit, "Ann")
    assert len(read_ledger(ledger)) == 4


def test_a_damaged_ledger_is_named_and_left_as_it_is(day):
    day.run()
    ledger = day.folder / "judged.jsonl"
    ledger.write_bytes(damaged := b"oops\n" + ledger.read_bytes())
    with pytest.raises(UserError, match="line 1 is damaged"):
        day.run()
    assert ledger.read_bytes() == damaged
