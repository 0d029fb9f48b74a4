"""`referee-lab audit` with no question: the manual's way from recordings to a training run."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
import yaml

from referee_lab.cli import console
from referee_lab.cli.main import main
from tests.support.recordings import FEW_STEPS
from tests.support.robot_datasets import read_meta
from tests.support.studies import ROOT, tool_environment

PAGE = ROOT / "docs/recordings-to-training.md"


@pytest.fixture
def audit(study, monkeypatch):
    """Runs the command in the study's folder, with Snakemake started the quick way."""

    def run(arguments, *_):
        study.config = yaml.safe_load((study.folder / arguments[-1]).read_text())
        with suppress(FileNotFoundError):  # It is looked for beside the config that the test writes.
            shutil.copy("config/overrides.csv", study.folder)
        print(study.build(arguments[0]))
        return 0

    study.folder.mkdir(exist_ok=True)
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr(console, "run", run)
    study.missing = ["onnxruntime", "transformers", "lerobot"]
    return lambda *arguments: main(["audit", *map(str, arguments)])


def steps():
    """Yield each command of the page with the lines that it shows, of which "..." stands for any."""
    for block in re.findall(r"```console\n(.*?)```", PAGE.read_text(), re.DOTALL):
        for command, *shown in (step.splitlines() for step in block.split("$ ")[1:]):
            yield command, [line for line in shown if line != "..."]


def test_each_command_prints_what_the_page_shows_and_the_last_one_trains(audit, study, capsys):
    (study.folder / "examples").symlink_to(ROOT / "examples")
    programs = [Path(sys.executable).parent, tool_environment("lerobot") / "bin", os.environ["PATH"]]
    environment = {"PATH": os.pathsep.join(map(str, programs)), "HF_HOME": "hf", "HF_HUB_OFFLINE": "1"}
    printed = []
    for command, shown in steps():
        if command.startswith("referee-lab audit "):
            assert audit(*command.split()[2:]) == 0
            said = capsys.readouterr().out
        else:
            if command.startswith("lerobot-train"):
                assert f"  {command}" in printed
                command = f"{command.replace('/home/you', str(study.folder))} {FEW_STEPS}"
            said = subprocess.check_output(
                command, shell=True, env=environment, text=True, stderr=subprocess.STDOUT
            )
        printed = said.replace(str(study.folder), "/home/you").splitlines()
        assert [line for line in printed if line in shown] == shown, said
    assert "End of training" in said

    record = read_meta(study.folder / "clean", "referee-lab.json")
    trimmed = record["source_episodes"].index(11)
    assert record["source_frames"][trimmed]["first_frame"] == 10
    before, after = (pd.read_parquet(study.folder / name / "data") for name in ("recordings", "clean"))
    kept = after.query("episode_index == @trimmed")
    assert list(kept["action"].iloc[0]) == list(before.query("episode_index == 11")["action"].iloc[10])

    audit("recordings")  # No job has to run, and the results are said again.
    assert "Over all the footage, 22 of 28 episodes pass." in capsys.readouterr().out
