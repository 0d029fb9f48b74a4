"""The study that `referee-lab audit` asks for, and the file in which it may be written."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from referee_lab.audit.items import question_keys
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import WORDINGS, Audit, Study, is_hub_id, local_folder, public_name
from referee_lab.errors import UserError
from referee_lab.pipeline.stages.pool import audit_of
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_config, read_study
from referee_lab.storage.files import digest, write_text

_HEADING = "# Written by `referee-lab audit`. You may edit it: the command then never writes here again.\n"
_FLAGS = {"source": "FOLDER", "text": "--question"}
# Under one name, a change to these would replace the certificate of something else.
_SUBJECT = ("FOLDER", "--camera", "--question", "--answers", "--seconds", "--keyframes")
_ELSEWHERE = "give this audit a --name of its own, or run the command in another folder."


@dataclass(frozen=True)
class AuditRequest:
    """The command's arguments. None leaves the config's default."""

    folder: str
    question: str
    answers: Sequence[str] | None = None
    passing: Sequence[str] | None = None
    max_error: float | None = None
    max_missed: float | None = None
    confidence: float | None = None
    budget: int | None = None
    seconds: float | None = None
    keyframes: int | None = None
    camera: str | None = None
    name: str | None = None

    def config(self) -> dict[str, Any]:
        promises = {key: getattr(self, key) for key in ("max_error", "max_missed", "confidence", "budget")}
        return _stated(
            dataset=_stated(source=self._source(), camera=self.camera),
            question=self._question(),
            clips=_stated(seconds=self.seconds, keyframes=self.keyframes),
            audit=_stated(name=self.name, judge="people", learn=True, **promises),
            export=_stated(passing=_listed(self.passing)),
            # Each has its own working files, so that two audits can be open at once.
            results=None if self.name in (None, Audit().name) else f"results-{self.name}",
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

    def _question(self) -> str | dict[str, Any]:
        text, answers = self.question.strip(), _listed(self.answers)
        if text.lower() in WORDINGS:
            if answers and set(answers) != {"yes", "no"}:
                raise UserError(f"--answers: {text} is answered with yes or no. Write your own --question.")
            return text.lower()
        if re.fullmatch(r"[\w-]*", text, re.ASCII):
            raise UserError(
                f'--question: "{text}" is no question. Use {" or ".join(WORDINGS)}, '
                'or write your own in quotes, as in --question "Is the cup upright?".'
            )
        return _stated(name="question", text=text, answers=answers)


def _stated(**keys: object) -> dict[str, Any]:
    return {key: value for key, value in keys.items() if value not in (None, {})}


def _listed(words: Sequence[str] | None) -> list[str] | None:
    return [one.strip().lower() for word in words or [] for one in word.split(",") if one.strip()] or None


def _checked(config: dict[str, Any]) -> Study:
    try:
        audit_of(study := Study.model_validate(config))
    except ValidationError as error:
        problem = error.errors()[0]
        text = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "string_pattern_mismatch":
            text = f'"{problem["input"]}" will not do. Use a few letters, digits and hyphens'
        keys = [key for key in problem["loc"] if isinstance(key, str)]
        key = keys[-1] if keys else "passing" if text.startswith("export.") else "question"
        flag = _FLAGS.get(key, f"--{key.replace('_', '-')}")
        raise UserError(f"{flag}: {text.removeprefix('export.passing: ')}.") from None
    return study


def _terms(study: Study) -> dict[str, object]:
    """All that the command's arguments decide."""
    audit, source = audit_of(study), study.dataset.source
    return {
        "FOLDER": folder.resolve() if (folder := local_folder(source)) else source,
        "--camera": study.dataset.camera,
        "--question": [check.text for check in audit.questions],
        "--answers": [check.answers for check in audit.questions],
        "--passing": [check.passing for check in audit.questions],
        "--seconds": study.clips.seconds,
        "--keyframes": study.clips.keyframes,
        "--max-error": audit.max_error,
        "--max-missed": audit.max_missed,
        "--confidence": audit.confidence,
        "--budget": audit.budget,
        "the judge": audit.judge,
    }


def _heading(config: dict[str, Any]) -> str:
    return f"{_HEADING}# Checksum: {digest(_body(config))[:16]}\n"


def _body(config: dict[str, Any]) -> str:
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def _file_for(request: AuditRequest, name: str) -> Path:
    """The first audit in a folder is its default study. A later one has a file under its own name."""
    if (own := DEFAULT_CONFIG.with_stem(name)).exists():
        return own
    if not DEFAULT_CONFIG.exists():
        return DEFAULT_CONFIG
    audit = read_config(DEFAULT_CONFIG).get("audit")
    is_this_audit = isinstance(audit, dict) and str(audit.get("name", Audit().name)) == name
    return DEFAULT_CONFIG if is_this_audit or not (audit or request.name) else own


def _is_audit_of(study: Study, folder: AuditFolder) -> bool:
    """Someone who has deleted the study's file can then still go on."""
    subject = read_certificate(folder).subject
    ours, theirs = (
        (audit.judge, question_keys(audit.questions)) for audit in (audit_of(study), subject.settings)
    )
    return subject.footage == public_name(study.dataset.source) and ours == theirs


def write_study(request: AuditRequest) -> Path:
    """It replaces only a file that it wrote itself and that nobody has edited."""
    config = request.config()
    study = _checked(config)
    name = audit_of(study).name
    path, folder = _file_for(request, name), AuditFolder(study.audits_folder / name)
    if not path.exists():
        if folder.certificate.exists() and not _is_audit_of(study, folder):
            raise UserError(f"{folder.root} holds an audit of another study, so {_ELSEWHERE}")
        write_text(path, _heading(config) + _body(config))
        print(f"Wrote the study to {path}.")
    elif changed := _changes(path, config, study):
        if folder.ledger.exists() and (subject := [flag for flag in changed if flag in _SUBJECT]):
            raise UserError(
                f'{path} holds the audit "{name}", which was begun with another {" and ".join(subject)}. '
                f"To go on with it, give the same as then. Or {_ELSEWHERE}"
            )
        write_text(path, _heading(config) + _body(config))
        print(f"Changed {' and '.join(changed)} in {path}. Every answer so far is kept.")
    return path


def _changes(path: Path, config: dict[str, Any], study: Study) -> list[str]:
    """The arguments that differ from the file's study. They are refused where the file is the user's."""
    stored, text = read_config(path), path.read_text(encoding="utf-8", errors="replace")
    is_untouched = text == _heading(stored) + _body(stored)
    if text.startswith(_heading(config)):
        if not is_untouched:
            print(f"Going on with {path} as you have edited it.")
        return []
    if not stored.get("audit") or audit_of(earlier := read_study(path)).name != audit_of(study).name:
        raise UserError(f"{path} is another study, so {_ELSEWHERE}")
    before = _terms(earlier)
    changed = [flag for flag, value in _terms(study).items() if value != before[flag]]
    if changed and not is_untouched:
        raise UserError(
            f"{path} differs from this command in {' and '.join(changed)}, and the command does not write "
            f"over your own work. Edit that file and run `referee-lab label --configfile {path}`. "
            f"Or {_ELSEWHERE}"
        )
    return changed
