"""What can be checked before any large download or model call."""

import sys
from collections.abc import Collection
from pathlib import Path

from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.files import require_disk
from referee_lab.models.cache import ReplyCache
from referee_lab.models.calls import ModelUnavailableError
from referee_lab.models.identity import identity, is_resolved
from referee_lab.models.readiness import check_ready, require_torch
from referee_lab.pipeline.stages import DISPENSABLE
from referee_lab.store import Store

# A keyframe of a few hundred pixels, once in the working files and once in each eval.
_BYTES_PER_KEYFRAME = 3 * 8000


def preflight(
    study: Study, asked: Collection[tuple[str, str]], rules: Collection[str], runs_here: bool
) -> None:
    """`asked` holds the stage and model of each planned job that may make calls."""
    if "route_scores" in rules and not study.asks_route_call:
        raise UserError(
            "`route` needs a target. Add route: {max_error: 0.05, confidence: 0.95} to the config."
        )
    if "fetch" in rules and isinstance(study.labels, Path) and not study.labels.exists():
        raise UserError(
            f"{study.labels}: there is no such label file. Check the path, which starts at {Path.cwd()}. "
            "If you have no labels yet, `referee-lab run label` writes a page on which to make them."
        )
    essential = {name for stage, name in asked if stage not in DISPENSABLE}
    for name in sorted({name for _, name in asked}, key=lambda name: (name not in essential, name)):
        try:
            model = study.models[name]
            if (
                not is_resolved(model, study.cache)
                or ReplyCache(study.cache, identity(name, model, study.cache)).is_empty()
            ):
                check_ready(model, study.cache, runs_here)
        except ModelUnavailableError as error:
            if name in essential:
                raise UserError(f"{name} cannot run: {error}") from None
            print(f"Warning: {name} will not be run: {error} The next run tries it again.", file=sys.stderr)
    if (
        "routers" in rules
        and "probe" in study.routers
        and runs_here
        and Store(study.cache, "embeddings").is_empty()
    ):
        require_torch("routers: [probe]")
    if "keyframes" in rules:
        require_disk(
            study.results.resolve().parent, study.clips.wanted * study.clips.keyframes * _BYTES_PER_KEYFRAME
        )
    # A router that this run has yet to make describes itself when it is made.
    if "route_referee" in rules and (study.routing.router or "routers" not in rules):
        from referee_lab.pipeline.routing import checked_router

        if checked_router(study).threshold is None:
            print(
                "Warning: the router has no certified threshold, so every clip will be escalated, whatever "
                "the referee answers. Label more episodes first, unless you want only the answers.",
                file=sys.stderr,
            )
