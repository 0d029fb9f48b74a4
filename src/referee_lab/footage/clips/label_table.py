"""A label file as the app and the offline pages add to it: every row and column of the user's stays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.clips.label_matching import ClipIndex
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import FileKind, LabelReader
from referee_lab.footage.labels.video_hashes import HASH_DIGITS
from referee_lab.storage.files import csv_cell

PLACE = ("episode", "start", "end", "camera")
COLUMNS = (*PLACE, "answer", "video_hash", "check")
Cells = dict[str, str]


def label_row(clip: Clip, question: QuestionId) -> Cells:
    """Return a clip's row, with no answer yet. The guard against formulas is the writer's to add."""
    span = csv_cell(clip.start), csv_cell(clip.end)
    cells = str(clip.episode), *span, clip.camera, "", clip.source_hash[:HASH_DIGITS], question.name
    row = dict(zip(COLUMNS, cells, strict=True))
    if clip.lead_in:
        row["lead_in"] = csv_cell(clip.lead_in)
    return row


@dataclass
class LabelTable:
    """The rows of a label file, in a form that reads the same once it is written as plain CSV."""

    clips: Sequence[Clip] = ()
    rows: list[Cells] = field(default_factory=list)
    row_of_clip: dict[int, int] = field(default_factory=dict)
    """For each clip that has a row, by its position, that row's place in `rows`."""

    @classmethod
    def read(
        cls,
        file: Path | LabelFile,
        catalogue: Catalogue,
        camera: str | None,
        question: QuestionId,
        clips: Sequence[Clip],
        kind: FileKind,
    ) -> Self:
        """Read the file, if there is one, and match its rows to the clips. An answered row comes first."""
        table, path = cls(clips), LabelFile.of(file).file
        if not path.exists() or not path.stat().st_size:
            return table
        index = ClipIndex(clips)
        with LabelReader(file, catalogue, {question: camera}, kind) as reader:
            rows = reader.rows()
            if reader.is_export:
                raise UserError(
                    f"{path} was exported by another program, and answers cannot be added to it. Go on "
                    "labelling there, or name a new .csv file."
                )
            answered = {label.row: label for label in reader.labels(warn=lambda _: None)[question]}
            for row in rows:
                cells, label = (
                    _with_our_headings(reader.span_columns(row).portable(row)),
                    answered.get(row.number),
                )
                if label:
                    cells["answer"] = label.answer
                elif not row["answer"] and reader.question(row):
                    with suppress(UserError):  # A row with no answer may hold anything.
                        label = reader.locate(row, question)
                position = index.same_span(label, kind.lists_clips) if label else None
                if position is not None and not table.answer(position):
                    table.row_of_clip[position] = len(table.rows)
                table.rows.append(cells)
        return table

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*COLUMNS, *(column for row in self.rows for column in row)]))

    def row(self, position: int) -> Cells:
        """Return the cells of the clip at this position, or none if it has no row."""
        return self.rows[self.row_of_clip[position]] if position in self.row_of_clip else {}

    def answer(self, position: int) -> str:
        """Return the answer about the clip at this position, or an empty text."""
        return self.row(position).get("answer", "").strip()

    def with_row(self, position: int, cells: Cells) -> "LabelTable":
        """Return a copy in which the clip's row has these cells."""
        place = self.row_of_clip.get(position, len(self.rows))
        rows = [*self.rows[:place], self.row(position) | cells, *self.rows[place + 1 :]]
        return LabelTable(self.clips, rows, self.row_of_clip | {position: place})


def _with_our_headings(cells: Cells) -> Cells:
    """Write `Start` and `END` as we do, so that our rows share those columns."""
    renamed: Cells = {}
    for heading, cell in cells.items():
        is_ours = heading.lower() in COLUMNS and heading.lower() not in {*cells, *renamed}
        renamed[heading.lower() if is_ours else heading] = cell
    return renamed
