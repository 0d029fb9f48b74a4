"""seal.json: which rule wrote which files, and which files are outdated or somebody else's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources.abc import Traversable

from pydantic import BaseModel, ConfigDict, ValidationError

from referee_lab.storage.checksums import SUMS

RECORD = "seal.json"
SEALING = "sealing"
"""What seal.json calls the writer of the seal's own files."""
SEAL_FILES = (SUMS, RECORD, "ro-crate-metadata.json", "config.json", "README.md", "workflow/Snakefile")
_SHOWN = 12
README = """\
# Results

A run of the pipeline writes its study here. Open `report.html` first. `study.json` gives the content id.

`referee-lab verify` checks this folder, or an archive of it, against `SHA256SUMS` and the raw replies.
"""


@dataclass(frozen=True)
class Lineage:
    """What made the results."""

    read: Mapping[str, Sequence[str]]
    """For each rule, the rules whose files it read."""
    outdated: Collection[str]
    """The rules whose files no longer fit the config or the footage."""
    shards: Mapping[str, str]
    """The hash of each source video that the evals' clips came from."""
    code: str


class SealRecord(BaseModel):
    """seal.json."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    format: int
    written_by: dict[str, list[str]]
    """Each rule's files, as shell patterns."""
    outdated: list[str]
    """Made for another config or other footage. They stay until their rule runs again."""
    not_ours: list[str]

    @classmethod
    def find(cls, root: Traversable) -> "SealRecord | None":
        try:
            return cls.model_validate_json((root / RECORD).read_bytes())
        except (OSError, KeyError, ValidationError):
            return None


def in_brief(names: Sequence[str]) -> str:
    """List the files for the console, where a folder stands for all that it holds."""
    tops = sorted({"".join(name.partition("/")[:2]) for name in names})
    more = f" and {len(tops) - _SHOWN} more" if len(tops) > _SHOWN else ""
    return ", ".join(top if top.isprintable() else ascii(top) for top in tops[:_SHOWN]) + more
