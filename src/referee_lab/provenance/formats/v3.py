"""Derives baselines.csv as results of formats 1 to 3 have it."""

import io
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import scipy

from referee_lab.family.gold import Gold
from referee_lab.questions.runs import Run
from referee_lab.stats import auroc, clips_needed, noise_ceiling, p_below_best, p_better, proportion
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results, learned_name

_EASY, _HARD = _ANSWERS = "easy", "hard"


def learned_candidates(record: Mapping[str, Any]) -> list[str]:
    """Name the candidates that were fitted on the training split. They stand among the prompted ones."""
    return list(record.get("train", {}).get("learned", []))


def candidate_runs(
    results: Results[Any],
    record: Mapping[str, Any],
    prompted: Mapping[str, list[Run]],
    gold: Mapping[str, str],
) -> dict[str, list[Run]]:
    """Return every candidate's predictions, in the study's order."""
    return {
        name: prompted[name] if name in prompted else _learned_runs(results, name, gold)
        for name in record["candidates"]
    }


def _learned_runs(results: Results[Any], name: str, gold: Mapping[str, str]) -> list[Run]:
    """Return a stored candidate's predictions for the clips with gold, in the form of a model's replies."""
    fitted = read_json(results / learned_name(name))
    features = np.load(io.BytesIO((results / "learned/dev_features.npy").read_bytes())).astype(np.float64)
    is_true, is_easy = (
        [features @ np.array(model["weights"]) + model["bias"] for model in fitted[part]]
        for part in ("is_true", "is_easy_if_true")
    )
    chances = (scipy.special.softmax(is_true, axis=0) * scipy.special.expit(is_easy)).sum(axis=0)
    runs = []
    for clip, easy in zip(fitted["dev_clips"], chances.round(6).tolist(), strict=True):
        if clip in gold:
            said, stated = _EASY if easy > 0.5 else _HARD, {_EASY: easy, _HARD: round(1 - easy, 6)}
            runs.append(Run(clip, 0, said, said, said == gold[clip], None, stated))
    return runs


def baseline_rows(
    record: Mapping[str, Any],
    candidates: Mapping[str, Sequence[Run]],
    gold: Sequence[Gold],
    episodes: Mapping[str, Hashable],
) -> Iterator[dict[str, Any]]:
    """Yield a row for each candidate. `record` is the study's."""
    truth = {clip.id: clip.gold for clip in gold}
    agreement, ceiling = noise_ceiling([clip.correct for clip in gold], gold[0].repeats) or (None, None)
    below_best = _chances_below_best(candidates, truth, episodes)
    for model, runs in candidates.items():
        scored = [run for run in runs if run.error is None]
        row = _constant(truth.values()) | {
            "model": model,
            "scored": len(scored),
            "errors": len(runs) - len(scored),
            "status": "not run" if model in record["not_run"] else "ran",
            "reason": record["not_run"].get(model),
            "trained": model in learned_candidates(record),
            "p_below_best": below_best.get(model),
            "gold_agreement": agreement,
            "noise_ceiling": ceiling,
        }
        answers, groups = [truth[run.id] for run in scored], [episodes[run.id] for run in scored]
        yield row | _figures(scored, answers, groups, record["precision"]) if scored else row


def _constant(answers: Iterable[str]) -> dict[str, Any]:
    counts = Counter(answers)
    answer = max(sorted(counts, reverse=True), key=lambda name: counts[name])
    return {"constant_answer": answer, "constant_accuracy": counts[answer] / counts.total()}


def _chances_below_best(
    candidates: Mapping[str, Sequence[Run]], gold: Mapping[str, str], episodes: Mapping[str, Hashable]
) -> dict[str, float]:
    hits = {
        model: {run.id: run.answer == gold[run.id] for run in runs if run.error is None}
        for model, runs in candidates.items()
    }
    hits = {model: its for model, its in hits.items() if its}
    shared = [clip for clip in gold if all(clip in its for its in hits.values())]
    if len(hits) < 2 or not shared:
        return {}
    table = [[its[clip] for clip in shared] for its in hits.values()]
    return dict(zip(hits, p_below_best(table, [episodes[clip] for clip in shared]), strict=True))


def _figures(
    runs: Sequence[Run], gold: Sequence[str], episodes: Sequence[Hashable], precision: float
) -> dict[str, Any]:
    both = list(zip(runs, gold, strict=True))
    hits = [run.answer == answer for run, answer in both]
    interval, constant = proportion(hits, episodes), _constant(gold)
    confusion = Counter((answer, run.answer) for run, answer in both)
    said, classes = Counter(run.answer for run in runs), Counter(gold)
    weighed = [(run.probabilities, answer == _HARD) for run, answer in both if run.probabilities]
    chances = [stated.get(_HARD, 1 - stated.get(_EASY, 0)) for stated, _ in weighed]
    balanced = sum(confusion[g, g] / classes[g] for g in classes) / 2 if len(classes) == 2 else None
    return constant | {
        **{f"{true}_as_{given}": confusion[true, given] for true in _ANSWERS for given in _ANSWERS},
        **{f"share_{answer}": said[answer] / len(runs) for answer in _ANSWERS},
        "accuracy": interval.value,
        "correct": sum(hits),
        "unparsed": said[None],
        "accuracy_low": interval.low,
        "accuracy_high": interval.high,
        "balanced_accuracy": balanced,
        "auroc": auroc(chances, [is_hard for _, is_hard in weighed]),
        "p_beats_constant": p_better(
            hits, [answer == constant["constant_answer"] for answer in gold], episodes
        ),
        "clips_needed": clips_needed(interval.value, interval.design_effect, precision),
    }
