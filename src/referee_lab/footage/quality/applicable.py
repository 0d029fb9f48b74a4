"""Tells which measured checks a source allows. It decodes nothing, so a run can ask before it starts."""

import re

from referee_lab.config.checks import IDLE, MEASUREMENTS
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue

_MOTION_COLUMN = re.compile(r"(observations?\.)?(action|state)s?([._].+)?")
_OF_MOTION = ("jumps", "stuck", IDLE)
_NUMBER_TYPES = ("float", "int", "uint", "bool")


def motion_columns(catalogue: Catalogue) -> list[str]:
    """List the numeric action and state columns that a LeRobot dataset declares."""
    return [
        name
        for name, feature in catalogue.info.get("features", {}).items()
        if _MOTION_COLUMN.fullmatch(name) and str(feature.get("dtype")).startswith(_NUMBER_TYPES)
    ]


def _why_no_motion(catalogue: Catalogue) -> str | None:
    if not catalogue.info:
        return "is plain video"
    if not motion_columns(catalogue):
        return "declares no such column"
    if catalogue.source.root and not any(catalogue.source.root.glob("data*/**/*.parquet")):
        return "lacks its data files"
    return None


def require_measurable(name: str, catalogue: Catalogue) -> None:
    """Refuse a measured check that the source cannot give."""
    if name in _OF_MOTION and (cause := _why_no_motion(catalogue)):
        raise UserError(
            f"The check `{name}` reads a LeRobot dataset's action or state columns, and "
            f"{catalogue.source.name} {cause}. Remove that check."
        )


def default_checks(catalogue: Catalogue) -> list[str]:
    """Name the checks that run unasked, and that the source allows."""
    ruled_out = [*(_OF_MOTION if _why_no_motion(catalogue) else ()), *(() if catalogue.info else ["failed"])]
    return [name for name, row in MEASUREMENTS.items() if row.is_default and name not in ruled_out]
