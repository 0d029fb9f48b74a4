"""No command loses, skips or outdates anything."""

import hashlib
import json
import random
import re
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from referee_lab.cli.console import targets_first
from referee_lab.config import Study
from referee_lab.pipeline.stage import STAGES
from referee_lab.provenance.verify import verify
from tests.support.model_server import Refusal, by_darkness
from tests.support.studies import ROOT, StudyFolder
from tests.support.videos import numbered, write_video

LABELS = "episode,start,end,answer\n" + "".join(
    f"{video}.mp4,{start},{start + 2},{answer}\n"
    for video in range(3)
    for start, answer in ((0, "yes"), (2, "no"))
)


def film(folder, video, first):
    write_video(folder / f"videos/{video}.mp4", [numbered(first + 37 * n) for n in range(8)], fps=2)


@pytest.fixture
def own(study):
    """A study of three videos and a label file, which can also route them."""
    for video in range(3):
        film(study.folder, video, 500 * video)
    (study.folder / "labels.csv").write_text(LABELS)
    study.config |= {
        "dataset": {"source": "videos"},
        "labels": "labels.csv",
        "clips": {"keyframes": 1},
        "escalate_to": "big",
        "batches": 1,
    }
    return study


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def packed(archive):
    with zipfile.ZipFile(archive) as opened:
        return set(opened.namelist())


def setting(*path_and_choices):
    *path, key, choices = path_and_choices

    def edit(study, rng):
        section = study.config
        for name in path:
            section[name] = section = section.get(name) or {}
        section[key] = rng.choice([choice for choice in choices if choice != section.get(key)])

    edit.key = [*path, key][0]
    return edit


def correct_a_label(study, rng):
    lines = (study.folder / "labels.csv").read_text().splitlines()
    place = rng.randrange(1, len(lines))
    lines[place] = re.sub("yes|no", lambda said: "no" if said[0] == "yes" else "yes", lines[place])
    (study.folder / "labels.csv").write_text("\n".join(lines))


def replace_a_video(study, rng):
    film(study.folder, rng.randrange(3), rng.randrange(3000))


def touch_the_footage(study, rng):
    (study.folder / "videos/0.mp4").chmod(rng.choice([0o600, 0o644]))
    (study.folder / "videos/notes.txt").write_text(str(rng.random()))


def delete_an_output(study, rng):
    outputs = [*study.results.glob("*"), *study.results.glob("*/*"), *study.results.glob("**/*.jpg")][:40]
    outputs = [path for path in outputs if not any("mine" in str(p) for p in [path, *path.rglob("*")])]
    for path in rng.sample(sorted(outputs), min(1, len(outputs))):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def delete_the_working_folder(study, rng):
    if (study.results / "SHA256SUMS").exists() and (study.results / "seal.json").exists():
        shutil.rmtree(study.folder / ".results.work")


def keep_a_file_in_the_results(study, rng):
    path = study.results / rng.choice([".mine", "runs/hands_visible/mine.jsonl", "environments/mine/a.py"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("mine")


EDITS = [
    setting("dataset", "attribution", ["Ours", "Theirs"]),
    setting("dataset", "decoder", ["pyav", "auto"]),
    setting("clips", "count", [4, 5]),
    setting("clips", "seconds", [1, 2]),
    setting("clips", "keyframes", [1, 2]),
    setting("clips", "seed", [1, 2]),
    setting("clips", "max_side", [64, 96]),
    setting("question", ["hands", {"name": "claw", "text": "A claw?"}]),
    setting("labels", [{"model": "big"}, "labels.csv"]),
    setting("labelled_by", ["a rule", "a model"]),
    setting("referee", "repeats", [1, 3]),
    setting("referee", "temperature", [0.5, 1]),
    setting("referee", "max_lost", [0.1, 0.5]),
    setting("candidates", [[], ["big", "cand"]]),
    setting(
        "candidate_prompt", ["For {referee}, easy or hard?", "{question} {keyframes} Is it easy or hard?"]
    ),
    setting("precision", [0.1, 0.2]),
    setting("routers", [["agreement"], []]),
    setting("agreement", "samples", [2, 3]),
    setting("probe", "revision", ["a", "b"]),
    setting("escalate_to", ["cand", None]),
    setting("route", "max_error", [0.6, 0.9]),
    setting("route", "confidence", [0.5, 0.6]),
    setting("route", "clips_per_episode", [1, None]),
    setting("export", "passing", [["no"], ["yes", "no"]]),
    setting("export", "min_share", [0.5, 0.1]),
    setting("models", "ref", "revision", ["2", "3"]),
    setting("models", "ref", "cost", [1, 2]),
    setting("models", "big", "cost", [10, 20]),
    setting("models", "cand", "max_tokens", [8, 9]),
    setting("batches", [1, 2]),
    setting("max_cost", [10**6, 10**7]),
    setting("archives", ["shelf", "archives"]),
    setting("audits", ["days", "audits"]),
    setting("cache", ["other-cache", ".cache/referee-lab"]),
    correct_a_label,
    replace_a_video,
    touch_the_footage,
    delete_an_output,
    delete_an_output,
    delete_an_output,
    delete_the_working_folder,
    keep_a_file_in_the_results,
]
SEQUENCES = 3
SEAL = ("SHA256SUMS", "seal.json", "ro-crate-metadata.json")


def test_the_edits_below_reach_every_section_of_the_config():
    untried = Study.model_fields.keys() - {getattr(edit, "key", None) for edit in EDITS}
    assert untried == {"results", "audit"}  # One starts afresh, and the other has tests of its own.


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_after_any_edits_the_targets_equal_a_clean_run_and_the_users_files_stay(own, tmp_path, seed):
    rng, edits = random.Random(seed), random.Random(0).sample(EDITS, len(EDITS))[seed::SEQUENCES]
    own.config["route"] = {"max_error": 0.5}
    own.build("all", "verdicts", "label")
    for step in range(0, len(edits), 2):
        for edit in edits[step : step + 2]:
            edit(own, rng)
        theirs = {
            n: h for n, h in snapshot(own.folder).items() if re.search(r"^videos|^labels|mine|\.zip", n)
        }
        before = own.hashes()
        targets = rng.choice([["gold"], ["label"], ["route"], *[["archive", "verdicts"]] * 3])
        own.build(*targets)

        clean = StudyFolder(tmp_path / f"clean-{step}", None, **own.config)
        for name in (
            "videos",
            "labels.csv",
            ".cache",
            "other-cache",
        ):  # One cache gives one set of latencies.
            clean.folder.mkdir(exist_ok=True)
            if (own.folder / name).exists():
                (clean.folder / name).symlink_to(own.folder / name)
        clean.build(*targets)
        wanted, got = {n: h for n, h in clean.hashes().items() if n not in SEAL}, own.hashes()
        assert {name: got.get(name) for name in wanted} == wanted, (targets, edits[: step + 2])
        assert theirs.items() <= snapshot(own.folder).items() and verify(own.results).ok
        outdated = tuple(own.json("seal.json")["outdated"])
        assert not [name for name in wanted if name.startswith(outdated)]
        assert all(got.get(name) == before[name] for name in before if name.startswith(outdated))
        for archive in own.folder.glob("*/*.zip"):
            if str(archive.relative_to(own.folder)) not in theirs:
                assert not [name for name in packed(archive) if "mine" in name or name.startswith(outdated)]


def test_every_stage_has_a_rule_with_a_docstring():
    rules = "".join(file.read_text() for file in (ROOT / "workflow/rules").glob("*.smk"))
    assert set(re.findall(r'rule (\w+):\n    """', rules)) == {*STAGES, "clips", "ask", "embed"}


def test_planning_only_reads(again):
    again.config["referee"]["repeats"] = 3
    (again.folder / "study.yaml").write_text(yaml.safe_dump(again.config))
    before = {name: known for name, known in snapshot(again.folder).items() if ".snakemake" not in name}
    assert "route_scores" in again.run("--list-rules") and "gold" in again.run("--dry-run")
    assert {
        name: known for name, known in snapshot(again.folder).items() if ".snakemake" not in name
    } == before


@pytest.mark.parametrize("name", ["report.html", "README.md", "config.json", "runs/hands_visible/ref.jsonl"])
def test_a_users_file_under_one_of_our_names_is_refused_before_any_call(own, server, name):
    (own.results / name).parent.mkdir(parents=True)
    (own.results / name).write_text("mine")
    assert f"holds {name}, which referee-lab did not write" in own.build(fails=True)
    assert own.hashes().keys() == {name} and (own.results / name).read_text() == "mine" and not server.calls


def test_a_users_folder_in_place_of_our_results_is_not_taken_for_them(own):
    own.build("gold")
    shutil.rmtree(own.results)
    own.results.mkdir()
    (own.results / "gold.csv").write_text("mine")
    assert "holds gold.csv" in own.build("gold", fails=True)


def test_the_results_folder_of_a_fresh_checkout_is_ours(own):
    own.results.mkdir()
    shutil.copy(ROOT / "results/README.md", own.results)
    own.build()
    assert verify(own.results).ok and own.json("seal.json")["not_ours"] == []
    assert (own.results / "README.md").read_bytes() == (ROOT / "results/README.md").read_bytes()


def test_other_files_are_named_left_alone_and_never_packed(own):
    own.results.mkdir()
    (own.results / ".env").write_text("KEY=1")
    assert "Not ours, so left alone and not sealed in results: .env" in own.build("archive")
    [archive] = own.folder.glob("archives/*")
    assert ".env" not in packed(archive) and verify(archive).ok and verify(own.results).not_ours == [".env"]


def test_a_second_archive_follows_the_labels_and_never_replaces_the_first(own):
    own.build("route", "archive")
    [first] = own.folder.glob("archives/*")
    content = first.read_bytes()
    own.build("archive")
    assert own.ran == []
    first.unlink()
    own.build("archive")
    assert own.ran == ["archive"] and first.read_bytes() == content and "decisions.csv" in packed(first)

    own.config["route"] = {"max_error": 0.2}
    assert "decisions.csv" in own.build("archive").partition("Outdated in results")[2]
    [second] = set(own.folder.glob("archives/*")) - {first}
    assert second.name.startswith(first.stem) and "decisions.csv" not in packed(second)
    assert first.read_bytes() == content and (own.results / "decisions.csv").exists()

    correct_a_label(own, random.Random(0))
    own.build("archive")
    assert (own.folder / "archives" / f"{own.json('study.json')['content_id']}.zip") not in (first, second)


def test_only_a_change_to_the_footage_or_the_router_outdates_the_decisions(own):
    own.build("all", "route")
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


def test_a_changed_cost_reaches_the_report_without_a_call(own, server):
    own.config["models"]["ref"]["cost"], own.config["models"]["big"]["cost"] = 1, 17
    own.build()
    server.take()
    own.config["models"]["big"]["cost"] = 4321
    own.build()
    assert re.search("4,?321", (own.results / "report.html").read_text()) and not server.calls


def test_a_cache_that_takes_no_reply_is_found_before_any_call(own, server):
    (own.folder / ".cache/referee-lab/v1").mkdir(parents=True)
    (own.folder / ".cache/referee-lab/v1/replies").touch()  # Unlike a mode, this stops root too.
    assert "cannot take new replies" in own.build(fails=True) and not server.calls


@pytest.mark.parametrize("model", ["ref", "big"])
def test_a_key_that_fails_in_the_middle_of_route_stops_it_and_the_next_run_goes_on(own, server, model):
    own.config["clips"]["seconds"] = 1
    own.build("routers")
    server.take()

    def script(call, seed):
        answered = sum(earlier.model == model for earlier, _ in server.samples)
        return (
            Refusal(402, "no credit left")
            if call.model == model and answered >= 3
            else by_darkness(call, seed)
        )

    server.script, own.config["models"][model]["concurrency"] = script, 1
    assert "no credit left" in own.build("route", fails=True) and not (own.results / "decisions.csv").exists()
    server.script = by_darkness
    own.build("route")
    asked = [call.clip for call, _ in server.take() if call.model == model]
    assert len(asked) == len(set(asked)) and all(row["final_answer"] for row in own.table("decisions.csv"))


def test_a_bad_key_stops_the_study_unless_it_is_a_candidates(own, server):
    server.script = lambda call, seed: (
        by_darkness(call, seed) if call.model == "ref" else Refusal(401, "who?")
    )
    assert "big cannot run: its server answered HTTP 401: who?" in own.build(
        "baselines", "escalate", fails=True
    )
    assert own.table("baselines.csv")[0]["status"] == "not run"


def test_max_cost_stops_a_run_before_it_is_passed_and_a_higher_one_goes_on(own, server):
    own.config["models"]["ref"]["cost"], own.config["max_cost"] = 2, 15
    assert "Raise max_cost" in own.build("gold", fails=True) and 0 < len(server.samples) <= 7
    own.config["max_cost"] = 36
    own.build("gold")
    assert len(server.samples) == 18


def test_a_folder_from_the_first_release_is_taken_over_but_for_the_users_files(study):
    shutil.unpack_archive(ROOT / "tests/formats/v1/archive.zip", study.results)
    for name in ("notes.txt", "runs/mine/a.jsonl", "workflow/mine.smk", "environments/hands_visible/mine.py"):
        (study.results / name).parent.mkdir(exist_ok=True)
        (study.results / name).write_text("mine")
    study.config["clips"] = {"count": 4, "keyframes": 1}
    study.build()
    assert len(study.json("seal.json")["not_ours"]) == 4 and study.json("seal.json")["outdated"] == []
    assert not (study.results / "runs/route_call").exists() and verify(study.results).ok


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--configfile config/demo.yaml truth", "truth --configfile config/demo.yaml"),
        ("--config a=b route --resources gpu=2 export", "route export --config a=b --resources gpu=2"),
        ("gold --forcerun referee candidates", "gold --forcerun referee candidates"),
    ],
)
def test_a_target_may_follow_any_option(monkeypatch, typed, meant):
    monkeypatch.chdir(ROOT)
    assert targets_first(typed.split()) == meant.split()


def test_the_command_shows_a_line_a_stage_and_seals_whatever_its_targets(own, server):
    def command(*arguments):
        (own.folder / "x.yaml").write_text(json.dumps(own.config))
        tool = [sys.executable, "-m", "referee_lab", "run", "--configfile", "x.yaml", *arguments]
        done = subprocess.run(tool, cwd=own.folder, capture_output=True, text=True, check=False)
        return done.returncode, (done.stdout + done.stderr).splitlines()

    status, lines = command("all", "route", "truth")
    assert status == 0 and len(lines) <= 60 and lines[-1].startswith("Next: ")
    assert {"truth", "referee", "gold", "route", "seal"} <= {line.partition(" ")[0] for line in lines}
    assert "rule gold" in next(own.folder.glob("logs/run-*.log")).read_text()
    assert "decisions.csv" in (own.results / "SHA256SUMS").read_text() and verify(own.results).ok

    (own.results / "report.html").unlink()
    assert command("gold")[0] == 0 and verify(own.results).ok
    own.config["referee"]["repeats"], server.script = 3, lambda call, seed: Refusal(401, "wrong key")
    status, lines = command("route")
    assert status == 1 and len(lines) == 1 and "wrong key" in lines[0]
    assert (own.results / "runs/hands_visible/ref.jsonl").exists()
