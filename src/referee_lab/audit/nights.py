"""Follows a series of audits from night to night, and finds each episode's latest verdict by its content."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, ValidationError

from referee_lab.audit.results.load import LoadedAudit
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.errors import UserError
from referee_lab.footage.keeping.verdicts import Verdict
from referee_lab.footage.quality.faults import Inspection
from referee_lab.storage.files import write_text


class NothingNew(BaseModel, frozen=True, defer_build=True):
    """Stands in for the audit of a night that had no new episode to cut into clips."""

    format: int = 1
    after: list[str]
    terms: tuple[str, ...]
    broken: int
    """How many new episodes there were, all of them broken."""

    @classmethod
    def read(cls, folder: AuditFolder) -> "NothingNew | None":
        """Return the folder's record, if it holds one and no audit."""
        if folder.certificate.exists() or not folder.nothing_new.exists():
            return None
        try:
            return cls.model_validate_json(folder.nothing_new.read_bytes())
        except ValidationError:
            raise folder.damaged(folder.nothing_new) from None

    def describe(self) -> str:
        """Say what the night found."""
        if not self.broken:
            return "There is no new episode."
        return (
            "The one new episode is broken."
            if self.broken == 1
            else f"All {self.broken:,} new episodes are broken."
        )


@dataclass(frozen=True)
class Night:
    """One audit of a series."""

    name: str
    after: Sequence[str]
    """The audits on which it relies for the episodes that it left out."""
    terms: frozenset[str]
    audit: LoadedAudit | None

    @classmethod
    def read(cls, audits: Path, name: str) -> "Night":
        folder = AuditFolder(audits / name)
        if record := NothingNew.read(folder):
            return cls(name, record.after, frozenset(record.terms), None)
        if not folder.certificate.exists():
            raise UserError(
                f"audit.after: there is no audit in {folder.root}. Run it first, or correct the name."
            )
        subject = (audit := LoadedAudit(folder)).certificate.subject
        after = subject.settings.after if subject.settings.only_new else []
        return cls(name, after, frozenset(subject.terms), audit)

    @cached_property
    def _verdicts(self) -> dict[tuple[str, str | None], Verdict]:
        """Key the final verdicts by content and name, and by content alone. An audit that waits has none."""
        if not self.audit or self.audit.certificate.status == "waiting":
            return {}
        contents = self.audit.certificate.subject.inspection.contents
        found: dict[tuple[str, str | None], Verdict] = {}
        for name, verdict in self.audit.verdicts.items():
            if name in contents:
                found[contents[name], name] = verdict
                found.setdefault((contents[name], None), verdict)
        return found

    def verdict(self, episode: str, content: str) -> Verdict | None:
        """Return its verdict on this content, under whatever name it saw it."""
        return self._verdicts.get((content, episode)) or self._verdicts.get((content, None))


def nights_from(audits: Path, names: Sequence[str]) -> Iterator[Night]:
    """Yield these audits and those on which they rely, the latest first."""
    waiting, met = deque(reversed(names)), set[str]()
    while waiting:
        if (name := waiting.popleft()) not in met:
            met.add(name)
            yield (night := Night.read(audits, name))
            waiting += reversed(night.after)


def latest_verdicts(
    nights: Sequence[Night], terms: frozenset[str], contents: Mapping[str, str], own: str | None = None
) -> dict[str, tuple[str, Verdict]]:
    """Find each episode's latest verdict under all of these terms, with the name of its audit.

    Where an audit's budget left an episode's clips open, that counts only for the audit that is named `own`.
    """
    found: dict[str, tuple[str, Verdict]] = {}
    for night in (night for night in nights if night.audit and night.terms >= terms):
        is_final = night.name == own or not (night.audit and night.audit.certificate.out_of_budget)
        for episode in contents.keys() - found.keys():
            verdict = night.verdict(episode, contents[episode])
            if verdict and (is_final or not verdict.undecided):
                found[episode] = night.name, verdict
    return found


@dataclass(frozen=True)
class Tonight:
    """Sorts the episodes for an audit that is `only_new`."""

    terms: tuple[str, ...]
    decided: tuple[str, ...]
    new: int
    broken: int
    """Among the new ones."""

    @classmethod
    def of(
        cls, audits: Path, after: Sequence[str], terms: Sequence[str], inspection: Inspection
    ) -> "Tonight":
        """Find the episodes that the audits under `after` have decided by all of these terms."""
        decided = latest_verdicts(list(nights_from(audits, after)), frozenset(terms), inspection.contents)
        new = inspection.contents.keys() - decided.keys()
        return cls(tuple(terms), tuple(sorted(decided)), len(new), len(new & inspection.broken()))

    @property
    def has_nothing_to_cut(self) -> bool:
        """Whether there is no new episode, or only broken ones."""
        return self.new == self.broken

    def record(self, folder: AuditFolder, after: Sequence[str]) -> None:
        """Write what stands in for the audit of a night that has nothing to cut."""
        record = NothingNew(after=list(after), terms=self.terms, broken=self.broken)
        write_text(folder.nothing_new, record.model_dump_json(indent=2) + "\n")
