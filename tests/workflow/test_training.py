"""The training split, the learned candidate, and candidates with their own prompts."""

import hashlib
import json
import math
import shutil
from collections import Counter

import pytest

from referee_lab.family.validation.folders import open_pairs
from referee_lab.family.validation.run import failed, validate
from referee_lab.provenance.verify import verify
from referee_lab.storage.checksums import every_file, write_sums
from referee_lab.storage.files import file_sha256, write_jsonl
from tests.support.model_server import by_darkness
from tests.support.own_footage import LABELS


def test_the_splits_share_no_episode_and_the_tables_are_about_dev(trained):
    dev, train = (trained.manifest("escalation_router", split) for split in ("dev", "train"))
    assert (len(dev), len(train)) == (12, 40)
    assert not {row["episode"] for row in dev} & {row["episode"] for row in train}
    assert {row["id"] for row in trained.table("gold.csv")} == {row["id"] for row in dev}
    rows = [(row["model"], row["scored"], row["trained"]) for row in trained.table("baselines.csv")]
    assert rows == [("cand", "12", "False"), ("terse", "12", "False"), ("learned", "12", "True")]
    assert "question only" in {row["router"] for row in trained.table("routers.csv")}


def test_p_easy_and_the_repeats_are_what_the_servers_own_record_gives(trained):
    truth = {tuple(row["sha256"]): row for row in trained.manifest(split="train")}
    stated = {row["id"]: row for row in trained.manifest("escalation_router", "train")}
    right = Counter()
    for call, seed in trained.samples:
        row = truth.get(tuple(hashlib.sha256(frame).hexdigest() for frame in call.frames))
        if row:
            said, logprobs = by_darkness(call, seed)
            right[row["id"]] += said.lower().rstrip(".") == row["answer"]
            tempered = {
                token.strip().lower(): math.exp(value) ** (1 / 0.7) for token, value in logprobs.items()
            }
            expected = (tempered[row["answer"]] / sum(tempered.values())) ** 2
            assert stated[row["id"]]["p_easy"] == pytest.approx(expected, abs=1e-5)
    assert {clip: row["repeats_correct"] for clip, row in stated.items()} == right


def test_a_candidate_with_its_own_prompt_asks_its_model_in_those_words(trained):
    asked = Counter(
        (call.model, "For ref: easy" in call.text) for call, _ in trained.samples if call.is_candidate
    )
    assert asked == {("cand", True): 12, ("cand", False): 12}


def test_more_training_clips_cost_only_themselves_and_are_estimated(trained, server, tmp_path):
    more = trained.copy(tmp_path / "more", server.url)
    more.config["train"]["count"] = 46
    estimate = more.build("estimate")
    assert "46 clips for the training split" in estimate
    assert "ref: 12 calls are not yet cached" in estimate
    more.build("environments")
    assert Counter(call.model for call, _ in server.take()) == {"ref": 12}
    assert more.table("gold.csv") == trained.table("gold.csv")


def test_verify_derives_the_learned_row_from_the_stored_weights(trained, tmp_path):
    results = shutil.copytree(trained.results, tmp_path / "results")
    assert verify(results).ok
    stored = json.loads((results / "learned/learned.json").read_text())
    model = stored["routers"]["hands-visible"]["ref"]["is_hard_if_true"]
    model["bias"] = [bias + 1 for bias in model["bias"]]
    (results / "learned/learned.json").write_text(json.dumps(stored))
    write_sums(
        results, {name: file_sha256(results / name) for name in every_file(results) if name != "SHA256SUMS"}
    )
    assert any("do not follow from its learned weights" in problem for problem in verify(results).unfounded)


@pytest.mark.parametrize("leaked", [("episode",), ("sha256",)])
def test_the_validator_fails_on_an_episode_or_a_frame_in_both_splits(trained, tmp_path, leaked):
    evals = shutil.copytree(trained.results / "environments", tmp_path / "environments")
    rows = trained.manifest(split="train")
    rows[0] |= {key: trained.manifest()[0][key] for key in leaked}
    write_jsonl(evals / "hands_visible/assets/train/manifest.jsonl", rows)
    assert "splits_are_disjoint" in failed(validate(open_pairs(evals))["checks"])


def test_other_footage_leaves_dev_as_it_is_and_loses_its_copies_of_dev(own, server):
    (own.folder / "more").mkdir()
    shutil.copy(own.folder / "videos/0.mp4", own.folder / "more/copy.mp4")
    shutil.move(own.folder / "videos/2.mp4", own.folder / "more/new.mp4")
    (own.folder / "labels.csv").write_text("".join(LABELS.splitlines(keepends=True)[:5]))
    rows = "".join(f"{video}.mp4,1,3,yes\n{video}.mp4,3,4,no\n" for video in ("copy", "new"))
    (own.folder / "more.csv").write_text("episode,start,end,answer\n" + rows)
    own.config["train"] = {"count": 10, "dataset": {"source": "more"}, "labels": "more.csv"}
    assert "left out, as footage that dev holds: 2" in own.build("environments")
    assert {row["episode"] for row in own.manifest()} == {"0.mp4", "1.mp4"}
    assert {row["episode"] for row in own.manifest(split="train")} == {"new.mp4"}


@pytest.mark.parametrize(
    ("labels", "share", "message"),
    [
        (LABELS, 0.001, "none falls to train"),
        (LABELS.replace("no", "yes"), 0.6, 'every clip is labelled "yes"'),
    ],
)
def test_a_split_that_is_of_no_use_is_refused_before_any_call(own, server, labels, share, message):
    (own.folder / "labels.csv").write_text(labels)
    own.config["train"] = {"count": 4, "share": share}
    assert message in own.build("gold", fails=True)
    assert not server.calls
