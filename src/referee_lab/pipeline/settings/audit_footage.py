"""The clips that an audit needs: one set for each camera and kind of check."""

from functools import cache
from pathlib import Path

from referee_lab.audit.settings import (
    Cutting,
    audit_clips,
    audit_settings,
    cuts_of,
    first_format,
    stored_settings,
)
from referee_lab.config import Audit, Dataset, Study, file_name
from referee_lab.footage.clips.extract import Footage
from referee_lab.footage.clips.selections import EveryClip, WholeEpisodes
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source


def _name(audit: str, cut: Cutting) -> str:
    """Name a set of clips. Each audit keeps its own, since its app may be open while another runs."""
    return "-".join(["audit", audit, cut.per, *([file_name(cut.camera)] if cut.camera else [])])


def checks_footage(study: Study) -> list[str]:
    """Return the name of each check's clips, in the order of `audit.checks`."""
    audit = audit_settings(study)
    return [_name(audit.name, cut) for cut in cuts_of(audit, study.dataset.camera)]


def audited_footage(study: Study) -> dict[str, str]:
    """Return the name of each question's clips."""
    audit = audit_settings(study)
    pairs = zip(audit.checks, checks_footage(study), strict=True)
    return {check.name: name for check, name in pairs if check in audit.questions}


def measured_footage(study: Study) -> list[str]:
    """Return the name of each measured check's clips, in the order of `audit.measures`."""
    audit = audit_settings(study)
    return [
        name
        for check, name in zip(audit.checks, checks_footage(study), strict=True)
        if check in audit.measures
    ]


def _exported_cut(study: Study) -> tuple[str, Cutting]:
    """Pick the clips by which `verdicts` shows that the footage is still what was audited."""
    name = study.export.audit
    assert name
    is_in_the_config = study.audit and study.audit.name == name
    audit = study.audit if is_in_the_config else stored_settings(study.audits_folder / name)
    cuts = sorted(cuts_of(audit, study.dataset.camera), key=lambda cut: cut.per != "clip") if audit else []
    return name, Cutting("clip", cuts[0].camera if cuts else None)


def exported_audit_footage(study: Study) -> str:
    return _name(*_exported_cut(study))


def audit_footage(study: Study, name: str) -> Footage | None:
    """Return how the clips of this name are cut, if they are an audit's."""
    cuts = [_exported_cut(study)] if study.export.audit else []
    if study.audit:
        cuts += [(study.audit.name, cut) for cut in cuts_of(audit_settings(study), study.dataset.camera)]
    for audit, cut in cuts:
        if _name(audit, cut) == name:
            own = study.audit if study.audit and study.audit.name == audit else None
            return Footage(
                study.dataset,
                audit_clips(study, audit),
                WholeEpisodes() if cut.per == "episode" else EveryClip(),
                study.cache,
                camera=cut.camera,
                without=_covered(study, own) if own and own.only_new else (),
                first_shard_by_default=first_format(study.audits_folder / audit) == 1,
            )
    return None


def _covered(study: Study, audit: Audit) -> tuple[str, ...]:
    return _covered_by(tuple(audit.after), study.audits_folder, study.dataset, study.cache)


@cache
def _covered_by(
    after: tuple[str, ...], audits: Path, dataset: Dataset, cache_folder: Path
) -> tuple[str, ...]:
    from referee_lab.audit.earlier import covered_episodes

    catalogue = Catalogue.open(open_source(dataset, cache_folder))
    return tuple(sorted(covered_episodes(after, audits, catalogue, dataset.source)))
