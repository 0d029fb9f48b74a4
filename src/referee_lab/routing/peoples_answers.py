"""Finds the routed clips that a person has answered, in the study's label file or on review."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.config import Dataset
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.clips.label_matching import ClipIndex
from referee_lab.footage.clips.label_table import LabelTable
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import LABEL_FILE, REVIEW_FILE, LabelReader

REVIEW_DOWNLOAD = "reviewed.csv"


@dataclass(frozen=True)
class PeoplesAnswers:
    """The files in which people may have answered routed clips."""

    dataset: Dataset
    question: QuestionId
    labels: LabelFile | None
    """Only where it is about the routed footage."""
    label_camera: str | None
    reviewed: Path
    cache: Path = field(compare=False)

    def files(self) -> list[Path]:
        """Return the label and review files that exist."""
        return [path for path in (self.labels and self.labels.file, self.reviewed) if path and path.exists()]

    def read(self, clips: Sequence[Clip]) -> tuple[dict[str, str], LabelTable]:
        """Return the answers by clip id, and the review that the page adds to. A review overrides a label."""
        if not (files := self.files()):
            return {}, LabelTable()
        catalogue, index = Catalogue.open(open_source(self.dataset, self.cache)), ClipIndex(clips)
        answers: dict[int, str] = {}
        if self.labels and self.labels.file in files:
            with LabelReader(
                self.labels, catalogue, {self.question: self.label_camera}, LABEL_FILE
            ) as reader:
                for label in reader.labels()[self.question]:
                    if (position := index.same_span(label)) is not None:
                        answers[position] = label.answer
        review = LabelTable()
        if self.reviewed in files and self.reviewed.stat().st_size:
            answers |= self._review_answers(catalogue, index)
            review = LabelTable.read(
                self.reviewed, catalogue, self.dataset.camera, self.question, clips, REVIEW_FILE
            )
        return {clips[position].id: answer for position, answer in answers.items()}, review

    def _review_answers(self, catalogue: Catalogue, index: ClipIndex) -> dict[int, str]:
        try:
            with LabelReader(
                self.reviewed, catalogue, {self.question: self.dataset.camera}, REVIEW_FILE
            ) as reader:
                labels = reader.labels()[self.question]
        except UserError as error:
            raise UserError(f"{error}\nTo take the review from another file, set export.reviewed.") from None
        found = index.listed(self.reviewed, labels, "Use the download of review.html.")
        return {position: label.answer for position, label in found.items()}
