"""Fits an audit's checks to its footage: the default ones, their cameras and their cuts."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from referee_lab.audit.items import question_keys
from referee_lab.config import Dataset, Study
from referee_lab.config.audit import Audit, Check
from referee_lab.config.checks import BROKEN, DEFAULTS, MEASUREMENTS, ColumnCheck, MeasuredCheck
from referee_lab.config.export import is_dropped
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import FOLDER_CAMERA, Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.applicable import default_checks, require_measurable
from referee_lab.storage.files import digest


class Cutting(NamedTuple):
    """One way of cutting the footage, which checks may share. With no camera, it is the dataset's."""

    per: str
    camera: str | None
    is_measured: bool = False
    """Whether it has several keyframes for the measured checks, where the questions have one."""


def with_default_checks(settings: Audit, study: Study) -> Audit:
    """Add `broken` to completed settings and, unless the config lists its own, the other default checks."""
    assert study.audit
    checks = [check for check in settings.checks if check.name != DEFAULTS or isinstance(check, Check)]
    listed = {check.name for check in checks} | set(settings.skip)
    added = [MeasuredCheck(name=BROKEN)]
    if study.audit.wants_defaults:
        # Beside a question, dataset.camera only says what is asked about.
        on_every_camera = bool(settings.questions) or not study.dataset.camera
        added = _defaults(
            Catalogue.open(open_source(study.dataset, study.cache)), on_every_camera, study.export.drop
        )
    return settings.model_copy(update={"checks": [*checks, *(c for c in added if c.name not in listed)]})


def _defaults(catalogue: Catalogue, on_every_camera: bool, drop: Sequence[str]) -> list[MeasuredCheck]:
    cameras: list[str | None] = [None]
    if on_every_camera and len(held := catalogue.cameras()) > 1:
        cameras = [
            *_short_names(held, [c for c in held if not catalogue.is_depth(c) and not is_dropped(c, drop)])
        ]
    return [
        MeasuredCheck(name=name, camera=camera)
        for name in default_checks(catalogue)
        for camera in (cameras if MEASUREMENTS[name].reads == "pictures" else [None])
    ]


def _short_names(held: Sequence[str], cameras: list[str]) -> list[str]:
    """Name cameras by their last parts, if those tell all the dataset's cameras apart."""
    are_distinct = len({camera.rpartition(".")[2].lower() for camera in held}) == len(held)
    return [camera.rpartition(".")[2] for camera in cameras] if are_distinct else cameras


def require_checks_apply(settings: Audit, dataset: Dataset, cache: Path) -> None:
    """Refuse an unknown camera or column, or a check that the footage does not allow. It decodes nothing."""
    catalogue = Catalogue.open(open_source(dataset, cache))
    for measured in settings.measures:
        require_measurable(measured.name, catalogue)
        if isinstance(measured, ColumnCheck):
            from referee_lab.footage.conditions import ColumnTest

            ColumnTest(measured, catalogue, f'audit.checks, "{measured.name}"')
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


def cuts_of(audit: Audit, dataset_camera: str | None, measures_apart: bool = False) -> list[Cutting]:
    """Return the cut of each check, in the order of `audit.checks`.

    Args:
        measures_apart: Whether the checks on pictures need other keyframes than the questions.
    """

    def own_cut(check: Check | MeasuredCheck) -> Cutting | None:
        camera = None if check.camera == dataset_camera else check.camera
        if isinstance(check, Check):
            return Cutting(check.per, camera)
        if check.measurement.reads == "pictures":
            return Cutting("clip", camera, measures_apart)
        return Cutting("clip", camera) if check.camera else None

    cuts = [own_cut(check) for check in audit.checks]
    # A check that reads no picture takes clips that are cut anyway.
    shared = min(filter(None, cuts), key=lambda cut: cut.per != "clip", default=Cutting("clip", None))
    return [cut or shared._replace(per="clip") for cut in cuts]


def clip_terms(
    settings: Audit, catalogue: Catalogue, dataset_camera: str | None, min_share: float
) -> tuple[str, ...]:
    """Hash each term by which an audit decides clips. Any audit with those terms would decide alike."""

    def terms() -> Iterator[object]:
        yield min_share
        keys = question_keys(settings.questions)
        for check in settings.questions:
            camera = catalogue.camera(check.camera or dataset_camera)
            yield keys[check.name], camera, sorted(check.passing or []), check.without_task
        for measured in (measured for measured in settings.measures if not measured.is_of_episodes):
            is_of_pictures = measured.measurement.reads == "pictures"
            yield (
                measured.name,
                is_of_pictures and catalogue.camera(measured.camera or dataset_camera),
                measured.threshold,
            )

    return tuple(sorted(digest(term)[:16] for term in terms()))
