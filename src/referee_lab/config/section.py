"""What every part of the config shares."""

import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

MAX_REPEATS = 100


def answer_text(value: object) -> str:
    """Return an answer in the one form in which answers are compared."""
    # YAML reads a bare yes or no as a boolean.
    text = ("yes" if value else "no") if isinstance(value, bool) else str(value)
    return " ".join(text.lower().split())


def as_list(value: object) -> object:
    """Take a single name or flag for a list of one."""
    return [value] if isinstance(value, str | bool) else value


Location = Annotated[Path, AfterValidator(Path.expanduser)]
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Answer = Annotated[str, BeforeValidator(answer_text), Field(pattern=r"^\w[\w -]{0,39}$")]
Answers = Annotated[list[Answer], BeforeValidator(as_list)]
Names = Annotated[list[str], BeforeValidator(as_list)]


class Section(BaseModel):
    """A mapping of the config. It refuses unknown keys, and cannot be changed."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        str_strip_whitespace=True,
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _empty_key_takes_its_default(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.key_names()}

    @classmethod
    def key_names(cls) -> list[str]:
        """List the keys as users type them."""
        return [field.alias or name for name, field in cls.model_fields.items()]


def local_folder(source: str) -> Path | None:
    """Return the folder that a source names, or None if it is no folder."""
    path = Path(source).expanduser()
    return path if path.is_dir() else None


def public_name(source: str) -> str:
    """Return a Hub id as it is, and a folder without the path that leads to it."""
    folder = local_folder(source)
    return folder.resolve().name if folder else source


def beside(results: Path, name: str) -> Path:
    """Return a path next to the results. In `name`, {} stands for their folder's name."""
    named = results if results.name not in ("", "..") else results.resolve()
    return named.with_name(name.format(named.name))


def is_hub_id(source: str) -> bool:
    """Tell whether a source has the form owner/name."""
    return bool(re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source, re.ASCII))
