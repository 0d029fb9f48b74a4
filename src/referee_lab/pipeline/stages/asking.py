"""What the stages that call models share: their batches, their checks, and what a failure means."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from referee_lab import events
from referee_lab.config import Clips, Study, file_name
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend, Resources
from referee_lab.models.cache import ReplyCache, require_writable_cache
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.models.client import Client
from referee_lab.pipeline.stage import Batch, Batches, Before, Job, Limits, Stage, Start, stage
from referee_lab.questions.ask import Round, ask_batch, gather_pass
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import check_losses
from referee_lab.storage.paths import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Asking:
    passes: Sequence[Query]
    max_lost: float | None
    """None where the run can do without these models."""
    clips: Clips = field(compare=False)
    expected_clips: int | None = field(compare=False)
    stops_if_turned_away: bool = field(default=True, kw_only=True)
    while_loaded: Sequence[Query] = field(default=(), compare=False, kw_only=True)
    """A later stage's passes, which a model answers now to spare a second load of its weights."""

    @property
    def backends(self) -> dict[str, Backend]:
        return {one.model: one.backend for one in self.passes}


A = TypeVar("A", bound=Asking)


def model_files(settings: Asking) -> list[Path]:
    return [file for backend in settings.backends.values() for file in backend.named_files()]


def by_model(passes: Sequence[Query], folder: ClipFolder, truth: dict[str, str] | None = None) -> list[Round]:
    models = dict.fromkeys(one.model for one in passes)
    return [Round([one for one in passes if one.model == model], folder, truth) for model in models]


def check_model(backend: Backend, clips: Clips, start: Start, essential: bool = True) -> None:
    """A model with cached replies may not be needed at all, so it is checked on its first miss."""
    try:
        if not backend.is_resolved() or ReplyCache(backend.cache, backend.identity()).is_empty():
            require_writable_cache(backend.cache)
            backend.check_ready(start.runs_here, clips)
    except ModelUnavailableError as error:
        if essential:
            raise UserError(f"{backend.name} cannot run: {error}") from None
        log.warning("%s will not be run: %s The next run tries it again.", backend.name, error)


def check_models(settings: Asking, start: Start) -> None:
    for backend in settings.backends.values():
        check_model(backend, settings.clips, start, essential=settings.max_lost is not None)


def client_for(job: Job, backend: Backend, clips: Clips, batch: int = 0) -> Client:
    server_log = job.paths.log(f"{job.stage}.{file_name(backend.name)}.{batch}.server")
    return Client(backend, clips.keyframes, server_log, job.meter)


def largest_needs(backends: Sequence[Backend], gpus: int) -> Resources:
    """For a job that asks these models itself, beside work on arrays."""
    needs = [Resources(threads=1, gpu=0, mem_mb=2000), *(backend.resources(gpus) for backend in backends)]
    return Resources(*map(max, zip(*needs, strict=True)))


def _split(settings: Asking, limits: Limits) -> list[Batch]:
    batches = []
    for name, backend in settings.backends.items():
        jobs = backend.jobs(settings.expected_clips, limits.gpus, limits.batches)
        batches += [Batch(number, jobs, name, backend.resources(limits.gpus)) for number in range(jobs)]
    return batches


def _batches(rounds: Callable[[Job, A], Sequence[Round]]) -> Batches[A]:
    def ask(job: Job, settings: A, batch: Batch, part: Path) -> None:
        mine = [one for one in rounds(job, settings) if one.passes[0].model == batch.model]
        later = by_model([one for one in settings.while_loaded if one.model == batch.model], mine[0].folder)
        connect = partial(client_for, job, settings.backends[batch.model], settings.clips, batch.number)
        ask_batch(connect, mine, batch.number, batch.of, part, later)

    return Batches("ask", _split, ask)


def _gather(job: Job, settings: Asking, rounds: Sequence[Round], out: Results[Path]) -> None:
    """Put the batches' replies into runs/, unless a model that the run needs has failed it."""
    replies = 0
    for one in (one for asked in rounds for one in asked.passes):
        parts = [part for part, batch in job.batches.items() if batch.model == one.model]
        tally = gather_pass(one, parts, out)
        replies += tally.replies
        essential = settings.max_lost is not None or (tally.turned_away and settings.stops_if_turned_away)
        if tally.unavailable and essential:
            raise UserError(f"{one.model} cannot run: {tally.unavailable} Every reply so far is kept.")
        if settings.max_lost is not None:
            check_losses(tally.failed, tally.clips, settings.max_lost)
        if tally.unavailable:
            job.retry = True
            log.warning(
                "%s was not run in full: %s The next run tries it again.", one.model, tally.unavailable
            )
        elif tally.failed:
            mostly = 2 * len(tally.failed) > tally.clips
            job.retry |= mostly
            log.warning(
                "%s: calls failed for %d of %d clips (%s). %s",
                one.model,
                len(tally.failed),
                tally.clips,
                next(iter(tally.failed.values())),
                "The next run retries those."
                if mostly
                else f"Add `--forcerun {job.stage}` to retry just those.",
            )
    events.summary(f"{replies:,} replies from {', '.join(settings.backends)}")


def asking_stage(
    name: str,
    reads: Callable[[Study], A],
    after: Before | Callable[[A], Before],
    rounds: Callable[[Job, A], Sequence[Round]],
    *,
    then: Callable[[Job, A], None] = lambda *_: None,
    watches: Callable[[A], list[Path]] = model_files,
    check: Callable[[A, Start], None] = check_models,
    waits_for: Sequence[Stage[Any]] = (),
    in_results: bool = True,
) -> Stage[A]:
    """A stage whose batches ask `rounds`. Its runs go to the results, or else to its working folder."""

    @stage(
        reads,
        after=after,
        waits_for=waits_for,
        writes=lambda settings: [file for one in settings.passes for file in one.files if in_results],
        watches=watches,
        needed=lambda settings: bool(settings.passes),
        check=check,
        batches=_batches(rounds),
        name=name,
    )
    def collect(job: Job, settings: A) -> None:
        _gather(job, settings, rounds(job, settings), job.out if in_results else Results(job.folder))
        then(job, settings)

    return collect
