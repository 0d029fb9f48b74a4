"""`referee-lab audit`, from its arguments to the study that it writes."""

import importlib.util
import io
import socket
from pathlib import Path

import pytest

from referee_lab.audit.settings import audit_clips, audit_settings
from referee_lab.cli import audit_study, console
from referee_lab.cli.main import main
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_study
from referee_lab.storage.files import write_text
from tests.support.audits import Day
from tests.support.studies import shared_data

NOT_RUN = 99
HANDS = ("--question", "hands")
LENS = ("--question", "Is the lens dirty?")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    """The command stops where it would start the workflow."""
    (tmp_path / "videos").mkdir()
    monkeypatch.setattr("referee_lab.pipeline.settings.audit_footage.has_nothing_to_cut", lambda _: False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(console, "run", lambda *_, **__: NOT_RUN)


def begin(*arguments, folder="videos", name=None):
    """Run the command, make the audit's folder as the workflow would, and return the study."""
    assert main(["audit", str(folder), *arguments, *(["--name", name] if name else [])]) == NOT_RUN
    (root := Path("audits", name or "main")).mkdir(parents=True, exist_ok=True)
    (root / "judged.jsonl").touch()
    own = DEFAULT_CONFIG.with_stem(name or "config")
    return read_study(own if own.exists() else DEFAULT_CONFIG)


@pytest.fixture
def refusal(capsys):
    def refused(*arguments):
        with pytest.raises(SystemExit, match="1"):
            main(["audit", *map(str, arguments)])
        return capsys.readouterr().err

    return refused


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_arguments_become_an_ordinary_study():
    text = 'Is the cup: "upright" # or not?'
    study = begin("--passing", "yes", "--question", text, "--answers", "No, 1", "yes", "--max-missed", "0.1")
    [check] = audit_settings(study).questions
    assert (check.text, check.answers, check.passing, check.max_missed) == (
        text,
        ["no", "1", "yes"],
        ["yes"],
        0.1,
    )
    assert (study.audit.judge, study.audit.learn) == ("people", True)


def test_each_passing_belongs_to_the_question_before_it():
    study = begin(
        *LENS, "--passing", "no", *HANDS, "--question", "Is it lit?", "--passing", "yes", "--question", "dark"
    )
    assert [(check.name, check.passing) for check in audit_settings(study).questions] == [
        ("question", ["no"]),
        ("hands", ["yes"]),
        ("question-3", ["yes"]),
    ]
    assert {"broken", "dark", "frozen"} < {check.name for check in audit_settings(study).measures}


def test_a_terminal_is_asked_once_for_the_good_answer(monkeypatch):
    monkeypatch.setattr("sys.stdin", Terminal("clean\nNo\n"))
    assert audit_settings(begin(*LENS)).checks[0].passing == ["no"]
    assert audit_settings(begin(*LENS, "--budget", "90")).checks[0].passing == ["no"]


def test_with_no_question_every_check_that_applies_runs_on_every_camera_without_torch(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    checks = audit_settings(begin("--skip", "stuck,blurred", folder=shared_data("droid-17"))).checks
    by_camera = [name for name in ("dark", "blank", "frozen") for _ in range(3)]
    assert [check.name for check in checks] == ["broken", "failed", "jumps", "duplicate", *by_camera, "idle"]
    assert len({check.camera for check in checks if check.camera}) == 3
    dropping = begin("--drop", "*.exterior_*", folder=shared_data("droid-17"), name="wrist")
    assert {check.camera for check in audit_settings(dropping).checks} == {None, "wrist_left"}
    with_depth = audit_settings(begin(folder=shared_data("../faults/export-subtasks"), name="depth")).checks
    assert [check.camera for check in with_depth if check.name == "dark"] == ["top"]


def test_a_list_that_an_earlier_release_wrote_gives_way_to_the_default_checks():
    config = {"dataset": {"source": "videos"}, "audit": {"checks": ["dark"]}, "export": {"audit": "main"}}
    write_text(DEFAULT_CONFIG, audit_study._heading(config) + audit_study._body(config))
    assert begin().audit.wants_defaults


@pytest.mark.parametrize(
    ("arguments", "cut"),
    [
        ([], (1, True)),
        (["--keyframes", "4"], (4, False)),
        (["--judge", "big@http://127.0.0.1:1/v1"], (4, False)),
    ],
)
def test_people_get_one_sync_frame_and_a_model_four_keyframes(arguments, cut):
    clips = audit_clips(begin(*HANDS, *arguments))
    assert (clips.keyframes, clips.sync_frames) == cut


def test_a_judges_file_earlier_audits_and_a_cache_reach_the_study():
    study = begin(
        *HANDS, "--judge", "answers.csv", "--after", "mon", "--after", "tue", "--only-new", "--cache", "c"
    )
    assert (study.audit.judge_file, study.cache) == (Path("answers.csv"), Path("c"))
    assert (study.audit.after, study.audit.only_new) == (["mon", "tue"], True)


def test_a_begun_audit_takes_a_new_budget_but_another_subject_needs_another_name(refusal):
    begin(*HANDS, "--budget", "50")
    assert begin(*HANDS, "--budget", "80", folder="./videos/").audit.budget == 80
    first = DEFAULT_CONFIG.read_text()
    assert "another --question and --seconds" in refusal("videos", "--question", "gripper", "--seconds", "1")
    assert "another --keyframes" in refusal("videos", *HANDS, "--keyframes", "4")
    begin("--question", "gripper", name="b")
    assert Path("config/b.yaml").exists()
    assert DEFAULT_CONFIG.read_text() == first


def test_an_edited_study_goes_on_and_is_never_written_over(refusal):
    begin(*HANDS)
    DEFAULT_CONFIG.write_text(
        edited := DEFAULT_CONFIG.read_text().replace("  learn:", "  budget: 70\n  learn:")
    )
    assert begin(*HANDS).audit.budget == 70
    assert "differs from this command in --budget" in refusal("videos", *HANDS, "--budget", "90")
    assert DEFAULT_CONFIG.read_text() == edited


def test_another_study_and_its_audit_are_left_alone(refusal):
    main(["init"])
    theirs = DEFAULT_CONFIG.read_text()
    assert "is another study" in refusal("videos", *HANDS)
    Day(Path(), name="day", episodes=1, footage="videos").run("people", checks=["hands"])
    assert "holds an audit of another study" in refusal("videos", "--name", "day", "--question", "gripper")
    assert begin(*HANDS, name="day").audit.name == "day"
    assert DEFAULT_CONFIG.read_text() == theirs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["vidoes"], '"vidoes" is neither a folder nor a Hub id'),
        (["videos", "--question", "hand"], "Use one of gripper, hands"),
        (["videos", "--question", "Is {cup} up?"], "--question: {cup} cannot be filled in"),
        (["videos", "--question", "Is it up?", "--answers", "up"], "--answers: "),
        (["videos", *LENS], "add --passing with some of: yes, no"),
        (["videos", *HANDS, "--answers", "left", "right"], "Write your own --question"),
        (["videos", *HANDS, "--passing", "good"], '--passing: "good" is not among'),
        (["videos", *HANDS, *LENS, "--passing", "good"], '--passing: "good" is not among'),
        (["videos", "--passing", "no", *HANDS, *LENS], "--passing belongs to a --question"),
        (["videos", *HANDS, *HANDS], "--question: two checks have one name"),
        (["videos", *HANDS, "--max-error", "5"], "--max-error: Input should be less than 1"),
        (["videos", *HANDS, "--judge", "gpt"], '--judge: "gpt" is no file'),
        (["videos", "--judge", "people"], "--judge is for a question"),
        (["videos", "--name", "a/b"], '--name: "a/b" will not do'),
        (["videos", "--seconds", "0"], "--seconds: Input should be greater"),
        (["videos", "--only-new"], "--only-new: "),
        (["videos", "--skip", "broken"], "--skip: `broken` always runs"),
        (["videos", "--min-share", "90"], "--min-share: Input should be less"),
        (["videos", "--question", "gripper-closed"], "add --passing with some of: yes, no"),
        (["videos", "--trim"], "Add --export"),
        (["videos", "--question", "idle"], "videos is plain video"),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(refusal, arguments, message):
    assert message in refusal(*arguments)
    assert [path.name for path in Path().iterdir()] == ["videos"]


@pytest.mark.parametrize("arguments", [HANDS, ("--camera", "top")])
def test_a_missing_or_unknown_camera_is_answered_with_the_flag(refusal, arguments):
    assert "Set --camera to one of: observation.images" in refusal(shared_data("droid-17"), *arguments)


def test_a_missing_extra_and_a_taken_port_are_named_first(refusal, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in refusal("videos", *HANDS, "--port", taken.getsockname()[1])
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "pip install '.[local]'" in refusal("videos", *HANDS)
