"""The pool as the methods see it: the clips that were unseen at the start, by rank, least doubted first."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]


def shuffled(count: int, seed: str) -> Positions:
    """Return a random order that no release of NumPy can change, by sorting keys from SHAKE-256."""
    keys = np.frombuffer(hashlib.shake_256(seed.encode()).digest(8 * count), "<u8")
    return np.argsort(keys, kind="stable")


def unbroken(flags: Flags) -> int:
    """Count the flags that are set before the first that is not."""
    return len(flags) if flags.all() else int(flags.argmin())


@dataclass(frozen=True)
class Ranking:
    """The clips that an attempt may accept, and their random order."""

    queue: Positions  # Every rank, in the random order.
    passes: Flags  # Whether the referee's answer passes.
    answered: int  # The ranks from here on have no answer from the referee, and are never accepted.
    seen: int  # Clips judged before the attempt opened. They have no rank.

    @cached_property
    def answered_queue(self) -> Positions:
        return self.queue[self.queue < self.answered]

    @cached_property
    def suspects(self) -> Positions:
        """The ranks that the referee failed, in queue order."""
        return self.answered_queue[~self.passes[self.answered_queue]]

    @property
    def clips(self) -> int:
        return len(self.queue) + self.seen


@dataclass(frozen=True)
class JudgeFlags:
    """What the judge has said, by rank. Each flag is clear where the judge was not asked."""

    asked: Flags
    wrong: Flags  # Counts as the referee's error. So does a disputed answer, and "can't tell".
    missed: Flags  # Counts as a missed defect: the referee passed it, and the judge did not clearly do so.
    failed: Flags  # The judge failed it, beyond dispute.
    disputed: Flags
    failed_before: int  # Among the seen clips.

    @cached_property
    def answers(self) -> int:
        return int(self.asked.sum())

    @cached_property
    def defects(self) -> int:
        """All that the judge has failed."""
        return self.failed_before + int(self.failed.sum())

    def start_of(self, queue: Positions) -> Positions:
        """Return the part of a queue that counts: its start, answered without a gap."""
        return queue[: unbroken(self.asked[queue[: self.answers]])]

    @property
    def flags(self) -> list[Flags]:
        return [self.wrong, self.missed, self.failed, self.disputed]

    def among(self, asked: Flags) -> "JudgeFlags":
        """Return the flags as they would be if only these ranks had been asked."""
        wrong, missed, failed, disputed = (flags & asked for flags in self.flags)
        return JudgeFlags(asked, wrong, missed, failed, disputed, self.failed_before)


@dataclass(frozen=True)
class MethodResult:
    """What a method concludes, by rank."""

    trusted: Flags  # Accepted, unless judged.
    errors: int  # The accepted clips hold at most so many.
    drawn: Positions
    strata: NDArray[np.int8]  # `drawn` is uniform within each. In stratum 0 nothing is.
    wanted: Positions
    remaining: int
    drawing: bool  # Whether `wanted` may be part of a test.
