"""An audit's settings as they apply: the config's, and what an audit that has begun keeps of its own."""

from collections.abc import Mapping
from pathlib import Path

from referee_lab.audit.checks import with_default_checks
from referee_lab.audit.store.begun import KeptDefaults, read_begun
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import Clips, Question, Study
from referee_lab.config.audit import AnyCheck, Audit, Check
from referee_lab.config.checks import DEFAULTS
from referee_lab.config.section import Section
from referee_lab.errors import UserError

_KEYFRAME_KEYS = {"keyframes", "sync_frames"}


def kept_defaults(root: Path) -> KeptDefaults:
    """Return the defaults that the audit in this folder keeps. A new audit keeps none."""
    begun = read_begun(AuditFolder(root))
    return begun.defaults if begun else KeptDefaults()


def _unstated(section: Section, values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if key not in section.model_fields_set}


def settings_in(root: Path, stated: Audit, question: Question, passing: list[str] | None) -> Audit:
    """Complete the stated settings. Where they are silent, the audit begun in `root` keeps its own."""
    stated = stated.with_questions([question])
    if begun := read_begun(AuditFolder(root)):
        earlier = {check.text: check.passing or [] for check in begun.settings.questions}
        pers = {check.text: check.per for check in begun.settings.questions}

        def kept(check: AnyCheck) -> AnyCheck:
            if isinstance(check, Check) and check.needs_task and check.text in pers:
                check = check.model_copy(update=_unstated(check, {"per": pers[check.text]}))
            if not isinstance(check, Check) or check.passing or set(passing or []) & set(check.answers):
                return check
            own = [answer for answer in earlier.get(check.text, []) if answer in check.answers]
            return check.model_copy(update={"passing": own or None})

        checks = {"checks": list(map(kept, stated.checks))}
        stated = stated.model_copy(update=checks | _unstated(stated, begun.defaults.audit))
    return stated.completed(question, passing)


def audit_root(study: Study) -> Path:
    """Return the folder of the config's audit."""
    if study.audit is None:
        raise UserError("there is no audit in the config. Add audit: {judge: people, max_error: 0.05}.")
    return study.audits_folder / study.audit.name


def audit_settings(study: Study) -> Audit:
    """Return the study's audit, with nothing left to a default or to another key."""
    root = audit_root(study)
    assert study.audit
    settings = settings_in(
        root, study.audit.with_questions(study.questions), study.question, study.export.passing
    )
    if not kept_defaults(root).default_checks and not any(c.name == DEFAULTS for c in study.audit.measures):
        return settings
    return with_default_checks(settings, study)


def stored_settings(root: Path) -> Audit | None:
    """Read the settings of the audit in this folder, if there is one."""
    begun = read_begun(AuditFolder(root))
    return begun.settings if begun else None


def audit_clips(study: Study, name: str | None = None) -> Clips:
    """Return how the footage of the config's audit, or of a named one, is cut.

    One that has begun keeps its keyframes and its clock.
    """
    clips, root = study.audit_clips, study.audits_folder / name if name else audit_root(study)
    if begun := read_begun(AuditFolder(root)):
        kept: dict[str, object] = dict(begun.defaults.clips)
        if begun.cut and not _KEYFRAME_KEYS & clips.model_fields_set:
            kept |= {key: getattr(begun.cut, key) for key in _KEYFRAME_KEYS}
        clips = clips.model_copy(update=_unstated(clips, kept))
    if not study.audit or study.audit.name != root.name:
        return clips
    audit, seen_by_a_model = audit_settings(study), study.audit_referee or study.escalate_to
    if audit.questions and audit.judge == "people" and not seen_by_a_model:
        return clips.for_people()
    return clips


def measured_clips(study: Study) -> Clips:
    """Return the cut for the checks on pictures, which compare several keyframes of each clip."""
    clips, stated = audit_clips(study), study.audit_clips
    return clips.model_copy(update={key: getattr(stated, key) for key in _KEYFRAME_KEYS})
