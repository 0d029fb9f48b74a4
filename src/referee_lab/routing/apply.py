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
from referee_lab.routing.certify import past_the_cap, routing_scores
from referee_lab.routing.decision import ACCEPT, ESCALATE, RouteDecision
from referee_lab.routing.drift import drift_reference, drifted
from referee_lab.routing.escalation import most_doubted
from referee_lab.routing.router_file import RouterFile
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
    features: NDArray[np.float32] | None,
    by_function: Mapping[str, float] | None = None,
) -> tuple[Iterator[RouteDecision], list[str]]:
    """Decide each clip, and name the measures that have drifted. An escalated clip gets no final answer.

    Args:
        features: The clips' image features, for a router that has an encoder.
        by_function: The scores by clip id, where the router is a user's function.
    """
    ids, episodes, images = zip(
        *((c.id, c.episode, (c.brightness, c.sharpness)) for c in folder), strict=True
    )
    answer, doubt, dissent = referee_signals(ids, answers, calls, extra)
    doubt = np.ones(len(ids)) if doubt is None else doubt
    signals = Signals(len(answers), np.array(images), answer, doubt, dissent, features)
    try:
        scores = routing_scores(router.fitted, signals)
        if router.learned and features is not None:
            scores += router.learned.chance_of_hard(features)
    except (ValueError, IndexError):
        raise UserError(f"{router_path} is damaged: its weights do not fit. Copy it again.") from None
    if by_function is not None:
        scores += [by_function.get(clip, np.inf) for clip in ids]
    drift = drifted(router.reference, drift_reference(signals, scores, group_numbers(episodes)))
    if router.share:
        accepted = ~most_doubted(scores, ids, router.share)
    else:
        # Scores run from 0 to 1, so this puts a clip past any threshold and keeps its rank among its like.
        scores += PAST_THE_CAP * past_the_cap(ids, episodes, router.episode_cap)
        is_withdrawn = bool(drift and router.promise)
        accepted = scores <= (-np.inf if router.threshold is None or is_withdrawn else router.threshold)

    def decide(clip: Clip, given: int, score: float, is_accepted: bool) -> RouteDecision:
        said = None if given == NO_ANSWER else answers[given]
        return RouteDecision(
            *(clip.id, clip.episode, clip.camera, clip.start, clip.end),
            answer=said,
            score=float(score) if np.isfinite(score) else None,
            decision=ACCEPT if is_accepted else ESCALATE,
            final_answer=said if is_accepted else None,
        )

    return map(decide, folder, answer, scores, accepted), drift


def settled(decisions: Iterable[RouteDecision], answers: Mapping[str, str | None]) -> Iterator[RouteDecision]:
    """Give these final answers, by clip id, to the decisions."""
    for decision in decisions:
        yield replace(decision, final_answer=answers[decision.id]) if decision.id in answers else decision


def worst_escalated(
    clips: Iterable[Clip],
    decisions: Iterable[RouteDecision],
    answered: Container[str],
    count: int,
    has_cap: bool,
) -> list[Clip]:
    """Return the most doubted escalated clips that nobody has answered."""
    pairs = zip(clips, decisions, strict=True)
    escalated = (pair for pair in pairs if pair[1].decision == ESCALATE and pair[1].id not in answered)

    def doubt(pair: tuple[Clip, RouteDecision]) -> float:
        if (score := pair[1].score) is None:
            return np.inf
        return score % PAST_THE_CAP if has_cap else score

    worst = heapq.nlargest(count, escalated, doubt)
    return [clip for clip, _ in worst]
