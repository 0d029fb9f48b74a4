"""`referee-lab score`: the curves and the certificate for anyone's table of scores."""

from pathlib import Path
from typing import TypedDict

import numpy as np

from referee_lab.errors import UserError
from referee_lab.family.baselines import percent
from referee_lab.routing.learn_then_test import certify
from referee_lab.routing.metrics import Cascade, aurc
from referee_lab.stats import auroc
from referee_lab.storage.tables import read_table

_OPTIONAL = ("strong_correct", "group")


class Scores(TypedDict):
    rows: int
    weak_accuracy: float
    strong_accuracy: float | None
    auroc: float | None
    aurc: float
    apgr: float | None
    cpt50: float | None
    cpt80: float | None
    max_error: float
    confidence: float
    threshold: float | None
    coverage: float
    independent_draws: int
    more_needed: int | None


def score_table(path: Path, max_error: float, confidence: float) -> Scores:
    """Read a table of scores, measure its curves, and certify a threshold."""
    scores, weak, strong, groups = [], [], [], []
    first_empty: dict[str, UserError] = {}
    for row in read_table(path, ["score", "weak_correct"], _OPTIONAL):
        scores.append(row.real("score"))
        weak.append(row.flag("weak_correct"))
        strong += [row.flag("strong_correct")] if row["strong_correct"] else []
        groups += [" ".join(row["group"].casefold().split())] if row["group"] else []
        for column in _OPTIONAL:
            if not row[column] and column not in first_empty:
                first_empty[column] = row.error(f"{column} is empty. Fill it in on every row, or on none.")
    if not scores:
        raise UserError(f"{path} has no rows under its header. Add a row for each item.")
    for column, given in zip(_OPTIONAL, (strong, groups), strict=True):
        if given and column in first_empty:
            raise first_empty[column]
    wrong = ~np.array(weak)
    certificate = certify(scores, wrong, max_error, confidence, groups or None)
    cascade = Cascade.of(scores, weak, strong) if strong else None
    threshold = certificate.threshold
    return {
        "rows": len(scores),
        "weak_accuracy": float(np.mean(weak)),
        "strong_accuracy": float(np.mean(strong)) if strong else None,
        "auroc": auroc(scores, wrong),
        "aurc": aurc(scores, wrong),
        "apgr": cascade.apgr if cascade else None,
        "cpt50": cascade.cpt(0.5) if cascade else None,
        "cpt80": cascade.cpt(0.8) if cascade else None,
        "max_error": max_error,
        "confidence": confidence,
        "threshold": threshold,
        "coverage": 0.0 if threshold is None else float((np.array(scores) <= threshold).mean()),
        "independent_draws": certificate.draws,
        "more_needed": certificate.more_groups,
    }


def describe_scores(result: Scores) -> str:
    """Write the figures and the threshold for the console."""

    def figure(value: float | None) -> str:
        return "-" if value is None else f"{value:.4f}"

    target = f"{result['max_error'] * 100:g}% error at {result['confidence'] * 100:g}% confidence"
    if result["threshold"] is not None:
        verdict = (
            f"Accept at or below {result['threshold']!r}: that covers {percent(result['coverage'])} of rows, "
            f"and is certified for {target}, provided that the scores were not fitted on these rows."
        )
    elif result["more_needed"]:
        more = f"{result['more_needed']:,} more independent rows or groups"
        verdict = f"Escalate everything: {target} takes at least {more}, with no error."
    else:
        verdict = (
            f"Escalate everything: these rows do not certify {target}, and adding rows until they do would "
            "void the promise. `certify_pool` certifies items that are already in hand."
        )
    return (
        f"{result['rows']:,} rows. Weak {percent(result['weak_accuracy'])}, "
        f"strong {percent(result['strong_accuracy'])}.\n"
        f"AUROC {figure(result['auroc'])}  APGR {figure(result['apgr'])}  "
        f"CPT(50%) {figure(result['cpt50'])}  CPT(80%) {figure(result['cpt80'])}\n{verdict}"
    )
