"""Which clips each job needs. Every such set has a name, which is the rules' `footage` wildcard."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from referee_lab.config import (
    DEV,
    HANDS_VISIBLE,
    TRAIN,
    WORDINGS,
    ByModel,
    Condition,
    Question,
    Study,
)
from referee_lab.config.label_file import LabelFile
from referee_lab.config.labels import label_file
from referee_lab.errors import UserError
from referee_lab.family.splits import OneSplit
from referee_lab.footage.clips.by_column import ByColumn
from referee_lab.footage.clips.extract import Footage, footage_files
from referee_lab.footage.clips.selections import Constructed, EveryClip, Labelled, RandomSample, Selection
from referee_lab.footage.clips.some_episodes import WithTask
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.messages import events
from referee_lab.pipeline.params import Files, RuleSettings, Upcoming
from referee_lab.pipeline.settings.audit_footage import audit_footage
from referee_lab.storage.files import require_disk

ROUTE = "route"
# A keyframe of a few hundred pixels, once in the working files and once in each eval.
_BYTES_PER_KEYFRAME = 3 * 8000


@dataclass(frozen=True)
class FootageSettings:
    """One set of clips."""

    name: str
    footage: Footage
    label_file: Path | None
    ours: list[Path] = field(compare=False)
    """Folders that hold no footage, even if they lie among it. The first is the results."""
    dev: str | None = None
    """For a training split, the name of the scored clips, whose footage it may not hold."""
    keeps_dev: bool = False
    """Whether it takes the episodes that those leave, where a hash would otherwise divide them."""

    @property
    def expected_clips(self) -> int | None:
        return self.footage.selection.expected_clips(self.footage.clips)

    def files(self) -> list[Path]:
        return [*footage_files(self.footage.dataset, self.ours), *filter(None, [self.label_file])]

    def check_ready(self, upcoming: Upcoming) -> None:
        if self.label_file and not self.label_file.exists():
            raise UserError(
                f"{self.label_file}: there is no such label file. Check the path, which starts at "
                f"{Path.cwd()}. If you have no labels yet, "
                "`referee-lab label` opens an app in which to make them, and `referee-lab run label` a page."
            )
        results = self.ours[0]
        keyframes = (self.expected_clips or 0) * self.footage.clips.keyframes
        require_disk(results.resolve().parent, keyframes * _BYTES_PER_KEYFRAME)
        is_first_split = not any(results.glob(f"environments/*/assets/{TRAIN}"))
        if (
            isinstance(self.footage.selection, OneSplit)
            and is_first_split
            and (results / "gold.csv").exists()
        ):
            events.log.warning(
                "`train` sets episodes aside, so most of the scored clips change, and their gold with them. "
                "To keep them, add `keep_dev: true` under `train`."
            )


def sample_footage(question: Question, split: str = DEV) -> str:
    """Name the clips of one of the study's questions."""
    return f"{split}-{question.name}"


def label_footage(question: Question) -> str:
    """Name the clips that people are given to label."""
    return f"label-{question.name}"


def samples(study: Study) -> list[FootageSettings]:
    """Return the clips of each question and split. Scored clips come before training clips."""
    return [_sample(study, question, split) for question in study.questions for split in study.splits]


def footage_settings(study: Study, name: str) -> FootageSettings:
    """Return the settings of the clips with this name."""
    for question in study.questions:
        for split in study.splits:
            if name == sample_footage(question, split):
                return _sample(study, question, split)
        if name == label_footage(question):
            selection = _with_tasks(RandomSample(question.per == "episode"), question)
            return _unlabelled(study, name, Footage(study.dataset, study.clips, selection, study.cache))
    if name == ROUTE:
        clips = study.clips.model_copy(update={"count": None})
        every = EveryClip(study.routing.clips_per_episode)
        return _unlabelled(study, name, Footage(study.routed_dataset, clips, every, study.cache))
    if footage := audit_footage(study, name):
        return _unlabelled(study, name, footage)
    raise UserError(f'the config has no footage named "{name}".')


def questions_to_label(study: Study) -> list[Question]:
    """List the questions that take their answers from a file or, if none does, all that could."""
    with_file = [question for question in study.questions if study.label_file_of(question.name)]
    by_hand = [q for q in study.questions if not isinstance(study.labels_of(q.name), Condition)]
    return with_file or by_hand or study.questions


def question_to_label(study: Study, name: str | None) -> Question:
    """Return the question that `referee-lab label` asks: the named one, or the only one that needs labels."""
    found = [q for q in study.questions if name in (q.name, QuestionId.of(q).name)] if name else None
    if len(choices := questions_to_label(study) if found is None else found) == 1:
        return choices[0]
    cause = f'the study has no question "{name}"' if name else "the study has several questions to label"
    names = ", ".join(question.name for question in choices or study.questions)
    raise UserError(f"{cause}. Add --question with one of: {names}.")


def label_pages(study: Study) -> dict[str, Question]:
    """Name the page of each question that people label."""
    first, *others = questions_to_label(study)
    return {"label.html": first} | {f"label-{question.name}.html": question for question in others}


def _unlabelled(study: Study, name: str, footage: Footage) -> FootageSettings:
    return FootageSettings(
        name, footage, None, [study.results, study.export.path, study.cache, study.audits_folder]
    )


def _sample(study: Study, question: Question, split: str) -> FootageSettings:
    selection = _with_tasks(_selection(study, question, split), question)
    keeps_dev = bool(study.train and study.train.keep_dev and study.splits_share_footage)
    if study.train and study.splits_share_footage and not keeps_dev:
        selection = OneSplit(selection, study.train.share, split)
    footage = Footage(study.dataset_of(split), study.clips_of(split), selection, study.cache)
    return replace(
        _unlabelled(study, sample_footage(question, split), footage),
        label_file=study.label_file_of(question.name, split),
        dev=sample_footage(question) if split == TRAIN else None,
        keeps_dev=keeps_dev and split == TRAIN,
    )


def _with_tasks(selection: Selection, question: Question) -> Selection:
    return WithTask(selection, question.name) if question.needs_task else selection


def _selection(study: Study, question: Question, split: str) -> Selection:
    labels, whole = study.labels_of(question.name, split), question.per == "episode"
    if file := label_file(labels):
        return Labelled(file, QuestionId.of(question), whole)
    if isinstance(labels, ByModel):
        return RandomSample(whole)
    if isinstance(labels, Condition):
        setting = f'the labels of "{question.name}"'
        return ByColumn(labels, whole, setting, study.dataset_of(split), study.cache)
    own_labels = (
        "set `labels` to a CSV file (which the `label` target helps you write), to {model: NAME} or to "
        "{column: NAME, ...}"
    )
    if question.name != HANDS_VISIBLE or question.text == WORDINGS["hands"]["text"] or whole:
        raise UserError(
            "constructed labels only say whether a gripper is visible in a clip. "
            f'For the question "{question.name}", {own_labels}.'
        )
    entry = next(entry for entry in study.entries if entry.name == question.name)
    is_stated = "labels" in study.model_fields_set or entry.labels or (split == TRAIN and study.train)
    if question.text != WORDINGS["gripper"]["text"] and not is_stated:
        raise UserError(
            "the question has its own wording, and the config has no `labels`. If it asks whether a gripper "
            f"is visible, add `labels: constructed`. Otherwise {own_labels}."
        )
    return Constructed()


def _one(study: Study, name: str) -> list[FootageSettings]:
    return [footage_settings(study, name)]


def _label_files(study: Study) -> dict[str, LabelFile | None]:
    return {
        question.name: label_file(study.labels_of(question.name)) for question in questions_to_label(study)
    }


RULES = {
    "fetch": RuleSettings(["fetch.py"], {"sets": samples}),
    "fetch_for": RuleSettings(["fetch.py"], {"sets": _one}),
    "cut": RuleSettings(["cut.py"], {"footage": footage_settings}, is_batch=True),
    "keyframes": RuleSettings(["keyframes.py"], {"sets": samples}),
    "keyframes_for": RuleSettings(["keyframes.py"], {"sets": _one}),
    "label": RuleSettings(
        ["label.py"],
        {
            "pages": label_pages,
            "dataset": lambda study: study.dataset,
            "label_files": _label_files,
            "labels": lambda study: Files([its.file for its in _label_files(study).values() if its]),
        },
    ),
}
