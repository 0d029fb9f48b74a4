"""The checks that warn: findings about whether an intact family measures anything."""

from collections import Counter
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image

from referee_lab.family.baselines import percent, prompted_baselines
from referee_lab.family.evals import EASY
from referee_lab.family.gold import derive_gold
from referee_lab.family.manifest import episodes_of
from referee_lab.family.scores import GoldClips
from referee_lab.family.scoring import Baseline, best_constant
from referee_lab.family.significance import p_value, winners
from referee_lab.family.validation.folders import EvalFolder, EvalPair
from referee_lab.questions.runs import by_clip
from referee_lab.stats import SIGNIFICANCE, Interval, auroc, clips_needed, proportion

_THUMBNAIL = 12
_NEAR = 2.0  # Mean difference in grey levels, of 255.
_SHORTCUT_AUROC = 0.75
_SURPRISING = 0.01
_LEAST_CHANCE = 0.005  # The listed tokens leave a little probability out.


class Finding(NamedTuple):
    """Whether a check found the pair sound, and what it measured."""

    sound: bool
    detail: str


@lru_cache(1)  # A question's pairs follow each other.
def _looks(folder: EvalFolder) -> tuple[NDArray[np.uint8], dict[str, NDArray[np.float64]]]:
    """Thumbnails of each clip's first and last keyframe, and what can be measured without seeing."""
    thumbnails = np.zeros((len(folder.rows), 2, _THUMBNAIL, _THUMBNAIL), dtype=np.uint8)
    measures = np.zeros((len(folder.rows), 3))
    for place, row in enumerate(folder.rows):
        paths = [folder.assets / row["frames"][end] for end in (0, -1)]
        for end, path in enumerate(paths):
            with Image.open(path) as image:
                area = image.width * image.height
                image.draft("L", (8 * _THUMBNAIL,) * 2)
                small = image.convert("L").resize((_THUMBNAIL,) * 2, Image.Resampling.BOX)
                thumbnails[place, end] = np.asarray(small)
        middle = (row["start"] + row["end"]) / 2 / row["episode_seconds"]
        measures[place] = area, sum(path.stat().st_size for path in paths), middle
    names = ("image size", "file size", "position in the episode")
    return thumbnails, {
        "brightness": thumbnails.mean(axis=(1, 2, 3)),
        **dict(zip(names, measures.T, strict=True)),
    }


class Soundness:
    """Each public method is a check of the same name."""

    NAMES = (
        "no_duplicate_clips", "no_shortcut", "referee_beats_chance", "repeats_vary", "gold_is_not_the_label",
        "constant_answer_ceiling", "candidate_is_not_constant", "beats_constant_answer", "enough_clips",
        "p_easy_matches_repeats",
    )  # fmt: skip

    def __init__(self, pair: EvalPair) -> None:
        self._pair = pair
        self._episodes = episodes_of(pair.question.rows)

    @cached_property
    def _baselines(self) -> list[Baseline]:
        pair = self._pair
        clips = GoldClips.of(pair.key, derive_gold(pair.referee), pair.question.answers, self._episodes)
        rows = prompted_baselines(clips, pair.router.replies, pair.study["precision"])
        return [row for row in rows if row.scored]

    @cached_property
    def referee_accuracy(self) -> Interval:
        scored = [run for run in self._pair.referee if run.error is None]
        return proportion([bool(run.correct) for run in scored], [self._episodes[run.id] for run in scored])

    def no_duplicate_clips(self) -> Finding:
        ids, thumbnails = list(self._pair.question.answers), _looks(self._pair.question)[0]
        flat = thumbnails.reshape(len(ids), -1)
        _, first, copies = np.unique(flat, axis=0, return_index=True, return_inverse=True)
        twin = {place: int(first[kind]) for place, kind in enumerate(copies.ravel()) if first[kind] != place}
        # Neighbours in a coarse 3x3 picture are the only ones worth comparing in full.
        coarse = (
            thumbnails[first].reshape(len(first), 2, 3, 4, 3, 4).mean(axis=(1, 3, 5)).reshape(len(first), 9)
        )
        distances, nearest = scipy.spatial.KDTree(coarse).query(
            coarse, k=6, p=1, distance_upper_bound=9 * _NEAR
        )
        for kind, rank in np.argwhere(np.isfinite(distances)):
            a, b = int(first[kind]), int(first[nearest[kind, rank]])
            if a != b and np.abs(flat[a].astype(int) - flat[b]).mean() <= _NEAR:
                twin.setdefault(max(a, b), min(a, b))
        examples = "; ".join(f"{ids[a]} and {ids[b]}" for a, b in list(twin.items())[:3])
        detail = f"{len(twin)} of {len(ids)} clips repeat or nearly repeat another"
        return Finding(
            not twin,
            f"{detail}, such as {examples}." if twin else "No clip repeats or nearly repeats another.",
        )

    def no_shortcut(self) -> Finding:
        places = {clip: place for place, clip in enumerate(self._pair.question.answers)}
        sound, parts = True, []
        for folder in self._pair.evals:
            answers, figures = np.array(list(folder.answers.values())), []
            if len(set(answers)) < 2:
                sound = False
                parts.append(f"{folder.root.name} has one class only, so it cannot be checked")
                continue
            for name, measure in _looks(self._pair.question)[1].items():
                values = measure[[places[clip] for clip in folder.answers]]
                areas = {a: auroc(values, answers == a) or 0.0 for a in sorted(set(answers))}
                answer = max(areas, key=lambda a: abs(areas[a] - 0.5))
                area = max(areas[answer], 1 - areas[answer])
                chance = scipy.stats.mannwhitneyu(values[answers == answer], values[answers != answer]).pvalue
                shortcut = area >= _SHORTCUT_AUROC and chance < SIGNIFICANCE / len(
                    _looks(self._pair.question)[1]
                )
                sound &= not shortcut
                figures.append(f"{name} {area:.2f}{' (a shortcut)' if shortcut else ''}")
            parts.append(f"{folder.root.name}: {', '.join(figures)}")
        return Finding(sound, f"AUROC for the answer. {'; '.join(parts)}.")

    def referee_beats_chance(self) -> Finding:
        accuracy, (answer, chance) = (
            self.referee_accuracy,
            best_constant(self._pair.question.answers.values()),
        )
        return Finding(
            (accuracy.low or 0) > chance,
            f"The referee is right on {percent(accuracy.value)} of its calls (95% interval "
            f"{percent(accuracy.low)} to {percent(accuracy.high)}). "
            f'Always answering "{answer}" gets {percent(chance)}.',
        )

    def repeats_vary(self) -> Finding:
        referee = self._pair.study["referee"]
        if referee["repeats"] < 2 or not referee["temperature"]:
            return Finding(
                False, "With one repeat or temperature 0, gold only says whether one answer was right."
            )
        clips = [
            runs for runs in by_clip(r for r in self._pair.referee if r.error is None).values() if runs[1:]
        ]
        varied = sum(len({run.reply for run in runs}) > 1 for runs in clips)
        detail = f"The replies differ between repeats on {varied} of {len(clips)} clips."
        advice = " The server may ignore the temperature or the seed, or sample with top_k=1."
        return Finding(bool(varied), detail if varied else detail + advice)

    def gold_is_not_the_label(self) -> Finding:
        truth, gold = self._pair.question.answers, self._pair.router.answers
        table = scipy.stats.contingency.crosstab([truth[clip] for clip in gold], list(gold.values())).count
        if len(given := {run.answer for run in self._pair.referee if run.error is None}) == 1:
            said = f'always says "{answer}"' if (answer := given.pop()) else "never names an answer"
            return Finding(False, f"The referee {said}, so gold adds nothing to the truth.")
        if min(table.shape) < 2:
            return Finding(False, "Gold or the truth has one class only, so they cannot be compared.")
        strength = scipy.stats.contingency.association(table)
        predicted = percent(table.max(axis=1).sum() / len(gold))
        detail = f"The truth alone predicts {predicted} of gold (Cramér's V {strength:.2f})."
        return Finding(
            strength < 0.7, detail if strength < 0.7 else f"{detail} The router eval nearly copies the other."
        )

    def constant_answer_ceiling(self) -> Finding:
        best = {folder.root.name: best_constant(folder.answers.values()) for folder in self._pair.evals}
        parts = [
            f'always "{answer}" scores {percent(share)} on {name}' for name, (answer, share) in best.items()
        ]
        return Finding(
            all(share <= 0.8 for _, share in best.values()), f"A constant answer: {'; '.join(parts)}."
        )

    def candidate_is_not_constant(self) -> Finding:
        if not self._baselines:
            return Finding(False, "No candidate was scored.")
        constant = []
        for row in self._baselines:
            given = Counter(run.answer for run in self._pair.router.replies[row.model] if run.error is None)
            answer, count = given.most_common(1)[0]
            if count >= 0.95 * row.scored:
                said = f'says "{answer}"' if answer else "names no answer"
                constant.append(f"{row.model} {said} on {count} of {row.scored} clips")
        return Finding(
            not constant, "; ".join(constant) + "." if constant else "Every candidate varies its answer."
        )

    def beats_constant_answer(self) -> Finding:
        if not self._baselines:
            return Finding(False, "No candidate was scored.")
        parts = [
            f"{row.model} {percent(row.accuracy)} against {percent(row.constant_accuracy)} "
            f"{f'on the {row.scored:,} clips that it answered ' if row.errors else ''}"
            f"({p_value(row.p_beats_constant)})"
            for row in self._baselines
        ]
        return Finding(bool(winners(self._baselines)), "; ".join(parts) + ".")

    def enough_clips(self) -> Finding:
        gold, precision = self._pair.router.answers, self._pair.study["precision"]
        if len(set(gold.values())) < 2:
            return Finding(False, "Gold has one class only, so no number of such clips would be enough.")
        share = proportion(
            [answer == "hard" for answer in gold.values()], [self._episodes[clip] for clip in gold]
        )
        needed = max(
            clips_needed(share.value, share.design_effect, precision),
            *[0, *(r.clips_needed or 0 for r in self._baselines)],
        )
        return Finding(
            len(gold) >= needed,
            f"There are {len(gold):,} clips with gold. "
            f"An accuracy to within {precision * 100:g} points takes about {needed:,}.",
        )

    def p_easy_matches_repeats(self) -> Finding:
        rows = [
            row for split in self._pair.splits for row in split.router.rows if row.get("p_easy") is not None
        ]
        if not rows:
            return Finding(True, "No clip has a p_easy, which takes logprobs and a first token that answers.")
        stated = np.array([row["p_easy"] for row in rows])
        chances, easy = (
            stated.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE),
            np.array([row["answer"] == EASY for row in rows]),
        )
        # A test of the mean, and Spiegelhalter's, which finds chances that are too sure or too timid.
        surprises = [
            abs(weights @ (easy - chances)) / max(1.0, np.sqrt(weights**2 @ (chances * (1 - chances))))
            for weights in (np.ones(len(rows)), 1 - 2 * chances)
        ]
        agrees = 2 * len(surprises) * scipy.special.ndtr(-max(surprises)) >= _SURPRISING
        expected, found = percent(stated.mean()), percent(easy.mean())
        detail = f"On {len(rows):,} clips p_easy averages {expected}, and {found} are easy."
        advice = " They disagree: the server may not sample as its logprobs and the temperature say."
        return Finding(bool(agrees), detail if agrees else detail + advice)
