"""The config's `audit` section."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, field_validator, model_validator

from referee_lab.config.footage import MEASUREMENTS, Clips
from referee_lab.config.label_file import LabelFile
from referee_lab.config.question import WORDINGS, Question
from referee_lab.config.section import Answers, Count, Location, Names, Section, Share, as_list
from referee_lab.errors import UserError

MAX_QUESTIONS, MAX_CHECKS = 20, 100
TASK_FIELD = "{task}"
IDLE = "idle"
NO_PROMISE = 1.0
"""As `max_missed`, it promises nothing of defects."""
AuditName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]
MissedShare = Annotated[float, Field(gt=0, le=NO_PROMISE)]
Camera = Annotated[str, Field(min_length=1, max_length=200)]


class ByModel(Section):
    model: str


class FromFile(Section):
    file: Location


class Check(Question):
    """A question of an audit. What it leaves empty, it takes from `audit` and `export.passing`."""

    per: Literal["clip", "episode"] = "clip"
    camera: Camera | None = None
    passing: Answers | None = Field(None, min_length=1)
    max_error: Share | None = None
    max_missed: MissedShare | None = None
    without_task: Literal["fail", "skip"] = "fail"

    @model_validator(mode="before")
    @classmethod
    def _shipped_wording(cls, check: Any) -> Any:
        fields = {"name": check} if isinstance(check, str) else check
        if not isinstance(fields, dict) or fields.get("text") is not None:
            return fields
        if (name := str(fields.get("name"))) not in WORDINGS:
            known = ", ".join([*WORDINGS, *MEASUREMENTS])
            raise ValueError(
                f"use one of {known}, or write your own as {{name: ..., text: ..., passing: ...}}"
            )
        return fields | WORDINGS[name] | {key: fields[key] for key in ["guidance"] if key in fields}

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


class MeasuredCheck(Section):
    """A check that needs no judge: a clip has the defect where its measurement is under the threshold."""

    name: str
    camera: Camera | None = None
    threshold: float = Field(ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _default_threshold(cls, check: Any) -> Any:
        fields = {"name": check} if isinstance(check, str) else check
        if isinstance(fields, dict) and fields.get("threshold") is None:
            return fields | {"threshold": MEASUREMENTS[fields["name"]].threshold}
        return fields

    @property
    def passing(self) -> list[str]:
        return ["no"]


def _kind_of_check(check: Any) -> str:
    """Tell a measured check by its name. One that has a `text` is a question, whatever its name."""
    if isinstance(check, dict):
        check = None if check.get("text") is not None else check.get("name")
    is_measured = isinstance(check, MeasuredCheck) or (isinstance(check, str) and check in MEASUREMENTS)
    return "measured" if is_measured else "question"


AnyCheck = Annotated[
    Annotated[Check, Tag("question")] | Annotated[MeasuredCheck, Tag("measured")],
    Discriminator(_kind_of_check),
]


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


def _with_camera(name: str, camera: str) -> str:
    return "-".join([name, *re.findall(r"[a-z0-9]+", camera.lower().removeprefix("observation.images."))])


class Audit(Section):
    name: AuditName = "main"
    judge: Literal["people"] | ByModel | LabelFile = "people"
    max_error: Share = 0.05
    max_missed: MissedShare | None = None
    max_bad_episodes: Share | None = None
    confidence: float = Field(0.95, ge=0.5, lt=1)
    budget: Count | None = None
    learn: bool = False
    ask_referee: bool = True
    clips: Clips | None = None
    seed: int | None = Field(None, ge=0)
    group_by: Literal["folder"] | FromFile | None = None
    checks: Annotated[list[AnyCheck], BeforeValidator(as_list)] = Field([], max_length=MAX_CHECKS)
    skip: Names = Field([])
    confirm_drops: bool = True
    second_looks: bool | None = None
    overlap: float = Field(0.1, ge=0, le=1)
    after: Annotated[list[AuditName], BeforeValidator(as_list)] = Field([])
    only_new: bool = False

    @field_validator("judge", "group_by", mode="before")
    @classmethod
    def _one_known_form(cls, value: Any, field: Any) -> Any:
        word, keys = ("people", ["model", "file"]) if field.field_name == "judge" else ("folder", ["file"])
        if isinstance(value, str) and value.strip().lower() == word:
            return word
        if isinstance(value, Section) or (isinstance(value, dict) and len({*value} & {*keys}) == 1):
            return value
        forms = [f"{{{key}: {'NAME' if key == 'model' else 'PATH'}}}" for key in keys]
        raise ValueError(f"write {' or '.join([word, *forms])}")

    @field_validator("checks")
    @classmethod
    def _name_each_cameras_question(cls, checks: list[AnyCheck]) -> list[AnyCheck]:
        """Add the camera to the name of a question that is asked of several."""
        names = Counter(check.name for check in checks if isinstance(check, Check))
        return [
            Check(**check.model_dump() | {"name": _with_camera(check.name, check.camera)})
            if isinstance(check, Check) and check.camera and names[check.name] > 1
            else check
            for check in checks
        ]

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        asked = {check.name for check in self.questions}
        measured = {(check.name, check.camera) for check in self.measures if check.name not in asked}
        if len(asked) + len(measured) < len(self.checks):
            raise ValueError("two checks have one name. Give each its own `name` or `camera`")
        if len(asked) > MAX_QUESTIONS:
            raise ValueError(f"checks: it holds {len(asked)} questions. Ask at most {MAX_QUESTIONS}")
        if self.needs_referee and not self.ask_referee:
            raise ValueError("with ask_referee off, nothing scores the clips. Set `learn` to true")
        if self.name in self.after:
            raise ValueError(f'`after` names this audit itself, "{self.name}". Give today\'s a new `name`')
        if self.only_new and not self.after:
            raise ValueError("`only_new` leaves out what earlier audits covered. Name them under `after`")
        if self.second_looks and self.judge != "people":
            raise ValueError("`second_looks` is for people: a model or a file would only repeat itself")
        return self

    @property
    def questions(self) -> list[Check]:
        """The checks that a judge answers."""
        return [check for check in self.checks if isinstance(check, Check)]

    @property
    def measures(self) -> list[MeasuredCheck]:
        return [check for check in self.checks if isinstance(check, MeasuredCheck)]

    @property
    def only_measures(self) -> bool:
        """Whether it asks nothing. With no `checks` at all, it asks the study's question."""
        return bool(self.checks) and not self.questions

    @property
    def needs_referee(self) -> bool:
        """Whether it has questions that only a referee model can score."""
        return not (self.learn or self.only_measures)

    @property
    def judge_model(self) -> str | None:
        return self.judge.model if isinstance(self.judge, ByModel) else None

    @property
    def judge_file(self) -> Path | None:
        return self.judge.file if isinstance(self.judge, LabelFile) else None

    def with_question(self, question: Question) -> "Audit":
        """Make the study's question the one check of an audit that lists none."""
        if self.checks:
            return self
        shipped = [name for name, wording in WORDINGS.items() if question == Question(**wording)]
        check = Check(**question.model_dump() | {"name": shipped[0] if shipped else question.name})
        return self.model_copy(update={"checks": [check]})

    def completed(self, question: Question, passing: list[str] | None) -> "Audit":
        """Fill in what was left to other keys: the check, its passing answers and promises, second looks."""

        def filled(check: Check) -> Check:
            stated = {
                "passing": passing_answers(check, check.passing or passing),
                "max_error": check.max_error or self.max_error,
                "max_missed": check.max_missed or self.max_missed,
            }
            return check.model_copy(update=stated)

        checks = self.with_question(question).checks
        update: dict[str, Any] = {"checks": [filled(c) if isinstance(c, Check) else c for c in checks]}
        if self.only_measures:
            update |= {"judge": "people", "learn": False, "second_looks": False}
        elif self.second_looks is None:
            update["second_looks"] = self.judge == "people"
        return self.model_copy(update=update)
