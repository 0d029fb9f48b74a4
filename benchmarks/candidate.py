"""The learned candidate on real footage, and what a large training split costs.

REFEREE_LAB_CACHE names a cache to use. With an empty one, SmolVLM-500M answers 860 clips.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import yaml

from benchmarks.datasets import labelled
from benchmarks.measuring import measure, verdict
from benchmarks.studies import fresh, serving, snakemake
from referee_lab.config import Probe
from referee_lab.family.baselines import ceilings
from referee_lab.family.evals import EASY, HARD
from referee_lab.family.gold import Gold
from referee_lab.family.learned import TrainingClips, accuracy_from_the_truth, clip_vector, fit_candidate
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.models.features import Encoder
from referee_lab.provenance.sealed_study import open_study
from referee_lab.stats import auroc, paired_difference, proportion
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import workflow_root
from tests.support.studies import shared_data, tool_environment
from tests.support.verifiers import installed, offline

STUDIES = ("droid-wrist-100", "droid-17", "egohands-400")
_CURVE, _SUBSETS = (25, 50, 100), 20
_FEATURES = 1536
_LARGE = 10_000


def _run(scratch: Path, name: str) -> tuple[Path, Path]:
    """Run one of the studies, and return its results and its cache."""
    text = (workflow_root() / f"benchmarks/studies/learned-{name}.yaml").read_text()
    config = yaml.safe_load(text.replace("../shared/data", str(shared_data(name).parent)))
    cache = Path(os.environ.get("REFEREE_LAB_CACHE", scratch / "candidate/cache")).resolve()
    folder = fresh(scratch / "candidate" / name)
    snakemake(folder, config | {"cache": str(cache)})
    return folder / config["results"], cache


def read_split(results: Path, cache: Path, split: str) -> TrainingClips:
    """Read a split as a user of the evals would, with the features that the study cached."""
    precision = read_json(results / "learned/learned.json")["encoder"]["precision"]
    with open_study(results) as study, Encoder(Probe(), cache, precision) as encoder:
        sealed, rows = study.split(split), {row["id"]: row for row in study.manifest("router", split)}
        clips, truth = [rows[gold.id] for gold in sealed.gold], sealed.by_clip("answer")
        return TrainingClips(
            features=np.array([clip_vector(encoder.grids(clip["sha256"], list)) for clip in clips]),
            episodes=[clip["episode"] for clip in clips],
            truth=[truth[clip["id"]] for clip in clips],
            gold=sealed.gold,
            p_easy=[clip["p_easy"] for clip in clips],
        )


def subset(clips: TrainingClips, rows: Sequence[int]) -> TrainingClips:
    return TrainingClips(
        features=clips.features[rows],
        episodes=[clips.episodes[row] for row in rows],
        truth=[clips.truth[row] for row in rows],
        gold=[clips.gold[row] for row in rows],
        p_easy=[clips.p_easy[row] for row in rows],
    )


def _scores(train: TrainingClips, dev: TrainingClips) -> Iterator[str]:
    easy = np.array([gold.gold == EASY for gold in dev.gold])

    def chances(fitted_on: TrainingClips) -> np.ndarray:
        return fit_candidate(fitted_on, ["yes", "no"]).chance_of_easy(dev.features)

    predicted, bounds = chances(train), ceilings(dev.gold)
    hits = (predicted > 0.5) == easy
    learned = proportion(hits, dev.episodes)
    taught = [(truth, gold.gold) for truth, gold in zip(train.truth, train.gold, strict=True)]
    rule_hits = [
        accuracy_from_the_truth(taught, [(truth, gold.gold)])
        for truth, gold in zip(dev.truth, dev.gold, strict=True)
    ]
    rule, gain = float(np.mean(rule_hits)), paired_difference(rule_hits, hits, dev.episodes)
    yield (
        f"{len(train.gold)} training clips of {len(set(train.episodes))} episodes, {len(easy)} scored of "
        f"{len(set(dev.episodes))}: learned {learned.value:.1%} ({learned.low:.1%} to {learned.high:.1%}), "
        f"AUROC {auroc(predicted, easy):.2f}; constant {bounds.constant_accuracy:.1%}; knowing the truth "
        f"{rule:.1%}; noise ceiling {bounds.noise_ceiling:.1%}"
    )
    yield f"over knowing the truth: {gain.value:+.1%} ({gain.low:+.1%} to {gain.high:+.1%})"
    rng = np.random.default_rng(0)
    for size in _CURVE:
        drawn = (rng.permutation(len(train.gold))[:size].tolist() for _ in range(_SUBSETS))
        accuracy = np.mean([(chances(subset(train, rows)) > 0.5) == easy for rows in drawn])
        yield f"with {size} training clips: {accuracy:.1%}"
    yield verdict("its interval lies above the constant", (learned.low or 0) > bounds.constant_accuracy)
    aim = rule + ((bounds.noise_ceiling or 1) - rule) / 3
    yield verdict(f"a third of the way from the rule to the ceiling is {aim:.1%}", learned.value >= aim)


def on_real_footage(scratch: Path) -> Iterator[str]:
    """Accuracy on held-out episodes, with SmolVLM-500M as the referee, and a learning curve."""
    for name in STUDIES:
        results, cache = _run(scratch, name)
        train, dev = (read_split(results, cache, split) for split in (TRAIN, DEV))
        yield from (f"{name}: {line}" for line in _scores(train, dev))


def _seconds_to_fit(clips: int) -> float:
    rng = np.random.default_rng(0)
    train = TrainingClips(
        features=rng.normal(size=(clips, _FEATURES)),
        episodes=(np.arange(clips) // 10).tolist(),
        truth=rng.choice(["yes", "no"], clips).tolist(),
        gold=[Gold(str(clip), HARD, 2, 1, 0) for clip in range(clips)],
        p_easy=rng.random(clips).tolist(),
    )
    began = time.process_time()
    fit_candidate(train, ["yes", "no"])
    return time.process_time() - began


def large_split(scratch: Path) -> Iterator[str]:
    """Fit on 1,000 made-up clips. Then build, install and load an eval with 10,000 training clips."""
    seconds = _seconds_to_fit(1000)
    yield verdict(f"fitting 1,000 clips takes {seconds:.1f} CPU s, against 60", seconds < 60)
    folder, environment = fresh(scratch / "large-split"), tool_environment("verifiers-0.2")
    train = labelled(scratch / f"footage-{_LARGE}", "droid-wrist-100", _LARGE)
    with serving(0) as server:
        config = {"dataset": {"source": str(workflow_root() / "examples/simulated-wrist")}}
        usage = snakemake(folder, config | {"train": train | {"count": _LARGE}} | server.models())
    yield f"the study: {usage}"
    load = "import escalation_router as e; print(len(e.load_environment().dataset))"
    with installed(folder / "results/environments/escalation_router", environment):
        loaded = measure([environment / "bin/python", "-c", load], folder, offline(folder))
    yield f"verifiers 0.2 loads {loaded.output.splitlines()[-1]} training clips: {loaded}"


BENCHMARKS = {"candidate": on_real_footage, "large-split": large_split}
