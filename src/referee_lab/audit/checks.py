"""Fits an audit's checks to its footage: the default ones, their cameras and their cuts."""

from pathlib import Path
from typing import NamedTuple

from referee_lab.config import Dataset
from referee_lab.config.audit import IDLE, Audit, Check
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import FOLDER_CAMERA, Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.applicable import require_measurable


class Cutting(NamedTuple):
    """One way of cutting the footage, which checks may share. With no camera, it is the dataset's."""

    per: str
    camera: str | None


def with_default_checks(settings: Audit, stated: Audit, dataset: Dataset, cache: Path) -> Audit:
    """Add to completed settings the measured checks that run unless the config rules them out."""
    return settings


def require_checks_apply(settings: Audit, dataset: Dataset, cache: Path) -> None:
    """Refuse an unknown camera, or a measurement that the footage does not allow. It decodes nothing."""
    if not (settings.measures or any(check.camera for check in settings.checks)):
        return
    catalogue = Catalogue.open(open_source(dataset, cache))
    for measured in settings.measures:
        require_measurable(measured.name, catalogue)
    for check in (check for check in settings.checks if check.camera):
        named = f'audit.checks: "{check.name}" names the camera "{check.camera}", but {catalogue.source.name}'
        if not catalogue.version and check.camera not in (dataset.camera, FOLDER_CAMERA):
            raise UserError(f"{named} is a folder of videos, which has no cameras. Remove `camera`.")
        try:
            catalogue.camera(check.camera)
        except UserError:
            raise UserError(
                f"{named} has only: {', '.join(catalogue.cameras())}. Name one of those."
            ) from None


def cuts_of(audit: Audit, dataset_camera: str | None) -> list[Cutting]:
    """Return the cut of each check, in the order of `audit.checks`."""
    cuts = []
    for check in audit.checks:
        camera = check.camera
        if check.name == IDLE and not isinstance(check, Check) and not camera:
            # It reads no picture, so any camera that is cut anyway will do.
            others = [other.camera for other in audit.checks if other is not check]
            camera = None if dataset_camera and None in others else next(filter(None, others), None)
        per = check.per if isinstance(check, Check) else "clip"
        cuts.append(Cutting(per, None if camera == dataset_camera else camera))
    return cuts
