"""What the calls have cost, kept in one small file that every job and every later run adds to."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

from referee_lab.errors import UserError

METER_FORMAT = 1
_DIGITS = 10  # So that three calls at 0.1 fit into 0.3.


class CostLimitError(UserError):
    """The next call would pass `max_cost`."""


class Spent(NamedTuple):
    """One model's calls so far, and their cost."""

    calls: int = 0
    cost: float = 0.0


@dataclass(frozen=True)
class Meter:
    """Counts a study's calls and their cost, and stops them at `max_cost`."""

    file: Path
    max_cost: float | None

    def spent(self) -> dict[str, Spent]:
        """Return what was spent, by model. One without a `cost` has its calls counted, for nothing."""
        if not self.file.exists():
            return {}
        with self._locked() as file:
            return self._parse(file.read())

    def add(self, model: str, calls: int, price: float) -> None:
        """Count calls that are about to be made, unless they would pass the limit. Below 0 is a refund."""
        with self._locked() as file:
            spent = self._parse(content := file.read())
            total, cost = sum(line.cost for line in spent.values()), calls * price
            if cost > 0 and self.max_cost is not None and round(total + cost, _DIGITS) > self.max_cost:
                raise CostLimitError(
                    f"{total:g} has been spent, and asking {model} again would pass max_cost, which is "
                    f"{self.max_cost:g}. Raise max_cost and run the same command: every reply so far is kept."
                )
            before = spent.get(model, Spent())
            spent[model] = Spent(before.calls + calls, round(before.cost + cost, _DIGITS))
            # One write over all of the old text, so that a killed job cannot leave half of either.
            updated = json.dumps({"format": METER_FORMAT, "spent": spent}).encode()
            os.pwrite(file.fileno(), updated.ljust(len(content)), 0)

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        """Open the file, for one job at a time. A FileLock here would cost a sixth of a call's CPU."""
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with os.fdopen(os.open(self.file, os.O_RDWR | os.O_CREAT, 0o666), "r+b", 0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file

    def _parse(self, content: bytes) -> dict[str, Spent]:
        try:
            stored = json.loads(content)["spent"] if content else {}
            return {model: Spent(int(calls), float(cost)) for model, (calls, cost) in stored.items()}
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UserError(
                f"{self.file}, the record of what was spent, is damaged. Delete it to count from 0 again."
            ) from None


@dataclass(frozen=True)
class Account:
    """One model's line on the meter, if there is one."""

    meter: Meter | None
    model: str
    price: float

    def charge(self, calls: int) -> None:
        if self.meter and calls:
            self.meter.add(self.model, calls, self.price)

    def refund(self, calls: int) -> None:
        self.charge(-calls)
