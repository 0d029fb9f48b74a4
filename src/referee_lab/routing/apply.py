"""Applying a router to footage: a decision for every clip."""

import heapq
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.questions.runs import Run
from referee_lab.routing.decision import ACCEPT, ESCALATE, RouteDecision
from referee_lab.routing.drift import drift_reference, drifted
from referee_lab.routing.router_file import RouterFile
from referee_lab.routing.select import past_the_cap, routing_scores
from referee_lab.routing.signals import NO_ANSWER, Signals, referee_signals
from referee_lab.stats import group_numbers

PAST_THE_CAP = 2


def apply_router(
    router: RouterFile,
    router_path: Path,
    folder: ClipFolder,
    answers: Sequence[str],
    calls: Iterable[Run],
    extra: Iterable[Run],
    embedding: NDArray[np.float32] | None,
) -> tuple[Iterator[RouteDecision], list[str]]:
    """Decide each clip, and name the measures that have drifted. An escalated clip gets no final answer."""
    ids, episodes, images = zip(
        *((c.id, c.episode, (c.brightness, c.sharpness)) for c in folder), strict=True
    )
    answer, doubt, dissent = referee_signals(ids, answers, calls, extra)
    doubt = np.ones(len(ids)) if doubt is None else doubt
    signals = Signals(len(answers), np.array(images), answer, doubt, dissent, embedding)
    try:
        scores = routing_scores(router.fitted, signals)
    except (ValueError, IndexError):
        raise UserError(f"{router_path} is damaged: its weights do not fit. Copy it again.") from None
    # Scores run from 0 to 1, so this puts a clip past any threshold and keeps its rank among its like.
    final = scores + PAST_THE_CAP * past_the_cap(ids, episodes, router.episode_cap)
    drift = drifted(router.reference, drift_reference(signals, scores, group_numbers(episodes)))
    withdrawn = bool(drift and router.promise)
    threshold = -np.inf if router.threshold is None or withdrawn else router.threshold

    def decide(clip: Clip, given: int, score: float) -> RouteDecision:
        said, accepted = None if given == NO_ANSWER else answers[given], score <= threshold
        return RouteDecision(
            *(clip.id, clip.episode, clip.camera, clip.start, clip.end),
            answer=said,
            score=float(score) if said else None,
            decision=ACCEPT if accepted else ESCALATE,
            final_answer=said if accepted else None,
        )

    return map(decide, folder, answer, final), drift


def settled(decisions: Iterable[RouteDecision], answers: Mapping[str, str | None]) -> Iterator[RouteDecision]:
    """Give these final answers, by clip id, to the decisions."""
    for decision in decisions:
        yield replace(decision, final_answer=answers[decision.id]) if decision.id in answers else decision


def worst_escalated(
    clips: Iterable[Clip], decisions: Iterable[RouteDecision], answered: Container[str], count: int
) -> list[Clip]:
    """Return the most doubted escalated clips that nobody has answered."""
    pairs = zip(clips, decisions, strict=True)
    escalated = (pair for pair in pairs if pair[1].decision == ESCALATE and pair[1].id not in answered)
    worst = heapq.nlargest(
        count, escalated, lambda p: 2.0 if p[1].score is None else p[1].score % PAST_THE_CAP
    )
    return [clip for clip, _ in worst]
