"""Turns the arguments of `referee-lab audit` into a config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from referee_lab.config import WORDINGS, Audit, Study, is_hub_id, local_folder
from referee_lab.config.footage import MEASUREMENTS
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.applicable import applicable_checks, require_measurable

_FLAGS = {"source": "FOLDER", "text": "--question", "url": "--judge", "path": "--export"}
_PROMISES = ("max_error", "max_missed", "max_bad_episodes", "confidence", "budget")
_TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".xlsx")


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
                f'--question: "{self.text}" is no question. Use {" or ".join([*WORDINGS, *MEASUREMENTS])}, '
                'or write your own in quotes, as in --question "Is the cup upright?".'
            )
        return _stated(name=name, text=self.text.strip(), answers=self.answers, passing=self.passing)


def split_answers(words: Sequence[str]) -> list[str]:
    """Read answers that were typed as words of their own, or with commas between them."""
    return [answer.strip().lower() for word in words for answer in word.split(",") if answer.strip()]


def group_questions(arguments: Sequence[tuple[str, Any]]) -> list[AskedQuestion]:
    """Give each --answers and --passing to the --question before it, or to the only one."""
    questions = [AskedQuestion(text) for flag, text in arguments if flag == "question"]
    place = -1
    for flag, words in arguments:
        if flag == "question":
            place += 1
        elif place < 0 and len(questions) != 1:
            raise UserError(f"--{flag} belongs to a --question. Put it after that one.")
        else:
            getattr(questions[max(place, 0)], flag).extend(split_answers(words))
    return questions


@dataclass(frozen=True)
class AuditRequest:
    """Holds the command's arguments. None leaves the config's default."""

    folder: str
    questions: Sequence[AskedQuestion] = ()
    camera: str | None = None
    name: str | None = None
    seconds: float | None = None
    keyframes: int | None = None
    cache: str | None = None
    judge: str | None = None
    max_error: float | None = None
    max_missed: float | None = None
    max_bad_episodes: float | None = None
    confidence: float | None = None
    budget: int | None = None
    after: Sequence[str] | None = None
    only_new: bool = False
    export: str | None = None
    trim: bool = False

    @property
    def has_questions(self) -> bool:
        """Tell whether anything is asked of a judge."""
        return any(question.known_name not in MEASUREMENTS for question in self.questions)

    def config(self) -> dict[str, Any]:
        """Return the config. It opens the footage, to see which cameras and columns it has."""
        own_names = ["question", *(f"question-{number + 2}" for number in range(len(self.questions)))]
        checks = [question.check(name) for question, name in zip(self.questions, own_names, strict=False)]
        study = validated(self._config(checks or [{"name": "dark"}]))
        catalogue = Catalogue.open(open_source(study.dataset, study.cache))
        if self.camera or self.has_questions:
            catalogue.camera(self.camera, "--camera")
        return self._config(self._on_cameras(checks, catalogue))

    def _on_cameras(self, checks: list[dict[str, Any]], catalogue: Catalogue) -> list[dict[str, Any]]:
        """Fill in the measured checks: those that apply if none is named, on every camera if none is."""
        for check in checks:
            require_measurable(check["name"], catalogue)
        applicable = applicable_checks(catalogue)
        if not checks:
            checks = [{"name": name} for name in dict.fromkeys(name for name, _ in applicable)]
        if self.camera or len(catalogue.cameras()) < 2:
            return checks
        wanted = {check["name"] for check in checks}
        short_names = {camera: camera.rpartition(".")[2] for camera in catalogue.cameras()}
        if len({name.lower() for name in short_names.values()}) == len(short_names):
            applicable = [(name, camera and short_names[camera]) for name, camera in applicable]
        placed = [_stated(name=name, camera=camera) for name, camera in applicable if name in wanted]
        if not any("camera" in check for check in placed):
            catalogue.camera(None, "--camera")
        return placed

    def _config(self, checks: list[dict[str, Any]]) -> dict[str, Any]:
        name, (judge, models) = self.name or Audit().name, self._judge()
        audit: dict[str, Any] = {
            "name": self.name,
            "after": list(self.after or []),
            "only_new": self.only_new,
        }
        question, passing = None, None
        if self.has_questions:
            audit |= {"judge": judge, "learn": True} | {key: getattr(self, key) for key in _PROMISES}
        elif unused := [key for key in ("judge", *_PROMISES) if getattr(self, key) is not None]:
            raise UserError(
                f"--{unused[0].replace('_', '-')} is for a question. Add --question, or remove it."
            )
        if len(checks) == 1 and self.has_questions:  # As the study's question, it also serves `label`.
            passing = checks[0].get("passing")
            question = {key: value for key, value in checks[0].items() if key != "passing"}
            question = question if "text" in question else question["name"]
        else:
            audit["checks"] = [check if len(check) > 1 else check["name"] for check in checks]
        return _stated(
            dataset=_stated(source=self._source(), camera=self.camera),
            question=question,
            clips=_stated(seconds=self.seconds, keyframes=self.keyframes),
            models=models,
            audit=_stated(**audit),
            export=_stated(audit=name, passing=passing, path=self.export, trim=self.trim),
            cache=self.cache,
            # Each has its own working files, so that two audits can be open at once.
            results=None if name == Audit().name else f"results-{name}",
        )

    def _judge(self) -> tuple[object, dict[str, Any]]:
        """Return `audit.judge`, and the entry under `models` that it needs."""
        if self.judge is None or self.judge.strip().lower() == "people":
            return "people", {}
        if served := re.fullmatch(r"(.+?)@(https?://.+)", self.judge):
            return {"model": served[1]}, {served[1]: {"backend": "openai", "url": served[2]}}
        if Path(self.judge).expanduser().is_file() or self.judge.lower().endswith(_TABLE_SUFFIXES):
            return {"file": self.judge}, {}
        raise UserError(
            f'--judge: "{self.judge}" is no file. Give people, a file of answers, or a model and its server, '
            "as in gemma3:27b@http://localhost:11434/v1."
        )

    def _source(self) -> str:
        if self.folder and (folder := local_folder(self.folder)):
            folder, here = folder.resolve(), Path.cwd()
            return str(folder.relative_to(here) if folder.is_relative_to(here) else folder)
        if not is_hub_id(self.folder) or Path(self.folder).exists():
            raise UserError(
                f'"{self.folder}" is neither a folder nor a Hub id such as owner/name. '
                f"Give the folder that holds the videos. Its path starts at {Path.cwd()}."
            )
        return self.folder


def _stated(**keys: object) -> dict[str, Any]:
    """Keep the keys that were given. A 0 was, and is then refused."""
    return {key: value for key, value in keys.items() if value not in (None, {}, []) and value is not False}


def validated(config: dict[str, Any]) -> Study:
    """Validate the command's config, and name a problem by its flag."""
    try:
        study = Study.model_validate(config)
        assert study.audit
        study.audit.with_question(study.question)
    except ValidationError as error:
        problem = error.errors()[0]
        text = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            text = f'"{problem["input"]}" will not do. Use a few letters, digits and hyphens'
        keys = [key for key in problem["loc"] if isinstance(key, str)] or ["question"]
        if named := re.match(r"(?:export\.)?(passing): |`(after|only_new)` ", text):
            keys, text = [named[1] or named[2]], text.removeprefix(named[0]) if named[1] else text
        key = "question" if keys[-1] == "audit" else keys[-1]
        raise UserError(f"{_FLAGS.get(key, '--' + key.replace('_', '-'))}: {text}.") from None
    return study
