"""Ways in which a sample can mislead `route`. In each, the promise holds or is withdrawn."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from referee_lab.config import Route
from referee_lab.footage.clips.clip import Clip
from referee_lab.routing.certify import choose_and_certify
from referee_lab.routing.labelling_design import Labelling, is_like_a_routed_clip, merge_copies
from referee_lab.routing.learn_then_test import certify
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.signals import Signals
from tests.support.videos import numbered, write_video

TRIALS = 100
ALLOWED = stats.binom.ppf(0.99, TRIALS, 0.05)
BY_MODEL, BY_FILE = Labelling("model:big"), Labelling("file:labels.csv")
CLIP = Clip("c", "a", "video", 0, 2, [0], None, ["frame"], [1], 0, 0, 60, 30, "a", "hash")


def choose(wrong, sizes, labelling):
    """One clip of each episode, and a score that tells nothing."""
    answers = np.arange(len(wrong)) % 2
    signals = Signals(2, np.zeros((len(wrong), 2)), answers)
    return choose_and_certify(signals, answers ^ wrong, range(len(wrong)), sizes, Route(), labelling)


def test_labels_that_are_all_one_answer_certify_nothing():
    always_yes, sizes = np.zeros(600, int), np.ones(600, int)
    signals = Signals(2, np.zeros((600, 2)), always_yes)
    choice = choose_and_certify(signals, always_yes, range(600), sizes, Route(), BY_FILE)
    assert (choice.threshold, choice.promise) == (None, None)
    assert "Every label is the same answer" in choice.note
    assert choose(np.zeros(600, bool), sizes, BY_FILE).promise


def risks(lengths, shares, error_rates, sampled, episodes, labelling):
    """Of each router that was certified, the true error among the clips that it accepts."""
    rng, found = np.random.default_rng(0), []
    lengths, shares, error_rates = map(np.array, (lengths, shares, error_rates))
    for _ in range(TRIALS):
        kinds = rng.choice(len(lengths), episodes, p=np.array(sampled) / sum(sampled))
        choice = choose(rng.random(episodes) < error_rates[kinds], lengths[kinds], labelling)
        if choice.promise:
            found.append(np.average(error_rates, weights=shares * np.minimum(lengths, choice.episode_cap)))
    return np.array(found)


def test_clips_sampled_evenly_from_unequal_episodes_are_not_weighted_by_length_twice():
    """Half of all clips are in short episodes, and 12% of those are wrong."""
    design = [1, 10], [10, 1], [0.12, 0.0], [1, 1], 600
    assert (risks(*design, BY_FILE) > 0.05).sum() <= ALLOWED < (risks(*design, BY_MODEL) > 0.05).sum()


@pytest.mark.parametrize("sampled", [[1, 1], [1, 10]], ids=["by episode", "by clip"])
def test_a_good_referee_is_still_certified_however_a_file_was_sampled(sampled):
    assert len(risks([1, 10], [1, 1], [0.002, 0.002], sampled, 1000, BY_FILE)) > 0.6 * TRIALS


def test_long_episodes_that_the_sample_missed_are_capped():
    """One episode in 300 is 200 times as long, and always wrong: two clips in five."""
    found = risks([2, 400], [299, 1], [0.0, 1.0], [299, 1], 200, BY_MODEL)
    assert len(found) > TRIALS / 2
    assert (found > 0.05).sum() <= ALLOWED


def test_clips_that_the_labeller_skipped_count_as_errors():
    rng, certified = np.random.default_rng(1), 0
    for _ in range(TRIALS):
        skipped = [f"hard {n}" for n in rng.integers(10**9, size=rng.binomial(300, 0.08))]
        labelled = 300 - len(skipped)
        choice = choose(np.zeros(labelled, bool), np.ones(labelled, int), replace(BY_FILE, skipped=skipped))
        certified += choice.promise is not None
    assert certified <= ALLOWED
    assert "count as errors" in choice.note
    assert choose(np.zeros(labelled, bool), np.ones(labelled, int), BY_FILE).promise


@pytest.mark.parametrize("first", [20, 58, 100])
def test_adding_as_many_rows_as_advised_until_it_passes_is_still_one_test(first):
    rng, passed, trials = np.random.default_rng(2), 0, 1000
    for _ in range(trials):
        errors, rows = rng.random(5000) < 0.0501, first
        while (outcome := certify(np.zeros(rows), errors[:rows], 0.05, 0.95)).more_groups:
            rows += outcome.more_groups
        passed += outcome.threshold is not None
    assert passed <= stats.binom.ppf(0.99, trials, 0.05)


@pytest.mark.parametrize(
    ("start", "end", "episode_seconds", "episode_clips", "alike"),
    [(0, 2, 60, 30, True), (58, 60.9, 60.9, 30, True), (0, 0.4, 0.4, 1, True), (0, 20, 60, 30, False),
     (0, 0.2, 60, 30, False)],
)  # fmt: skip
def test_only_spans_that_route_could_cut_support_a_promise(start, end, episode_seconds, episode_clips, alike):
    clip = replace(CLIP, start=start, end=end, episode_seconds=episode_seconds, episode_clips=episode_clips)
    assert is_like_a_routed_clip(clip, 2) == alike
    choice = choose(np.zeros(200, bool), np.ones(200, int), replace(BY_FILE, unlike_routed=not alike))
    assert bool(choice.promise) == alike
    assert ("much longer or shorter" in (choice.note or "")) != alike


def test_copies_of_a_video_are_one_episode_and_a_shards_episodes_are_not():
    clips = [
        CLIP,
        replace(CLIP, episode="b", source_file="b", sha256=["later frame"]),
        replace(CLIP, episode="c", source_file="c", source_hash="remuxed", sha256=["later frame"]),
        replace(CLIP, episode=0, source_file="shard", source_hash="s", sha256=["0"]),
        replace(CLIP, episode=1, source_file="shard", source_hash="s", sha256=["1"]),
    ]
    assert merge_copies(clips) == ["a", "a", "a", 0, 1]


def test_a_router_of_the_first_format_applies_with_no_promise():
    router = RouterFile(format=1, max_error=0.05, confidence=0.95, promise="5%", label_source="", made_for={})
    promise, reason = router.promise_for([])
    assert promise is None
    assert "still applies" in reason
    assert router.model_copy(update={"format": 2}).promise_for([]) == ("5%", None)


def test_a_persons_answer_is_final_and_the_decision_stays_the_routers(study, server):
    for name in "ab":
        write_video(study.folder / f"videos/{name}.mp4", [numbered(ord(name) + n) for n in range(12)], fps=2)
    rows = ["a.mp4,0,2,no", "a.mp4,2,4,no", "b.mp4,0,6,no", "b.mp4,4,6,"]
    (study.folder / "labels.csv").write_text("\n".join(["episode,start,end,answer", *rows]))
    study.config |= {
        "dataset": {"source": "videos"},
        "labels": "labels.csv",
        "escalate_to": "big",
        "batches": 1,
    }
    server.script = lambda call, seed: "Yes"
    output = study.build("route")
    assert "1 sampled clip got no label" in output
    assert "1 span much longer" in output
    assert "`audit` target" in output
    assert [row["final_answer"] for row in study.table("decisions.csv")] == ["no", "no", *["yes"] * 4]

    (study.folder / "reviewed.csv").write_text("episode,start,end,answer\na.mp4,2,4,yes\nb.mp4,2,4,no")
    study.build("verdicts")
    decisions = study.table("decisions.csv")
    assert [row["final_answer"] for row in decisions] == ["no", "yes", "yes", "yes", "no", "yes"]
    assert {row["decision"] for row in decisions} == {"escalate"}
    review = (study.results / "review.html").read_text()
    assert "(3 of 6)" in review
    assert '"filed": [{' in review
    assert [row["passing"] for row in study.table("failed_episodes.csv")] == ["2", "2"]
    assert json.loads((study.results / "router.json").read_text())["format"] == 3

    (study.folder / "reviewed.csv").write_text("episode,start,end,answer\na.mp4,2,6,yes")
    assert "row 2: no clip of a.mp4 has that start and end" in study.build("route", fails=True)
