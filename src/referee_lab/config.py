"""The schema of a study. config/README.md is its reference."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    field_validator,
    model_validator,
)

HANDS_VISIBLE = "hands-visible"
MAX_CLIPS = 1_000_000
MAX_REPEATS = 100


def _answer_text(value: object) -> str:
    # YAML reads a bare yes or no as a boolean.
    text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
    return " ".join(text.lower().split())


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str | bool) else value


Location = Annotated[Path, AfterValidator(Path.expanduser)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Answer = Annotated[str, BeforeValidator(_answer_text), Field(pattern=r"^\w[\w -]{0,39}$")]
Names = Annotated[list[str], BeforeValidator(_as_list)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_key_takes_its_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def local_folder(source: str) -> Path | None:
    path = Path(source).expanduser()
    return path if path.is_dir() else None


def public_name(source: str) -> str:
    """A Hub id as it is, and a folder without the path that leads to it."""
    folder = local_folder(source)
    return folder.resolve().name if folder else source


def is_hub_id(source: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII))


class Dataset(Section):
    source: str = Field(min_length=1)
    revision: str | None = None
    camera: str | None = None
    shards: Count | Literal["all"] | None = None
    decoder: Literal["auto", "decord", "pyav"] = "auto"
    decode_timeout: float = Field(60, gt=0)
    attribution: str | None = None


class Clips(Section):
    count: int | None = Field(None, ge=1, le=MAX_CLIPS)
    seconds: float = Field(2.0, ge=0.01, le=3600)
    keyframes: int = Field(4, ge=1, le=32)
    seed: int = Field(0, ge=0)
    max_side: int = Field(768, ge=32, le=4096)

    @property
    def wanted(self) -> int:
        return self.count or 45


class Question(Section):
    name: str = Field(HANDS_VISIBLE, pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=60)
    text: str = Field(min_length=1, max_length=10_000)
    guidance: str = Field("", max_length=10_000)
    answers: list[Answer] = Field(["yes", "no"], min_length=2, max_length=9)

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if len(set(self.answers)) < len(self.answers):
            raise ValueError("two answers are the same. List each once")
        if self.name == HANDS_VISIBLE and set(self.answers) != {"yes", "no"}:
            raise ValueError("a question with its own answers needs its own `name`, such as cup-state")
        if self.name == "escalation-router":
            raise ValueError("escalation-router is the name of the family's other eval. Choose another")
        return self


WORDINGS = {
    "gripper": {
        "text": "Is any part of a black robotic gripper or mechanical claw visible in these images?",
    },
    "hands": {
        "guidance": "The camera is worn by a person. Any visible part of their own hand counts, down to "
        "a fingertip. Other people's hands do not count, and neither does a hand that is hidden.",
        "text": "Is any part of the wearer's hands visible in these images?",
    },
}


class Referee(Section):
    model: str
    repeats: int = Field(2, ge=1, le=MAX_REPEATS)
    temperature: float = Field(0.7, ge=0, le=2)
    max_lost: float = Field(0.25, ge=0, le=1)


class ModelLabels(Section):
    model: str


class _Model(Section):
    revision: str | None = None
    max_tokens: int = Field(256, ge=1, le=32_768)
    cost: float | None = Field(None, ge=0)


class VllmModel(_Model):
    backend: Literal["vllm"]
    weights: str
    dtype: str = "auto"
    quantization: str | None = None
    image: dict[str, JsonValue] = Field(default_factory=dict)
    max_model_len: Count = 8192
    extra_args: Names = Field(default_factory=list)
    command: Names = Field(["vllm", "serve"], min_length=1)
    device: Literal["cuda", "cpu"] = "cuda"
    gpu_memory_share: float | None = Field(None, gt=0, le=1)
    tensor_parallel: Count = 1
    port: int | None = Field(None, ge=1, le=65_535)
    startup_timeout: float = Field(1800, gt=0)
    concurrency: int = Field(64, ge=1, le=1024)
    timeout: float = Field(300, gt=0)
    retries: int = Field(2, ge=0, le=20)


class TransformersModel(_Model):
    backend: Literal["transformers"]
    weights: str
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    image: dict[str, JsonValue] = Field(default_factory=dict)
    device: Literal["cuda", "cpu"] = "cpu"
    batch_size: int = Field(4, ge=1, le=256)


class OpenAIModel(_Model):
    backend: Literal["openai"]
    url: str
    name: str | None = None
    api_key_env: str | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    logprobs: bool = True
    send_n: bool = True
    concurrency: int = Field(16, ge=1, le=1024)
    jobs: int = Field(1, ge=1, le=64)
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=20)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write the whole address, such as http://127.0.0.1:8000/v1")
        if parts.username or parts.query:
            raise ValueError("an address may hold no password or query. Name a key's variable in api_key_env")
        return url.rstrip("/").removesuffix("/chat/completions")

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        if name and not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @field_validator("extra_body")
    @classmethod
    def _check_body(cls, body: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(body.keys() & {"model", "messages", "temperature", "seed", "n", "stream"}):
            raise ValueError(f"the pipeline sets {', '.join(taken)} itself. Remove that")
        if any(re.search(r"api.?key|secret|password|authorization|access.?token", key, re.I) for key in body):
            raise ValueError("a key here would be stored with the results. Name its variable in api_key_env")
        return body


Model = VllmModel | TransformersModel | OpenAIModel


def gpus_needed(model: Model) -> int:
    if isinstance(model, OpenAIModel) or model.device == "cpu":
        return 0
    return model.tensor_parallel if isinstance(model, VllmModel) else 1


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
    passing: Annotated[list[Answer], BeforeValidator(_as_list)] | None = None
    min_share: float = Field(1.0, gt=0, le=1)
    reviewed: Location | None = None


def file_name(model: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", model)


class Study(Section):
    results: Location = Path("results")
    cache: Location = Path(".cache/referee-lab")
    archives: Location | None = None
    dataset: Dataset
    clips: Clips = Clips()
    question: Question = Field("gripper", validate_default=True)
    labels: Literal["constructed"] | ModelLabels | Location = Field("constructed", union_mode="left_to_right")
    labelled_by: str | None = None
    referee: Referee
    candidates: Names = Field(default_factory=list)
    precision: Share = 0.05
    routers: Annotated[list[Literal["probe", "agreement"]], BeforeValidator(_as_list)] = Field([])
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
        return self.labels.model if isinstance(self.labels, ModelLabels) else None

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
