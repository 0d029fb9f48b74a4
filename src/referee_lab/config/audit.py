"""The config's `audit` section."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from referee_lab.config.footage import Clips
from referee_lab.config.question import WORDINGS, Question
from referee_lab.config.section import Answers, Count, Location, Section, Share, as_list
from referee_lab.errors import UserError

MAX_CHECKS = 20
TASK_FIELD = "{task}"
AuditName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]


class ByModel(Section):
    model: str


class FromFile(Section):
    file: Location


class Check(Question):
    """A question of an audit. What it leaves empty, it takes from `audit` and `export.passing`."""

    per: Literal["clip", "episode"] = "clip"
    passing: Answers | None = Field(None, min_length=1)
    max_error: Share | None = None
    max_missed: Share | None = None

    @model_validator(mode="before")
    @classmethod
    def _shipped_wording(cls, check: Any) -> Any:
        if isinstance(check, str) and check not in WORDINGS:
            raise ValueError(f"use {' or '.join(WORDINGS)}, or write your own as {{name: ..., text: ...}}")
        fields = {"name": check} if isinstance(check, str) else check
        if isinstance(fields, dict) and "text" not in fields and str(fields.get("name")) in WORDINGS:
            return WORDINGS[fields["name"]] | fields
        return fields

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if unknown := set(re.findall(r"\{\w*\}", self.text + self.guidance)) - {TASK_FIELD}:
            raise ValueError(f"{min(unknown)} cannot be filled in. The only field is {TASK_FIELD}")
        if strangers := set(self.passing or []) - set(self.answers):
            raise ValueError(f'passing: "{min(strangers)}" is not among its answers')
        return self

    @property
    def needs_task(self) -> bool:
        return TASK_FIELD in self.text + self.guidance


def shipped_name(question: Question) -> str | None:
    """Return `hands` or `gripper` for a question in that wording, and None for the user's own."""
    return next((name for name, wording in WORDINGS.items() if question.text == wording["text"]), None)


def passing_answers(question: Question, stated: list[str] | None) -> list[str]:
    """Return the question's good answers among those stated. Only a shipped wording knows its own."""
    if passing := [answer for answer in stated or [] if answer in question.answers]:
        return passing
    if shipped_name(question) and "yes" in question.answers:
        return ["yes"]
    raise UserError(
        f'passing: nothing says which answers to "{question.text}" are good. Set `passing` on its check, or '
        f"export.passing, to some of: {', '.join(question.answers)}. On the command line it is --passing."
    )


class Audit(Section):
    name: AuditName = "main"
    judge: Literal["people"] | ByModel | FromFile = "people"
    max_error: Share = 0.05
    max_missed: Share | None = None
    confidence: float = Field(0.95, ge=0.5, lt=1)
    budget: Count | None = None
    learn: bool = False
    ask_referee: bool = True
    clips: Clips | None = None
    seed: int = Field(0, ge=0)
    group_by: Literal["folder"] | FromFile | None = None
    checks: Annotated[list[Check], BeforeValidator(as_list)] = Field([], max_length=MAX_CHECKS)
    overlap: float = Field(0.1, ge=0, le=1)
    after: Annotated[list[AuditName], BeforeValidator(as_list)] = Field([])

    @field_validator("judge", "group_by", mode="before")
    @classmethod
    def _one_known_form(cls, value: Any, field: Any) -> Any:
        word, keys = ("people", ["model", "file"]) if field.field_name == "judge" else ("folder", ["file"])
        if isinstance(value, str) and value.strip().lower() == word:
            return word
        if isinstance(value, Section) or (isinstance(value, dict) and [*value] in ([key] for key in keys)):
            return value
        forms = [f"{{{key}: {'NAME' if key == 'model' else 'PATH'}}}" for key in keys]
        raise ValueError(f"write {' or '.join([word, *forms])}")

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if len({check.name for check in self.checks}) < len(self.checks):
            raise ValueError("two checks have one name. Give each its own `name`")
        if not (self.ask_referee or self.learn):
            raise ValueError("with ask_referee off, nothing scores the clips. Set `learn` to true")
        if self.name in self.after:
            raise ValueError(f'`after` names this audit itself, "{self.name}". Give today\'s a new `name`')
        return self

    @property
    def questions(self) -> list[Check]:
        """The checks that a judge answers."""
        return self.checks

    @property
    def needs_referee(self) -> bool:
        """Whether only a referee model can score the questions."""
        return not self.learn

    @property
    def judge_model(self) -> str | None:
        return self.judge.model if isinstance(self.judge, ByModel) else None

    @property
    def judge_file(self) -> Path | None:
        return self.judge.file if isinstance(self.judge, FromFile) else None

    def completed(self, question: Question, passing: list[str] | None) -> "Audit":
        """With at least one check, and with each check's passing answers and promises filled in."""
        stated = question.model_dump()
        for name, wording in WORDINGS.items():
            if question == Question(**wording):
                stated["name"] = name
        checks = [
            check.model_copy(
                update={
                    "passing": check.passing
                    or [answer for answer in passing or [] if answer in check.answers]
                    or check.answers[:1],
                    "max_error": check.max_error or self.max_error,
                    "max_missed": check.max_missed or self.max_missed,
                }
            )
            for check in self.checks or [Check(**stated)]
        ]
        return self.model_copy(update={"checks": checks})
