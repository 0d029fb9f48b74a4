"""The guard: the few reasons to run a job again that Snakemake cannot see for itself."""

from collections.abc import Callable, Sequence
from pathlib import Path

from referee_lab.pipeline.records import Records
from referee_lab.storage.files import digest

SnakemakesParams = Callable[[str], Sequence[str] | None]
"""Gives the params with which Snakemake believes that an output was made, or None if it has forgotten."""


def unseen_reason(
    records: Records, job: str, outputs: Sequence[str], believed: SnakemakesParams
) -> str | None:
    """Return why the job must run although Snakemake may think it done, or None."""
    record, present = records.read(job), [name for name in outputs if Path(name).exists()]
    if not record:  # A batch leaves no record, so one that a failed run left behind is done again too.
        return "nothing records what made its output" if present else None
    if {*map(records.name_of, present)} - record.outputs.keys() - record.folders.keys():
        return "nothing records what made its output"
    if record.retry:
        return "it did not finish its work last time"
    if not records.outputs_are_intact(record):
        return "an output was edited or deleted"
    for output in present:
        if (params := believed(output)) is None:
            return "Snakemake's metadata is gone"
        if not set(record.settings.values()) <= set(map(digest, params)):
            return "it was touched after its settings changed"
    made = min((Path(name).stat().st_mtime for name in present), default=0)
    if any(path.exists() and path.stat().st_mtime <= made for path in records.changed(record.inputs)):
        return "an input changed under an older date"
    return None
