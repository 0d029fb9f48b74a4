"""The config's checks, and what an audit that has begun keeps when the config is silent."""

import shutil

import pytest
from pydantic import ValidationError

from referee_lab.audit.settings import audit_clips, audit_settings, cuts_of
from referee_lab.config import Audit, Study
from referee_lab.errors import UserError
from tests.support.audits import QUESTION, Day
from tests.support.studies import ROOT

DIRTY = {"name": "dirty", "text": "Is the lens dirty?"}


def study(folder, audit, **keys):
    stated = {"dataset": {"source": "videos"}, "audits": folder / "audits", "audit": {"learn": True} | audit}
    return Study.model_validate(stated | keys)


@pytest.mark.parametrize(
    ("audit", "keys", "passing"),
    [
        ({}, {"question": "hands"}, ["yes"]),
        ({"checks": ["gripper"]}, {}, ["yes"]),
        ({"checks": [{"name": "hands", "passing": False}]}, {}, ["no"]),
        ({"checks": [DIRTY | {"passing": "no"}]}, {}, ["no"]),
        ({}, {"question": DIRTY, "export": {"passing": "no"}}, ["no"]),
    ],
)
def test_the_good_answer_is_stated_or_shipped(tmp_path, audit, keys, passing):
    assert audit_settings(study(tmp_path, audit, **keys)).questions[0].passing == passing


@pytest.mark.parametrize("name", ["dirty", "hands", "dark"])
def test_a_question_of_any_name_must_say_its_good_answer(tmp_path, name):
    with pytest.raises(UserError, match=r'which answers to "Is the lens dirty\?" are good'):
        audit_settings(study(tmp_path, {"checks": [DIRTY | {"name": name}]}))


def test_an_audit_of_format_1_keeps_its_passing_answers_its_promises_and_its_cut(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/audit-1/begun.zip", tmp_path / "audits")
    old, new = (
        study(tmp_path, {"name": "drawing"}, question=QUESTION),
        study(tmp_path, {"name": "new"}, question="hands"),
    )
    kept, today = audit_settings(old), audit_settings(new)
    assert kept.questions[0].passing == ["yes"]
    assert (kept.questions[0].max_missed, kept.confirm_drops, kept.second_looks) == (1, False, False)
    assert (today.questions[0].max_missed, today.confirm_drops, today.second_looks) == (None, True, True)
    assert (audit_clips(old).keyframes, audit_clips(old).clock) == (4, "first_frame")
    assert (audit_clips(new).keyframes, audit_clips(new).sync_frames) == (1, True)
    assert audit_settings(
        study(tmp_path, {"name": "drawing", "confirm_drops": True}, question=QUESTION)
    ).confirm_drops


def test_an_audit_keeps_its_keyframes_when_a_check_is_added(tmp_path):
    first, more = (study(tmp_path, {"checks": checks}) for checks in (["hands"], ["hands", "dark"]))
    assert audit_clips(more).keyframes == 4
    Day(tmp_path, episodes=1).run("people", checks=["hands"], extras={"cut": audit_clips(first)})
    assert audit_clips(more) == audit_clips(first)


def test_a_check_may_be_asked_of_each_camera():
    checks = [
        {"name": name, "camera": camera} for name in ("dark", "hands") for camera in ("wrist_left", "top")
    ]
    audit = Audit(checks=[*checks, "idle"])
    assert [check.name for check in audit.checks] == ["dark", "dark", "hands-wrist-left", "hands-top", "idle"]
    assert [cut.camera for cut in cuts_of(audit, None)] == [
        "wrist_left",
        "top",
        "wrist_left",
        "top",
        "wrist_left",
    ]
    assert [cut.camera for cut in cuts_of(audit, "top")] == [
        "wrist_left",
        None,
        "wrist_left",
        None,
        "wrist_left",
    ]


@pytest.mark.parametrize(
    ("audit", "message"),
    [
        ({"checks": ["dark", "dark"]}, "two checks have one name"),
        ({"checks": ["dark", DIRTY | {"name": "dark"}]}, "two checks have one name"),
        ({"checks": ["drak"]}, "use one of gripper, hands, .*dark, frozen, blurred"),
        ({"checks": [{"name": "dark", "threshold": 30}]}, "less than or equal to 1"),
        ({"checks": [{"name": "dark", "passing": "no"}]}, "Extra inputs"),
        ({"only_new": True}, "Name them under `after`"),
        ({"second_looks": True, "judge": {"model": "big"}}, "is for people"),
    ],
)
def test_settings_that_cannot_work_are_refused(audit, message):
    with pytest.raises(ValidationError, match=message):
        Audit(**audit)
