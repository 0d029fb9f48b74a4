"""Serves a study's random sample as the app's work. The answers go straight into its label file."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from referee_lab.audit.store.ledger import sync_folder
from referee_lab.config import Question
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.label_table import LabelTable, label_row
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import CANNOT_TELL, LABEL_FILE
from referee_lab.labelling.work import Correction, Item, WorkProgress
from referee_lab.storage.files import file_sha256, stat_signature, write_csv

_BY = "labelled_by"


class SampleWork:
    """The clips of a sample that have no label yet, as `Work`.

    A row with a name and no answer is a clip that this person could not tell.
    """

    def __init__(
        self,
        question: Question,
        folder: ClipFolder,
        file: Path | LabelFile,
        catalogue: Catalogue,
        camera: str | None,
    ) -> None:
        self._file, path = file, LabelFile.of(file).file
        if path.suffix.lower() != ".csv":
            raise UserError(
                f"{path}: the app adds only to a .csv file. Save it as one, or point `labels` at a new file."
            )
        self.title = f"Labels for {folder.summary.dataset}"
        self._items = [Item(question, position, clip, folder) for position, clip in enumerate(folder)]
        self._question, self._path = QuestionId.of(question), path
        self._catalogue, self._camera = catalogue, camera
        self._table, self._signature = LabelTable(), stat_signature(path)
        self._load()

    def people(self) -> list[str]:
        return list(dict.fromkeys(filter(None, map(self._labeller, self._items))))

    def wanted(self, person: str, others_present: bool) -> Iterator[list[Item]]:
        return ([item] for item in self._items if self._is_wanted(item))

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        """Return the person's answers, and those that bear no name."""
        return [
            (item, self._table.answer(item.position) or CANNOT_TELL)
            for item in self._items
            if not self._is_wanted(item) and self._labeller(item).casefold() in ("", person.casefold())
        ]

    def record(self, item: Item, answer: str, person: str, correction: bool) -> None:
        if stat_signature(self._path) != self._signature:  # Someone has edited it meanwhile.
            self._load()
        self._keep_original()
        given = {"answer": "" if answer == CANNOT_TELL else answer, _BY: person}
        table = self._table.with_row(item.position, label_row(item.clip, self._question) | given)
        write_csv(self._path, table.columns, table.rows)
        with self._path.open("rb") as file:
            os.fsync(file.fileno())
        sync_folder(self._path.parent)
        self._table, self._signature = table, stat_signature(self._path)

    def corrections(self, person: str) -> dict[str, Correction]:
        """Return none, since each row has one labeller."""
        return {}

    def progress(self) -> WorkProgress:
        total, remaining = len(self._items), sum(map(self._is_wanted, self._items))
        labelled = sum(bool(self._table.answer(item.position)) for item in self._items)
        count = f"{labelled:,} of {total:,} labelled."
        return WorkProgress(
            total - remaining, remaining, count, f"Each answer is saved in {self._path} at once."
        )

    def _load(self) -> None:
        signature, clips = stat_signature(self._path), [item.clip for item in self._items]
        self._table = LabelTable.read(
            self._file, self._catalogue, self._camera, self._question, clips, LABEL_FILE
        )
        self._signature = signature

    def _labeller(self, item: Item) -> str:
        return self._table.row(item.position).get(_BY, "").strip()

    def _is_wanted(self, item: Item) -> bool:
        return not (self._table.answer(item.position) or self._labeller(item))

    def _keep_original(self) -> None:
        """Copy a file that the app did not write, since rewriting it loses its comments and its layout."""
        if self._table.rows and not any(_BY in row for row in self._table.rows):
            shutil.copyfile(
                self._path, self._path.with_stem(f"{self._path.stem}-{file_sha256(self._path)[:12]}")
            )
