"""seal.json: which stage wrote which files, and which files are outdated or somebody else's."""

from collections.abc import Sequence
from importlib.resources.abc import Traversable

from pydantic import BaseModel, ConfigDict, ValidationError

RECORD = "seal.json"
SEALING = "sealing"
"""Stands for the stage that wrote the seal's own files, which any run may renew."""
_SHOWN = 12
README = """\
# Results

A run of the pipeline writes its study here. Open `report.html` first. `study.json` gives the content id.

`referee-lab verify` checks this folder, or an archive of it, against `SHA256SUMS` and the raw replies.
"""


class SealRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)
    format: int
    written_by: dict[str, list[str]]
    """Each stage's files, as shell patterns."""
    outdated: list[str]
    """Made for another config or other footage. They stay until their stage runs again."""
    not_ours: list[str]

    @classmethod
    def find(cls, root: Traversable) -> "SealRecord | None":
        try:
            return cls.model_validate_json((root / RECORD).read_bytes())
        except (OSError, KeyError, ValidationError):
            return None


def in_brief(names: Sequence[str]) -> str:
    """For the console: a folder stands for all the files in it."""
    tops = sorted({"".join(name.partition("/")[:2]) for name in names})
    more = f" and {len(tops) - _SHOWN} more" if len(tops) > _SHOWN else ""
    return ", ".join(top if top.isprintable() else ascii(top) for top in tops[:_SHOWN]) + more
