"""Writes the study that `referee-lab audit` asks for, and never over a user's own work."""

from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

import yaml

from referee_lab.audit.items import question_keys
from referee_lab.audit.settings import audit_clips, audit_root, audit_settings
from referee_lab.audit.store.certificate import read_certificate
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.cli.audit_request import KEYS, AskedQuestion, AuditRequest, flag, split_words, validated
from referee_lab.config import Audit, Study, local_folder, public_name
from referee_lab.config.checks import MEASUREMENTS
from referee_lab.config.question import GOOD_ANSWERS, WORDINGS
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.applicable import require_measurable
from referee_lab.pipeline.study_file import DEFAULT_CONFIG, read_config, read_study
from referee_lab.storage.files import digest, write_text

_HEADING = "# Written by `referee-lab audit`. You may edit it: the command then never writes here again.\n"
# Under one name, a change to these would replace the certificate of something else.
_SUBJECT = ("FOLDER", "--camera", "--question", "--answers", "--seconds", "--keyframes")
_ELSEWHERE = "give this audit a --name of its own, or run the command in another folder."
Ask = Callable[[str], str]


def write_study(request: AuditRequest, ask: Ask | None = None) -> Path:
    """Write or update the study's file, and return it. `ask` puts a question to the user, on a terminal."""
    study = validated(request)
    assert study.audit
    _require_footage_fits(request, study)
    name = study.audit.name
    path, folder = _file_for(request, name), AuditFolder(audit_root(study))
    _settle_passing(request, study, path, ask)
    study, config = validated(request), request.config()
    if not path.exists():
        if folder.certificate.exists() and not _is_audit_of(study, folder):
            raise UserError(f"{folder.root} holds an audit of another study, so {_ELSEWHERE}")
        write_text(path, _heading(config) + _body(config))
        print(f"Wrote the study to {path}.")
    elif changed := _changes(path, config, study):
        if folder.ledger.exists() and (subject := [name for name in changed if name in _SUBJECT]):
            raise UserError(
                f'{path} holds the audit "{name}", which was begun with another {" and ".join(subject)}. '
                f"To go on with it, give the same as then. Or {_ELSEWHERE}"
            )
        write_text(path, _heading(config) + _body(config))
        print(f"Changed {' and '.join(changed)} in {path}. Every answer so far is kept.")
    return path


def _require_footage_fits(request: AuditRequest, study: Study) -> None:
    assert study.audit
    catalogue = Catalogue.open(open_source(study.dataset, study.cache))
    if study.dataset.camera or request.has_questions:
        catalogue.camera(study.dataset.camera, "--camera")
    for check in study.audit.measures:
        require_measurable(check.name, catalogue)


def _settle_passing(request: AuditRequest, study: Study, path: Path, ask: Ask | None) -> None:
    """Give each own question its good answers: as stated, as settled on an earlier run, or by asking."""
    settled: dict[str, list[str]] = {}
    for find in (lambda: study, lambda: read_study(path)):
        with suppress(UserError):
            settled |= {check.text: check.passing or [] for check in audit_settings(find()).questions}
    for question in request.questions:
        if question.known_name not in (*GOOD_ANSWERS, *MEASUREMENTS) and not question.passing:
            answers = question.answers or ["yes", "no"]
            text = WORDINGS[question.known_name]["text"] if question.known_name else question.text.strip()
            earlier = [answer for answer in settled.get(text, []) if answer in answers]
            question.passing = earlier or _ask_passing(question, answers, ask)


def _ask_passing(question: AskedQuestion, answers: list[str], ask: Ask | None) -> list[str]:
    with suppress(EOFError):
        while ask:
            reply = ask(f'"{question.text}" Which answer means that a clip is good ({", ".join(answers)})? ')
            if (passing := split_words([reply])) and set(passing) <= set(answers):
                return passing
    raise UserError(
        f'--passing: nothing says which answers to "{question.text}" are good. After that --question, '
        f"add --passing with some of: {', '.join(answers)}."
    )


def _terms(study: Study) -> dict[str, object]:
    """Return all that the command's arguments decide, by flag."""
    assert study.audit
    audit, clips, source = study.audit.with_questions(study.questions), study.clips, study.dataset.source
    with suppress(UserError):  # A stored study may lack its passing answers.
        audit, clips = audit_settings(study), audit_clips(study)
    return {
        "FOLDER": folder.resolve() if (folder := local_folder(source)) else source,
        "--question": [check.text for check in audit.questions],
        "--question no_task": any(check.name == "no_task" for check in audit.measures),
        "--answers": [check.answers for check in audit.questions],
        "--passing": [check.passing for check in audit.questions],
        "--judge": (study.audit.judge, study.models.get(study.audit.judge_model or "")),
        **{flag(option): attrgetter(key)(study) for option, key in KEYS.items()},
        "--keyframes": clips.keyframes,
    }


def _heading(config: dict[str, Any]) -> str:
    return f"{_HEADING}# Checksum: {digest(_body(config))[:16]}\n"


def _body(config: dict[str, Any]) -> str:
    return yaml.safe_dump(config, sort_keys=False, allow_unicode=True)


def _file_for(request: AuditRequest, name: str) -> Path:
    """Choose the file: the folder's default study for its first audit, and else one of the audit's name."""
    if (own := DEFAULT_CONFIG.with_stem(name)).exists():
        return own
    if not DEFAULT_CONFIG.exists():
        return DEFAULT_CONFIG
    audit = read_config(DEFAULT_CONFIG).get("audit")
    is_this_audit = isinstance(audit, dict) and str(audit.get("name", Audit().name)) == name
    return DEFAULT_CONFIG if is_this_audit or not (audit or request.options["name"]) else own


def _is_audit_of(study: Study, folder: AuditFolder) -> bool:
    """Tell whether the stored audit is this study's, so that someone who deleted the file can go on."""
    subject = read_certificate(folder).subject
    ours, theirs = (
        (audit.judge, question_keys(audit.questions)) for audit in (audit_settings(study), subject.settings)
    )
    return subject.footage == public_name(study.dataset.source) and ours == theirs


def _changes(path: Path, config: dict[str, Any], study: Study) -> list[str]:
    """List the arguments that differ from the file's study. Refuse them where the file is the user's."""
    stored, text = read_config(path), path.read_text(encoding="utf-8", errors="replace")
    is_untouched = text == _heading(stored) + _body(stored)
    if text.startswith(_heading(config)):
        if not is_untouched:
            print(f"Going on with {path} as you have edited it.")
        return []
    if not stored.get("audit") or audit_root(earlier := read_study(path)).name != audit_root(study).name:
        raise UserError(f"{path} is another study, so {_ELSEWHERE}")
    before = _terms(earlier)
    # Without --export, whatever the file says of an export may stay.
    ignored = () if "path" in config["export"] else ("--export", "--trim")
    changed = [name for name, value in _terms(study).items() if value != before[name] and name not in ignored]
    if "path" in config["export"] and earlier.export.audit != study.export.audit:
        changed = list(dict.fromkeys([*changed, "--export"]))
    if is_untouched and earlier.audit and not earlier.audit.wants_defaults:
        changed.append("the default checks")
    if changed and not is_untouched:
        raise UserError(
            f"{path} differs from this command in {' and '.join(changed)}, and the command does not write "
            f"over your own work. Edit that file and run `referee-lab run --configfile {path}`. "
            f"Or {_ELSEWHERE}"
        )
    return changed
