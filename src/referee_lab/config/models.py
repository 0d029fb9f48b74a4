"""An entry under `models`, for each backend."""

import os
import re
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from pydantic import Field, JsonValue, field_validator, model_validator

from referee_lab.config.secrets import SHORTEST_KEY, holds_secret
from referee_lab.config.section import Count, Names, Section

_KEY_ADVICE = "would be stored with the results. Remove it, and name its variable in api_key_env"

ModelName = Annotated[str, Field(min_length=1, max_length=120)]


class _Model(Section):
    revision: str | None = None
    max_tokens: int = Field(256, ge=1, le=32_768)
    cost: float | None = Field(None, ge=0)


class VllmModel(_Model):
    """Weights that a vLLM server runs, which the job starts and stops."""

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
    """Weights that transformers loads into the job's own process."""

    backend: Literal["transformers"]
    weights: str
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "float32"
    image: dict[str, JsonValue] = Field(default_factory=dict)
    device: Literal["cuda", "cpu"] = "cpu"
    batch_size: int = Field(4, ge=1, le=256)


class OpenAIModel(_Model):
    """A model behind any server that speaks OpenAI's chat completions."""

    backend: Literal["openai"]
    url: str | None = None
    name: str | None = None
    api_key_env: str | None = None
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    logprobs: bool = True
    send_n: bool = True
    send_temperature: bool = True
    between_frames: str | None = Field(None, min_length=1, max_length=200)
    concurrency: int = Field(16, ge=1, le=1024)
    jobs: int = Field(1, ge=1, le=64)
    timeout: float = Field(120, gt=0)
    retries: int = Field(3, ge=0, le=20)
    max_wait: float = Field(180, ge=0)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("write the whole address, such as http://127.0.0.1:8000/v1")
        query: JsonValue = [{name: value or name} for name, value in parse_qsl(parts.query, True)]
        if "@" in parts.netloc or holds_secret({"query": query}):
            raise ValueError(f"a password or key in the address {_KEY_ADVICE}")
        path = parts.path.rstrip("/").removesuffix("/chat/completions")
        return parts._replace(path=path, fragment="").geturl()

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
        if holds_secret(body):
            raise ValueError(f"a key here {_KEY_ADVICE}")
        return body

    @model_validator(mode="after")
    def _check_key_is_not_repeated(self) -> Self:
        key = os.environ.get(self.api_key_env or "", "").strip()
        for field in ("url", "extra_body"):
            if len(key) >= SHORTEST_KEY and key in unquote(str(getattr(self, field))):
                raise ValueError(f"the key in {field} would be stored with the results. Remove it there")
        return self


Model = VllmModel | TransformersModel | OpenAIModel


def file_name(model: str) -> str:
    """Spell a model's name so that any file system takes it."""
    return re.sub(r"[^A-Za-z0-9_.-]|^\.", "_", model)
