"""The footage of an audit: its inspection, and one set of clips for each camera and kind of check."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.audit.checks import Cutting, clip_terms, cuts_of
from referee_lab.audit.settings import (
    audit_clips,
    audit_settings,
    kept_defaults,
    measured_clips,
    stored_settings,
)
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.config import Dataset, Study, file_name, local_folder
from referee_lab.config.checks import MeasuredCheck
from referee_lab.footage.clips.extract import Footage, footage_files
from referee_lab.footage.clips.selections import EveryClip, WholeEpisodes
from referee_lab.footage.datasets.episodes import INFO, Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.keeping import OVERRIDES
from referee_lab.storage.files import files_under

if TYPE_CHECKING:
    from referee_lab.audit.nights import Tonight
    from referee_lab.footage.quality.faults import Inspection

_FIRST_FORMAT_WITH_CONTENTS = 3


@dataclass(frozen=True)
class Inspecting:
    """Says which dataset is inspected, and by which checks."""

    dataset: Dataset
    checks: Sequence[MeasuredCheck]
    drop: Sequence[str]
    cache: Path = field(compare=False)
    ours: Sequence[Path] = field(compare=False)
    """Folders that hold no footage, even if they lie among it."""

    @classmethod
    def of(cls, study: Study, dataset: Dataset, checks: Sequence[MeasuredCheck] = ()) -> "Inspecting":
        ours = [study.results, study.export.path, study.cache, study.audits_folder]
        return cls(
            dataset, [check for check in checks if check.is_of_episodes], study.export.drop, study.cache, ours
        )

    def files(self) -> list[Path]:
        """List every file of a dataset that is on disk."""
        if not (folder := local_folder(self.dataset.source)) or not (folder / INFO).is_file():
            return footage_files(self.dataset, self.ours)
        names = files_under(folder, [path.resolve() for path in self.ours])
        return [folder / name for name in names if name.startswith(("meta/", "data/", "videos/"))]

    def run(self, episodes: Collection[int | str] | None = None) -> "Inspection":
        """Inspect these episodes, or all that the dataset's settings allow."""
        from referee_lab.footage.quality.inspection import inspect

        return inspect(self.dataset, self.cache, self.checks, self.drop, episodes)


def audit_inspecting(study: Study) -> Inspecting:
    """Return how the config's audit inspects its footage."""
    return Inspecting.of(study, study.dataset, audit_settings(study).measures)


def overrides_file(study: Study) -> Path:
    """Return where overrides.csv lies, if there is one."""
    return study.config_folder / OVERRIDES


_tonights: dict[int, tuple[Study, "Tonight"]] = {}


def tonight(study: Study) -> "Tonight | None":
    """Sort the episodes of an audit that is `only_new`. That reads the new files, once for each study."""
    if not (study.audit and study.audit.only_new):
        return None
    if id(study) not in _tonights:  # A study cannot be hashed. Holding it keeps its id its own.
        from referee_lab.audit.nights import Tonight

        catalogue = Catalogue.open(open_source(study.dataset, study.cache))
        terms = clip_terms(audit_settings(study), catalogue, study.dataset.camera, study.export.min_share)
        found = Tonight.of(study.audits_folder, study.audit.after, terms, audit_inspecting(study).run())
        _tonights[id(study)] = study, found
    return _tonights[id(study)][1]


def has_nothing_to_cut(study: Study) -> bool:
    """Tell whether the audit is of a night with no new episode, or only broken ones."""
    return bool((night := tonight(study)) and night.has_nothing_to_cut)


def _name(audit: str, cut: Cutting) -> str:
    """Name a set of clips. Each audit keeps its own, since its app may be open while another runs."""
    kind = "measured" if cut.is_measured else cut.per
    return "-".join(["audit", audit, kind, *([file_name(cut.camera)] if cut.camera else [])])


def _cuts(study: Study) -> list[Cutting]:
    return cuts_of(audit_settings(study), study.dataset.camera, measured_clips(study) != audit_clips(study))


def checks_footage(study: Study) -> list[str]:
    """Return the name of each check's clips, in the order of `audit.checks`."""
    name = audit_settings(study).name
    return [_name(name, cut) for cut in _cuts(study)]


def audited_footage(study: Study) -> dict[str, str]:
    """Return the name of each question's clips."""
    pairs = zip(audit_settings(study).checks, checks_footage(study), strict=True)
    return {check.name: name for check, name in pairs if not isinstance(check, MeasuredCheck)}


def measured_footage(study: Study) -> list[str]:
    """Return the name of each measured check's clips, in the order of `audit.measures`."""
    pairs = zip(audit_settings(study).checks, checks_footage(study), strict=True)
    return [name for check, name in pairs if isinstance(check, MeasuredCheck)]


def _exported_cut(study: Study) -> tuple[str, Cutting] | None:
    """Pick the clips that show an audit from before format 3 to be about the footage as it is."""
    if not (name := study.export.audit):
        return None
    folder = AuditFolder(study.audits_folder / name)
    if not folder.certificate.exists() or folder.stated()["format"] >= _FIRST_FORMAT_WITH_CONTENTS:
        return None
    audit = stored_settings(folder.root)
    cuts = sorted(cuts_of(audit, study.dataset.camera), key=lambda cut: cut.per != "clip") if audit else []
    return name, Cutting("clip", cuts[0].camera if cuts else None)


def exported_audit_footage(study: Study) -> str | None:
    """Name the clips that `verdicts` needs to follow an audit, if it needs any."""
    return _name(*cut) if (cut := _exported_cut(study)) else None


def audit_footage(study: Study, name: str) -> Footage | None:
    """Return how the clips of this name are cut, if they are an audit's."""
    cuts = [(study.audit.name, cut) for cut in _cuts(study)] if study.audit else []
    for audit, cut in [*cuts, *filter(None, [_exported_cut(study)])]:
        if _name(audit, cut) == name:
            night = tonight(study) if study.audit and study.audit.name == audit else None
            return Footage(
                study.dataset,
                measured_clips(study) if cut.is_measured else audit_clips(study, audit),
                WholeEpisodes() if cut.per == "episode" else EveryClip(),
                study.cache,
                camera=cut.camera,
                without=night.decided if night else (),
                first_shard_by_default=kept_defaults(study.audits_folder / audit).first_shard_only,
            )
    return None
