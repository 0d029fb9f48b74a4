"""What a rule's job is given: its settings, picked from the study, and the place where it works."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee_lab.config import Study
from referee_lab.models.backends import Backend
from referee_lab.models.cost import Meter
from referee_lab.storage.paths import Paths

Pick = Callable[..., object]
"""Returns one setting, from the study and the job's wildcards. It raises a UserError if it cannot."""


@dataclass(frozen=True)
class RuleSettings:
    """Says what a rule's outputs depend on, besides its input files."""

    scripts: list[str]
    """Its own, and those of the batches that work for it."""
    picks: Mapping[str, Pick] = field(default_factory=dict)
    """By the name that the script knows.

    A setting with a `files` method depends on the content of those files too. One with a `check_ready`
    method may refuse the run before it starts.
    """
    unwatched: Mapping[str, Pick] = field(default_factory=dict)
    """Further settings, whose change is no reason to run again."""
    is_batch: bool = False
    is_needed: Callable[[Study], bool] = lambda study: True
    """Where the config no longer needs the rule, the seal removes what it wrote."""


@dataclass(frozen=True)
class Files:
    """A setting that stands for the content of some files that no rule writes."""

    paths: list[Path] = field(compare=False)

    def files(self) -> list[Path]:
        return self.paths


@dataclass(frozen=True)
class Upcoming:
    """What a setting's `check_ready` method is told of the run."""

    jobs: set[str]
    """Those whose own settings call for a run."""
    runs_here: bool
    """False on a login node, whose hardware says nothing about the cluster's."""


@dataclass(frozen=True)
class Workspace:
    """Where a job works, and what it may spend."""

    paths: Paths
    cache: Path
    archives: Path
    meter: Meter


class JobSettings(str):
    """A job's one param. Snakemake compares its text, which is a hash, and the script reads the rest."""

    rule: str
    """It stays the same where a module renames the rule."""
    wildcards: list[str]
    values: dict[str, Any]
    stated: dict[str, Any]
    """The watched values as JSON, with hashes of the `files` that they name and of the `code`."""
    workspace: Workspace

    @property
    def job(self) -> str:
        """The job's name: its rule, with any wildcards after dots."""
        return ".".join([self.rule, *self.wildcards])


def as_json(value: object, modules: set[str]) -> Any:
    """Return a setting as plain JSON, and add the modules of its classes to `modules`.

    It leaves out what may steer a job but cannot change its output: a model's address or concurrency,
    and any dataclass field with `compare=False`.
    """

    def plain(part: Any) -> Any:
        modules.add(type(part).__module__)
        if isinstance(part, Backend):
            return {part.name: part.settings()}
        if isinstance(part, BaseModel):
            return part.model_dump(mode="json")
        if is_dataclass(part):
            compared = {its.name: getattr(part, its.name) for its in fields(part) if its.compare}
            return {type(part).__name__: compared}
        if isinstance(part, frozenset):
            return sorted(part)
        if isinstance(part, Path | range):
            return str(part)
        raise TypeError(f"{type(part)} cannot be a rule's setting")

    return json.loads(json.dumps(value, default=plain))
