"""A referee's answers and probabilities, or a measurement's values, for every clip of a check, as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.attempt import NO_ANSWER
from referee_lab.questions.reading import Reading
from referee_lab.storage.files import replacing


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    with replacing(path, "wb") as file:
        np.savez(file, **arrays)


@dataclass(frozen=True)
class Readings:
    """A referee model's answer to each clip of a check, with its probabilities."""

    answers: NDArray[np.intp]
    """Places among the check's answers, or NO_ANSWER."""
    probabilities: NDArray[np.float64]
    """A column per answer. A row is NaN where the model gave none."""

    @classmethod
    def of(cls, readings: Iterable[Reading], answers: Sequence[str]) -> "Readings":
        codes, rows = [], []
        for reading in readings:
            codes.append(NO_ANSWER if reading.answer is None else answers.index(reading.answer))
            known = reading.probabilities
            rows.append([known.get(answer, 0.0) if known else np.nan for answer in answers])
        return cls(np.array(codes, np.intp), np.array(rows, float).reshape(-1, len(answers)))

    @classmethod
    def load(cls, path: Path, check: str) -> "Readings":
        with np.load(path) as stored:
            return cls(stored[f"{check}.answers"], stored[f"{check}.probabilities"])

    @property
    def scores(self) -> NDArray[np.float64]:
        """The chance that the model gave to any other answer. Where it gave none, the doubt is full."""
        own = self.probabilities[np.arange(len(self.answers)), self.answers]
        return np.where(np.isfinite(own) & (self.answers != NO_ANSWER), 1 - own, 1.0)


def save_readings(path: Path, by_check: Mapping[str, Readings]) -> None:
    """Store all the checks' readings in one .npz file."""
    save_arrays(
        path, {f"{check}.{key}": array for check, own in by_check.items() for key, array in vars(own).items()}
    )
