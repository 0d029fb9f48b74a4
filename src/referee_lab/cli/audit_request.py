"""Turns the arguments of `referee-lab audit` into a config."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from referee_lab.config import WORDINGS, Audit, Study, is_hub_id, local_folder
from referee_lab.config.audit import KeyProblem
from referee_lab.config.checks import DEFAULTS, MEASUREMENTS
from referee_lab.errors import UserError

KEYS = {
    "camera": "dataset.camera",
    "seconds": "clips.seconds",
    "keyframes": "clips.keyframes",
    "name": "audit.name",
    "skip": "audit.skip",
    "max_error": "audit.max_error",
    "max_missed": "audit.max_missed",
    "max_bad_episodes": "audit.max_bad_episodes",
    "confidence": "audit.confidence",
    "budget": "audit.budget",
    "after": "audit.after",
    "only_new": "audit.only_new",
    "export": "export.path",
    "trim": "export.trim",
    "split": "export.split",
    "min_share": "export.min_share",
    "drop": "export.drop",
    "cache": "cache",
}
"""The config's key for each option that sets just one."""
_FOR_A_QUESTION = ("judge", "max_error", "max_missed", "max_bad_episodes", "confidence", "budget")
_OPTIONS = {"source": "FOLDER", "url": "--judge", "path": "--export"}
_OF_A_QUESTION = ("text", "question", "checks", "audit")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")


def flag(option: str) -> str:
    """Spell an option, or the last part of a config's key, as it is typed."""
    return "--question" if option in _OF_A_QUESTION else _OPTIONS.get(option, "--" + option.replace("_", "-"))


@dataclass
class AskedQuestion:
    """Holds one --question, with the --answers and --passing that follow it."""

    text: str
    answers: list[str] = field(default_factory=list)
    passing: list[str] = field(default_factory=list)

    @property
    def known_name(self) -> str | None:
        """Return the name of a shipped question or a measured check, or None for the user's own."""
        name = self.text.strip().lower()
        return name if name in WORDINGS or name in MEASUREMENTS else None

    def check(self, name: str) -> dict[str, Any]:
        """Return it as a check of the config. Only the user's own question gets that name."""
        if self.known_name in MEASUREMENTS and (self.answers or self.passing):
            raise UserError(f"--question {self.known_name} is measured, and takes no --answers or --passing.")
        if self.known_name and self.answers and set(self.answers) != {"yes", "no"}:
            raise UserError(f"--answers: {self.text} is answered with yes or no. Write your own --question.")
        if self.known_name:
            return _stated(name=self.known_name, passing=self.passing)
        if re.fullmatch(r"[\w-]*", self.text.strip(), re.ASCII):
            raise UserError(
                f'--question: "{self.text}" is no question. Use one of {", ".join([*WORDINGS, "no_task"])}, '
                'or write your own in quotes, as in --question "Is the cup upright?".'
            )
        return _stated(name=name, text=self.text.strip(), answers=self.answers, passing=self.passing)


def split_words(words: Sequence[str]) -> list[str]:
    """Read answers or names that were typed as words of their own, or with commas between them."""
    return [part.strip().lower() for word in words for part in word.split(",") if part.strip()]


def group_questions(arguments: Sequence[tuple[str, Any]]) -> list[AskedQuestion]:
    """Give each --answers and --passing to the --question before it, or to the only one."""
    questions = [AskedQuestion(text) for option, text in arguments if option == "question"]
    place = -1
    for option, words in arguments:
        if option == "question":
            place += 1
        elif place < 0 and len(questions) != 1:
            raise UserError(f"--{option} belongs to a --question. Put it after that one.")
        else:
            getattr(questions[max(place, 0)], option).extend(split_words(words))
    return questions


@dataclass(frozen=True)
class AuditRequest:
    """Holds the command's arguments."""

    options: Mapping[str, Any]
    """By their names in KEYS, and `folder` and `judge`. None leaves the config's default."""
    questions: Sequence[AskedQuestion]

    @property
    def has_questions(self) -> bool:
        """Tell whether anything is asked of a judge."""
        return any(question.known_name not in MEASUREMENTS for question in self.questions)

    def config(self) -> dict[str, Any]:
        """Return the config, with only the keys that the arguments set."""
        name = self.options["name"] or Audit().name
        config: dict[str, Any] = {
            "dataset": {"source": self._source()},
            "audit": {},
            "export": {"audit": name},
        }
        if self.has_questions:
            config["audit"]["judge"], config["models"] = self._judge()
            config["audit"]["learn"] = True
        elif unused := [option for option in _FOR_A_QUESTION if self.options[option] is not None]:
            raise UserError(f"{flag(unused[0])} is for a question. Add --question, or remove it.")
        checks = self.checks()
        if len(checks) == 1 and self.has_questions:  # As the study's question, it also serves `label`.
            config["export"] |= _stated(passing=checks[0].pop("passing", None))
            config["question"] = checks[0] if "text" in checks[0] else checks[0]["name"]
        else:
            config["audit"]["checks"] = [*(c if len(c) > 1 else c["name"] for c in checks), DEFAULTS]
        for option, value in _stated(**{option: self.options[option] for option in KEYS}).items():
            section, _, key = KEYS[option].rpartition(".")
            (config.setdefault(section, {}) if section else config)[key] = value
        # Each has its own working files, so that two audits can be open at once.
        return _stated(**config, results=None if name == Audit().name else f"results-{name}")

    def checks(self) -> list[dict[str, Any]]:
        """List the named checks, but for those on pictures: the defaults run them on every camera."""
        names = ["question", *(f"question-{number + 2}" for number in range(len(self.questions)))]
        checks = [question.check(name) for question, name in zip(self.questions, names, strict=False)]
        return [
            c for c in checks if c["name"] not in MEASUREMENTS or MEASUREMENTS[c["name"]].reads != "pictures"
        ]

    def _judge(self) -> tuple[object, dict[str, Any]]:
        """Return `audit.judge`, and the entry under `models` that it needs."""
        judge = self.options["judge"]
        if judge is None or judge.strip().lower() == "people":
            return "people", {}
        if served := re.fullmatch(r"(.+?)@(https?://.+)", judge):
            return {"model": served[1]}, {served[1]: {"backend": "openai", "url": served[2]}}
        if Path(judge).expanduser().is_file() or judge.lower().endswith(_TABLE_SUFFIXES):
            return {"file": judge}, {}
        raise UserError(
            f'--judge: "{judge}" is no file. Give people, a file of answers, or a model and its server, '
            "as in gemma3:27b@http://localhost:11434/v1."
        )

    def _source(self) -> str:
        source: str = self.options["folder"]
        if source and (folder := local_folder(source)):
            folder, here = folder.resolve(), Path.cwd()
            return str(folder.relative_to(here) if folder.is_relative_to(here) else folder)
        if not is_hub_id(source) or Path(source).exists():
            raise UserError(
                f'"{source}" is neither a folder nor a Hub id such as owner/name. '
                f"Give the folder that holds the videos. Its path starts at {Path.cwd()}."
            )
        return source


def _stated(**keys: object) -> dict[str, Any]:
    """Keep the keys that were given. A 0 was, and is then refused."""
    return {key: value for key, value in keys.items() if value not in (None, {}, []) and value is not False}


def validated(request: AuditRequest) -> Study:
    """Return the study that the arguments ask for, and name a problem by its flag."""
    try:
        Audit.model_validate({"checks": request.checks()})
        return Study.model_validate(request.config())
    except ValidationError as error:
        problem = error.errors()[0]
        keys, text = [key for key in problem["loc"] if isinstance(key, str)], problem["msg"]
        if cause := problem.get("ctx", {}).get("error"):
            keys, text = ([cause.key], cause.problem) if isinstance(cause, KeyProblem) else (keys, str(cause))
        if problem["type"] == "string_pattern_mismatch":
            text = f'"{problem["input"]}" will not do. Use a few letters, digits and hyphens'
        raise UserError(f"{flag(keys[-1] if keys else 'question')}: {text}.") from None
