"""A whole study."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from referee_lab.config.audit import Audit, ByModel
from referee_lab.config.candidates import CANDIDATE_PROMPT, AnyCandidate, Candidate, CandidatePrompt
from referee_lab.config.export import Export
from referee_lab.config.footage import MAX_CLIPS, Clips, Dataset
from referee_lab.config.models import Model, ModelName, file_name
from referee_lab.config.question import WORDINGS, Question
from referee_lab.config.routing import Agreement, Probe, Route
from referee_lab.config.section import (
    MAX_REPEATS,
    Location,
    Section,
    Share,
    as_list,
    beside,
    local_folder,
)
from referee_lab.errors import UserError


def _check_kind_of_labels(labels: object) -> object:
    if not isinstance(labels, str | Path | ByModel | dict):
        raise ValueError("write constructed, the path of one label file, or {model: NAME}")
    return labels


Labels = Annotated[
    Literal["constructed"] | ByModel | Location,
    Field(union_mode="left_to_right"),
    BeforeValidator(_check_kind_of_labels),
]


class Train(Section):
    """The training split: clips from other episodes than the scored ones."""

    count: int = Field(ge=2, le=MAX_CLIPS)
    share: Share = 0.7
    dataset: Dataset | None = None
    labels: Labels | None = None


class Referee(Section):
    model: str
    repeats: int = Field(2, ge=1, le=MAX_REPEATS)
    temperature: float = Field(0.7, ge=0, le=2)
    max_lost: float = Field(0.25, ge=0, le=1)


class Study(Section):
    results: Location = Path("results")
    cache: Location = Path(".cache/referee-lab")
    archives: Location | None = None
    audits: Location | None = None
    dataset: Dataset
    clips: Clips = Clips()
    question: Question = Field("gripper", validate_default=True)
    labels: Labels = "constructed"
    labelled_by: str | None = None
    referee: Referee | None = None
    train: Train | None = None
    candidates: list[AnyCandidate] = Field(default_factory=list)
    candidate_prompt: CandidatePrompt = CANDIDATE_PROMPT
    precision: Share = 0.05
    routers: Annotated[list[Literal["probe", "agreement"]], BeforeValidator(as_list)] = Field([])
    probe: Probe = Probe()
    agreement: Agreement = Agreement()
    escalate_to: str | None = None
    route: Route | None = None
    audit: Audit | None = None
    export: Export = Export()
    max_cost: float | None = Field(None, ge=0)
    batches: int | None = Field(None, ge=1, le=256)
    models: dict[ModelName, Annotated[Model, Field(discriminator="backend")]] = Field(default_factory=dict)

    @field_validator("question", mode="before")
    @classmethod
    def _shipped_wording(cls, question: object) -> object:
        if isinstance(question, str) and question not in WORDINGS:
            raise ValueError(f"use {' or '.join(WORDINGS)}, or write your own as {{name: ..., text: ...}}")
        return WORDINGS[question] if isinstance(question, str) else question

    @field_validator("candidates", mode="before")
    @classmethod
    def _one_candidate_or_many(cls, candidates: object) -> object:
        return [candidates] if isinstance(candidates, dict) else as_list(candidates)

    @model_validator(mode="after")
    def _check_references(self) -> Self:
        needs_referee = self.audit.needs_referee if self.audit else True
        if needs_referee and not self.referee and not self.export.audit:
            learning = ", or set audit.learn to true" if self.audit else ""
            raise ValueError(f"referee: it is required. Add referee: {{model: NAME}}{learning}")
        for name in self.used_models:
            if name not in self.models:
                others = f", or use {', '.join(self.models)}" if self.models else ""
                raise ValueError(f'"{name}" is not under `models`. Add it{others}')
        if len({file_name(name).lower() for name in self.models}) < len(self.models):
            raise ValueError("two names under `models` differ only in case or punctuation. Rename one")
        if self.referee and self.referee.model in (
            self.labeller,
            self._train_labeller,
            self.escalate_to,
            self._judge,
        ):
            raise ValueError(
                "the referee cannot check itself. Give `labels`, `escalate_to` and audit.judge another model"
            )
        questions = [self.question, *(self.audit.questions if self.audit else [])]
        if unknown := set(self.export.passing or []) - {
            a for question in questions for a in question.answers
        }:
            raise ValueError(f'export.passing: "{unknown.pop()}" is not among the question\'s answers')
        unpriced = [name for name in self.used_models if self.models[name].cost is None]
        if self.max_cost is not None and unpriced:
            raise ValueError(
                f'max_cost cannot count the calls of "{unpriced[0]}", which has no `cost`. '
                "Give it the price of one call, which may be 0"
            )
        return self

    @model_validator(mode="after")
    def _check_candidates(self) -> Self:
        taken: dict[str, str] = {}
        models = {file_name(name).lower(): name for name in self.models}
        for candidate in self.all_candidates:
            name, as_file = candidate.name, file_name(candidate.name).lower()
            if as_file in taken:
                raise ValueError(f'candidates: "{name}" is listed twice. Give each candidate its own `name`')
            taken[as_file] = name
            if as_file in models and (candidate.learn or candidate.asked_model != models[as_file]):
                raise ValueError(f'candidates: "{name}" is also the name of a model. Choose another `name`')
            if candidate.learn and not self.train:
                raise ValueError(
                    f'candidates: "{name}" learns from a training split. Add train: {{count: 1000}}'
                )
        return self

    @property
    def all_candidates(self) -> list[Candidate]:
        return [Candidate(name=entry) if isinstance(entry, str) else entry for entry in self.candidates]

    @property
    def learned_candidates(self) -> list[str]:
        return [candidate.name for candidate in self.all_candidates if candidate.learn]

    def for_training(self) -> "Study":
        """Return this study with the footage, the labels and the count of its training split."""
        if not self.train:
            raise UserError("this target needs a training split. Add train: {count: 1000} to the config.")
        update = {
            "dataset": self.train.dataset or self.dataset,
            "clips": self.clips.model_copy(update={"count": self.train.count}),
        }
        return self.model_copy(update=update | ({"labels": self.train.labels} if self.train.labels else {}))

    @property
    def train_share(self) -> float | None:
        """The share of the episodes that is set aside for training, where that takes the study's footage."""
        if not self.train:
            return None
        sources = {
            local_folder(d.source) or d.source for d in (self.dataset, self.train.dataset or self.dataset)
        }
        places = {source.resolve() if isinstance(source, Path) else source for source in sources}
        return self.train.share if len(places) == 1 else None

    @property
    def _train_labeller(self) -> str | None:
        return self.for_training().labeller if self.train else None

    @property
    def labeller(self) -> str | None:
        return self.labels.model if isinstance(self.labels, ByModel) else None

    @property
    def label_file(self) -> Path | None:
        return self.labels if isinstance(self.labels, Path) else None

    @property
    def label_source(self) -> str:
        """Where the true answers come from, as the manifests state it."""
        if self.label_file:
            return f"file:{self.label_file.name}"
        return f"model:{self.labeller}" if self.labeller else "constructed"

    @property
    def routed_dataset(self) -> Dataset:
        return self.routing.dataset or self.dataset

    @property
    def _judge(self) -> str | None:
        return self.audit.judge_model if self.audit else None

    @property
    def archives_folder(self) -> Path:
        return self.archives or beside(self.results, "archives")

    @property
    def audits_folder(self) -> Path:
        return self.audits or beside(self.results, "audits")

    @property
    def default_targets(self) -> list[str]:
        """What `all` stands for. A config for an audit, or for another study's router, needs no labels."""
        has_labels = "labels" in self.model_fields_set
        if self.audit:
            return ["seal", "audit"] if has_labels and self.referee else ["audit"]
        return ["route"] if self.routing.router and not has_labels else ["seal"]

    @property
    def audit_referee(self) -> Referee | None:
        return (
            self.referee if self.audit and self.audit.ask_referee and not self.audit.only_measures else None
        )

    @property
    def audit_clips(self) -> Clips:
        """Every clip is audited, so neither a count nor a seed applies."""
        stated = (self.audit and self.audit.clips) or self.clips
        return stated.model_copy(update={"count": None, "seed": 0})

    @property
    def used_models(self) -> list[str]:
        referee = self.referee.model if self.referee else None
        candidates = [candidate.asked_model for candidate in self.all_candidates if not candidate.learn]
        names = [self.labeller, self._train_labeller, referee, *candidates, self.escalate_to, self._judge]
        return list(dict.fromkeys(name for name in names if name))

    @property
    def asks_route_call(self) -> bool:
        """Whether the referee also gives the one answer at temperature 0 that `route` relies on."""
        return bool(self.route or self.routers or self.escalate_to)

    @property
    def routing(self) -> Route:
        return self.route or Route()
