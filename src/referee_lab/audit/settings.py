"""An audit's settings as they apply: the config's, and what an audit that has begun keeps of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from referee_lab.audit.store.begun import KeptDefaults, read_begun
from referee_lab.audit.store.folder import FORMAT, AuditFolder
from referee_lab.config import Clips, Dataset, Question, Study
from referee_lab.config.audit import IDLE, AnyCheck, Audit, Check
from referee_lab.config.section import Section
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import FOLDER_CAMERA, Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.quality.applicable import require_measurable

_KEYFRAME_KEYS = {"keyframes", "sync_frames"}


class Cutting(NamedTuple):
    """One way of cutting the footage, which checks may share. With no camera, it is the dataset's."""

    per: str
    camera: str | None


def kept_defaults(root: Path) -> KeptDefaults:
    """Return the defaults that the audit in this folder keeps. A new audit keeps none."""
    begun = read_begun(AuditFolder(root))
    return begun.defaults if begun else KeptDefaults()


def first_format(root: Path) -> int:
    return 1 if kept_defaults(root).first_shard_only else FORMAT


def _unstated(section: Section, values: Mapping[str, object]) -> dict[str, object]:
    return {key: value for key, value in values.items() if key not in section.model_fields_set}


def settings_in(root: Path, stated: Audit, question: Question, passing: list[str] | None) -> Audit:
    """Complete the stated settings. Where they are silent, the audit begun in `root` keeps its own."""
    stated = stated.with_question(question)
    if begun := read_begun(AuditFolder(root)):
        earlier = {check.text: check.passing or [] for check in begun.settings.questions}

        def kept(check: AnyCheck) -> AnyCheck:
            if not isinstance(check, Check) or check.passing or set(passing or []) & set(check.answers):
                return check
            own = [answer for answer in earlier.get(check.text, []) if answer in check.answers]
            return check.model_copy(update={"passing": own or None})

        checks = {"checks": list(map(kept, stated.checks))}
        stated = stated.model_copy(update=checks | _unstated(stated, begun.defaults.audit))
    return stated.completed(question, passing)


def audit_root(study: Study) -> Path:
    if study.audit is None:
        raise UserError("there is no audit in the config. Add audit: {judge: people, max_error: 0.05}.")
    return study.audits_folder / study.audit.name


def audit_settings(study: Study) -> Audit:
    """Return the study's audit, with nothing left to a default or to another key."""
    root = audit_root(study)
    assert study.audit
    return settings_in(root, study.audit, study.question, study.export.passing)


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
    # A measured check of the pixels compares a clip's keyframes with each other.
    measures_pixels = any(check.name != IDLE for check in audit.measures)
    if audit.questions and audit.judge == "people" and not (seen_by_a_model or measures_pixels):
        return clips.for_people()
    return clips


def require_checks_apply(settings: Audit, dataset: Dataset, cache: Path) -> None:
    """Refuse an unknown camera, or a measurement that the footage does not allow. It decodes nothing."""
    if not (settings.measures or any(check.camera for check in settings.checks)):
        return
    catalogue = Catalogue.open(open_source(dataset, cache))
    for measured in settings.measures:
        require_measurable(measured.name, catalogue)
    for check in (check for check in settings.checks if check.camera):
        named = f'audit.checks: "{check.name}" names the camera "{check.camera}", but {catalogue.source.name}'
        if not catalogue.version and check.camera not in (dataset.camera, FOLDER_CAMERA):
            raise UserError(f"{named} is a folder of videos, which has no cameras. Remove `camera`.")
        try:
            catalogue.camera(check.camera)
        except UserError:
            raise UserError(
                f"{named} has only: {', '.join(catalogue.cameras())}. Name one of those."
            ) from None


def cuts_of(audit: Audit, dataset_camera: str | None) -> list[Cutting]:
    """Return the cut of each check, in the order of `audit.checks`."""
    cuts = []
    for check in audit.checks:
        camera = check.camera
        if check.name == IDLE and not isinstance(check, Check) and not camera:
            # It reads no picture, so any camera that is cut anyway will do.
            others = [other.camera for other in audit.checks if other is not check]
            camera = None if dataset_camera and None in others else next(filter(None, others), None)
        per = check.per if isinstance(check, Check) else "clip"
        cuts.append(Cutting(per, None if camera == dataset_camera else camera))
    return cuts
