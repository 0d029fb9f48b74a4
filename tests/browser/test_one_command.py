"""`referee-lab audit` and `referee-lab label`, from their arguments to their results."""

import os
import signal
from pathlib import Path

import pytest
import yaml

from referee_lab import load_audit
from referee_lab.audit.verify import verify_audit
from referee_lab.cli.audit_request import KEYS, AskedQuestion, AuditRequest
from referee_lab.cli.audit_study import write_study
from referee_lab.pipeline.study_file import DEFAULT_CONFIG
from tests.support.app import Person, command
from tests.support.audits import rows_of
from tests.support.encoders import picture, tiny_encoder
from tests.support.studies import jsonl
from tests.support.videos import write_video


@pytest.fixture(autouse=True)
def here(study, monkeypatch):
    (study.folder / "videos").mkdir(parents=True)
    monkeypatch.chdir(study.folder)


def test_the_command_survives_a_closed_terminal_and_ends_with_the_certificate(study, tab):
    write_video(Path("videos/a.mp4"), [picture(n, n % 2) for n in range(12)], fps=1)
    options = {
        "folder": "videos",
        "seconds": 1,
        "keyframes": 1,
        "skip": ["frozen", "blank", "blurred", "dark"],
    }
    write_study(
        AuditRequest(
            dict.fromkeys([*KEYS, "judge"]) | options, [AskedQuestion("Is the lamp on?", passing=["yes"])]
        )
    )
    with DEFAULT_CONFIG.open("a") as file:
        file.write(f"probe: {{encoder: {tiny_encoder(study.folder / 'encoder').encoder}}}\n")
    study.config = yaml.safe_load(DEFAULT_CONFIG.read_text())
    study.build("audit")
    arguments = "audit", "videos", "--question", "Is the lamp on?", "--seconds", "1", "--keyframes", "1"
    arguments += "--skip", ",".join(options["skip"])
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
    assert "`" not in ann.page.inner_text("#ending")
    with ann.page.expect_popup() as report:
        ann.page.get_by_role("link", name="Open the report").click()
    assert report.value.inner_text("#statement") == audit.certificate.statement
    assert list(audit.decisions.query("decided_by != 'measure'").final_answer) == ["no", "yes"] * 6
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
    labelled = jsonl(Path(".results.work/footage/dev-hands-visible/clips.jsonl"))
    assert sorted((clip["episode"], clip["answer"]) for clip in labelled) == [
        (" =a.mp4", "no"),
        (" =a.mp4", "yes"),
    ]
