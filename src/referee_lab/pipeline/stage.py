"""How a stage is declared. Its rule's inputs and outputs, its receipt and the seal all follow from that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from referee_lab.config import Study
from referee_lab.models.backends import Resources
from referee_lab.models.cost import Meter
from referee_lab.storage.paths import Paths, Results

S = TypeVar("S")


@dataclass
class Job:
    """What a stage's function may touch, besides its settings."""

    paths: Paths
    stage: str
    upstream: Sequence[str]
    batches: Mapping[Path, "Batch"]
    """By the file that each wrote."""
    meter: Meter
    retry: bool = False
    """Set it to have the next run do this stage again."""
    elsewhere: list[Path] = field(default_factory=list)
    """Files and folders that it wrote outside the results. A change to one makes the stage stale."""

    @property
    def parts(self) -> list[Path]:
        return list(self.batches)

    @property
    def results(self) -> Results[Path]:
        """To read from."""
        return self.paths.results

    @property
    def out(self) -> Results[Path]:
        """To write to. Its files move into the results once the job has succeeded."""
        return Results(self.paths.staged(self.stage))

    @property
    def folder(self) -> Path:
        """For working files, which later stages may read."""
        return self.paths.stage(self.stage)

    def follows(self, stage: "Stage[Any]") -> bool:
        return stage.name in self.upstream

    def folder_of(self, stage: "Stage[Any]") -> Path:
        assert self.follows(stage), f"{self.stage} reads {stage.name}, which is not in its `after`"
        return self.paths.stage(stage.name)


class Batch(NamedTuple):
    number: int
    of: int
    model: str = ""
    resources: Resources | None = None


class Limits(NamedTuple):
    """How work may be split. Neither changes a result."""

    gpus: int
    batches: int | None


@dataclass(frozen=True)
class Batches(Generic[S]):
    """Jobs that share the heavy part of a stage, and each hand one file to the stage's own job."""

    rule: str
    split: Callable[[S, Limits], Sequence[Batch]]
    run: Callable[[Job, S, Batch, Path], None]


class Start(NamedTuple):
    """What a stage's check knows, before any job has run."""

    paths: Paths
    stages: frozenset[str]
    runs_here: bool
    """False on a login node, whose hardware says nothing about the cluster's."""


class Output(NamedTuple):
    """A stage, or just one of its files for a later stage that reads no other."""

    stage: "Stage[Any]"
    only: str | None = None


@dataclass(frozen=True, eq=False)
class Stage(Generic[S]):
    name: str
    run: Callable[[Job, S], None]
    reads: Callable[[Study], S]
    after: Callable[[S], Sequence[Output]]
    waits_for: Sequence["Stage[Any]"]
    writes: Callable[[S], Sequence[str]]
    watches: Callable[[S], Iterable[Path]]
    needed: Callable[[S], bool]
    check: Callable[[S, Start], None]
    batches: Batches[S] | None
    needs: Callable[[S, int], Resources] | None

    def only(self, file: str) -> Output:
        return Output(self, file)


STAGES: dict[str, Stage[Any]] = {}
"""Each comes after all that it reads."""
Before = Sequence[Stage[Any] | Output]


def stage(
    reads: Callable[[Study], S],
    *,
    after: Before | Callable[[S], Before] = (),
    waits_for: Sequence[Stage[Any]] = (),
    writes: Sequence[str] | Callable[[S], Sequence[str]] = (),
    watches: Callable[[S], Iterable[Path]] = lambda _: (),
    needed: Callable[[S], bool] = lambda _: True,
    check: Callable[[S, Start], None] = lambda *_: None,
    batches: Batches[S] | None = None,
    needs: Callable[[S, int], Resources] | None = None,
    name: str | None = None,
) -> Callable[[Callable[[Job, S], None]], Stage[S]]:
    """Declare a stage.

    reads: picks its settings, or raises a UserError where the study lacks them.
    after: every stage whose files it reads.
    waits_for: stages that go first whenever it is due, although it reads nothing of theirs.
    writes: its files in the results. A name that ends in / is a folder of many.
    watches: files of the user's whose content decides its output.
    needed: false where the study has nothing for it to do, so that later stages don't wait for it.
    check: refuses a run that could not finish, before anything is spent.
    needs: its job's resources on a machine with so many GPUs, where its rule cannot state them.
    """

    def outputs_before(settings: S) -> list[Output]:
        stated = after(settings) if callable(after) else after
        return [one if isinstance(one, Output) else Output(one) for one in stated]

    def declare(run: Callable[[Job, S], None]) -> Stage[S]:
        written = writes if callable(writes) else lambda _: writes
        declared = Stage(
            name or run.__name__,
            run,
            reads,
            outputs_before,
            waits_for,
            written,
            watches,
            needed,
            check,
            batches,
            needs,
        )
        STAGES[declared.name] = declared
        return declared

    return declare
