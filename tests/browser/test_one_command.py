"""`referee-lab audit` and `referee-lab label`, from their arguments to their results."""

import importlib.util
import os
import signal
import socket
from pathlib import Path

import pytest
import yaml

from referee_lab import load_audit
from referee_lab.audit.verify import verify_audit
from referee_lab.cli.audit import AuditRequest, write_study
from referee_lab.cli.main import main
from referee_lab.errors import UserError
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_study
from tests.support.app import Person, command
from tests.support.audits import Day, rows_of
from tests.support.studies import jsonl
from tests.support.videos import write_video
from tests.unit.models.test_features import picture, tiny_encoder


@pytest.fixture(autouse=True)
def here(study, monkeypatch):
    (study.folder / "videos").mkdir(parents=True)
    monkeypatch.chdir(study.folder)


def begin(**arguments):
    """As far as the audit's folder, which the pipeline makes."""
    path = write_study(AuditRequest(**{"folder": "videos", "question": "hands"} | arguments))
    (folder := Path("audits", arguments.get("name", "main"))).mkdir(parents=True, exist_ok=True)
    (folder / "judged.jsonl").touch()
    return path


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit, match="1"):
        main(list(arguments))
    return capsys.readouterr().err


def test_the_arguments_become_an_ordinary_study():
    text = 'Is the cup: "upright" # or not?'
    study = read_study(
        begin(question=text, answers=["No, 1", "yes"], passing=["yes"], max_missed=0.1, seconds=3)
    )
    [check] = study.audit.completed(study.question, study.export.passing).checks
    assert (check.text, check.answers, check.passing, check.max_missed) == (
        text,
        ["no", "1", "yes"],
        ["yes"],
        0.1,
    )
    assert (study.audit.judge, study.audit.learn, study.clips.seconds) == ("people", True, 3)


def test_a_begun_audit_takes_a_new_budget_but_another_subject_needs_another_name():
    write_study(AuditRequest("videos", "gripper", camera="mistyped"))
    begin(budget=50)
    assert read_study(begin(budget=80, folder="./videos/")).audit.budget == 80
    first = DEFAULT_CONFIG.read_text()
    with pytest.raises(UserError, match=r"begun with another --question and --seconds.*--name"):
        begin(question="gripper", seconds=1)
    assert begin(question="gripper", name="b") == begin(question="gripper", name="b") == Path("config/b.yaml")
    assert DEFAULT_CONFIG.read_text() == first


@pytest.mark.parametrize("edit", ["# My note.\n", "  overlap: 0.5\n", "  budget: 70\n"])
def test_an_edited_study_goes_on_and_is_never_written_over(edit):
    begin().write_text(edited := DEFAULT_CONFIG.read_text() + edit)
    assert begin() == DEFAULT_CONFIG
    with pytest.raises(UserError, match="differs from this command in --budget"):
        begin(budget=90)
    assert DEFAULT_CONFIG.read_text() == edited


def test_another_study_and_its_audit_are_left_alone():
    main(["init"])
    theirs = DEFAULT_CONFIG.read_text()
    with pytest.raises(UserError, match="is another study"):
        begin()
    Day(Path(), name="day", episodes=1, footage="videos").run("people", checks=["hands"])
    with pytest.raises(UserError, match="holds an audit of another study"):
        begin(name="day", question="gripper")
    assert begin(name="day") == Path("config/day.yaml")
    assert DEFAULT_CONFIG.read_text() == theirs


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["vidoes"], '"vidoes" is neither a folder nor a Hub id'),
        (["videos", "--question", "hand"], "Use gripper or hands"),
        (["videos", "--question", "Is {cup} up?"], "--question: {cup} cannot be filled in"),
        (["videos", "--question", "Is it up?", "--answers", "up"], "--answers: "),
        (["videos", "--answers", "left", "right"], "Write your own --question"),
        (["videos", "--passing", "good"], '--passing: "good" is not among'),
        (["videos", "--max-error", "5"], "--max-error: Input should be less than 1"),
        (["videos", "--name", "a/b"], '--name: "a/b" will not do'),
    ],
)
def test_a_bad_argument_is_named_and_nothing_is_written(capsys, arguments, message):
    assert message in refusal(capsys, "audit", "--question", "hands", *arguments)
    assert [path.name for path in Path().iterdir()] == ["videos"]


def test_a_missing_extra_a_missing_study_and_a_taken_port_are_named_first(capsys, monkeypatch):
    audit = "audit", "videos", "--question", "hands"
    assert "there is no study at config/config.yaml" in refusal(capsys, "label")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Give another --port" in refusal(capsys, *audit, "--port", str(taken.getsockname()[1]))
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert "pip install '.[local]'" in refusal(capsys, *audit)
    assert not Path(".results.work").exists()


def test_the_command_survives_a_closed_terminal_and_ends_with_the_certificate(study, tab):
    write_video(Path("videos/a.mp4"), [picture(n, n % 2) for n in range(12)], fps=1)
    write_study(AuditRequest("videos", "Is the lamp on?", seconds=1, keyframes=1))
    with DEFAULT_CONFIG.open("a") as file:
        file.write(f"probe: {{encoder: {tiny_encoder(study.folder / 'encoder').encoder}}}\n")
    study.config = yaml.safe_load(DEFAULT_CONFIG.read_text())
    study.build("audit_features")
    arguments = "audit", "videos", "--question", "Is the lamp on?", "--seconds", "1", "--keyframes", "1"
    with command(study.folder, *arguments) as (process, address):
        ann = Person(tab(), address, "Ann")
        ann.press("ny"[int(ann.clip()[1]) % 2])
        process.stdout.close()
        os.killpg(process.pid, signal.SIGHUP)
        assert process.wait(timeout=300) == 0
    assert load_audit("audits/main").certificate.cost.judge_answers == 1
    with command(study.folder, *arguments) as (process, address):
        ann = Person(tab(), address, "ann")
        while clip := ann.clip():
            ann.press("ny"[int(clip[1]) % 2])
        ann.page.get_by_role("button", name="Finish").click()
        output, audit = process.communicate(timeout=300)[0], load_audit("audits/main")
    assert process.returncode == 0
    assert audit.certificate.status == "done"
    assert audit.certificate.statement in output
    assert audit.certificate.statement in ann.page.inner_text("body")
    assert list(audit.decisions.final_answer) == ["no", "yes"] * 6
    assert verify_audit(Path("audits/main")).ok


def test_label_keeps_a_studys_label_file_and_stops_cleanly_on_two_ctrl_cs(study, tab):
    write_video(Path("videos/ =a.mp4"), [picture(n, n % 2) for n in range(6)], fps=1)
    study.config |= {
        "dataset": {"source": "videos"},
        "labels": "mine.csv",
        "clips": {"count": 5, "seconds": 1},
    }
    Path("study.yaml").write_text(yaml.safe_dump(study.config))
    study.build("label")
    with command(study.folder, "label", "--configfile", "study.yaml") as (process, address):
        ann = Person(tab(), address, "Ann")
        ann.press("y", "?", "n")
        os.killpg(process.pid, signal.SIGINT)
        ann.page.wait_for_selector("#ending")
        os.killpg(process.pid, signal.SIGINT)
        output = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    assert "2 of 5 labelled" in output
    assert "Traceback" not in output
    assert "The labels are in mine.csv" in ann.page.inner_text("body")
    assert [row["answer"] for row in rows_of(Path("mine.csv"))] == ["yes", "", "no"]
    study.build("keyframes")
    labelled = jsonl(Path(".results.work/footage/study/clips.jsonl"))
    assert sorted((clip["episode"], clip["answer"]) for clip in labelled) == [
        (" =a.mp4", "no"),
        (" =a.mp4", "yes"),
    ]
