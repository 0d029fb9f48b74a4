"""A learned referee, and audits that go on from earlier ones."""

import numpy as np
import pytest

from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.validate import check_input
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.errors import UserError
from tests.support.audits import ENCODER, UNLUCKY, Day

LEARN = {"learn": True, "referee": False}


@pytest.fixture
def sunday(tmp_path):
    day = Day(tmp_path, "sunday", footage="sunday")
    day.certificate = day.run(**LEARN)
    return day


def test_a_learned_referee_is_plain_data_and_its_training_certifies_nothing(sunday):
    (check,), (attempt,) = sunday.certificate.checks, sunday.certificate.attempts
    assert check.accepted > 200
    assert sunday.true_error() <= UNLUCKY
    assert check.drawn <= attempt.answers < check.judged
    assert ENCODER["revision"] in (sunday.folder / "attempts/1.json").read_text()
    with np.load(sunday.folder / "attempts/1.npz", allow_pickle=False) as stored:
        assert all(stored[name].size for name in stored if name.endswith("answers"))
        assert any(name.startswith("lit.referee.") for name in stored)
    assert verify_audit(sunday.folder).ok


def test_an_audit_that_waits_for_training_answers_verifies(tmp_path):
    day = Day(tmp_path)
    certificate = day.run("people", **LEARN)
    assert (certificate.status, certificate.attempts) == ("waiting", [])
    assert {row["decided_by"] for row in day.decisions()} == {"open"}
    assert verify_audit(day.folder).ok


def test_an_audit_that_is_stopped_in_the_middle_of_training_verifies(tmp_path):
    day = Day(tmp_path)
    with AuditSession(day.given("people", **LEARN)) as audit:
        audit.record(day.answers(next(audit.wanted())), "Ann")
        assert audit.write().checks[0].training == 1
    seal_audit(day.folder)
    assert verify_audit(day.folder).ok


def test_footage_of_one_class_is_still_decided(tmp_path):
    day = Day(tmp_path)
    day.truth = lambda *_: "yes"
    assert day.run(**LEARN).status == "done"
    assert {row["final_answer"] for row in day.decisions()} == {"yes"}


def test_a_later_day_needs_fewer_answers_and_only_reads_the_earlier_folder(sunday, tmp_path):
    def spent(certificate):
        answers = certificate.cost.judge_answers
        return np.array([answers - certificate.attempts[0].answers, answers])

    before, later, alone = sunday.stored(), 0, 0
    for seed in range(5):
        monday = Day(tmp_path, f"monday-{seed}")
        certificate = monday.run(after="sunday", seed=seed, **LEARN)
        later += spent(certificate)
        alone += spent(Day(tmp_path, f"alone-{seed}").run(seed=seed, **LEARN))
        assert monday.true_error() <= UNLUCKY
        assert not certificate.subject.rig_changes
    training, in_all = later / alone
    assert training <= 0.5
    assert in_all <= 0.9  # The draw is most of the cost here, and each day needs its own.
    assert sunday.stored() == before
    assert verify_audit(monday.folder).ok


def test_clips_that_an_earlier_audit_judged_are_not_asked_again(sunday, tmp_path):
    week = Day(tmp_path, "week", episodes=30, footage="sunday")
    certificate = week.run(after="sunday", **LEARN)
    earlier = {entry.content for entry in read_ledger(sunday.folder / "judged.jsonl")}
    asked = [entry.content for entry in read_ledger(week.folder / "judged.jsonl") if not entry.inherited_from]
    assert earlier.isdisjoint(asked)
    assert (certificate.cost.inherited_answers, certificate.cost.judge_answers) == (len(earlier), len(asked))
    assert certificate.checks[0].judged == len(earlier) + len(asked)


def test_a_changed_rig_is_named_and_the_promise_holds(sunday, tmp_path):
    monday = Day(tmp_path, "monday")
    monday.change_clips(brightness=lambda clip: 40.0)
    usual = monday.features
    monday.features = lambda clips: 3 - usual(clips)
    (warning,) = [w.text for w in monday.run(after="sunday", **LEARN).warnings if w.kind == "rig"]
    assert "brightness was 100 and is 40" in warning
    assert "different scene" in warning
    assert monday.true_error() <= UNLUCKY


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"checks": [{"name": "lit", "text": "Is it day?"}]}, 'another question: "Is the lamp on'),
        ({"extras": {"encoder": {"weights": "big/encoder"}}}, "another encoder, tiny/encoder"),
    ],
)
def test_an_earlier_audit_of_another_kind_is_refused(sunday, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        check_input(Day(tmp_path, "monday").given(after="sunday", **LEARN, **change))
