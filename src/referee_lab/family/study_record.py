"""study.json: what a study was, and the version of the results' format."""

from collections.abc import Mapping, Sequence
from typing import NotRequired, TypedDict

from referee_lab.errors import UserError
from referee_lab.models.calls import Identity

RESULTS_FORMAT = 3


class QuestionRecord(TypedDict):
    name: str
    text: str
    guidance: str
    answers: list[str]


class EvalRecord(TypedDict):
    prompt: Sequence[str]
    answers: Sequence[str]


class RefereeRecord(TypedDict):
    model: str
    repeats: int
    temperature: float


class FootageRecord(TypedDict):
    dataset: str
    revision: str | None
    attribution: str | None


class TrainRecord(TypedDict):
    task: str
    """The folder of runs/ that holds the referee's replies about it."""
    footage: FootageRecord
    label_source: str
    learned: list[str]
    """The candidates that were fitted on it."""


class StudyRecord(TypedDict):
    format: int
    content_id: str
    tasks: Mapping[str, str]
    """By role, as `evals` is: "question" and "router"."""
    question: QuestionRecord
    evals: Mapping[str, EvalRecord]
    referee: RefereeRecord
    candidates: list[str]
    not_run: Mapping[str, str]
    precision: float
    footage: FootageRecord
    label_source: str
    labelled_by: str | None
    models: Mapping[str, Identity]
    train: NotRequired[TrainRecord]


def check_format(version: int, place: object) -> None:
    """Refuse results that a later release wrote."""
    if version > RESULTS_FORMAT:
        raise UserError(f"{place} has format {version}, from a later referee-lab. Upgrade to read it.")
