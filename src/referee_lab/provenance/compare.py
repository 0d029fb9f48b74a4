"""What a change did: two studies' settings, gold and accuracies, on the clips that they share."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from referee_lab.config import DEV, Route, Section, Study, Train
from referee_lab.errors import UserError
from referee_lab.family.baselines import percent
from referee_lab.family.gold import gold_answers
from referee_lab.family.scoring import best_constant, ceilings
from referee_lab.provenance.sealed_study import SealedPair, SealedStudy, open_study
from referee_lab.provenance.verify import require_finished
from referee_lab.questions.runs import by_clip
from referee_lab.stats import paired_difference
from referee_lab.storage.differences import flattened
from referee_lab.storage.records import PairKey

REFEREE = "referee"
_CLIPS_SHOWN, _CHARACTERS_SHOWN = 10, 70


@dataclass(frozen=True)
class SettingChange:
    """A key of the config, with its value in each study."""

    key: str
    a: Any
    b: Any


@dataclass(frozen=True)
class AccuracyChange:
    """A model's accuracy on the shared clips that it answered in both. It may be in just one."""

    model: str
    a: float | None
    b: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    clips: int = 0


@dataclass(frozen=True)
class PairComparison:
    """One question and referee, in both studies."""

    question: str
    referee: str
    referee_in_a: str
    shared_clips: int
    truth_changed: int
    gold_changed_clips: list[str]
    gold_changed_by_chance: float | None
    """How many clips a rerun with no change would be expected to move."""
    models: list[AccuracyChange]
    """The referee on its question, then each candidate on gold."""
    constant: dict[str, float | None]


@dataclass(frozen=True)
class StudyComparison:
    """What differs between two studies."""

    settings: list[SettingChange]
    pairs: list[PairComparison]
    unpaired: dict[str, list[PairKey]]
    """By side, the pairs that the other lacks, or shares no clip of."""

    def as_json(self) -> dict[str, Any]:
        """Return the comparison with totals. A clip counts once for each pair that it is in."""
        return asdict(self) | {
            "shared_clips": sum(pair.shared_clips for pair in self.pairs),
            "truth_changed": sum(pair.truth_changed for pair in self.pairs),
            "gold_changed": sum(len(pair.gold_changed_clips) for pair in self.pairs),
            "models": [
                asdict(row) | {"question": pair.question, "referee": pair.referee}
                for pair in self.pairs
                for row in pair.models
            ],
        }


class _Side:
    """One pair of one study, as scores by clip."""

    def __init__(self, study: SealedStudy, pair: SealedPair) -> None:
        dev = pair.split(DEV)
        self.question, self.name = pair.key
        self.frames, self.episodes, self.truth = map(dev.by_clip, ("sha256", "episode", "answer"))
        self.gold, self.agreement = gold_answers(dev.gold), ceilings(dev.gold).gold_agreement
        answered = by_clip(run for run in dev.referee if run.error is None)
        self.referee = {clip: fmean(bool(run.correct) for run in runs) for clip, runs in answered.items()}
        self.candidates = {
            name: {clip: float(said == self.gold[clip]) for clip, said in says.items()}
            for name, says in study.predictions(pair, dev.gold).items()
        }


def compare_studies(first: Path, second: Path) -> StudyComparison:
    """Compare two results folders or archives, pair by pair. Each is scored on its own gold."""
    require_finished(first)
    require_finished(second)
    with open_study(first) as a, open_study(second) as b:
        compared, unpaired = [], {"a": [pair.key for pair in a.pairs], "b": [pair.key for pair in b.pairs]}
        for before, after in _matched(a.pairs, b.pairs):
            if found := _compare_pair(_Side(a, before), _Side(b, after)):
                compared.append(found)
                unpaired["a"].remove(before.key)
                unpaired["b"].remove(after.key)
        if not compared:
            raise UserError(
                f"{first} and {second} have no clip in common, so nothing can be paired. Compare studies of "
                "the same footage and questions, with the same `clips` and `labels`."
            )
        return StudyComparison(list(_setting_changes(_settings(a), _settings(b))), compared, unpaired)


def _matched(a: list[SealedPair], b: list[SealedPair]) -> Iterator[tuple[SealedPair, SealedPair]]:
    """Match pairs by name. Where one referee, or the only pair, gave way to another, those two match."""
    if len(a) == len(b) == 1:
        yield a[0], b[0]
        return
    before, after = ({pair.key: pair for pair in side} for side in (a, b))
    for key, pair in after.items():
        gone = [old for old in before if old[0] == key[0] and old not in after]
        added = [new for new in after if new[0] == key[0] and new not in before]
        if key in before:
            yield before[key], pair
        elif len(gone) == len(added) == 1:
            yield before[gone[0]], pair


def _compare_pair(a: _Side, b: _Side) -> PairComparison | None:
    if not (shared := [clip for clip, frames in a.frames.items() if b.frames.get(clip) == frames]):
        return None
    graded = [clip for clip in shared if clip in a.gold and clip in b.gold]
    agreements = [side.agreement for side in (a, b) if side.agreement is not None]
    episodes = {clip: a.episodes[clip] for clip in shared}
    models = [_accuracy_change(REFEREE, a.referee, b.referee, episodes)]
    for name in a.candidates | b.candidates:
        models.append(
            _accuracy_change(name, a.candidates.get(name, {}), b.candidates.get(name, {}), episodes)
        )
    return PairComparison(
        question=b.question,
        referee=b.name,
        referee_in_a=a.name,
        shared_clips=len(shared),
        truth_changed=sum(a.truth[clip] != b.truth[clip] for clip in shared),
        gold_changed_clips=[clip for clip in graded if a.gold[clip] != b.gold[clip]],
        gold_changed_by_chance=round((1 - fmean(agreements)) * len(graded), 1) if agreements else None,
        models=models,
        constant={
            name: best_constant(side.gold[clip] for clip in graded)[1] if graded else None
            for name, side in (("a", a), ("b", b))
        },
    )


def _settings(study: SealedStudy) -> dict[str, Any]:
    models = study.config["models"]
    looked_up = {
        name: models.get(name, {}) | dict(identity) for name, identity in study.record["models"].items()
    }
    return dict(flattened(study.config | {"models": models | looked_up}))


def _setting_changes(a: Mapping[str, Any], b: Mapping[str, Any]) -> Iterator[SettingChange]:
    """Yield the keys that differ. One that an earlier format lacks had its default there."""
    sections: dict[str, type[Section]] = {"": Study, "train.": Train, "route.": Route}
    defaults = {
        key: value
        for prefix, section in sections.items()
        if all(any(key.startswith(prefix) for key in side) for side in (a, b))
        for key, value in flattened(section.model_construct().model_dump(mode="json", warnings=False), prefix)
    }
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
    is_family = len(comparison.pairs) > 1 or any(comparison.unpaired.values())
    for pair in comparison.pairs:
        replaced = "" if pair.referee == pair.referee_in_a else f" in place of {pair.referee_in_a}"
        lines += ["", *([f"== {pair.question}, with {pair.referee}{replaced}"] if is_family else [])]
        lines += _pair_lines(pair)
    for side, keys in comparison.unpaired.items():
        lines += (
            ["", f"Only in {side.upper()}: {'; '.join(' with '.join(key) for key in keys)}."] if keys else []
        )
    return "\n".join(lines)


def _pair_lines(pair: PairComparison) -> Iterator[str]:
    changed, shared = pair.gold_changed_clips, f"of {pair.shared_clips:,} shared clips"
    if pair.truth_changed:
        yield f"The true answer changed on {pair.truth_changed:,} {shared}."
    by_chance = pair.gold_changed_by_chance
    noise = (
        "" if by_chance is None else f" Sampling the same referee again would change about {by_chance:,.0f}."
    )
    yield f"Gold changed on {len(changed):,} {shared}.{noise}"
    if changed:
        more = " and more, which --json lists" if len(changed) > _CLIPS_SHOWN else ""
        yield f"  {', '.join(changed[:_CLIPS_SHOWN])}{more}"
    yield ""
    rows = [["Accuracy", "A", "B", "Change, in points (95% interval)"]]
    rows += [[row.model, percent(row.a), percent(row.b), _points(row)] for row in pair.models]
    rows.append(["constant answer, on gold", *map(percent, pair.constant.values()), ""])
    width = max(len(row[0]) for row in rows)
    yield from (f"{name:{width}}  {a:>6}  {b:>6}  {change}".rstrip() for name, a, b, change in rows)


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
