"""Checks a run before it starts, so that one that cannot finish is refused before anything is spent."""

import importlib.util
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from referee_lab.config import Clips, Study, local_folder
from referee_lab.errors import MissingExtraError, UserError
from referee_lab.footage.export.folder import check_destination
from referee_lab.models.backends import Backend
from referee_lab.models.cache import ReplyCache, require_writable_cache
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.pipeline.params import Setting
from referee_lab.pipeline.settings.asking import Asking
from referee_lab.pipeline.settings.audit import AuditModels, AuditTerms
from referee_lab.pipeline.settings.embedding import Embedding
from referee_lab.pipeline.settings.footage import FootageSettings
from referee_lab.storage.files import require_disk, require_writable

log = logging.getLogger(__name__)
# A keyframe of a few hundred pixels, once in the working files and once in each eval.
_BYTES_PER_KEYFRAME = 3 * 8000


def check_jobs(study: Study, jobs: Sequence[tuple[str, Mapping[str, Any]]], runs_here: bool) -> None:
    """Check what the jobs to run will need, going by their rules and params.

    `runs_here` is false on a login node, whose hardware says nothing about the cluster's.
    """
    by_rule = dict(jobs)
    settings = (param for _, params in jobs for param in params.values() if isinstance(param, Setting))
    for param in dict.fromkeys(settings):
        match setting := param.value:
            case FootageSettings():
                _check_footage(setting, study.results)
            case Asking():
                for backend in setting.backends.values():
                    check_model(backend, setting.clips, runs_here, essential=setting.max_lost is not None)
            case AuditModels():
                for backend in setting.asked_by_the_job:
                    check_model(backend, setting.clips, runs_here)
            case AuditTerms():
                setting.require_files()
                require_writable(setting.audits)
            case Embedding() if runs_here:
                setting.require_encoder()
    if "route_referee" in by_rule:
        _check_router(by_rule["route_referee"]["asking"].value, is_made_first="routers" in by_rule)
    if "export" in by_rule:
        _check_export(study, by_rule["export"]["footage"].value)
    if "check_frames" in by_rule and importlib.util.find_spec("lerobot") is None:
        raise MissingExtraError("check_frames", "lerobot (on Python 3.12 or later)", "lerobot")


def check_model(backend: Backend, clips: Clips, runs_here: bool, essential: bool = True) -> None:
    """Check that a model can run. One with cached replies may not be needed, and is checked on a miss."""
    try:
        if not backend.is_resolved() or ReplyCache(backend.cache, backend.identity()).is_empty():
            require_writable_cache(backend.cache)
            backend.check_ready(runs_here, clips)
    except ModelUnavailableError as error:
        if essential:
            raise UserError(f"{backend.name} cannot run: {error}") from None
        log.warning("%s will not be run: %s The next run tries it again.", backend.name, error)


def _check_footage(settings: FootageSettings, results: Path) -> None:
    if settings.label_file and not settings.label_file.exists():
        raise UserError(
            f"{settings.label_file}: there is no such label file. Check the path, which starts at "
            f"{Path.cwd()}. If you have no labels yet, "
            "`referee-lab label` opens an app in which to make them, and `referee-lab run label` a page."
        )
    keyframes = (settings.expected_clips or 0) * settings.footage.clips.keyframes
    require_disk(results.resolve().parent, keyframes * _BYTES_PER_KEYFRAME)


def _check_router(asking: Asking, is_made_first: bool) -> None:
    assert asking.router
    if (asking.router.is_borrowed or not is_made_first) and asking.router.read().threshold is None:
        log.warning(
            "The router has no certified threshold, so every clip will be escalated, whatever the referee "
            "answers. The `audit` target decides the footage in hand for far fewer labels."
        )


def _check_export(study: Study, footage: FootageSettings) -> None:
    if study.export.trim and not study.export.audit:
        raise UserError("export.trim cuts off what an audit found. Name that audit under export.audit.")
    check_destination(study.export.path, local_folder(footage.footage.dataset.source) or study.cache)
