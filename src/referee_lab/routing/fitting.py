"""From a study's replies to the comparison of its routers, and to the one that it certifies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Route
from referee_lab.errors import UserError
from referee_lab.family.evals import HARD
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.calls import Identity
from referee_lab.questions.queries import AGREEMENT, ESCALATION, ROUTE_CALL
from referee_lab.questions.runs import Run, read_runs, runs_by_model
from referee_lab.routing.compare import ComparableClips, compare, context, operating_point
from referee_lab.routing.comparison import Comparison
from referee_lab.routing.labelling_design import (
    Labelling,
    is_like_a_routed_clip,
    merge_copies,
    rows_without_answer,
)
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.router_inputs import RouterInputs, RouterStudy
from referee_lab.routing.routers import KINDS
from referee_lab.routing.select import choose_and_certify
from referee_lab.routing.signals import Signals, doubt_without_route_call, referee_signals
from referee_lab.stats import group_numbers
from referee_lab.storage.paths import Results

_NO_ROUTE_CALL = "Add route: {max_error: 0.05, confidence: 0.95} to the config to have one certified."


@dataclass(frozen=True)
class Replies:
    """`calls`, the answers at temperature 0, and those after it are empty unless the config asks for them."""

    repeats: Sequence[Run]
    calls: Sequence[Run]
    extra: Sequence[Run]
    strong: Sequence[Run]


class RouterSample:
    """The study's labelled clips, with all that a router may know about each."""

    def __init__(
        self,
        clips: ClipFolder,
        answers: Sequence[str],
        replies: Replies,
        embedding: NDArray[np.float32] | None,
    ) -> None:
        table = [
            (c.id, c.episode, answers.index(str(c.answer)), c.episode_clips, (c.brightness, c.sharpness))
            for c in clips
        ]
        self._ids, self._episodes, truths, sizes, images = zip(*table, strict=True)
        self._truth, self._sizes, self._replies = np.array(truths), np.array(sizes), replies
        self._clips = clips
        if replies.calls:
            said = referee_signals(self._ids, answers, replies.calls, replies.extra)
            self._signals = Signals(len(answers), np.array(images), *said, embedding)
        else:
            doubt = doubt_without_route_call(self._ids, replies.repeats)
            self._signals = Signals(len(answers), np.array(images), doubt=doubt)

    def comparable(self, gold: Mapping[str, str]) -> ComparableClips:
        """Return the clips on which every router can be scored."""
        ids, failed = self._ids, {run.id for run in self._replies.calls if run.error is not None}
        strong = {run.id: bool(run.correct) for run in self._replies.strong if run.error is None}
        rows = np.flatnonzero([c in gold and c not in failed and (c in strong or not strong) for c in ids])
        if not len(rows):
            raise UserError(
                "no clip has both gold and an answer at temperature 0. Add `--forcerun referee` to retry."
            )
        signals = self._signals.take(rows)
        return ComparableClips(
            ids=[ids[row] for row in rows],
            signals=signals,
            truth=self._truth[rows],
            episodes=group_numbers(self._episodes)[rows],
            hard=np.array([gold[ids[row]] == HARD for row in rows]),
            wrong=None if signals.answer is None else signals.answer != self._truth[rows],
            strong_correct=np.array([strong[ids[row]] for row in rows]) if strong else None,
        )

    def certified(
        self, route: Route, labelling: Labelling, purpose: RouterInputs, encoder: Identity | None
    ) -> RouterFile:
        blank = RouterFile(
            max_error=route.max_error,
            confidence=route.confidence,
            note=_NO_ROUTE_CALL,
            label_source=labelling.source,
            made_for=purpose.stated(),
        )
        if not self._replies.calls:
            return blank
        clips = list(self._clips)
        unlike = sum(not is_like_a_routed_clip(clip, purpose.seconds) for clip in clips)
        choice = choose_and_certify(
            self._signals,
            self._truth,
            merge_copies(clips),
            self._sizes,
            route,
            replace(labelling, unlike_routed=unlike),
        )
        needs = KINDS[choice.fitted.kind].needs
        inputs = {
            "router": choice.fitted.kind,
            "encoder": encoder if "embedding" in needs else None,
            "extra_samples": len({run.repeat for run in self._replies.extra}) if "dissent" in needs else 0,
        }
        return blank.model_copy(update=vars(choice) | inputs)


def fit_routers(
    study: RouterStudy,
    results: Results[Path],
    clips: ClipFolder,
    gold: Mapping[str, str],
    unlabelled: Sequence[int | str],
    features: NDArray[np.float32] | None,
    encoder: Identity | None,
) -> tuple[RouterFile, Comparison]:
    """Compare every router on the study's clips, then choose one and certify its threshold.

    Args:
        unlabelled: The episode of each sampled clip that the labelling model gave no answer.
        features: The clips' image features, by `encoder`, if the study has a probe.
    """
    runs = {
        query.task: list(read_runs(results.runs(query.task, query.model)))
        for query in [study.repeats, *study.further]
    }
    replies = Replies(
        *(runs.get(task, []) for task in (study.repeats.task, ROUTE_CALL, AGREEMENT, ESCALATION))
    )
    sample = RouterSample(clips, study.repeats.answers, replies, features)
    comparable = sample.comparable(gold)
    candidates = runs_by_model(results, study.candidates)
    compared = list(compare(comparable, candidates, replies.extra, study.purpose.keyframes))
    skipped = rows_without_answer(study.label_file) if study.label_file else unlabelled
    router = sample.certified(study.route, Labelling(study.label_source, skipped), study.purpose, encoder)
    return router, Comparison(compared, context(comparable), operating_point(comparable, router))
