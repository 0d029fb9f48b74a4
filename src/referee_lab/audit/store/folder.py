"""The files of `audits/NAME/`, and the lock on them."""

import itertools
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from referee_lab.errors import UserError
from referee_lab.storage.files import read_json

FORMAT = 3


class AuditFolder:
    """Names the files of one audit."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.ledger = root / "judged.jsonl"
        self.escalated = root / "escalated.jsonl"
        self.certificate = root / "audit.json"
        self.decisions = root / "decisions.csv"
        self.episodes = root / "episodes.csv"
        self.groups = root / "groups.csv"
        self.stretches = root / "stretches.csv"
        self.keep = root / "keep.json"
        self.verdicts = root / "verdicts.json"
        self.nothing_new = root / "nothing_new.json"
        self.pool = root / "pool.json"
        self.measures = root / "measures.json"
        self.timeline = root / "timeline.json"
        self.examples = root / "examples.npz"
        self.report = root / "report.html"
        self.wanted = root / "wanted.csv"
        self.asking = root / ".asking.json"

    def attempt(self, number: int) -> Path:
        """Return the path of an attempt's record. Its arrays lie beside it, as .npz."""
        return self.root / "attempts" / f"{number}.json"

    def attempts(self) -> list[Path]:
        return list(itertools.takewhile(Path.exists, map(self.attempt, itertools.count(1))))

    def ours(self) -> list[Path]:
        """List what the seal covers, where it exists.

        That is not wanted.csv, which is there to be filled in.
        """
        attempts = [path.with_suffix(suffix) for path in self.attempts() for suffix in (".json", ".npz")]
        evidence = [self.ledger, self.escalated, self.pool, self.examples, *attempts]
        measured = [self.measures, self.timeline]
        tables = [self.decisions, self.episodes, self.groups, self.stretches]
        return [*evidence, *measured, self.certificate, self.report, *tables, self.keep, self.verdicts]

    def read_record(self, path: Path) -> dict[str, Any]:
        """Read one of the folder's JSON files."""
        try:
            return dict(read_json(path))
        except (ValueError, TypeError):
            raise self.damaged(path) from None

    def damaged(self, path: Path) -> UserError:
        """Return the error for one of its files that cannot be read."""
        return UserError(f"{path} is damaged. Restore it, or delete it and audit again.")

    def stated(self) -> dict[str, Any]:
        """Read audit.json as it is stored, and refuse a format that is later than today's."""
        if not self.certificate.is_file():
            raise UserError(f"{self.root} holds no audit.json. Give the folder audits/NAME.")
        stated = self.read_record(self.certificate)
        if not isinstance(stated.get("format"), int) or stated["format"] < 1:
            raise self.damaged(self.certificate)
        if stated["format"] > FORMAT:
            raise UserError(
                f"{self.root} has audit format {stated['format']}, and this version reads up to {FORMAT}. "
                "Upgrade referee-lab."
            )
        return stated

    def claim(self) -> FileLock:
        """Take the lock. The ledger is made first, and so marks the folder as an audit's."""
        taken = [path for path in self.ours() if path.exists()]
        if taken and not self.ledger.exists():
            raise UserError(
                f"{self.root} holds {taken[0].name} but no {self.ledger.name}, so it is not an audit's to "
                "write to. Restore the ledger, or give the audit another `name`."
            )
        if self.certificate.exists():
            self.stated()
        self.root.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / ".lock", blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            raise UserError(
                f"{self.root} is open in another run or in the labelling app. Stop that, then try again."
            ) from None
        self.ledger.open("ab").close()
        return lock
