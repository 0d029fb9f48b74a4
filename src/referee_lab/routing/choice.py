"""Choosing a router on some episodes, and certifying its threshold on the others."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from referee_lab.config import Route
from referee_lab.files import Row, digest
from referee_lab.routing.certify import Certificate, best_cap, certify
from referee_lab.routing.curves import Floats, aurc
from referee_lab.routing.drift import drift_reference
from referee_lab.routing.routers import KINDS, Fitted, Integers, available, out_of_fold
from referee_lab.routing.signals import NO_ANSWER, Signals

CHOOSING_SHARE = 0.3


def routing_scores(fitted: Fitted | None, signals: Signals) -> Floats:
    """A clip that the referee left without an answer is always escalated."""
    scores = fitted.score(signals) if fitted else np.zeros(len(signals))
    return np.where(signals.answer == NO_ANSWER, np.inf, scores)


def past_the_cap(ids: Sequence[str], episodes: Sequence[int | str], cap: int | None) -> NDArray[np.bool_]:
    """All but `cap` clips of each episode. An id is a hash, so the lowest ids are a random choice."""
    past, seen = np.zeros(len(ids), dtype=bool), Counter[int | str]()
    for place in sorted(range(len(ids)), key=ids.__getitem__) if cap else []:
        seen[episodes[place]] += 1
        past[place] = seen[episodes[place]] > (cap or 0)
    return past


def is_for_choosing(episodes: Sequence[int | str]) -> NDArray[np.bool_]:
    """By a hash of its name, so that an episode keeps its side as a study grows."""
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


def choose_and_certify(
    signals: Signals,
    truth: Integers,
    episodes: Sequence[int | str],
    sizes: Integers,
    route: Route,
    label_source: str,
) -> Row:
    """The fields of router.json that come from the data. `sizes`: the clips in each clip's episode."""
    choosing, names = is_for_choosing(episodes), np.array([str(name) for name in episodes])
    numbers = np.unique(names, return_inverse=True)[1]
    fitted = _best_router(signals.take(choosing), truth[choosing], numbers[choosing])
    unseen, groups = signals.take(~choosing), numbers[~choosing]
    scores = routing_scores(fitted, unseen)
    routed = np.minimum(sizes[~choosing], route.clips_per_episode or sizes.max())
    wrong = unseen.answer != truth[~choosing]
    _, first, place, sampled = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    cap = best_cap(routed[first], route.max_error, 1 - route.confidence) if len(groups) else 1
    considered = np.minimum(routed, cap)
    certificate = certify(scores, wrong, route.max_error, route.confidence, groups.tolist(), considered)
    found, coverage = certificate.threshold is not None, 0.0
    if certificate.threshold is not None:
        coverage = float(
            (considered / sampled[place])[scores <= certificate.threshold].sum() / routed[first].sum()
        )
    return {
        "router": fitted.kind,
        "fitted": fitted,
        "threshold": certificate.threshold,
        "episode_cap": cap if found and cap < routed.max() else None,
        "promise": _promise(route, label_source) if found and label_source != "constructed" else None,
        "note": _note(certificate, route, label_source),
        "reference": drift_reference(unseen, scores, groups),
        "evidence": {
            "decides": KINDS[fitted.kind].decides,
            "choosing_episodes": len(set(numbers[choosing].tolist())),
            "certifying_episodes": len(set(groups.tolist())),
            "independent_draws": certificate.draws,
            "draws_accepted": certificate.accepted,
            "errors_among_them": certificate.errors,
            "coverage": coverage,
            "more_episodes_needed": _more_episodes(certificate),
        },
    }


def _more_episodes(certificate: Certificate) -> int | None:
    return certificate.more_groups and math.ceil(certificate.more_groups / (1 - CHOOSING_SHARE))


def _promise(route: Route, label_source: str) -> str:
    kind, _, name = label_source.partition(":")
    outcome = f"disagree with {name}" if kind == "model" else f"are wrong, by the labels of {name}"
    sample = "like the labelled sample" if kind == "model" else "of which those labels are a random sample"
    return (
        f"With {route.confidence * 100:g}% confidence, at most {route.max_error * 100:g}% of the accepted "
        f"answers {outcome}, on footage {sample}."
    )


def _note(certificate: Certificate, route: Route, label_source: str) -> str | None:
    notes = []
    if certificate.threshold is None:
        target = f"{route.max_error * 100:g}% error at {route.confidence * 100:g}% confidence"
        if more := _more_episodes(certificate):
            notes.append(
                f"The labels are too few to certify {target}: they give {certificate.draws} independent "
                f"draws. About {more:,} more labelled episodes would do, with one clip each."
            )
        else:
            notes.append(
                f"Nothing certifies {target}: even the answers it trusts most are wrong more often, so more "
                "labels are unlikely to help. Try a better referee or router, or a higher route.max_error."
            )
    if label_source == "constructed":
        notes.append(
            "Constructed clips are crops, unlike any footage that is routed, so they support no promise. "
            "Use a label file or labels: {model: NAME}."
        )
    return " ".join(notes) or None
