"""After any edits, any targets equal a clean run, and nothing is lost."""

import random
import re
import shutil

import pytest

from referee_lab.config import Study
from referee_lab.provenance.verify import verify
from tests.support.own_footage import correct_a_label, film, packed, snapshot, touch_the_footage
from tests.support.studies import StudyFolder


def setting(*path_and_choices):
    *path, key, choices = path_and_choices

    def edit(study, rng):
        section = study.config
        for name in path:
            section[name] = section = section.get(name) or {}
        section[key] = rng.choice([choice for choice in choices if choice != section.get(key)])

    edit.key = [*path, key][0]
    return edit


def replace_a_video(study, rng):
    film(study.folder, rng.randrange(3), rng.randrange(3000))


def delete_an_output(study, rng):
    names = ["gold.csv", "routers.csv", "report.html", "decisions.csv", "runs/hands_visible/ref.jsonl"]
    (study.results / rng.choice(names)).unlink(missing_ok=True)


def delete_the_working_folder(study, rng):
    shutil.rmtree(study.folder / ".results.work", ignore_errors=True)


def delete_snakemakes_metadata(study, rng):
    shutil.rmtree(study.folder / ".snakemake", ignore_errors=True)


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
    setting("question", ["hands", {"text": "A claw?"}]),
    setting("labels", [{"model": "big"}, "labels.csv"]),
    setting("labelled_by", ["a rule", "a model"]),
    setting("referee", "repeats", [1, 3]),
    setting("referee", "temperature", [0.5, 1]),
    setting("referee", "max_lost", [0.1, 0.5]),
    setting("candidates", [[], ["big", "cand"]]),
    setting(
        "candidate_prompt", ["For {referee}, easy or hard?", "{question} {keyframes} Is it easy or hard?"]
    ),
    setting("train", [{"count": 4, "share": 0.6}, None]),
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
    delete_snakemakes_metadata,
    keep_a_file_in_the_results,
]
TARGETS = [
    ["results/gold.csv"],
    ["label"],
    ["route"],
    ["results/report.html", "results/failed_episodes.csv"],
    ["archive", "verdicts"],
    ["archive", "verdicts"],
]
SEQUENCES, EDITS_AT_ONCE = 3, 3
SEAL = ("SHA256SUMS", "seal.json", "ro-crate-metadata.json")


def test_the_edits_below_reach_every_section_of_the_config():
    untried = set(Study.key_names()) - {getattr(edit, "key", None) for edit in EDITS}
    assert untried == {"results", "audit"}  # One starts afresh, and the other has tests of its own.


@pytest.mark.parametrize("seed", range(SEQUENCES))
def test_after_any_edits_the_targets_equal_a_clean_run_and_the_users_files_stay(own, tmp_path, seed):
    rng, edits = random.Random(seed), random.Random(0).sample(EDITS, len(EDITS))[seed::SEQUENCES]
    own.config |= {"route": {"max_error": 0.5}, "export": {"passing": ["yes"]}}
    for model in own.config["models"].values():
        model["cost"] = 0
    own.build("all", "verdicts", "label")
    for step in range(0, len(edits), EDITS_AT_ONCE):
        for edit in edits[step : step + EDITS_AT_ONCE]:
            edit(own, rng)
        theirs = {
            n: h for n, h in snapshot(own.folder).items() if re.search(r"^videos|^labels|mine|\.zip", n)
        }
        before = own.hashes()
        targets = rng.choice(TARGETS)
        output = own.build(*targets)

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
        assert {name: got.get(name) for name in wanted} == wanted, (targets, edits[: step + EDITS_AT_ONCE])
        assert theirs.items() <= snapshot(own.folder).items()
        own.build("seal")
        assert verify(own.results).ok
        outdated = tuple(own.json("seal.json")["outdated"])
        assert not [name for name in wanted if name.startswith(outdated)]
        assert all(own.hashes()[name] == before[name] for name in before if name.startswith(outdated))
        for archive in own.folder.glob("*/*.zip"):
            if str(archive.relative_to(own.folder)) not in theirs:
                assert verify(archive).ok
                assert not [name for name in packed(archive) if "mine" in name]
        if "archive" in targets:  # The others hold the results from before the edits.
            archive = own.folder / re.search(r"The archive is (\S+)\.", output)[1]
            assert not [name for name in packed(archive) if name.startswith(outdated)]
