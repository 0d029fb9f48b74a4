"""Finds what shows a defect: the keyframe that failed, or a column's values around a fault."""

from collections.abc import Sequence

import numpy as np

from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.rows import UNREADABLE, DataRows, as_numbers, holds_numbers
from referee_lab.footage.quality.faults import Fault
from referee_lab.footage.quality.grey import contrast, fine_detail, grey_picture, highlight
from referee_lab.footage.quality.signals import Values

_LEAST_SHOWS_IT = {"dark": highlight, "blank": contrast, "blurred": fine_detail}


def failing_keyframe(check: str, jpegs: Sequence[bytes]) -> int:
    """Return the place of the keyframe that best shows a check's defect: by default, the middle one."""
    if measure := _LEAST_SHOWS_IT.get(check):
        return int(np.argmin([measure(grey_picture(jpeg)) for jpeg in jpegs]))
    return len(jpegs) // 2


class Traces:
    """Reads the columns that faults name. It keeps the last file open, so ask in the episodes' order."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._fps, self._rows = catalogue.info.get("fps"), DataRows(catalogue) if catalogue.version else None

    def of(self, fault: Fault) -> tuple[Values, Values] | None:
        """Return the rows' times and the values of the fault's dimension, if its column holds numbers."""
        if not (self._rows and self._fps and fault.column):
            return None
        try:
            column = self._rows.of(fault.episode, [fault.column])[fault.column]
            if not holds_numbers(column.type):
                return None
            values = as_numbers(column).reshape(len(column), -1)[:, fault.dimension or 0]
        except (*UNREADABLE, LookupError):
            return None
        return np.arange(len(values)) / self._fps, values
