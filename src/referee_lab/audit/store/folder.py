"""The files of `audits/NAME/`, and the lock on them."""

import itertools
from pathlib import Path

from filelock import FileLock, Timeout

from referee_lab.errors import UserError
from referee_lab.storage.files import read_json

FORMAT = 1


class AuditFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.ledger = root / "judged.jsonl"
        self.escalated = root / "escalated.jsonl"
        self.certificate = root / "audit.json"
        self.decisions = root / "decisions.csv"
        self.episodes = root / "episodes.csv"
        self.groups = root / "groups.csv"
        self.pool = root / "pool.json"
        self.examples = root / "examples.npz"
        self.report = root / "report.html"
        self.wanted = root / "wanted.csv"
        self.asking = root / ".asking.json"

    def attempt(self, number: int) -> Path:
        """Its arrays lie beside it, as .npz."""
        return self.root / "attempts" / f"{number}.json"

    def attempts(self) -> list[Path]:
        return list(itertools.takewhile(Path.exists, map(self.attempt, itertools.count(1))))

    def ours(self) -> list[Path]:
        """What the seal covers, where it exists. Not wanted.csv, which is there to be filled in."""
        attempts = [path.with_suffix(suffix) for path in self.attempts() for suffix in (".json", ".npz")]
        tables = [self.decisions, self.episodes, self.groups, self.pool, self.examples]
        return [self.ledger, self.escalated, self.certificate, self.report, *tables, *attempts]

    def check_format(self) -> None:
        try:
            later = (stated := read_json(self.certificate)["format"]) > FORMAT
        except FileNotFoundError:
            raise UserError(f"{self.root} holds no audit.json. Give the folder audits/NAME.") from None
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self.certificate} is damaged. Restore it, or delete it and audit again."
            ) from None
        if later:
            raise UserError(
                f"{self.root} has audit format {stated}, and this version reads up to {FORMAT}. "
                "Upgrade referee-lab."
            )

    def claim(self) -> FileLock:
        """Take the lock. The ledger is made first, and so marks the folder as an audit's."""
        if not self.ledger.exists() and (taken := [path for path in self.ours() if path.exists()]):
            raise UserError(
                f"{self.root} holds {taken[0].name} but no {self.ledger.name}, so it is not an audit's to "
                "write to. Restore the ledger, or give the audit another `name`."
            )
        if self.certificate.exists():
            self.check_format()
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
