"""Makes the one list of what to train on, over all nights: audits/keep.json, and the files beside it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.nights import latest_verdicts, nights_from
from referee_lab.config import Dataset, public_name
from referee_lab.config.audit import LIST_FILES
from referee_lab.footage.keeping import OVERRIDES
from referee_lab.footage.keeping.listing import Listing, episodes_that_pass, list_episodes
from referee_lab.footage.keeping.overrides import Override, read_overrides
from referee_lab.footage.keeping.training import MOST_LISTED, training_command
from referee_lab.footage.keeping.verdicts import Verdict
from referee_lab.footage.quality.faults import Inspection
from referee_lab.messages.plurals import counted
from referee_lab.storage.files import read_csv, write_csv, write_json, write_text

_COLUMNS = ["episode", "keep", "export", "overridden", "reason", "audit", "footage", "content"]
# An episode that fails for no more of its clips than this has long good stretches.
_SMALL_SHARE, _LONG_CLIPS = 0.1, 30


class ListFiles:
    """Names the list's files, which lie beside the audits."""

    def __init__(self, audits: Path) -> None:
        self.keep, self.episodes, self.numbers = (audits / name for name in LIST_FILES)
        self.overridden = audits / ".overrides.json"

    def overrides(self, path: Path | None, dataset: Dataset, inspection: Inspection) -> dict[str, Override]:
        """Read the overrides that still hold."""
        footage = public_name(dataset.source)
        rows = read_csv(self.episodes) if path and path.exists() and self.episodes.exists() else ()
        last = {row["episode"]: row["content"] for row in rows if row.get("footage") == footage}
        return read_overrides(path, footage, inspection, self.overridden, last)


@dataclass(frozen=True)
class KeepList:
    """Holds what becomes of each episode of the footage as it is now."""

    files: ListFiles
    dataset: Dataset
    inspection: Inspection
    listing: Listing
    audits: Mapping[str, str]
    """The audit that decided each episode's clips."""
    is_split: bool

    @classmethod
    def of(
        cls, root: Path, dataset: Dataset, inspection: Inspection, split: float | None, overrides: Path | None
    ) -> "KeepList":
        """List the footage by the audit in `root`, and by those on which it relies."""
        nights = list(nights_from(root.parent, [root.name]))
        found: dict[str, tuple[str, Verdict]] = {}
        if (audit := nights[0].audit) and not audit.knows_contents and audit.certificate.status != "waiting":
            found = {name: (root.name, verdict) for name, verdict in audit.verdicts.items()}
        else:
            found = latest_verdicts(nights, nights[0].terms, inspection.contents, root.name)
        verdicts = {
            name: found[str(name)][1] if str(name) in found else None for name in inspection.episodes()
        }
        files = ListFiles(root.parent)
        listing = list_episodes(
            verdicts, inspection.by_episode(), split, files.overrides(overrides, dataset, inspection)
        )
        return cls(
            files, dataset, inspection, listing, {name: own[0] for name, own in found.items()}, bool(split)
        )

    @classmethod
    def for_input(cls, audit_input: AuditInput) -> "KeepList":
        """List the footage by an audit that has been written."""
        return cls.of(
            audit_input.root,
            audit_input.dataset,
            audit_input.inspected(),
            audit_input.split,
            audit_input.overrides,
        )

    def write(self) -> None:
        """Replace the list's files."""
        keep, footage = self.listing.keep(), public_name(self.dataset.source)
        rows = (
            {
                "episode": outcome.episode,
                "keep": outcome.is_whole and not outcome.needs_mending,
                "export": outcome.is_whole,
                "overridden": outcome.is_overridden,
                "reason": outcome.reason,
                "audit": self.audits.get(str(outcome.episode)),
                "footage": footage,
                "content": self.inspection.contents[str(outcome.episode)],
            }
            for outcome in self.listing.outcomes
        )
        write_csv(self.files.episodes, _COLUMNS, rows)
        write_json(self.files.numbers, keep.episodes)
        write_text(self.files.keep, keep.model_dump_json(indent=2) + "\n")

    @property
    def differs(self) -> bool:
        """Whether other nights or overrides bear on the list, so that it is not one audit's own."""
        outcomes = self.listing.outcomes
        return len(set(self.audits.values())) > 1 or any(o.is_overridden or not o.verdict for o in outcomes)

    def lines(self) -> list[str]:
        """Give the notes, and say where the list is."""
        return [*self.notes(), f"The list is {self.files.keep}, and {self.files.episodes} has the reasons."]

    def notes(self) -> Iterator[str]:
        """Say what the list holds, and what an export would add."""
        outcomes, keep = self.listing.outcomes, self.listing.keep()
        if self.differs:
            yield f"Over all the footage, {episodes_that_pass(len(keep.episodes), len(outcomes))}."
        if overridden := [outcome.is_whole for outcome in outcomes if outcome.is_overridden]:
            yield f"{OVERRIDES} keeps {sum(overridden):,} and drops {overridden.count(False):,}."
        if more := sum(outcome.is_whole and outcome.needs_mending for outcome in outcomes):
            yield f"An export (--export FOLDER) would mend and keep {counted(more, 'more episode')}."
        if self.is_split:
            yield f"Split at its failing clips, the footage gives {counted(len(keep.spans), 'good span')}."
        elif nearly := sum(_fails_narrowly(outcome.verdict) for outcome in outcomes):
            yield (
                f"Long episodes that fail for a small part of their clips: {nearly:,}. "
                "--split SECONDS (export.split) keeps their good stretches."
            )

    def training_command(self, revision: str | None, is_handed_on: bool = False) -> str | None:
        """Return the line that trains on the listed episodes in the source, if lerobot can do that."""
        episodes = self.listing.keep().episodes
        if not episodes or self.inspection.obstacle or not self.inspection.has_actions:
            return None
        wholes = (outcome.verdict.whole for outcome in self.listing.outcomes if outcome.verdict)
        longest = max((span.end for span in wholes if span), default=0)
        listed = episodes if len(episodes) <= MOST_LISTED else self.files.numbers
        return training_command(self.dataset.source, revision, listed, longest, is_handed_on)


def _fails_narrowly(verdict: Verdict | None) -> bool:
    if not verdict or verdict.passes or verdict.clips < _LONG_CLIPS:
        return False
    return verdict.clips - verdict.good <= _SMALL_SHARE * verdict.clips
