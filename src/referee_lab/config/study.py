"""A whole study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from referee_lab.config.audit import ByModel
from referee_lab.config.footage import Clips, Dataset
from referee_lab.config.models import Model, file_name
from referee_lab.config.question import WORDINGS, Question
from referee_lab.config.section import Answers, Count, Location, Names, Section, Share, as_list

MAX_REPEATS = 100


class Referee(Section):
    model: str
    repeats: int = Field(2, ge=1, le=MAX_REPEATS)
    temperature: float = Field(0.7, ge=0, le=2)
    max_lost: float = Field(0.25, ge=0, le=1)


class Probe(Section):
    encoder: str = "facebook/dinov2-small"
    revision: str | None = None


class Agreement(Section):
    samples: int = Field(4, ge=1, le=MAX_REPEATS)


class Route(Section):
    max_error: Share = 0.05
    confidence: float = Field(0.95, ge=0.5, lt=1)
    dataset: Dataset | None = None
    router: Location | None = None
    clips_per_episode: Count | None = None


class Export(Section):
    path: Location = Path("exported")
    passing: Answers | None = None
    min_share: float = Field(1.0, gt=0, le=1)
    reviewed: Location | None = None


class Study(Section):
    results: Location = Path("results")
    cache: Location = Path(".cache/referee-lab")
    archives: Location | None = None
    dataset: Dataset
    clips: Clips = Clips()
    question: Question = Field("gripper", validate_default=True)
    labels: Literal["constructed"] | ByModel | Location = Field("constructed", union_mode="left_to_right")
    labelled_by: str | None = None
    referee: Referee
    candidates: Names = Field(default_factory=list)
    precision: Share = 0.05
    routers: Annotated[list[Literal["probe", "agreement"]], BeforeValidator(as_list)] = Field([])
    probe: Probe = Probe()
    agreement: Agreement = Agreement()
    escalate_to: str | None = None
    route: Route | None = None
    export: Export = Export()
    batches: int | None = Field(None, ge=1, le=256)
    models: dict[
        Annotated[str, Field(min_length=1, max_length=120)], Annotated[Model, Field(discriminator="backend")]
    ]

    @field_validator("question", mode="before")
    @classmethod
    def _shipped_wording(cls, question: object) -> object:
        if isinstance(question, str) and question not in WORDINGS:
            raise ValueError(f"use {' or '.join(WORDINGS)}, or write your own as {{name: ..., text: ...}}")
        return WORDINGS[question] if isinstance(question, str) else question

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        for name in self.used_models:
            if name not in self.models:
                raise ValueError(f'"{name}" is not under `models`. Add it, or use {", ".join(self.models)}')
        if len({file_name(name).lower() for name in self.models}) < len(self.models):
            raise ValueError("two names under `models` differ only in case or punctuation. Rename one")
        if len(set(self.candidates)) < len(self.candidates):
            raise ValueError("a model is listed twice under `candidates`. List it once")
        if self.referee.model in (self.labeller, self.escalate_to):
            raise ValueError("the referee cannot check itself. Give `labels` and `escalate_to` another model")
        if unknown := set(self.export.passing or []) - set(self.question.answers):
            raise ValueError(f'export.passing: "{unknown.pop()}" is not among the question\'s answers')
        return self

    @property
    def labeller(self) -> str | None:
        return self.labels.model if isinstance(self.labels, ByModel) else None

    @property
    def used_models(self) -> list[str]:
        names = [self.labeller, self.referee.model, *self.candidates, self.escalate_to]
        return list(dict.fromkeys(name for name in names if name))

    @property
    def asks_route_call(self) -> bool:
        """Whether the referee also gives the one answer at temperature 0 that `route` relies on."""
        return bool(self.route or self.routers or self.escalate_to)

    @property
    def routing(self) -> Route:
        return self.route or Route()
