"""The routers. A fitted one is a few lists of numbers, so it can be stored as plain data."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from referee_lab.routing.metrics import Floats
from referee_lab.routing.signals import Signals

Integers = NDArray[np.intp]
FOLDS = 5


@dataclass(frozen=True)
class RouterKind:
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
    return [kind for kind in KINDS.values() if all(getattr(signals, need) is not None for need in kind.needs)]


class LogisticModel(BaseModel):
    """A multinomial logistic model, with its scaling folded into the weights."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    weights: list[list[float]]
    bias: list[float]

    @classmethod
    def fit(cls, features: NDArray[np.floating], classes: Integers, class_count: int) -> "LogisticModel":
        from sklearn.linear_model import LogisticRegression

        weights = np.zeros((class_count, features.shape[1]))
        counts = np.bincount(classes, minlength=class_count)
        bias = np.log((counts + 0.5) / (counts + 0.5).sum())
        if features.shape[1] and np.count_nonzero(counts) > 1:
            mean, spread = features.mean(axis=0), features.std(axis=0)
            spread = np.where(spread > 1e-6, spread, np.inf)
            # Hundreds of embedding dimensions need a firmer hand than a few signals do.
            model = LogisticRegression(C=0.02 if features.shape[1] > 32 else 1.0, max_iter=1000)
            model.fit((features - mean) / spread, classes)
            rows = model.classes_[-len(model.coef_) :]
            bias = np.where(counts > 0, 0.0, -10.0)
            weights[rows] = model.coef_ / spread
            bias[rows] = model.intercept_ - weights[rows] @ mean
        return cls(weights=weights.round(9).tolist(), bias=bias.round(9).tolist())

    def chances(self, features: NDArray[np.floating]) -> Floats:
        weights = np.array(self.weights, dtype=features.dtype)
        return np.asarray(scipy.special.softmax(features @ weights.T + np.array(self.bias), axis=1))


def folds(episodes: Integers) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
    """Yield training and held-out rows, with no episode on both sides."""
    names, place = np.unique(episodes, return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(names))[place] % FOLDS
    return ((fold != number, fold == number) for number in np.unique(fold))


def probe_out_of_fold(signals: Signals, truth: Integers, episodes: Integers) -> Floats:
    """Predict each answer's chance with a probe that was fitted on the other episodes."""
    assert signals.embedding is not None
    chances = np.zeros((len(signals), signals.answer_count))
    for train, held in folds(episodes):
        probe = LogisticModel.fit(signals.embedding[train], truth[train], signals.answer_count)
        chances[held] = probe.chances(signals.embedding[held])
    return chances


def _log_odds(chance: Floats) -> Floats:
    return np.asarray(scipy.special.logit(np.clip(chance, 1e-6, 1 - 1e-6)))


class Fitted(BaseModel):
    model_config = ConfigDict(extra="forbid")
    kind: str
    head: LogisticModel
    probe: LogisticModel | None = None
    uses_doubt: bool = False

    @classmethod
    def fit(
        cls,
        kind: RouterKind,
        signals: Signals,
        target: NDArray[np.bool_],
        truth: Integers,
        episodes: Integers,
    ) -> "Fitted":
        probe = opinion = None
        if kind.name == "probe+referee" and signals.embedding is not None:
            probe = LogisticModel.fit(signals.embedding, truth, signals.answer_count)
            # The head must learn from opinions as fallible as those it will get on new clips.
            opinion = probe_out_of_fold(signals, truth, episodes)
        uses_doubt = "doubt" in kind.needs or (probe is not None and signals.doubt is not None)
        head = LogisticModel.fit(_features(kind, signals, opinion, uses_doubt), target.astype(np.intp), 2)
        return cls(kind=kind.name, head=head, probe=probe, uses_doubt=uses_doubt)

    def chance(self, signals: Signals) -> Floats:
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
    kind: RouterKind, signals: Signals, target: NDArray[np.bool_], truth: Integers, episodes: Integers
) -> tuple[Floats, Floats]:
    """Return each clip's score and chance of `target`, from a router that never saw its episode."""
    scores, chances = np.zeros(len(signals)), np.zeros(len(signals))
    for train, held in folds(episodes):
        fitted = Fitted.fit(kind, signals.take(train), target[train], truth[train], episodes[train])
        unseen = signals.take(held)
        scores[held], chances[held] = fitted.score(unseen), fitted.chance(unseen)
    return scores, chances
