"""`referee-lab status`, as cron and CI use it."""

import json

import pytest

from referee_lab.audit.session import AuditSession
from referee_lab.audit.wanted import Wanted
from referee_lab.cli.main import main
from tests.support.audits import Day, other


def status(capsys, *arguments):
    code = main(["status", *map(str, arguments)])
    return code, capsys.readouterr().out


@pytest.fixture
def day(tmp_path):
    """Three of its four episodes are good throughout."""
    day = Day(tmp_path, episodes=4, length=50)
    day.measured = lambda check, clip: float(clip.episode != day.episodes[0])
    return day


@pytest.mark.parametrize(
    ("flags", "expected"), [([], 0), (["--min-good", 0.75], 0), (["--min-good", 0.76], 4)]
)
def test_a_finished_audit_exits_by_its_share_of_good_hours(day, capsys, flags, expected):
    day.run("people", referee=False, checks=["dark"])
    code, text = status(capsys, day.folder, *flags)
    assert code == expected
    assert "3 of 4 episodes pass" in text
    code, text = status(capsys, day.folder, *flags, "--json")
    report = json.loads(text)
    assert (code, report["exit_status"], report["status"], report["passing_episodes"]) == (
        expected,
        expected,
        "done",
        3,
    )


@pytest.mark.parametrize(
    ("settings", "state"), [({"judge": "people"}, "waiting"), ({"budget": 60}, "out_of_budget")]
)
def test_an_unfinished_audit_exits_with_3(day, capsys, settings, state):
    day.run(**settings)
    code, text = status(capsys, day.folder, "--json", "--min-good", 1)
    assert (code, json.loads(text)["status"]) == (3, state)
    assert (json.loads(text)["good_hours_low"] is None) == (state == "waiting")


def test_a_correction_that_was_never_written_up_is_not_done(day, capsys):
    day.run()
    with AuditSession(day.given()) as audit:
        position = next(iter(audit.state.tallies["lit"].history))
        (answer,) = day.answers(Wanted(audit.pools["lit"].clips[position], {"lit": position}))
        audit.record([answer._replace(answer=other(answer.answer))], correction=True)
    assert status(capsys, day.folder)[0] == 3


@pytest.mark.parametrize(
    ("flags", "message"), [([], "holds no audit.json"), (["--min-good", "80"], "from 0 to 1")]
)
def test_bad_input_exits_with_1_and_a_sentence(tmp_path, capsys, flags, message):
    with pytest.raises(SystemExit, match="1"):
        main(["status", str(tmp_path), *flags])
    assert message in capsys.readouterr().err
