"""The config's checks, and what an audit that has begun keeps when the config is silent."""

import shutil

import pytest
from pydantic import ValidationError

from referee_lab.audit.checks import cuts_of
from referee_lab.audit.settings import audit_clips, audit_settings, measured_clips
from referee_lab.config import Audit, Study
from referee_lab.errors import UserError
from tests.support.audits import QUESTION, Day
from tests.support.studies import ROOT

DIRTY = {"name": "dirty", "text": "Is the lens dirty?"}


def study(folder, audit, **keys):
    stated = {
        "dataset": {"source": str(folder)},
        "audits": folder / "audits",
        "audit": {"learn": True} | audit,
    }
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
        study(tmp_path, {"name": "drawing"}, question=QUESTION.model_dump()),
        study(tmp_path, {"name": "new"}, question="hands"),
    )
    kept, today = audit_settings(old), audit_settings(new)
    assert kept.questions[0].passing == ["yes"]
    assert (kept.questions[0].max_missed, kept.confirm_drops, kept.second_looks) == (1, False, False)
    assert (today.questions[0].max_missed, today.confirm_drops, today.second_looks) == (None, True, True)
    assert (audit_clips(old).keyframes, audit_clips(old).clock) == (4, "first_frame")
    assert (audit_clips(new).keyframes, audit_clips(new).sync_frames) == (1, True)
    assert audit_settings(
        study(tmp_path, {"name": "drawing", "confirm_drops": True}, question=QUESTION.model_dump())
    ).confirm_drops


def test_the_checks_on_pictures_have_four_keyframes_where_people_have_one(tmp_path):
    asked = study(tmp_path, {}, question="hands")
    assert (audit_clips(asked).keyframes, measured_clips(asked).keyframes) == (1, 4)


@pytest.mark.parametrize(
    ("audit", "names"),
    [
        ({}, "hands broken duplicate dark blank frozen blurred"),
        ({"skip": ["Dark", "duplicate"]}, "hands broken blank frozen blurred"),
        ({"checks": ["hands", "dark"]}, "hands dark broken"),
        (
            {"checks": ["defaults", "no_task", {"name": "dark", "threshold": 0}], "skip": "blank"},
            "no_task dark broken duplicate frozen blurred",
        ),
    ],
)
def test_the_default_checks_run_beside_a_question_unless_a_list_is_written(tmp_path, audit, names):
    assert [
        check.name for check in audit_settings(study(tmp_path, audit, question="hands")).checks
    ] == names.split()


def test_a_question_about_the_task_is_asked_of_episodes_unless_the_audit_began_with_clips(tmp_path):
    done = {"name": "done", "text": "Was this done: {task}?", "passing": "yes"}
    assert audit_settings(study(tmp_path, {"checks": [done]})).questions[0].per == "episode"
    day = Day(tmp_path, episodes=1)
    day.change_clips(task=lambda clip: "stack")
    day.run("people", checks=[done | {"per": "clip"}])
    assert audit_settings(study(tmp_path, {"checks": [done]})).questions[0].per == "clip"
    assert (
        audit_settings(study(tmp_path, {"checks": [done | {"per": "episode"}]})).questions[0].per == "episode"
    )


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
        ({"checks": ["drak"]}, "use one of gripper, hands, .*dark, blank, frozen"),
        ({"checks": [{"name": "dark", "threshold": 30}]}, "less than or equal to 1"),
        ({"checks": [{"name": "dark", "passing": "no"}]}, "Extra inputs"),
        ({"skip": ["broken"]}, "always runs"),
        ({"skip": ["drak"]}, '"drak" is no default check'),
        ({"checks": [{"name": "stuck", "threshold": 0.5}]}, "takes no `threshold`"),
        ({"checks": [{"name": "jumps", "column": "action", "above": 0}]}, "name of a built-in check"),
        ({"only_new": True}, "Name them under `after`"),
        ({"second_looks": True, "judge": {"model": "big"}}, "is for people"),
    ],
)
def test_settings_that_cannot_work_are_refused(audit, message):
    with pytest.raises(ValidationError, match=message):
        Audit(**audit)
