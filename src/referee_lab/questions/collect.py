"""Collecting the batches' replies into runs/, and deciding what their failed calls mean for the run."""

import logging
from collections.abc import Sequence
from pathlib import Path

from referee_lab import events
from referee_lab.config import file_name
from referee_lab.errors import UserError
from referee_lab.questions.ask import CallCounts, gather_runs
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import check_losses
from referee_lab.storage.paths import Results

log = logging.getLogger(__name__)
COUNTS = "counts.json"
"""In a batch's folder, beside its replies."""


def collect_replies(
    queries: Sequence[Query],
    batches: Sequence[Path],
    out: Results[Path],
    rule: str,
    max_lost: float | None,
    stops_if_turned_away: bool = True,
) -> bool:
    """Write each query's replies in the order of the clips, and return whether to ask again next time.

    Args:
        batches: The batches' folders, each inside a folder named for its model.
        rule: What the user forces to retry failed calls.
        max_lost: The share of clips whose calls may fail. None where the run can do without the models.
        stops_if_turned_away: Whether a refused key stops the run even so.
    """
    replies, retry = 0, False
    for query in queries:
        parts = [batch / COUNTS for batch in batches if batch.parent.name == file_name(query.model)]
        counts = gather_runs(query, parts, out)
        replies += counts.replies
        essential = max_lost is not None or (counts.turned_away and stops_if_turned_away)
        if counts.unavailable and essential:
            raise UserError(f"{query.model} cannot run: {counts.unavailable} Every reply so far is kept.")
        if max_lost is not None:
            check_losses(counts.failed, counts.clips, max_lost)
        retry |= _warn_of_failures(query.model, counts, rule)
    models = ", ".join(dict.fromkeys(query.model for query in queries))
    events.summary(f"{replies:,} replies from {models}" if queries else "the config gives it nothing to do")
    return retry


def _warn_of_failures(model: str, counts: CallCounts, rule: str) -> bool:
    """Warn of calls that failed, and return whether so many did that the next run should try again."""
    if counts.unavailable:
        log.warning("%s was not run in full: %s The next run tries it again.", model, counts.unavailable)
        return True
    mostly_failed = 2 * len(counts.failed) > counts.clips
    if counts.failed:
        log.warning(
            "%s: calls failed for %d of %d clips (%s). %s",
            model,
            len(counts.failed),
            counts.clips,
            next(iter(counts.failed.values())),
            "The next run retries those."
            if mostly_failed
            else f"Add `--forcerun {rule}` to retry just those.",
        )
    return mostly_failed
