"""A file of answers, and the keys that settle what it leaves open."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from referee_lab.config.section import Answer, Location, Section, answer_text


def _is_unset(value: object) -> bool:
    return value is None


def _optional(**limits: Any) -> Any:
    """Declare a key that is stored only where it is set."""
    return Field(None, exclude_if=_is_unset, **limits)


class LabelFile(Section):
    """A label file or a judge's file. Most need no key but `file`: an error names the one that is missing."""

    file: Location
    tier: str | dict[str, str] | None = _optional()
    """The tier, control or attribute that holds the answers, or one for each question."""
    annotator: str | None = _optional()
    """The one person whose rows count."""
    video: str | None = _optional()
    """The video that an export is about, where it names none or several."""
    times: str | None = _optional()
    """A heading of the pair of columns that gives the spans, where a row has several."""
    fps: float | None = _optional(gt=0)
    """The rate at which the file counts frames, where that is not known to be the video's."""
    offset: float | None = _optional()
    """Seconds to add to an export's times."""
    answers: dict[Annotated[str, BeforeValidator(answer_text)], Answer | None] | None = _optional()
    """The answer that each of the file's own labels stands for. A row whose label has none is skipped."""

    @classmethod
    def of(cls, file: "Path | LabelFile") -> "LabelFile":
        """Return the file, with no keys set if it is given as a bare path."""
        return file if isinstance(file, LabelFile) else cls(file=file)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())
