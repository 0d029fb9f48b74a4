"""The note that lets a restart finish the round that it was in."""

from pathlib import Path

from pydantic import Field, ValidationError

from referee_lab.audit.store.records import Record
from referee_lab.storage.files import write_text


class PendingRound(Record):
    """The content of .asking.json. Without it, a round is worked out again."""

    recipe: dict[str, str] = Field(default_factory=dict)
    training: dict[str, list[int]] = Field(default_factory=dict)
    """The training round under that recipe. Asking the learner in the middle of it would change the draw."""
    judge: str = ""
    listed: dict[str, list[str]] = Field(default_factory=dict)
    """By question, the contents that wanted.csv lists for that judge."""
    blank: str = ""
    """The hash of wanted.csv as it was written."""

    @classmethod
    def load(cls, path: Path) -> "PendingRound":
        try:
            return cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()

    def saved(self, path: Path, **changes: object) -> "PendingRound":
        """Write the note with these changes, and return it."""
        changed = self.model_copy(update=changes)
        write_text(path, changed.model_dump_json())
        return changed
