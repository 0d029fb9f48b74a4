"""study.json: what a study was, and the version of the results' format."""

from collections.abc import Mapping, Sequence
from importlib.resources.abc import Traversable
from typing import Any, NotRequired, TypedDict, cast

from referee_lab.errors import UserError
from referee_lab.models.calls import Identity
from referee_lab.storage.files import read_json
from referee_lab.storage.records import PairKey

RESULTS_FORMAT = 4


class QuestionRecord(TypedDict):
    name: str
    text: str
    guidance: str
    answers: list[str]
    per: NotRequired[str]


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


class PairRecord(TypedDict):
    """One question and one referee. Each eval has a copy, as evidence/study.json."""

    format: int
    content_id: str
    """The whole study's."""
    tasks: Mapping[str, str]
    """By role, as `evals` is: "question" and "router"."""
    family: list[str]
    """The tasks of all the study's evals."""
    question: QuestionRecord
    evals: Mapping[str, EvalRecord]
    referee: RefereeRecord
    candidates: list[str]
    """Those that are prompted."""
    not_run: Mapping[str, str]
    precision: float
    footage: FootageRecord
    label_source: str
    labelled_by: str | None
    models: Mapping[str, Identity]
    train: NotRequired[TrainRecord]


class LostPair(TypedDict):
    """A pair whose referee could not run."""

    question: str
    referee: str
    reason: str


class StudyRecord(TypedDict):
    """study.json."""

    format: int
    content_id: str
    footage: FootageRecord
    models: Mapping[str, Identity]
    pairs: list[PairRecord]
    not_run: list[LostPair]
    """The pairs whose referee could not run."""


def pair_key(record: PairRecord) -> PairKey:
    """Return the names of a pair's question and referee."""
    return record["question"]["name"], record["referee"]["model"]


def as_pair_record(stored: Any) -> PairRecord:
    """Read a pair's record of any format. Up to format 3, a study was one pair."""
    return cast(PairRecord, {"family": list(stored["tasks"].values())} | stored)


def read_study_record(file: Traversable) -> StudyRecord:
    """Read a study.json of any format, as one of today's."""
    stored = read_json(file)
    check_format(stored["format"], file)
    if stored["format"] < 4:
        stored = stored | {"pairs": [as_pair_record(stored)], "not_run": []}
    return cast(StudyRecord, stored)


def check_format(version: int, place: object) -> None:
    """Refuse results that a later release wrote."""
    if version > RESULTS_FORMAT:
        raise UserError(f"{place} has format {version}, from a later referee-lab. Upgrade to read it.")
