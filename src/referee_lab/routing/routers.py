"""The built-in routers. A fitted one is a few lists of numbers, so it can be stored as plain data."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from referee_lab.family.linear import LinearModel, fit_classes, fit_logistic, folds
from referee_lab.routing.signals import Signals
from referee_lab.stats import Flags, Floats, Integers


@dataclass(frozen=True)
class RouterKind:
    """A built-in router, before it is fitted."""

    name: str
    needs: tuple[str, ...]
    """Fields of `Signals`."""
    decides: str
    """Before or after the referee runs."""
    learned: bool = True
    """If not, its one signal is its score, and fitting only calibrates it."""


# In the order of preference where two do equally well.
KINDS = {
    kind.name: kind
    for kind in [
        RouterKind("confidence", ("doubt",), "after", learned=False),
        RouterKind("answer+confidence", ("answer", "doubt"), "after"),
        RouterKind("probe+referee", ("embedding", "answer"), "after"),
        RouterKind("agreement", ("dissent",), "after", learned=False),
        RouterKind("constant", (), "before", learned=False),
        RouterKind("probe", ("embedding",), "before"),
        RouterKind("image statistics", ("image",), "before"),
    ]
}


def available(signals: Signals) -> list[RouterKind]:
    """List the routers whose signals the study has."""
    return [kind for kind in KINDS.values() if all(getattr(signals, need) is not None for need in kind.needs)]


def fit_probe(signals: Signals, truth: Integers, episodes: Integers) -> tuple[LinearModel, Floats]:
    """Fit a probe for the true answer. Also return each clip's chances from the fold that did not see it."""
    assert signals.embedding is not None
    return fit_classes(signals.embedding, np.eye(signals.answer_count)[truth], episodes)


def _log_odds(chance: Floats) -> Floats:
    return np.asarray(scipy.special.logit(np.clip(chance, 1e-6, 1 - 1e-6)))


class Fitted(BaseModel):
    """A built-in router's weights, as router.json stores them."""

    model_config = ConfigDict(extra="forbid")
    kind: str
    head: LinearModel
    probe: LinearModel | None = None
    uses_doubt: bool = False

    @classmethod
    def fit(
        cls,
        kind: RouterKind,
        signals: Signals,
        target: Flags,
        truth: Integers,
        episodes: Integers,
    ) -> "Fitted":
        probe = opinion = None
        if kind.name == "probe+referee":
            # The head must learn from opinions as fallible as those it will get on new clips.
            probe, opinion = fit_probe(signals, truth, episodes)
        uses_doubt = "doubt" in kind.needs or (probe is not None and signals.doubt is not None)
        features, classes = _features(kind, signals, opinion, uses_doubt), np.eye(2)[target.astype(np.intp)]
        head = (
            fit_classes(features, classes, episodes)[0]
            if kind.name == "probe"
            else fit_logistic(features, classes)
        )
        return cls(kind=kind.name, head=head, probe=probe, uses_doubt=uses_doubt)

    def chance(self, signals: Signals) -> Floats:
        """Return each clip's chance of what the router was fitted to predict."""
        opinion = (
            self.probe.chances(signals.embedding) if self.probe and signals.embedding is not None else None
        )
        return self.head.chances(_features(KINDS[self.kind], signals, opinion, self.uses_doubt))[:, 1]

    def score(self, signals: Signals) -> Floats:
        """Score clips, higher to escalate. Rounding lets a stored threshold split them the same way."""
        kind = KINDS[self.kind]
        if kind.learned:
            return self.chance(signals).round(9)
        return np.asarray(getattr(signals, kind.needs[0])).round(9) if kind.needs else np.zeros(len(signals))


def _features(
    kind: RouterKind, signals: Signals, opinion: Floats | None, uses_doubt: bool
) -> NDArray[np.floating]:
    if kind.name == "probe" and signals.embedding is not None:
        return signals.embedding
    columns = list(signals.image.T) if "image" in kind.needs else []
    if "dissent" in kind.needs and signals.dissent is not None:
        columns.append(signals.dissent)
    if uses_doubt:
        columns.append(_log_odds(np.ones(len(signals)) if signals.doubt is None else signals.doubt))
    if "answer" in kind.needs and signals.answer is not None:
        given = [(signals.answer == place).astype(float) for place in range(signals.answer_count)]
        if opinion is not None:
            columns.append(1 - (opinion * np.stack(given, axis=1)).sum(axis=1))
        else:  # A referee that leans one way can be sure and wrong on that side only.
            columns += [columns[0] * flag for flag in given]
        columns += given
    return np.stack(columns, axis=1) if columns else np.zeros((len(signals), 0))


def out_of_fold(
    kind: RouterKind, signals: Signals, target: Flags, truth: Integers, episodes: Integers
) -> tuple[Floats, Floats]:
    """Return each clip's score and chance of `target`, from a router that never saw its episode."""
    scores, chances = np.zeros(len(signals)), np.zeros(len(signals))
    for train, held in folds(episodes):
        fitted = Fitted.fit(kind, signals.take(train), target[train], truth[train], episodes[train])
        unseen = signals.take(held)
        scores[held], chances[held] = fitted.score(unseen), fitted.chance(unseen)
    return scores, chances
