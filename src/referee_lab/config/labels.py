"""Where a study's true answers come from, and the questions that it asks."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from referee_lab.config.audit import ByModel
from referee_lab.config.condition import Condition
from referee_lab.config.label_file import LabelFile
from referee_lab.config.question import HANDS_VISIBLE, IN_VIEW, WORDINGS, Question
from referee_lab.config.section import Location

CONSTRUCTED = "constructed"
SENSOR_LABELS = {
    # DROID's sensor reads under 0.05 when open, and over 0.45 on nearly anything that it grasps.
    "gripper-closed": Condition(column="observation.state.gripper_position", above=0.25, margin=0.2),
    "succeeded": Condition(column="is_episode_successful", equals=True),
}
"""The truth of the shipped questions that a dataset's own columns answer."""


def _kind_of_labels(labels: object) -> str | None:
    if isinstance(labels, ByModel) or (isinstance(labels, dict) and "model" in labels):
        return "by a model"
    if isinstance(labels, LabelFile) or (isinstance(labels, dict) and "file" in labels):
        return "by a file with keys"
    if isinstance(labels, Condition | dict):
        return "by a column"
    if isinstance(labels, str | Path):
        return "by construction" if labels == CONSTRUCTED else "by a file"
    return None


def _check_kind(labels: object) -> object:
    if _kind_of_labels(labels) is None:
        raise ValueError(
            "write constructed, the path of one label file, {model: NAME} or {column: NAME, ...}"
        )
    return labels


Labels = Annotated[
    Annotated[Literal["constructed"], Tag("by construction")]
    | Annotated[ByModel, Tag("by a model")]
    | Annotated[Condition, Tag("by a column")]
    | Annotated[Location, Tag("by a file")]
    | Annotated[LabelFile, Tag("by a file with keys")],
    Discriminator(_kind_of_labels),
    BeforeValidator(_check_kind),
]


def label_source(labels: Labels) -> str:
    """Say where true answers come from, as the manifests state it."""
    if file := label_file(labels):
        return f"file:{file.file.name}"
    if isinstance(labels, Condition):
        return f"column:{labels.describe()}"
    return f"model:{labels.model}" if isinstance(labels, ByModel) else CONSTRUCTED


def label_file(labels: Labels | None) -> LabelFile | None:
    """Return the file that holds these labels, with the keys that say how to read it, if a file does."""
    return LabelFile.of(labels) if isinstance(labels, Path | LabelFile) else None


def labeller_of(labels: Labels) -> str | None:
    """Return the name of the model that gives these labels, if one does."""
    return labels.model if isinstance(labels, ByModel) else None


class StudyQuestion(Question):
    """An entry of a study's `question`, which may have its own labels."""

    labels: Labels | None = Field(None, exclude_if=lambda labels: labels is None)

    @model_validator(mode="before")
    @classmethod
    def _shipped_wording(cls, entry: Any) -> Any:
        fields = {"name": entry} if isinstance(entry, str) else entry
        if not isinstance(fields, dict) or fields.get("text") is not None:
            return fields
        if (name := str(fields.get("name"))) not in WORDINGS:
            raise ValueError(
                f"use one of {', '.join(WORDINGS)}, or write your own as {{name: ..., text: ...}}"
            )
        return WORDINGS[name] | fields | {"name": HANDS_VISIBLE if name in IN_VIEW else name}

    @property
    def asked(self) -> Question:
        """The question without its labels."""
        return Question(**{key: getattr(self, key) for key in Question.model_fields})

    @property
    def sensor_labels(self) -> Condition | None:
        """The column that answers it, if it is a shipped question that has one."""
        is_shipped = self.name in SENSOR_LABELS and self.text == WORDINGS[self.name]["text"]
        return SENSOR_LABELS[self.name] if is_shipped else None
