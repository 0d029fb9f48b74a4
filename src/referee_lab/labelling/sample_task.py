"""A study's random sample as the app's work. The answers go straight into its label file."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from referee_lab.audit.store.ledger import sync_folder
from referee_lab.config import Question
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.read import CANNOT_TELL, read_labels
from referee_lab.footage.labels.write import COLUMNS, PLACE, label_row, rows_to_keep
from referee_lab.labelling.work import Item, WorkProgress
from referee_lab.storage.files import file_sha256, stat_signature, write_csv

_BY = "labelled_by"


def _place(episode: int | str, camera: str, start: float | None, end: float | None) -> tuple[object, ...]:
    return episode, camera, round(start or 0, 3), end and round(end, 3)


class SampleWork:
    """A row with a name and no answer is a clip that this person could not tell."""

    def __init__(
        self, question: Question, folder: ClipFolder, path: Path, catalogue: Catalogue, camera: str | None
    ) -> None:
        self.title = f"Labels for {folder.summary.dataset}"
        self._items = [Item(question, position, clip, folder) for position, clip in enumerate(folder)]
        self._question, self._path, self._catalogue, self._camera = question, path, catalogue, camera
        self._load()

    def _load(self) -> None:
        signature, rows = stat_signature(self._path), rows_to_keep(self._path)
        if rows is None or self._path.suffix.lower() != ".csv":
            raise UserError(
                f"{self._path}: the app adds only to a .csv file whose spans are in `start` and `end`. "
                "Save it in that form, or point `labels` at a new file."
            )
        self._rows, self._numbers, self._signature = rows, dict[int, int](), signature
        if not rows:
            return
        labels = read_labels(
            self._path, self._catalogue, self._camera, self._question.answers, cannot_tell=True
        )
        labelled = {
            _place(one.episode.episode, one.episode.camera, one.start, one.end): one for one in labels
        }
        written = {tuple(map(row.get, PLACE)): number for number, row in rows.items()}
        for item in self._items:
            clip = item.clip
            if label := labelled.get(_place(clip.episode, clip.camera, clip.start, clip.end)):
                self._numbers[item.position], rows[label.row]["answer"] = label.row, label.answer
            elif number := written.get(tuple(map(label_row(clip).get, PLACE))):
                self._numbers[item.position] = number

    def _row(self, item: Item) -> dict[str, str]:
        return self._rows.get(self._numbers.get(item.position, 0), {})

    def _is_wanted(self, item: Item) -> bool:
        return not any(self._row(item).get(column, "").strip() for column in ("answer", _BY))

    def wanted(self, person: str) -> Iterator[list[Item]]:
        return ([item] for item in self._items if self._is_wanted(item))

    def answered_by(self, person: str) -> list[tuple[Item, str]]:
        """With the labels that bear no name."""
        rows = ((item, self._row(item)) for item in self._items if not self._is_wanted(item))
        return [
            (item, row["answer"] or CANNOT_TELL) for item, row in rows if row.get(_BY, "") in ("", person)
        ]

    def record(self, item: Item, answer: str, person: str) -> None:
        if stat_signature(self._path) != self._signature:  # Someone has edited it meanwhile.
            self._load()
        self._keep_original()
        number = self._numbers.get(item.position) or max(self._rows, default=0) + 1
        row = self._row(item) | label_row(item.clip, "" if answer == CANNOT_TELL else answer) | {_BY: person}
        rows = self._rows | {number: row}
        columns = dict.fromkeys([*COLUMNS, *(column for one in rows.values() for column in one)])
        write_csv(self._path, list(columns), rows.values())
        with self._path.open("rb") as file:
            os.fsync(file.fileno())
        sync_folder(self._path.parent)
        self._rows, self._numbers[item.position], self._signature = rows, number, stat_signature(self._path)

    def _keep_original(self) -> None:
        """Rewriting a file that the app did not write would lose its comments and its layout."""
        if self._rows and not any(_BY in row for row in self._rows.values()):
            shutil.copyfile(
                self._path, self._path.with_stem(f"{self._path.stem}-{file_sha256(self._path)[:12]}")
            )

    def headway(self) -> WorkProgress:
        total, remaining = len(self._items), sum(map(self._is_wanted, self._items))
        labelled = sum(bool(self._row(item).get("answer")) for item in self._items)
        count = f"{labelled:,} of {total:,} labelled."
        return WorkProgress(
            total - remaining, remaining, count, f"Each answer is saved in {self._path} at once."
        )
