"""Choosing a router on some episodes, and certifying its threshold on the others."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Route
from referee_lab.messages.plurals import counted
from referee_lab.routing.drift import drift_reference
from referee_lab.routing.labelling_design import Labelling
from referee_lab.routing.learn_then_test import CertifiedThreshold, best_cap, certify
from referee_lab.routing.metrics import aurc
from referee_lab.routing.routers import KINDS, Fitted, available, out_of_fold
from referee_lab.routing.signals import NO_ANSWER, Signals
from referee_lab.stats import Floats, Integers
from referee_lab.storage.files import digest

CHOOSING_SHARE = 0.3
_ONE_CLASS = (
    "Every label is the same answer, so a model that never looks would pass. Add clips that have another."
)


def routing_scores(fitted: Fitted | None, signals: Signals) -> Floats:
    """Score clips for escalation. One that the referee left without an answer scores infinity."""
    scores = fitted.score(signals) if fitted else np.zeros(len(signals))
    return np.where(signals.answer == NO_ANSWER, np.inf, scores)


def past_the_cap(ids: Sequence[str], episodes: Sequence[int | str], cap: int | None) -> NDArray[np.bool_]:
    """Flag all but `cap` clips of each episode. An id is a hash, so the lowest ids are a random choice."""
    past, seen = np.zeros(len(ids), dtype=bool), Counter[int | str]()
    for place in sorted(range(len(ids)), key=ids.__getitem__) if cap else []:
        seen[episodes[place]] += 1
        past[place] = seen[episodes[place]] > (cap or 0)
    return past


def is_for_choosing(episodes: Sequence[int | str]) -> NDArray[np.bool_]:
    """Flag the episodes that choose the router, by a hash, so that each keeps its side as a study grows."""
    sides = {name: int(digest("choosing", name)[:8], 16) < CHOOSING_SHARE * 16**8 for name in set(episodes)}
    return np.array([sides[name] for name in episodes])


def _best_router(signals: Signals, truth: Integers, episodes: Integers) -> Fitted:
    wrong, kinds = np.asarray(signals.answer != truth), available(signals)
    if len(set(episodes.tolist())) > 1 and wrong.any():
        kind = min(
            kinds, key=lambda k: round(aurc(out_of_fold(k, signals, wrong, truth, episodes)[0], wrong), 9)
        )
    else:  # Nothing to learn from.
        kind = next(kind for kind in kinds if not kind.learned)
    return Fitted.fit(kind, signals, wrong, truth, episodes)


@dataclass(frozen=True)
class Choice:
    """The part of router.json that comes from the data."""

    fitted: Fitted
    threshold: float | None
    episode_cap: int | None
    promise: str | None
    note: str | None
    reference: dict[str, list[float]]
    evidence: dict[str, str | int | float | None]


def choose_and_certify(
    signals: Signals,
    truth: Integers,
    episodes: Sequence[int | str],
    sizes: Integers,
    route: Route,
    labelling: Labelling,
) -> Choice:
    """Choose a router on some episodes and certify it on the rest. `sizes` counts each episode's clips."""
    choosing, names = is_for_choosing(episodes), np.array([str(name) for name in episodes])
    numbers = np.unique(names, return_inverse=True)[1]
    fitted = _best_router(signals.take(choosing), truth[choosing], numbers[choosing])
    unseen, groups = signals.take(~choosing), numbers[~choosing]
    scores, wrong = routing_scores(fitted, unseen), unseen.answer != truth[~choosing]
    routed = np.minimum(sizes, route.clips_per_episode or sizes.max())
    _, first, place, sampled = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    cap = _cap(routed[choosing], numbers[choosing], len(first), route)
    considered = np.minimum(routed[~choosing], cap)
    weightings = [considered / cap]
    if not labelling.is_our_sample and len(groups):
        # If clips were sampled evenly, a long episode is already as much likelier as it is longer.
        by_clips = sampled[place] * considered / sizes[~choosing]
        weightings.append(by_clips / by_clips.max())
    # A clip without a label counts as an error that every threshold accepts.
    skipped = int((~is_for_choosing(labelling.skipped)).sum()) if labelling.skipped else 0
    certificate = certify(
        np.append(scores, np.full(skipped, scores.min(initial=0))),
        np.append(wrong, np.ones(skipped, bool)),
        route.max_error,
        route.confidence,
        [*groups.tolist(), *range(-skipped, 0)],
        [np.append(weights, np.ones(skipped)) for weights in weightings],
    )
    objections = list(_objections(labelling))
    if len(set(truth.tolist())) == 1:
        objections.append(_ONE_CLASS)
        certificate = CertifiedThreshold(None, certificate.draws)
    found, coverage = certificate.threshold is not None, 0.0
    if objections:  # No number of such labels would do.
        certificate = replace(certificate, more_groups=None)
    if certificate.threshold is not None:
        accepted = (considered / sampled[place])[scores <= certificate.threshold]
        coverage = float(accepted.sum() / routed[~choosing][first].sum())
    return Choice(
        fitted=fitted,
        threshold=certificate.threshold,
        episode_cap=cap if found else None,
        promise=_promise(route, labelling.source) if found and not objections else None,
        note=" ".join(
            [*_remarks(certificate, route, labelling, len(set(names)), bool(objections)), *objections]
        )
        or None,
        reference=drift_reference(unseen, scores, groups),
        evidence={
            "decides": KINDS[fitted.kind].decides,
            "choosing_episodes": len(set(numbers[choosing].tolist())),
            "certifying_episodes": len(first),
            "independent_draws": certificate.draws,
            "draws_accepted": certificate.accepted,
            "errors_among_them": certificate.errors,
            "skipped_clips": len(labelling.skipped),
            "coverage": coverage,
            "more_episodes_needed": _more_episodes(certificate),
        },
    )


def _cap(sizes: Integers, episodes: Integers, certifying: int, route: Route) -> int:
    """Set the cap from the choosing side, so that the certifying one is a fresh sample of capped footage."""
    lengths = sizes[np.unique(episodes, return_index=True)[1]]
    if not len(lengths) or not certifying:
        return 1
    return best_cap(np.resize(lengths, max(certifying, len(lengths))), route.max_error, 1 - route.confidence)


def _more_episodes(certificate: CertifiedThreshold) -> int | None:
    return certificate.more_groups and math.ceil(certificate.more_groups / (1 - CHOOSING_SHARE))


def _promise(route: Route, label_source: str) -> str:
    kind, _, name = label_source.partition(":")
    outcome = f"disagree with {name}" if kind == "model" else f"are wrong, by the labels of {name}"
    sample = "like the labelled sample" if kind == "model" else "of which those labels are a random sample"
    return (
        f"With {route.confidence * 100:g}% confidence, at most {route.max_error * 100:g}% of the accepted "
        f"answers {outcome}, on footage {sample}."
    )


def _remarks(
    certificate: CertifiedThreshold, route: Route, labelling: Labelling, episodes: int, is_futile: bool
) -> Iterator[str]:
    if certificate.threshold is None:
        target = f"{route.max_error * 100:g}% error at {route.confidence * 100:g}% confidence"
        yield f"The labels come from {counted(episodes, 'episode')}, and do not certify {target}."
        if more := _more_episodes(certificate):
            yield (
                f"An episode counts at most once, so that takes {episodes + more:,} labelled episodes "
                "at the very least, all with no error."
            )
        elif not is_futile:
            yield "Adding labels until a test passes would void the promise."
        yield (
            "`route: {share: 0.2}` gives a router with no promise, and the `audit` target certifies the "
            "footage in hand for far fewer answers."
        )
    if labelling.skipped:
        clips = counted(len(labelling.skipped), "sampled clip")
        yield f"{clips} got no label. Such clips count as errors, since they may be the hard ones."
        if not labelling.is_our_sample:
            yield "Answer those rows, or delete the ones that nobody looked at."


def _objections(labelling: Labelling) -> Iterator[str]:
    if labelling.source == "constructed":
        yield (
            "Constructed clips are crops, unlike any footage that is routed, so they support no promise. "
            "Use a label file or labels: {model: NAME}."
        )
    elif labelling.source.startswith("column:"):
        yield (
            "Clips labelled from a column are balanced, and leave out the unclear ones, so they support no "
            "promise. Use a label file or labels: {model: NAME}."
        )
    elif labelling.hides_skips:
        yield (
            "A labelling program's export does not say which clips were skipped, so it supports no promise. "
            "Use a table with a row for every sampled clip, as `label` writes."
        )
    elif labelling.unlike_routed:
        yield (
            f"With {counted(labelling.unlike_routed, 'span')} much longer or shorter than clips.seconds, the "
            "labels support no promise about routed clips. Label clips of that length, as `label` does."
        )
