"""Which clips each job needs. Every such set has a name, which is the rules' `footage` wildcard."""

from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import HANDS_VISIBLE, WORDINGS, Clips, Dataset, Study, local_folder
from referee_lab.errors import UserError
from referee_lab.family.splits import TRAIN, OneSplit
from referee_lab.footage.clips.extract import Footage, footage_files
from referee_lab.footage.clips.selections import (
    Constructed,
    EveryClip,
    Labelled,
    RandomSample,
    Selection,
)
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.pipeline.settings.audit_footage import audit_footage, exported_audit_footage
from referee_lab.storage.files import files_under

STUDY, LABEL, ROUTE = "study", "label", "route"


@dataclass(frozen=True)
class FootageSettings:
    footage: Footage
    label_file: Path | None
    ours: list[Path] = field(compare=False)
    """Folders that hold no footage, even if they lie among it."""

    @property
    def expected_clips(self) -> int | None:
        return self.footage.selection.expected_clips(self.footage.clips)

    def files(self) -> list[Path]:
        return [*footage_files(self.footage.dataset, self.ours), *filter(None, [self.label_file])]

    def whole_dataset(self) -> list[Path]:
        """Return what an export copies: the tables and every camera."""
        if not (folder := local_folder(self.footage.dataset.source)):
            return []
        names = files_under(folder, [path.resolve() for path in self.ours])
        return [folder / name for name in names if name.startswith(("meta/", "data/", "videos/"))]


def footage_settings(study: Study, name: str) -> FootageSettings:
    """Return the settings of the clips with this name."""
    if name in (STUDY, TRAIN):
        sampled = study.for_training() if name == TRAIN else study
        selection = _study_selection(sampled)
        if study.train_share:
            selection = OneSplit(selection, study.train_share, is_train=name == TRAIN)
        return _settings(study, sampled.dataset, sampled.clips, selection, sampled.label_file)
    if name == LABEL:
        return _settings(study, study.dataset, study.clips, RandomSample())
    if name == ROUTE:
        clips = study.clips.model_copy(update={"count": None})
        return _settings(study, study.routed_dataset, clips, EveryClip(study.routing.clips_per_episode))
    if footage := audit_footage(study, name):
        return FootageSettings(footage, None, _our_folders(study))
    raise UserError(f'the config has no footage named "{name}".')


def exported_footage(study: Study) -> str:
    return exported_audit_footage(study) if study.export.audit else ROUTE


def _our_folders(study: Study) -> list[Path]:
    return [study.results, study.export.path, study.cache, study.audits_folder]


def _settings(
    study: Study, dataset: Dataset, clips: Clips, selection: Selection, label_file: Path | None = None
) -> FootageSettings:
    return FootageSettings(Footage(dataset, clips, selection, study.cache), label_file, _our_folders(study))


def _study_selection(study: Study) -> Selection:
    if study.label_file:
        return Labelled(study.label_file, QuestionId.of(study.question))
    if study.labeller:
        return RandomSample()
    own_labels = "set `labels` to a CSV file (which the `label` target helps you write) or to {model: NAME}"
    if study.question.name != HANDS_VISIBLE or study.question.text == WORDINGS["hands"]["text"]:
        raise UserError(
            f"constructed labels only say whether a gripper is visible. For this question, {own_labels}."
        )
    if study.question.text != WORDINGS["gripper"]["text"] and "labels" not in study.model_fields_set:
        raise UserError(
            "the question has its own wording, and the config has no `labels`. If it asks whether a gripper "
            f"is visible, add `labels: constructed`. Otherwise {own_labels}."
        )
    return Constructed()
