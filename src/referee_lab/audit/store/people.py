"""People's names, which stay with the study. A ledger is handed on, so it holds only their pseudonyms."""

import re
import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from referee_lab.audit.store.private_files import read_private_file
from referee_lab.config.section import beside
from referee_lab.storage.files import write_json

_PSEUDONYM = re.compile(r"person-[0-9a-f]{8}")


class Roster:
    """One file beside the folder of audits, so that a person has one pseudonym in all of them."""

    def __init__(self, audits: Path, in_ledger: Iterable[str]) -> None:
        """Load the pseudonyms. People whom a ledger of format 1 names, in `in_ledger`, keep their names."""
        self._path = beside(audits, ".{}-people.json")
        self._named_in_ledger = {name: name for name in in_ledger if not _PSEUDONYM.fullmatch(name)}
        self._pseudonyms = self._read()

    def _read(self) -> dict[str, str]:
        return read_private_file(self._path, "forget who is who")

    def names(self) -> list[str]:
        known = {name.casefold(): name for name in [*self._pseudonyms, *self._named_in_ledger]}
        return [known[key] for key in sorted(known)]

    def find(self, name: str) -> str | None:
        """Return what the ledger calls this person, whatever the letter case. None for a newcomer."""
        for known in (self._named_in_ledger, self._pseudonyms):
            alike = (alias for other, alias in known.items() if other.casefold() == name.casefold())
            if alias := known.get(name) or next(alike, None):
                return alias
        return None

    def enrol(self, name: str) -> str:
        """Return what the ledger calls this person. A newcomer gets a random pseudonym."""
        if alias := self.find(name):
            return alias
        with FileLock(self._path.with_suffix(".lock")):  # Another audit of the study may be open.
            self._pseudonyms = self._read()
            if not (alias := self.find(name)):
                alias = self._pseudonyms[name] = f"person-{secrets.token_hex(4)}"
                write_json(self._path, self._pseudonyms)
        return alias

    def disguise(self, by: str) -> str:
        """Replace a name from an earlier audit's ledger, and leave a pseudonym as it is."""
        return by if _PSEUDONYM.fullmatch(by) else self.enrol(by)
