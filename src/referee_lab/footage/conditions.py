"""Evaluates a condition on the rows of a LeRobot dataset."""

import difflib
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from referee_lab.config.condition import Condition
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import as_numbers

HOLDS, FAILS, WITHIN_MARGIN, UNKNOWN = range(4)
"""What a condition comes to at one row. It is unknown where the value is missing or not finite."""
Outcomes = NDArray[np.int8]


class ColumnTest:
    """Applies a condition to rows, once it has checked that the dataset allows it.

    Args:
        setting: The config's key for the condition, which a refusal names.
    """

    def __init__(self, condition: Condition, catalogue: Catalogue, setting: str) -> None:
        self.condition, self._setting = condition, setting
        feature = self._feature(catalogue)
        self._is_text = feature.get("dtype") == "string"
        if self._is_text != isinstance(condition.equals, str):
            fix = "Compare it with `equals: TEXT`" if self._is_text else "Compare it with a number, or true"
            raise self._refusal(f'"{condition.column}" holds {"text" if self._is_text else "numbers"}. {fix}')
        self._size = math.prod(feature.get("shape") or [1])
        self._place = self._place_in(_element_names(feature))

    def outcomes(self, column: pa.ChunkedArray) -> Outcomes:
        """Return what the condition comes to at each row. A column of another shape raises a ValueError."""
        condition = self.condition
        if self._is_text:
            texts = [text[0] if isinstance(text, list) and text else text for text in column.to_pylist()]
            matches = [HOLDS if text == condition.equals else FAILS for text in texts]
            return np.where([text is None for text in texts], UNKNOWN, matches).astype(np.int8)
        values = as_numbers(column).reshape(len(column), self._size)[:, self._place]
        with np.errstate(over="ignore", invalid="ignore"):
            if condition.above is not None:
                excess = values - _rounded_like(condition.above, values)
            elif condition.below is not None:
                excess = _rounded_like(condition.below, values) - values
            else:
                excess = np.where(values == _rounded_like(float(condition.equals or 0), values), 1.0, -1.0)
        outcomes = np.where(excess > 0, HOLDS, FAILS).astype(np.int8)
        outcomes[np.abs(excess) < condition.margin] = WITHIN_MARGIN
        outcomes[~np.isfinite(values)] = UNKNOWN
        return outcomes

    def verdict(self, outcomes: Outcomes) -> bool | None:
        """Return True if it holds at every row, False if at none, and None for anything in between."""
        met = set(np.unique(outcomes).tolist())
        if met == {HOLDS} or (self.condition.any_row and HOLDS in met and UNKNOWN not in met):
            return True
        return False if met == {FAILS} else None

    def _refusal(self, problem: str) -> UserError:
        return UserError(f"{self._setting}: {problem}.")

    def _feature(self, catalogue: Catalogue) -> Mapping[str, Any]:
        if not catalogue.info:
            raise self._refusal(
                f"{catalogue.source.name} is a folder of plain videos, which has no columns. Use a LeRobot "
                "dataset, or take the answers from a label file"
            )
        features = catalogue.info["features"].items()
        columns = {name: about for name, about in features if about.get("dtype") not in ("video", "image")}
        if self.condition.column in columns:
            return dict(columns[self.condition.column])
        nearest = difflib.get_close_matches(self.condition.column, columns, 1, cutoff=0)
        advice = f'The nearest is "{nearest[0]}", among {", ".join(columns)}' if columns else "It has none"
        raise self._refusal(f'{catalogue.source.name} has no column "{self.condition.column}". {advice}')

    def _place_in(self, names: list[str]) -> int:
        column, index, size = self.condition.column, self.condition.index, self._size
        named = len(names) == size
        if isinstance(index, int) and -size <= index < size:
            return index
        if named and isinstance(index, str) and index in names:
            return names.index(index)
        if index is None and size == 1:
            return 0
        choices = f"a place from 0 to {size - 1}" + (f", or one of {', '.join(names)}" if named else "")
        cause = f"has {size} values in each row" if index is None else f'has no value "{index}"'
        raise self._refusal(f'"{column}" {cause}. Set `index` to {choices}')


def _rounded_like(threshold: float, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the threshold for each value. A stored float32 0.1 must not count as above a config's 0.1."""
    single = float(np.float32(threshold))
    return np.where(values == single, single, threshold)


def _element_names(feature: Mapping[str, Any]) -> list[str]:
    """List the names of a vector's values. Older datasets keep them under a heading, such as "motors"."""
    names = feature.get("names") or []
    groups = names.values() if isinstance(names, dict) else names
    return [str(name) for group in groups for name in (group if isinstance(group, list) else [group])]
