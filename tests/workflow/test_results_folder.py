"""The user's own files stay, and outdated outputs are named and never packed."""

import random
import shutil

import pytest

from referee_lab.provenance.verify import verify
from tests.support.own_footage import correct_a_label, film, packed, touch_the_footage
from tests.support.studies import ROOT


@pytest.mark.parametrize("name", ["report.html", "README.md", "config.json", "runs/hands_visible/ref.jsonl"])
def test_a_users_file_under_one_of_our_names_is_refused_before_any_call(own, server, name):
    (own.results / name).parent.mkdir(parents=True)
    (own.results / name).write_text("mine")
    assert f"holds {name}, which referee-lab did not write" in own.build(fails=True)
    assert own.hashes().keys() == {name}
    assert (own.results / name).read_text() == "mine"
    assert not server.calls


def test_a_users_folder_in_place_of_our_results_is_not_taken_for_them(own):
    own.build("gold")
    shutil.rmtree(own.results)
    own.results.mkdir()
    (own.results / "gold.csv").write_text("mine")
    assert "holds gold.csv" in own.build(fails=True)


def test_the_results_folder_of_a_fresh_checkout_is_ours(own):
    own.results.mkdir()
    shutil.copy(ROOT / "results/README.md", own.results)
    own.build()
    assert verify(own.results).ok
    assert own.json("seal.json")["not_ours"] == []
    assert (own.results / "README.md").read_bytes() == (ROOT / "results/README.md").read_bytes()


def test_other_files_are_named_left_alone_and_never_packed(own):
    own.results.mkdir()
    (own.results / ".env").write_text("KEY=1")
    assert "Not ours, so left alone and not sealed in results: .env" in own.build("archive")
    [archive] = own.folder.glob("archives/*")
    assert ".env" not in packed(archive)
    assert verify(archive).ok
    assert verify(own.results).not_covered == [".env"]


def test_a_second_archive_follows_the_labels_and_never_replaces_the_first(own):
    own.build("route", "archive")
    [first] = own.folder.glob("archives/*")
    content = first.read_bytes()
    first.unlink()
    own.build("archive")
    assert own.ran == ["archive"]
    assert first.read_bytes() == content
    assert "decisions.csv" in packed(first)

    own.config["route"] = {"max_error": 0.2}
    assert "decisions.csv" in own.build("archive").partition("Outdated in results")[2]
    [second] = set(own.folder.glob("archives/*")) - {first}
    assert second.name.startswith(first.stem)
    assert "decisions.csv" not in packed(second)
    assert first.read_bytes() == content
    assert (own.results / "decisions.csv").exists()

    correct_a_label(own, random.Random(0))
    own.build("archive")
    assert (own.folder / "archives" / f"{own.json('study.json')['content_id']}.zip") not in (first, second)


def test_only_a_change_to_the_footage_or_the_router_outdates_the_decisions(own):
    own.build("all", "route")
    assert "decisions.csv" in (own.results / "SHA256SUMS").read_text()
    touch_the_footage(own, random.Random(1))
    own.build("all", "route")
    assert own.ran == []
    own.config["candidates"] = ["cand", "big"]
    own.build()
    assert own.json("seal.json")["outdated"] == []
    before = (own.results / "decisions.csv").read_bytes()
    film(own.folder, 3, 7)
    own.build()
    assert "decisions.csv" in own.json("seal.json")["outdated"]
    assert (own.results / "decisions.csv").read_bytes() == before


def test_a_folder_from_the_first_release_is_taken_over_but_for_the_users_files(study):
    shutil.unpack_archive(ROOT / "tests/formats/v1/archive.zip", study.results)
    for name in ("notes.txt", "runs/mine/a.jsonl", "workflow/mine.smk", "environments/hands_visible/mine.py"):
        (study.results / name).parent.mkdir(exist_ok=True)
        (study.results / name).write_text("mine")
    study.config["clips"] = {"count": 4, "keyframes": 1}
    study.build()
    assert len(study.json("seal.json")["not_ours"]) == 4
    assert study.json("seal.json")["outdated"] == []
    assert not (study.results / "runs/route_call").exists()
    assert verify(study.results).ok
