"""Tells which measured checks a source allows. It decodes nothing, so a run can ask before it starts."""

import re

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue

PICTURE_CHECKS = ("dark", "frozen", "blurred")
IDLE = "idle"
_MOTION_COLUMN = re.compile(r"(observations?\.)?(action|state)s?([._].+)?")
_NUMBER_TYPES = ("float", "int", "uint", "bool")


def motion_columns(catalogue: Catalogue) -> list[str]:
    """List the numeric action and state columns that a LeRobot dataset declares."""
    return [
        name
        for name, feature in catalogue.info.get("features", {}).items()
        if _MOTION_COLUMN.fullmatch(name) and str(feature.get("dtype")).startswith(_NUMBER_TYPES)
    ]


def _why_not_idle(catalogue: Catalogue) -> str | None:
    if not catalogue.info:
        return "is plain video"
    if not motion_columns(catalogue):
        return "declares no such column"
    if not catalogue.source.commit and not any(map(catalogue.source.exists, catalogue.data_files().values())):
        return "lacks its data files"
    return None


def require_measurable(name: str, catalogue: Catalogue) -> None:
    """Refuse a measured check that the source cannot give."""
    if name == IDLE and (cause := _why_not_idle(catalogue)):
        raise UserError(
            "The check `idle` reads a LeRobot dataset's action or state columns, and "
            f"{catalogue.source.name} {cause}. Remove that check."
        )


def applicable_checks(catalogue: Catalogue) -> list[tuple[str, str | None]]:
    """List each check that applies, with its camera. Depth is no picture, and `idle` has no camera."""
    cameras = [camera for camera in catalogue.cameras() if not catalogue.is_depth(camera)]
    checks: list[tuple[str, str | None]] = [(name, camera) for camera in cameras for name in PICTURE_CHECKS]
    if not _why_not_idle(catalogue):
        checks.append((IDLE, None))
    return checks
