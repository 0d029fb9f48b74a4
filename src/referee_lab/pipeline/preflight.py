"""Checks a run before it starts, so that one that cannot finish is refused before anything is spent."""

import logging
from collections.abc import Iterable, Sequence

from referee_lab.config import Clips
from referee_lab.errors import UserError
from referee_lab.models.backends import Backend
from referee_lab.models.cache import ReplyCache, require_writable_cache
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.pipeline.params import JobSettings, Upcoming

log = logging.getLogger(__name__)


def check_jobs(jobs: Sequence[JobSettings], runs_here: bool) -> None:
    """Let each of the jobs' settings that has a `check_ready` method refuse the run."""
    upcoming = Upcoming({job.job for job in jobs}, runs_here)
    values = (value for job in jobs for value in job.values.values())
    parts = (part for value in values for part in (value if isinstance(value, list) else [value]))
    for part in {id(part): part for part in parts}.values():
        if hasattr(part, "check_ready"):
            part.check_ready(upcoming)


def check_models(
    backends: Iterable[Backend], clips: Clips, runs_here: bool, needed: int | None = None
) -> None:
    """Refuse the run unless `needed` of the models can run, or all. Warn of any others that cannot.

    A model with cached replies may not be needed, and is checked on its first miss.
    """
    listed, problems = list(backends), {}
    for backend in listed:
        try:
            if not backend.is_resolved() or ReplyCache(backend.cache, backend.identity()).is_empty():
                require_writable_cache(backend.cache)
                backend.check_ready(runs_here, clips)
        except ModelUnavailableError as error:
            problems[backend.name] = error
    if problems and (needed is None or len(listed) - len(problems) < needed):
        name, problem = next(iter(problems.items()))
        raise UserError(f"{name} cannot run: {problem}")
    for name, problem in problems.items():
        log.warning("%s will not be run: %s The next run tries it again.", name, problem)
