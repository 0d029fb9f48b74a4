"""A whole study."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    WrapSerializer,
    model_validator,
)

from referee_lab.config.audit import Audit
from referee_lab.config.candidates import CANDIDATE_PROMPT, AnyCandidate, Candidate, CandidatePrompt
from referee_lab.config.condition import Condition
from referee_lab.config.export import Export
from referee_lab.config.footage import MAX_CLIPS, Clips, Dataset
from referee_lab.config.labels import CONSTRUCTED, Labels, StudyQuestion, label_file, labeller_of
from referee_lab.config.models import Model, ModelName, file_name
from referee_lab.config.question import Question
from referee_lab.config.routing import Agreement, Probe, Route
from referee_lab.config.section import MAX_REPEATS, Location, Section, Share, as_list, beside, local_folder

DEFAULT_CONFIG = Path("config/config.yaml")
MAX_PAIRS = 400
"""Of a question and a referee."""
DEV, TRAIN = "dev", "train"
"""The splits: the scored clips, and those to learn from."""


def _one_or_many(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _one_as_itself(values: list[Any], dump: SerializerFunctionWrapHandler) -> Any:
    dumped = dump(values)
    return dumped[0] if len(dumped) == 1 else dumped


_OneOrMany = (BeforeValidator(_one_or_many), WrapSerializer(_one_as_itself))


class Train(Section):
    """The training split: clips from other episodes than the scored ones."""

    count: int = Field(ge=2, le=MAX_CLIPS)
    share: Share = 0.7
    keep_dev: bool = False
    dataset: Dataset | None = None
    labels: Labels | None = None


class Referee(Section):
    """The cheap models, and how they are sampled."""

    models: Annotated[list[str], *_OneOrMany] = Field(alias="model", min_length=1)
    repeats: int = Field(2, ge=1, le=MAX_REPEATS)
    temperature: float = Field(0.7, ge=0, le=2)
    max_lost: float = Field(0.25, ge=0, le=1)

    @property
    def model(self) -> str:
        """The first referee."""
        return self.models[0]


class Study(Section):
    """Everything that a config file says. config/README.md describes each key."""

    results: Location = Path("results")
    cache: Location = Path(".cache/referee-lab")
    archives: Location | None = None
    audits: Location | None = None
    dataset: Dataset
    clips: Clips = Clips()
    entries: Annotated[list[StudyQuestion], *_OneOrMany] = Field(
        "gripper", alias="question", min_length=1, validate_default=True
    )
    labels: Labels = "constructed"
    labelled_by: str | None = None
    referee: Referee | None = None
    train: Train | None = None
    candidates: Annotated[list[AnyCandidate], BeforeValidator(_one_or_many)] = Field([])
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
    _config_files: list[Path] = PrivateAttr(default_factory=list)

    @model_validator(mode="after")
    def _check_family(self) -> Self:
        names = [entry.name for entry in self.entries]
        for key, listed in (("question", names), ("referee.model", self.referees)):
            if twice := [name for name in listed if listed.count(name) > 1]:
                raise ValueError(f'{key}: two are named "{twice[0]}". Keep one, or give each its own name')
        if (pairs := len(names) * max(1, len(self.referees))) > MAX_PAIRS:
            raise ValueError(
                f"its questions and referees make {pairs:,} pairs, and a study may have {MAX_PAIRS}. "
                "Divide them among studies that share a cache"
            )
        chosen = [
            ("route.question", self.routing.question, names),
            ("route.referee", self.routing.referee, self.referees),
            ("audit.referee", self.audit.referee if self.audit else None, self.referees),
        ]
        for key, name, known in chosen:
            if name and name not in known:
                raise ValueError(f'{key}: the study has no "{name}". Use one of: {", ".join(known)}')
        for entry in self.entries:
            by_column = any(isinstance(self.labels_of(entry.name, s), Condition) for s in self.splits)
            if by_column and set(entry.answers) != {"yes", "no"}:
                raise ValueError(
                    f'a column can only say yes or no, and "{entry.name}" has other answers. '
                    "Give it a label file, or a model, under `labels`"
                )
        return self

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
        checks_itself = (
            not set(self.referees).isdisjoint(self._labellers())
            or (self.escalate_to and self.escalate_to == self.routed_referee)
            or (self._judge and self._judge == self._audits_referee)
        )
        if checks_itself:
            raise ValueError(
                "the referee cannot check itself. Give `labels`, `escalate_to` and audit.judge another model"
            )
        questions = [*self.entries, *(self.audit.questions if self.audit else [])]
        answers = {answer for question in questions for answer in question.answers}
        if unknown := set(self.export.passing or []) - answers:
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
            is_that_model = candidate.kind == "prompted" and candidate.asked_model == models.get(as_file)
            if as_file in models and not is_that_model:
                raise ValueError(f'candidates: "{name}" is also the name of a model. Choose another `name`')
            if candidate.learn and not self.train:
                raise ValueError(
                    f'candidates: "{name}" learns from a training split. Add train: {{count: 1000}}'
                )
        return self

    def named_by(self, files: Iterable[Path]) -> Self:
        """Return the study, with the config files that it was read from."""
        study, here = self.model_copy(), Path.cwd()
        named = (file.absolute() for file in files)
        study._config_files = [
            file.relative_to(here) if file.is_relative_to(here) else file for file in named
        ]
        return study

    @property
    def config_folder(self) -> Path:
        """Where the config file is, and the files that lie beside it."""
        return [DEFAULT_CONFIG, *self._config_files][-1].parent

    def command(self, words: str) -> str:
        """Return a command of ours, such as "label" or "run gold", as it is typed for this study."""
        # Results are handed on, so a file from elsewhere keeps only its name.
        names = [file.name if file.is_absolute() else str(file) for file in self._config_files]
        flag = [] if names in ([], [str(DEFAULT_CONFIG)]) else [shlex.join(["--configfile", *names])]
        return " ".join(["referee-lab", *words.split(), *flag])

    def run_command(self, targets: str) -> str:
        return self.command(f"run {targets}")

    @property
    def questions(self) -> list[Question]:
        return [entry.asked for entry in self.entries]

    @property
    def question(self) -> Question:
        """The first question."""
        return self.entries[0].asked

    @property
    def referees(self) -> list[str]:
        return self.referee.models if self.referee else []

    @property
    def splits(self) -> list[str]:
        return [DEV, TRAIN] if self.train else [DEV]

    def labels_of(self, question: str, split: str = DEV) -> Labels:
        """Return where the true answers to the question of this name come from."""
        entry = next(entry for entry in self.entries if entry.name == question)
        own = entry.labels
        # The study's labels are a sensor question's only where no other question would take them.
        others_take_them = any(not (other.labels or other.sensor_labels) for other in self.entries)
        if not own and (self.labels == CONSTRUCTED or others_take_them):
            own = entry.sensor_labels
        if split == TRAIN and self.train and self.train.labels and (not own or label_file(own)):
            return self.train.labels
        return own or self.labels

    def label_file_of(self, question: str, split: str = DEV) -> Path | None:
        file = label_file(self.labels_of(question, split))
        return file.file if file else None

    def dataset_of(self, split: str) -> Dataset:
        return self.train.dataset if split == TRAIN and self.train and self.train.dataset else self.dataset

    def clips_of(self, split: str) -> Clips:
        if split == TRAIN and self.train:
            return self.clips.model_copy(update={"count": self.train.count})
        return self.clips

    @property
    def splits_share_footage(self) -> bool:
        """Whether there is a training split, and it comes from the footage of the scored clips."""
        sources = [self.dataset_of(split).source for split in self.splits]
        places = {folder.resolve() if (folder := local_folder(source)) else source for source in sources}
        return bool(self.train) and len(places) == 1

    def _labellers(self) -> Iterator[str]:
        named = (labeller_of(self.labels_of(entry.name, s)) for entry in self.entries for s in self.splits)
        return filter(None, named)

    @property
    def all_candidates(self) -> list[Candidate]:
        return [Candidate(name=entry) if isinstance(entry, str) else entry for entry in self.candidates]

    @property
    def prompted_candidates(self) -> list[Candidate]:
        return [candidate for candidate in self.all_candidates if candidate.kind == "prompted"]

    @property
    def learned_candidates(self) -> list[str]:
        return [candidate.name for candidate in self.all_candidates if candidate.learn]

    @property
    def routing(self) -> Route:
        return self.route or Route()

    @property
    def routed_dataset(self) -> Dataset:
        return self.routing.dataset or self.dataset

    @property
    def routed_referee(self) -> str | None:
        """The referee whose answers `route` accepts or escalates."""
        return self.routing.referee or next(iter(self.referees), None)

    @property
    def asks_route_call(self) -> bool:
        """Whether the referee also gives the one answer at temperature 0 that `route` relies on."""
        return bool(self.route or self.routers or self.escalate_to)

    @property
    def _judge(self) -> str | None:
        return self.audit.judge_model if self.audit else None

    @property
    def _audits_referee(self) -> str | None:
        return (self.audit.referee if self.audit else None) or next(iter(self.referees), None)

    @property
    def audit_referee(self) -> Referee | None:
        """The one referee that the audit asks, if it asks any."""
        if self.referee and self.audit and self.audit.ask_referee and not self.audit.only_measures:
            return self.referee.model_copy(update={"models": [self._audits_referee]})
        return None

    @property
    def audit_clips(self) -> Clips:
        """Every clip is audited, so neither a count nor a seed applies."""
        stated = (self.audit and self.audit.clips) or self.clips
        return stated.model_copy(update={"count": None, "seed": 0})

    @property
    def archives_folder(self) -> Path:
        return self.archives or beside(self.results, "archives")

    @property
    def audits_folder(self) -> Path:
        return self.audits or beside(self.results, "audits")

    @property
    def default_targets(self) -> list[str]:
        """What `all` stands for. A config for an audit, or for another study's router, needs no labels."""
        has_labels = "labels" in self.model_fields_set or any(entry.labels for entry in self.entries)
        if self.audit:
            return ["seal", "audit"] if has_labels and self.referee else ["audit"]
        return ["route"] if self.routing.router and not has_labels else ["seal"]

    @property
    def used_models(self) -> list[str]:
        candidates = [candidate.asked_model for candidate in self.prompted_candidates]
        names = [*self._labellers(), *self.referees, *candidates, self.escalate_to, self._judge]
        return list(dict.fromkeys(name for name in names if name))
