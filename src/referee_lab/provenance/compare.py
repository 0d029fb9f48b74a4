"""What a change did: two studies' settings, gold and accuracies, on the clips that they share."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from referee_lab.config import Dataset, Study
from referee_lab.errors import UserError
from referee_lab.family.baselines import best_constant, ceilings, percent
from referee_lab.family.gold import gold_answers
from referee_lab.family.splits import DEV
from referee_lab.provenance.sealed_study import SealedStudy, open_study
from referee_lab.provenance.verify import require_finished
from referee_lab.questions.runs import Run, by_clip
from referee_lab.stats import paired_difference

REFEREE = "referee"
_CLIPS_SHOWN, _CHARACTERS_SHOWN = 10, 70


@dataclass(frozen=True)
class SettingChange:
    key: str
    a: Any
    b: Any


@dataclass(frozen=True)
class AccuracyChange:
    """On the shared clips that it answered in both. One that is in a single study has no difference."""

    model: str
    a: float | None
    b: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    clips: int = 0


@dataclass(frozen=True)
class StudyComparison:
    settings: list[SettingChange]
    shared_clips: int
    gold_changed: int
    gold_changed_clips: list[str]
    gold_changed_by_chance: float | None
    """How many clips a rerun with no change would be expected to move."""
    models: list[AccuracyChange]
    """The referee on its question, then each candidate on gold."""
    constant: dict[str, float | None]


class _Side:
    def __init__(self, study: SealedStudy) -> None:
        dev = study.split(DEV)
        self.frames, self.episodes = dev.by_clip("sha256"), dev.by_clip("episode")
        self.gold, self.agreement = gold_answers(dev.gold), ceilings(dev.gold).gold_agreement
        self.referee = _scores(dev.referee)
        self.candidates = {name: _scores(runs) for name, runs in study.candidates(dev.gold).items()}
        models = {
            name: study.config["models"].get(name, {}) | dict(identity)
            for name, identity in study.record["models"].items()
        }
        self.settings = dict(_flattened(study.config | {"models": study.config["models"] | models}))


def _scores(runs: Iterable[Run]) -> dict[str, float]:
    answered = by_clip(run for run in runs if run.error is None)
    return {clip: fmean(bool(run.correct) for run in its) for clip, its in answered.items()}


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def compare_studies(first: Path, second: Path) -> StudyComparison:
    """Compare two results folders or archives. Each is scored on its own gold."""
    a, b = map(_read_side, (first, second))
    shared = [clip for clip, frames in a.frames.items() if b.frames.get(clip) == frames]
    if not shared:
        raise UserError(
            f"{first} and {second} have no clip in common, so nothing can be paired. Compare studies of the "
            "same footage, with the same `clips` and `labels`."
        )
    graded = [clip for clip in shared if clip in a.gold and clip in b.gold]
    changed = [clip for clip in graded if a.gold[clip] != b.gold[clip]]
    agreements = [side.agreement for side in (a, b) if side.agreement is not None]
    episodes = {clip: a.episodes[clip] for clip in shared}
    models = [_accuracy_change(REFEREE, a.referee, b.referee, episodes)]
    for name in a.candidates | b.candidates:
        models.append(
            _accuracy_change(name, a.candidates.get(name, {}), b.candidates.get(name, {}), episodes)
        )
    return StudyComparison(
        settings=list(_setting_changes(a.settings, b.settings)),
        shared_clips=len(shared),
        gold_changed=len(changed),
        gold_changed_clips=changed,
        gold_changed_by_chance=round((1 - fmean(agreements)) * len(graded), 1) if agreements else None,
        models=models,
        constant={
            name: best_constant(side.gold[clip] for clip in graded)[1] if graded else None
            for name, side in (("a", a), ("b", b))
        },
    )


def _read_side(path: Path) -> _Side:
    require_finished(path)
    with open_study(path) as study:
        return _Side(study)


def _setting_changes(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[SettingChange]:
    """Yield the keys that differ. One that an earlier format lacks had its default there."""
    defaults = dict(
        _flattened(
            Study.model_construct(dataset=Dataset(source="any")).model_dump(mode="json", warnings=False)
        )
    )
    for key in sorted(a.keys() | b.keys()):
        before, after = (side.get(key, defaults.get(key)) for side in (a, b))
        if before != after:
            yield SettingChange(key, before, after)


def _accuracy_change(
    model: str, a: Mapping[str, float], b: Mapping[str, float], episodes: Mapping[str, int | str]
) -> AccuracyChange:
    if not (paired := [clip for clip in episodes if clip in a and clip in b]):
        alone = ([side[clip] for clip in episodes if clip in side] for side in (a, b))
        first, second = (fmean(scores) if scores else None for scores in alone)
        return AccuracyChange(model, first, second)
    before, after = [a[clip] for clip in paired], [b[clip] for clip in paired]
    change = paired_difference(before, after, [episodes[clip] for clip in paired])
    return AccuracyChange(
        model, fmean(before), fmean(after), change.value, change.low, change.high, len(paired)
    )


def describe_comparison(comparison: StudyComparison) -> str:
    """Write the comparison for the console."""
    lines = ["Settings that differ:" if comparison.settings else "The settings are the same."]
    lines += [f"  {row.key}: {_shown(row.a)} -> {_shown(row.b)}" for row in comparison.settings]
    gold = f"Gold changed on {comparison.gold_changed:,} of {comparison.shared_clips:,} shared clips."
    if comparison.gold_changed_by_chance is not None:
        gold += (
            f" Sampling the same referee again would change about {comparison.gold_changed_by_chance:,.0f}."
        )
    lines += ["", gold]
    if changed := comparison.gold_changed_clips:
        more = " and more, which --json lists" if len(changed) > _CLIPS_SHOWN else ""
        lines.append(f"  {', '.join(changed[:_CLIPS_SHOWN])}{more}")
    rows = [["Accuracy", "A", "B", "Change, in points (95% interval)"]]
    rows += [[row.model, percent(row.a), percent(row.b), _points(row)] for row in comparison.models]
    rows.append(["constant answer, on gold", *map(percent, comparison.constant.values()), ""])
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        [*lines, "", *(f"{name:{width}}  {a:>6}  {b:>6}  {change}".rstrip() for name, a, b, change in rows)]
    )


def _shown(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}..."


def _points(row: AccuracyChange) -> str:
    if row.difference is None:
        return "not scored in both"
    change = f"{100 * row.difference:+.1f}"
    if row.low is None or row.high is None:
        return f"{change} (one episode gives no interval)"
    if row.low == row.high:  # An interval of no width would claim certainty about other footage.
        return f"{change} (the same in every episode)"
    return f"{change} ({100 * row.low:+.1f} to {100 * row.high:+.1f})"
