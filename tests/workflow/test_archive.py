import json
import shutil
import subprocess
import zipfile

import pytest
from rocrate.rocrate import ROCrate

from referee_lab import load_audit
from referee_lab.cli.main import main
from referee_lab.routing.router_file import read_router
from referee_lab.storage.checksums import every_file, write_sums
from referee_lab.storage.files import file_sha256
from tests.support.studies import ROOT, SAMPLE, StudyFolder


@pytest.fixture
def results(finished, tmp_path):
    return shutil.copytree(finished.results, tmp_path / "results")


def verified(path, capsys):
    status = main(["verify", str(path)])
    return status, capsys.readouterr().out


def test_sha256sum_accepts_a_seal_that_lists_every_file(finished):
    checked = subprocess.run(
        ["sha256sum", "-c", "SHA256SUMS"], cwd=finished.results, capture_output=True, text=True, check=True
    )
    assert {line.removesuffix(": OK") for line in checked.stdout.splitlines()} == finished.hashes().keys() - {
        "SHA256SUMS"
    }
    assert (finished.results / "README.md").read_text() == (ROOT / "results/README.md").read_text()


def test_the_crate_says_what_made_gold_from_what(finished):
    crate, content_id = ROCrate(finished.results), finished.json("study.json")["content_id"]
    gold = crate.get("#gold")
    assert [f.id for f in gold["result"]] == ["gold.csv"]
    assert [f.id for f in gold["object"] if f.id.startswith("runs/")] == ["runs/hands_visible/ref.jsonl"]
    assert {p["name"]: p["value"] for p in crate.get("#ask/hands_visible/ref")["additionalProperty"]}[
        "temperature"
    ] == "0.7"
    assert [shard["sha256"] for shard in crate.get("#footage")["hasPart"]] == [
        file_sha256(f) for f in SAMPLE.rglob("*.mp4")
    ]
    assert crate.mainEntity["programmingLanguage"]["name"] == "Snakemake"
    assert all(program.get("url") for program in crate.get_by_type("SoftwareApplication"))
    for citing in ("report.html", "environments/escalation_router/README.md", "ro-crate-metadata.json"):
        assert content_id in (finished.results / citing).read_text()


def test_verify_names_each_changed_and_missing_file(results, capsys):
    assert verified(results, capsys)[0] == 0
    (results / "report.html").write_text("edited")
    (results / "routers.csv").unlink()
    status, output = verified(results, capsys)
    assert status == 1
    assert output.splitlines()[:2] == ["changed: report.html", "missing: routers.csv"]


def test_a_new_file_is_not_covered_in_a_folder_and_fails_an_archive(results, tmp_path, capsys):
    (results / "note.txt").touch()
    status, output = verified(results, capsys)
    assert status == 0
    assert "Not covered by the seal: note.txt" in output
    status, output = verified(shutil.make_archive(tmp_path / "packed", "zip", results), capsys)
    assert (status, output.splitlines()[0]) == (1, "extra: note.txt")


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("gold.csv", ",hard,", ",easy,", "gold.csv, row"),
        ("baselines.csv", "cand,0.", "cand,0.99", "baselines.csv, row 2: accuracy"),
        ("runs/hands_visible/ref.jsonl", '"reply": "Yes."', '"reply": "Yes!"', "content id"),
    ],
)
def test_a_forgery_with_a_fresh_seal_is_caught(results, capsys, name, old, new, named):
    (results / name).write_text((results / name).read_text().replace(old, new, 1))
    write_sums(
        results, {file: file_sha256(results / file) for file in every_file(results) if file != "SHA256SUMS"}
    )
    status, output = verified(results, capsys)
    assert status == 1
    assert named in output
    assert "changed:" not in output


def test_a_run_to_another_target_leaves_the_seal_alone_until_seal_renews_it(again, capsys):
    sums = (again.results / "SHA256SUMS").read_bytes()
    again.config["referee"]["repeats"] = 3
    again.build("gold")
    assert (again.results / "SHA256SUMS").read_bytes() == sums
    status, output = verified(again.results, capsys)
    assert status == 1
    assert "changed: gold.csv" in output
    again.build("seal")
    status, output = verified(again.results, capsys)
    assert status == 0
    assert "follow from the raw replies" in output


def test_a_colleague_adds_a_candidate_to_an_archive_without_the_referee(again, server, tmp_path, capsys):
    again.build("archive")
    [archive] = (again.folder / "archives").iterdir()
    assert archive.name == again.json("study.json")["content_id"] + ".zip"
    colleague = StudyFolder(
        tmp_path / "colleague", server.url, clips=again.config["clips"], candidates=["cand", "big"]
    )
    colleague.config["models"]["ref"]["url"] = "http://127.0.0.1:1/v1"
    assert main(["seed", str(archive), "--cache", str(colleague.folder / ".cache/referee-lab")]) == 0
    colleague.build("baselines")
    assert {call.model for call, _ in server.take()} == {"big"}
    assert colleague.table("gold.csv") == again.table("gold.csv")


@pytest.mark.parametrize(
    ("name", "mode", "size", "message"),
    [
        ("../escaped", 0o100644, 1, "leads outside"),
        ("/absolute", 0o100644, 1, "leads outside"),
        ("link", 0o120777, 1, "leads outside"),
        ("bomb", 0o100644, 150_000_000, "expands more than"),
    ],
)
def test_a_hostile_archive_is_refused_and_writes_nothing(tmp_path, capsys, name, mode, size, message):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        entry = zipfile.ZipInfo(name)
        entry.external_attr = mode << 16
        archive.writestr(entry, bytes(size), zipfile.ZIP_DEFLATED)
    with pytest.raises(SystemExit):
        main(["seed", str(tmp_path / "a.zip"), "--cache", str(tmp_path / "cache")])
    assert message in capsys.readouterr().err
    assert every_file(tmp_path) == ["a.zip"]


def test_a_later_format_is_refused_with_advice_to_upgrade(results, capsys):
    (results / "study.json").write_text(
        json.dumps(json.loads((results / "study.json").read_text()) | {"format": 99})
    )
    with pytest.raises(SystemExit):
        main(["verify", str(results)])
    assert "Upgrade" in capsys.readouterr().err


@pytest.mark.parametrize("version", [1, 2])
def test_every_released_format_still_opens(version, tmp_path, capsys):
    """The files in tests/formats are as their release wrote them. Never make them again."""
    folder = ROOT / "tests/formats" / f"v{version}"
    assert verified(folder / "archive.zip", capsys)[0] == 0
    main(["seed", str(folder / "archive.zip"), "--cache", str(tmp_path / "empty")])
    assert "Added 20 replies" in capsys.readouterr().out
    shutil.unpack_archive(ROOT / "tests/formats/v1/cache.zip", tmp_path / "cache")
    main(["seed", str(folder / "archive.zip"), "--cache", str(tmp_path / "cache")])
    assert "Added 0 replies" in capsys.readouterr().out
    shutil.unpack_archive(folder / "archive.zip", tmp_path / "results")
    assert read_router(tmp_path / "results/router.json").fitted


def test_an_archive_of_format_3_gives_its_learned_row_again(tmp_path, capsys):
    archive = ROOT / "tests/formats/v3/archive.zip"
    assert verified(archive, capsys)[0] == 0
    main(["seed", str(archive), "--cache", str(tmp_path)])
    assert "Added 45 replies" in capsys.readouterr().out
    main(["compare", str(archive), str(archive), "--json"])
    assert [row["model"] for row in json.loads(capsys.readouterr().out)["models"]][-1] == "learned"


def test_an_archive_of_format_4_gives_its_family_again(tmp_path, capsys):
    archive = ROOT / "tests/formats/v4/archive.zip"
    assert verified(archive, capsys)[0] == 0
    main(["seed", str(archive), "--cache", str(tmp_path)])
    assert "Added 72 replies" in capsys.readouterr().out
    main(["compare", str(archive), str(archive), "--json"])
    pairs = [(pair["question"], pair["referee"]) for pair in json.loads(capsys.readouterr().out)["pairs"]]
    assert pairs == [(question, referee) for question in ("lit", "still") for referee in ("ref", "big")]


@pytest.mark.parametrize("name", ["plain", "missed", "budget", "learned"])
def test_every_released_audit_still_verifies_and_loads(name, tmp_path, capsys):
    shutil.unpack_archive(ROOT / "tests/formats/audit-1/audits.zip", tmp_path)
    assert verified(tmp_path / name, capsys)[0] == 0
    assert (load_audit(tmp_path / name).decisions["decided_by"] == "referee").any()


def test_a_released_router_still_decides(study, tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/v1/archive.zip", tmp_path / "theirs")
    stored = json.loads((tmp_path / "theirs/router.json").read_text())
    (tmp_path / "router.json").write_text(json.dumps(stored | {"threshold": 0.3}))
    route = {"router": str(tmp_path / "router.json"), "clips_per_episode": None}
    study.config |= {"clips": {"keyframes": 1}, "route": route, "batches": 1}
    study.build("route")
    decided = {(row["decision"], float(row["score"]) <= 0.3) for row in study.table("decisions.csv")}
    assert decided == {("accept", True), ("escalate", False)}


def test_a_released_cache_still_spares_the_calls_of_its_study(study, server):
    shutil.unpack_archive(ROOT / "tests/formats/v1/cache.zip", study.folder / ".cache/referee-lab")
    study.config |= {"clips": {"count": 5, "keyframes": 1}, "route": {}}
    study.build("candidates")
    assert not server.take()
