"""`referee-lab audit` with no question, from a rig's footage to a trimmed export."""

import json
import shutil

import av
import numpy as np
import pandas as pd
import pytest
import yaml

from referee_lab.cli import console
from referee_lab.cli.main import main
from tests.support.robot_datasets import read_meta
from tests.support.studies import SAMPLE
from tests.support.videos import write_video


@pytest.fixture
def audit(study, monkeypatch):
    """Runs the command in the study's folder, with Snakemake started the quick way."""

    def run(arguments, *_):
        study.config = yaml.safe_load((study.folder / arguments[-1]).read_text())
        study.build(arguments[0])
        return 0

    study.folder.mkdir(exist_ok=True)
    monkeypatch.chdir(study.folder)
    monkeypatch.setattr(console, "run", run)
    study.missing = ["onnxruntime", "transformers", "lerobot"]
    return lambda *arguments: main(["audit", *map(str, arguments)])


def test_dark_ends_are_trimmed_off_and_a_dark_middle_drops_its_episode(study, audit, capsys):
    source = shutil.copytree(SAMPLE, study.folder / "robot")
    [video] = source.rglob("*.mp4")
    fps, listed = read_meta(source, "info.json")["fps"], pd.read_parquet(source / "meta/episodes")
    frames, starts = (
        [np.asarray(f.to_image()) for f in av.open(str(video)).decode()],
        listed["dataset_from_index"],
    )
    for first in (starts[0], starts[1] + fps):
        frames[first : first + fps] = [frame // 20 for frame in frames[first : first + fps]]
    write_video(video, frames, fps=fps, preset="ultrafast")

    assert audit("robot", "--seconds", "1", "--export", "clean", "--trim") == 0
    record = json.loads((study.folder / "clean/meta/referee-lab.json").read_text())
    assert record["source_episodes"][:2] == [0, 2]
    assert record["source_frames"][0] == {"first_frame": fps, "last_frame": listed["length"][0] - 1}
    before, after = (pd.read_parquet(folder / "data") for folder in (source, study.folder / "clean"))
    assert list(after["action"][0]) == list(before["action"][fps])
    assert list(after["timestamp"][:2]) == pytest.approx([0, 1 / fps])

    audit("robot", "--seconds", "1")
    assert "26 of 28 episodes pass" in capsys.readouterr().out
