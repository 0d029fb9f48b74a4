"""The bench: its table on real footage, its statistics by simulation, and what scoring and training cost.

REFEREE_LAB_CACHE names a cache to use. With an empty one, `router-table` asks real models about 950 clips.
"""

import io
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from sklearn.metrics import roc_auc_score

from benchmarks.datasets import labelled
from benchmarks.measuring import measure, verdict
from benchmarks.studies import fresh, referee_lab_run, serving, snakemake
from referee_lab.config import Probe
from referee_lab.family.auroc import auroc_by_episode
from referee_lab.family.gold import Gold, gold_by_pair
from referee_lab.family.learner import clip_vector, fit_router
from referee_lab.family.scores import GoldClips, Predictor, ScoreTable, write_scores
from referee_lab.family.scoring import Bench
from referee_lab.family.transfer import TRANSFER, TransferRow
from referee_lab.family.validation.folders import EvalPair, open_pairs
from referee_lab.models.encoder import fastest_precision
from referee_lab.models.features import Encoder
from referee_lab.routing.escalation import Outcomes
from referee_lab.routing.pair_summary import RouterRow
from referee_lab.routing.router_table import RouterTable
from referee_lab.storage.files import sha256
from referee_lab.storage.paths import workflow_root
from referee_lab.storage.records import read_by_pair, read_records
from tests.support.simulated_studies import DESIGNS, made_up_scores
from tests.support.studies import shared_data, tool_environment
from tests.support.verifiers import installed, offline

_STUDIES = {"family-droid-17": "droid-17", "learned-droid-wrist-100": "droid-wrist-100"}
_PAIR = ("made-up", "ref")
_LARGE, _TRIALS = 10_000, 1000


def _cache(scratch: Path) -> Path:
    return Path(os.environ.get("REFEREE_LAB_CACHE", scratch / "routers/cache")).resolve()


def _run(scratch: Path, name: str, *targets: str) -> Path:
    """Run one of the studies, and return its results."""
    text = (workflow_root() / f"benchmarks/studies/{name}.yaml").read_text()
    config = yaml.safe_load(text.replace("../shared/data", str(shared_data(_STUDIES[name]).parent)))
    referee_lab_run(
        folder := fresh(scratch / "routers" / name), config | {"cache": str(_cache(scratch))}, *targets
    )
    return folder / str(config["results"])


def _with_interval(value: float | None, low: float | None, high: float | None) -> str:
    return "-" if value is None or low is None else f"{value:.2f} ({low:.2f} to {high:.2f})"


def router_table(scratch: Path) -> Iterator[str]:
    """Every router on held-out episodes of real footage, with real referees."""
    for name in _STUDIES:
        results = _run(scratch, name)
        gold = gold_by_pair(results / "gold.csv")
        for pair, rows in read_by_pair(results / "routers.csv", RouterRow).items():
            right = np.mean([row.correct / row.repeats for row in gold[pair]])
            yield f"{name}, {pair}: right on {right:.1%}, ceiling {rows[0].auroc_within_ceiling:.2f}"
            for row in rows:
                within = _with_interval(row.auroc_within, row.auroc_within_low, row.auroc_within_high)
                lead = _with_interval(row.lead_over_question_only, row.lead_low, row.lead_high)
                yield (
                    f"  {row.router}: within {within}, {row.predicts_referee}; lead {lead}; "
                    f"AUROC {row.auroc:.2f}; accuracy {row.accuracy:.1%}; errors {row.auroc_errors:.2f}"
                )
            [learned] = [row for row in rows if row.router == "candidate:learned"]
            yield verdict(
                "the learned router's interval lies above 0.5", (learned.auroc_within_low or 0) > 0.5
            )
            yield verdict("it reaches 0.75", (learned.auroc_within or 0) >= 0.75)
            yield verdict("it leads question only", (learned.lead_low or 0) > 0)
        for moved in read_records(results / TRANSFER, TransferRow) if (results / TRANSFER).exists() else []:
            within = _with_interval(moved.auroc_within, moved.auroc_within_low, moved.auroc_within_high)
            yield f"trained on {moved.trained_on}, scored on {moved.scored_on}: {within}"


def _with_a_cue(evals: EvalPair, encoder: Encoder) -> tuple[np.ndarray, GoldClips]:
    """Put a red square at a random place of 40% of the frames, on which a scripted referee is wrong."""
    rng, features, gold = np.random.default_rng(0), [], []
    for row in evals.question.rows:
        image, has_cue = Image.open(evals.question.assets / row["frames"][0]), rng.random() < 0.4
        if has_cue:
            side = min(image.size) // 3
            left, top = (int(rng.integers(length - side)) for length in image.size)
            image.paste("red", (left, top, left + side, top + side))
        image.save(frame := io.BytesIO(), "JPEG", quality=90)
        features.append(clip_vector(encoder.grids([sha256(frame.getvalue())], [frame.getvalue()].copy)))
        gold.append(Gold(row["id"], "hard" if has_cue else "easy", 2, 0 if has_cue else 2, 0))
    episodes = {row["id"]: row["episode"] for row in evals.question.rows}
    return np.array(features), GoldClips.of(_PAIR, gold, evals.question.answers, episodes)


def plain_cue(scratch: Path) -> Iterator[str]:
    """The learner on real frames, with the default encoder, where the referee fails on a planted cue."""
    results = scratch / "routers/family-droid-17/results-family-droid-17"
    evals = next(open_pairs(results if results.exists() else _run(scratch, "family-droid-17")))
    assert evals.train
    with Encoder(Probe(), _cache(scratch), fastest_precision(Probe(), _cache(scratch))) as encoder:
        train, (features, dev) = _with_a_cue(evals.train, encoder), _with_a_cue(evals, encoder)
    accuracy = np.mean((fit_router(*train, 2)[0].chance_of_hard(features) >= 0.5) == dev.hard)
    yield verdict(f"{accuracy:.1%} of {len(dev)} held-out clips, against 95%", accuracy >= 0.95)


def false_alarms(scratch: Path) -> Iterator[str]:
    """How often `predicts_referee` says yes to one predictor: without an effect, and with one."""
    rng = np.random.default_rng(0)

    def share_of_yes(sizes: list[int], **design: object) -> float:
        found = (auroc_by_episode(*made_up_scores(rng, sizes, **design)) for _ in range(_TRIALS))
        return sum(((its and its.interval()) or (0, 1))[0] > 0.5 for its in found) / _TRIALS

    for name, sizes in DESIGNS.items():
        nulls = [share_of_yes(sizes, alike=alike) for alike in (0, 1, 4, 30)]
        worst = max(*nulls, share_of_yes(sizes, hard_shares=(-4, -2)))
        power = share_of_yes(sizes, effect=1, alike=0.5)
        yield verdict(
            f"{name}: at most {worst:.1%} false alarms, against 5%; power {power:.0%}", worst <= 0.05
        )
    effect = auroc_by_episode(*made_up_scores(rng, [10] * 10_000, effect=1, alike=0.5))
    yield f"the effect is an auroc_within of {effect and effect.value:.2f}"


def _made_up_clips(count: int, rng: np.random.Generator) -> GoldClips:
    ids, correct = [f"c{number:015x}" for number in range(count)], rng.integers(3, size=count).tolist()
    gold = [Gold(clip, "easy" if n == 2 else "hard", 2, n, 0) for clip, n in zip(ids, correct, strict=True)]
    truth = dict(zip(ids, rng.choice(["yes", "no"], count).tolist(), strict=True))
    episodes = {clip: number // 10 for number, clip in enumerate(ids)}
    return GoldClips.of(_PAIR, gold, truth, episodes, dict(zip(ids, rng.random(count).tolist(), strict=True)))


def scoring(scratch: Path) -> Iterator[str]:
    """Score 20 routers on 100,000 clips of 10,000 episodes: scores.csv, both tables and every interval."""
    rng, file = np.random.default_rng(0), fresh(scratch / "scoring") / "scores.csv"
    clips = _made_up_clips(100_000, rng)
    predictors = [
        Predictor.by_score(str(n), "file", 0.8 * rng.random(len(clips)) + 0.2 * clips.hard) for n in range(20)
    ]
    right, nobody = np.array([row.correct for row in clips.gold]), np.zeros(len(clips), bool)
    outcomes = Outcomes(np.arange(len(clips)), clips.ids, clips.episodes, right, 2, nobody, ~nobody, False)
    began = time.process_time()
    write_scores(file, [(clips, predictors)])
    Bench(clips, predictors).baselines()
    RouterTable(
        Bench(clips, ScoreTable(file).predictors(clips, {its.name: "file" for its in predictors})),
        outcomes,
        {},
    )
    seconds, began = time.process_time() - began, time.process_time()
    yield verdict(f"{seconds:.1f} CPU s, against 60", seconds < 60)
    roc_auc_score(clips.hard, predictors[0].score)
    each = time.process_time() - began
    yield f"scikit-learn takes {each:.3f} CPU s for one AUROC, and a plain jackknife needs {20 * 10_000:,}"


def _seconds_to_fit(count: int) -> float:
    rng = np.random.default_rng(0)
    features, clips, began = rng.normal(size=(count, 1536)), _made_up_clips(count, rng), time.process_time()
    fit_router(features, clips, 2)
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


BENCHMARKS = {
    "router-table": router_table,
    "plain-cue": plain_cue,
    "false-alarms": false_alarms,
    "scoring": scoring,
    "large-split": large_split,
}
