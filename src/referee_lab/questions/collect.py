"""Collecting the batches' replies into runs/, and deciding what their failed calls mean for the run."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from referee_lab.config import file_name
from referee_lab.errors import UserError
from referee_lab.messages import events
from referee_lab.questions.ask import CallCounts, gather_runs
from referee_lab.questions.queries import Query
from referee_lab.questions.runs import check_losses
from referee_lab.storage.files import read_json, write_json
from referee_lab.storage.paths import Results

log = logging.getLogger(__name__)
COUNTS = "counts.json"
"""In a batch's folder, beside its replies."""


@dataclass(frozen=True)
class Tolerance:
    """How much failure a rule's models may have before the run stops."""

    needs: Literal["all", "one", "none"]
    """How many of them must answer about each set of clips."""
    max_lost: float = 1.0
    """The share of the clips whose calls may fail, in a model that counts as having answered."""
    stops_if_turned_away: bool = False
    """Whether a refused key stops the run, even though it needs no model."""


def collect_replies(
    queries: Sequence[Query], batches: Sequence[Path], out: Results[Path], rule: str, tolerance: Tolerance
) -> bool:
    """Write each query's replies in the order of the clips, and return whether to ask again next time.

    Args:
        batches: The batches' folders, each inside a folder named for its model.
        rule: What the user forces to retry failed calls.
    """
    replies, retry, failures = Counter[str](), False, dict[tuple[str, str], UserError]()
    for query in queries:
        folder = file_name(query.answered_by.name)
        counts = gather_runs(query, [batch / COUNTS for batch in batches if batch.parent.name == folder], out)
        if failure := _failure(query.model, counts, tolerance):
            if tolerance.needs != "one":
                raise failure
            failures.setdefault((query.footage, query.model), failure)
            _mark_as_not_run(query, counts, out)
        else:
            replies[query.model] += counts.replies
            retry |= _warn_of_failures(query.model, counts, rule)
    for (footage, _), failure in failures.items():
        if all((footage, query.model) in failures for query in queries if query.footage == footage):
            raise failure
    for (_, model), failure in failures.items():
        log.warning("%s is left out where it failed, and the next run tries it again. %s", model, failure)
    summary = f"{replies.total():,} replies from {', '.join(replies)}"
    events.summary(summary if queries else "the config gives it nothing to do")
    return retry or bool(failures)


def _failure(model: str, counts: CallCounts, tolerance: Tolerance) -> UserError | None:
    is_needed = tolerance.needs != "none"
    if counts.unavailable and (is_needed or (counts.turned_away and tolerance.stops_if_turned_away)):
        return UserError(f"{model} cannot run: {counts.unavailable} Every reply so far is kept.")
    try:
        check_losses(counts.failed if is_needed else {}, counts.clips, tolerance.max_lost)
    except UserError as error:
        return UserError(f"{model}: {error}")
    return None


def _mark_as_not_run(query: Query, counts: CallCounts, out: Results[Path]) -> None:
    """Keep the replies that came, and say in asked/ why they make no gold."""
    asked = out.asked(query.task, query.model)
    reason = (
        counts.public_unavailable or f"its calls failed for {len(counts.failed)} of {counts.clips} clips."
    )
    write_json(asked, read_json(asked) | {"not_run": reason})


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
