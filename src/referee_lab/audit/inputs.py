"""All that an audit is given. Stored, it lets the labelling app open the audit without the config."""

from pathlib import Path

from pydantic import Field, JsonValue

from referee_lab.audit.store.ledger import FILE, PEOPLE
from referee_lab.audit.store.records import Annotator, Record
from referee_lab.config import Audit, Clips, Dataset
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.faults import Inspection
from referee_lab.storage.files import write_text


class CheckInput(Record):
    """The files of one question."""

    clips: Path
    """A ClipFolder."""
    readings: Path | None = None
    """What `save_readings` wrote, for the clips of `clips_for`."""
    features: Path | None = None
    """A .npy file with a row for every clip of the folder."""


class MeasureInput(Record):
    """The files of one measured check."""

    clips: Path
    """A ClipFolder."""
    values: Path | None = None
    """A .npz file that has, under the check's name, a value for every clip of the folder."""


class AuditInput(Record):
    """An audit's settings, its files and its models."""

    settings: Audit
    """After `Audit.completed`."""
    audits: Path
    dataset: Dataset
    cache: Path
    checks: dict[str, CheckInput]
    """By the name of each question."""
    measures: list[MeasureInput] = Field(default_factory=list)
    """In the order of `settings.measures`."""
    cut: Clips | None = None
    referee: Annotator | None = None
    judge_model: Annotator | None = None
    escalate_to: Annotator | None = None
    encoder: dict[str, JsonValue] | None = None
    min_share: float = 1.0
    trim: bool = False
    split: float | None = None
    inspection: Path | None = None
    """The file of an `Inspection`, of all the footage."""
    overrides: Path | None = None
    label_command: str = "referee-lab label"

    @classmethod
    def load(cls, path: Path) -> "AuditInput":
        return cls.model_validate_json(path.read_bytes())

    def save(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2) + "\n")

    @property
    def root(self) -> Path:
        """The audit's own folder."""
        return self.audits / self.settings.name

    @property
    def judge(self) -> Annotator:
        if file := self.settings.judge_file:
            return Annotator(name=file.name, identity=FILE)
        return self.judge_model or Annotator(name=PEOPLE, identity=PEOPLE)

    def inspected(self) -> Inspection:
        """Read what the checks on whole episodes found."""
        return Inspection.load(self.inspection) if self.inspection else Inspection()

    def catalogue(self) -> Catalogue:
        return Catalogue.open(open_source(self.dataset, self.cache))
