"""The config's `audit` section."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    ModelWrapValidatorHandler,
    Tag,
    field_validator,
    model_validator,
)

from referee_lab.config.checks import BROKEN, DEFAULTS, MEASUREMENTS, Camera, ColumnCheck, MeasuredCheck
from referee_lab.config.footage import Clips
from referee_lab.config.label_file import LabelFile
from referee_lab.config.question import GOOD_ANSWERS, TASK_FIELD, WORDINGS, Question
from referee_lab.config.section import Answers, Count, Location, Names, Section, Share, as_list
from referee_lab.errors import UserError

MAX_QUESTIONS, MAX_CHECKS = 20, 200
LIST_FILES = ("keep.json", "episodes.csv", "train.json")
"""The list over all nights, which lies beside the audits."""
NO_PROMISE = 1.0
"""As `max_missed`, it promises nothing of defects."""
AuditName = Annotated[str, Field(pattern=r"^\w[\w.-]*$", max_length=80)]
MissedShare = Annotated[float, Field(gt=0, le=NO_PROMISE)]


class KeyProblem(ValueError):
    """Says what is wrong with one key, where a validator of its whole section finds it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.problem = key, problem


class ByModel(Section):
    """Names an entry of `models` as the one who answers."""

    model: str


class FromFile(Section):
    """Names a user's table."""

    file: Location


class Check(Question):
    """A question of an audit. What it leaves empty, it takes from `audit` and `export.passing`."""

    per: Literal["clip", "episode"] = "clip"
    camera: Camera | None = None
    passing: Answers | None = Field(None, min_length=1)
    max_error: Share | None = None
    max_missed: MissedShare | None = None
    without_task: Literal["fail", "skip"] = "fail"

    @model_validator(mode="wrap")
    @classmethod
    def _shipped_wording(cls, check: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        fields = {"name": check} if isinstance(check, str) else check
        if not isinstance(fields, dict):
            return validate(fields)
        wording = {} if fields.get("text") is not None else WORDINGS.get(str(fields.get("name")))
        if wording is None:
            known = ", ".join([*WORDINGS, *MEASUREMENTS, DEFAULTS])
            raise ValueError(
                f"use one of {known}, or write your own as {{name: ..., text: ..., passing: ...}}"
            )
        made = validate(wording | {key: value for key, value in fields.items() if value is not None})
        if fields.get("per") is None:  # An audit that has begun then keeps its own.
            made.model_fields_set.discard("per")
        return made

    @model_validator(mode="after")
    def _check_fields(self) -> Self:
        if unknown := set(re.findall(r"\{\w*\}", self.text + self.guidance)) - {TASK_FIELD}:
            raise ValueError(f"{min(unknown)} cannot be filled in. The only field is {TASK_FIELD}")
        if strangers := set(self.passing or []) - set(self.answers):
            raise KeyProblem("passing", f'"{min(strangers)}" is not among its answers')
        return self


def _kind_of_check(check: Any) -> str:
    """Tell a measured check by its name. One that has a `text` is a question, whatever its name."""
    if isinstance(check, ColumnCheck) or (isinstance(check, dict) and "column" in check):
        return "condition"
    if isinstance(check, dict):
        check = None if check.get("text") is not None else check.get("name")
    is_measured = isinstance(check, MeasuredCheck) or check in (*MEASUREMENTS, DEFAULTS)
    return "measured" if is_measured else "question"


AnyCheck = Annotated[
    Annotated[Check, Tag("question")]
    | Annotated[ColumnCheck, Tag("condition")]
    | Annotated[MeasuredCheck, Tag("measured")],
    Discriminator(_kind_of_check),
]


def shipped_name(question: Question) -> str | None:
    """Return the name of a question in a shipped wording, and None for the user's own."""
    return next((name for name, wording in WORDINGS.items() if question.text == wording["text"]), None)


def passing_answers(question: Question, stated: list[str] | None) -> list[str]:
    """Return the question's good answers among those stated. Only a shipped wording knows its own."""
    if passing := [answer for answer in stated or [] if answer in question.answers]:
        return passing
    if (good := GOOD_ANSWERS.get(shipped_name(question) or "")) and set(good) <= set(question.answers):
        return good
    raise UserError(
        f'passing: nothing says which answers to "{question.text}" are good. Set `passing` on its check, or '
        f"export.passing, to some of: {', '.join(question.answers)}. On the command line it is --passing."
    )


def _with_camera(name: str, camera: str) -> str:
    return "-".join([name, *re.findall(r"[a-z0-9]+", camera.lower().removeprefix("observation.images."))])


class Audit(Section):
    """Says what an audit checks, who judges, and what it promises."""

    name: AuditName = "main"
    judge: Literal["people"] | ByModel | LabelFile = "people"
    max_error: Share = 0.05
    max_missed: MissedShare | None = None
    max_bad_episodes: Share | None = None
    confidence: float = Field(0.95, ge=0.5, lt=1)
    budget: Count | None = None
    learn: bool = False
    ask_referee: bool = True
    referee: str | None = Field(None, exclude=True)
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

    @field_validator("name")
    @classmethod
    def _not_the_lists_name(cls, name: str) -> str:
        if name.lower() in LIST_FILES:
            raise ValueError(f"{name} is a file beside the audits. Choose another name")
        return name

    @field_validator("skip")
    @classmethod
    def _skips_default_checks(cls, names: list[str]) -> list[str]:
        names = [name.strip().lower() for name in names]
        optional = [name for name, row in MEASUREMENTS.items() if row.is_default and name != BROKEN]
        if BROKEN in names:
            raise ValueError(
                "`broken` always runs. To do without a damaged column or camera, use export.drop"
            )
        if unknown := [name for name in names if name not in optional]:
            raise ValueError(f'"{unknown[0]}" is no default check. Use any of {", ".join(optional)}')
        return names

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        asked = {check.name for check in self.questions}
        measured = {(check.name, check.camera) for check in self.measures if check.name not in asked}
        if len(asked) + len(measured) < len(self.checks):
            raise ValueError("two checks have one name. Give each its own `name` or `camera`")
        if both := [check.name for check in self.measures if check.name in self.skip]:
            raise KeyProblem("skip", f"{both[0]} is also listed as a check. Take it out of one of the two")
        if self.max_bad_episodes and self.only_measures:
            raise ValueError("`max_bad_episodes` is a promise about a judge's answers. Add a question")
        if len(asked) > MAX_QUESTIONS:
            raise ValueError(f"checks: it holds {len(asked)} questions. Ask at most {MAX_QUESTIONS}")
        if self.needs_referee and not self.ask_referee:
            raise ValueError("with ask_referee off, nothing scores the clips. Set `learn` to true")
        if self.name in self.after:
            raise KeyProblem(
                "after", f'it names this audit itself, "{self.name}". Give today\'s a new `name`'
            )
        if self.only_new and not self.after:
            raise KeyProblem("only_new", "it leaves out what earlier audits decided. Name them under `after`")
        if self.second_looks and self.judge != "people":
            raise ValueError("`second_looks` is for people: a model or a file would only repeat itself")
        return self

    @property
    def questions(self) -> list[Check]:
        """The checks that a judge answers."""
        return [check for check in self.checks if isinstance(check, Check)]

    @property
    def measures(self) -> list[MeasuredCheck]:
        """The checks that need no judge."""
        return [check for check in self.checks if isinstance(check, MeasuredCheck)]

    @property
    def wants_defaults(self) -> bool:
        """Whether the default checks run: with no list of checks, or with one that names them."""
        return not self.checks or any(check.name == DEFAULTS for check in self.measures)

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

    def with_questions(self, questions: Sequence[Question]) -> "Audit":
        """Make the study's questions the checks of an audit that lists none."""

        def as_check(question: Question) -> Check:
            shipped = (name for name, wording in WORDINGS.items() if question == Question(**wording))
            stated_per = {"per": question.per} if question.per != "episode" or not question.needs_task else {}
            return Check(
                **question.model_dump(exclude={"per"}) | stated_per | {"name": next(shipped, question.name)}
            )

        return self if self.checks else self.model_copy(update={"checks": list(map(as_check, questions))})

    def completed(self, question: Question, passing: list[str] | None) -> "Audit":
        """Fill in what was left to other keys: the check, its passing answers and promises, second looks."""

        def with_promises(check: Check) -> Check:
            stated = {
                "passing": passing_answers(check, check.passing or passing),
                "max_error": check.max_error or self.max_error,
                "max_missed": check.max_missed or self.max_missed,
            }
            return check.model_copy(update=stated)

        checks = self.with_questions([question]).checks
        update: dict[str, Any] = {"checks": [with_promises(c) if isinstance(c, Check) else c for c in checks]}
        if self.only_measures:
            update |= {"judge": "people", "learn": False, "second_looks": False}
        elif self.second_looks is None:
            update["second_looks"] = self.judge == "people"
        return self.model_copy(update=update)
