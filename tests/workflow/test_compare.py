"""`compare`, the archive that a change leaves behind, and `init --from`."""

import json
import shutil

import pytest
import yaml

from referee_lab.cli.main import main
from referee_lab.provenance.verify import verify
from tests.support.own_footage import film
from tests.support.studies import ROOT, SAMPLE, StudyFolder


def compared(capsys, a, b):
    assert main(["compare", str(a), str(b), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit):
        main(list(map(str, arguments)))
    return capsys.readouterr().err


def from_archive(archive, folder, *flags):
    assert main(["init", str(folder), "--from", str(archive), *map(str, flags)]) == 0
    study = StudyFolder(folder, None)
    study.config = yaml.safe_load((folder / "config/config.yaml").read_text())
    return study


def test_a_change_of_model_archives_the_old_results_once_and_compare_says_what_it_did(
    again, finished, server, capsys
):
    again.config["models"]["ref"]["revision"] = "2"
    server.script = lambda call, seed: "Who knows?"
    archive = again.folder / f"archives/{finished.json('study.json')['content_id']}.zip"
    assert f"The earlier results are in archives/{archive.name}" in again.build("referee")
    again.build()
    assert list(again.folder.glob("archives/*")) == [archive]
    assert verify(archive).content_id == archive.stem

    found = compared(capsys, archive, again.results)
    easy = [row["id"] for row in finished.table("gold.csv") if row["gold"] == "easy"]
    assert found["settings"] == [{"key": "models.ref.revision", "a": None, "b": "2"}]
    assert (found["shared_clips"], found["gold_changed"]) == (20, len(easy))
    referee, candidate = found["models"]
    right = sum(int(row["correct"]) for row in finished.table("gold.csv")) / 40
    assert (referee["a"], referee["b"], referee["difference"]) == pytest.approx((right, 0, -right))
    assert referee["low"] < referee["difference"] < referee["high"] < 0
    stated = [float(study.table("baselines.csv")[0]["accuracy"]) for study in (finished, again)]
    assert [candidate["a"], candidate["b"]] == pytest.approx(stated)
    assert main(["compare", str(archive), str(again.results)]) == 0
    assert f"Gold changed on {len(easy)} of 20 shared clips" in capsys.readouterr().out
    assert main(["compare", str(archive), str(archive)]) == 0
    assert "+0.0 (the same in every episode)" in capsys.readouterr().out


@pytest.mark.parametrize("released", ["v1", "v2"])
def test_an_archive_of_any_format_compares_and_runs_again_with_no_server(released, tmp_path, capsys):
    archive = ROOT / "tests/formats" / released / "archive.zip"
    study = from_archive(archive, tmp_path / "again", "--source", SAMPLE)
    study.build("seal")
    assert study.json("study.json")["content_id"] == verify(archive).content_id
    capsys.readouterr()
    found = compared(capsys, archive, study.results)
    assert found["gold_changed"] == 0
    assert {row["difference"] for row in found["models"]} == {0}


def test_an_archive_with_a_training_split_runs_again(trained, tmp_path):
    study = from_archive(next(trained.folder.glob("archives/*")), tmp_path / "again", "--source", SAMPLE)
    study.config["probe"] = trained.config["probe"]
    study.build("environments")
    assert study.json("study.json")["content_id"] == trained.json("study.json")["content_id"]


def test_labels_come_with_the_archive_and_other_footage_is_named(own, finished, tmp_path, capsys):
    own.build("archive")
    [archive], videos = (
        own.folder.glob("archives/*"),
        shutil.copytree(own.folder / "videos", tmp_path / "moved"),
    )
    study = from_archive(archive, tmp_path / "again", "--source", videos)
    study.build()
    assert study.json("study.json")["content_id"] == archive.stem

    assert "have no clip in common" in refusal(capsys, "compare", archive, finished.results)
    assert "Give its path with --source" in refusal(capsys, "init", tmp_path / "other", "--from", archive)
    film(own.folder, 1, 7)
    said = refusal(capsys, "init", tmp_path / "other", "--from", archive, "--source", own.folder / "videos")
    assert "videos/1.mp4 differs" in said
    assert not (tmp_path / "other").exists()
