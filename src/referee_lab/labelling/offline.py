"""Makes the page on which a person with no server labels clips, or reviews those that were escalated."""

from collections.abc import Sequence
from dataclasses import asdict

from referee_lab.config import Question
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.clips.label_table import PLACE, Cells, LabelTable, label_row
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.labelling.cards import CardQuestion, Media, about
from referee_lab.labelling.templates import PAGES
from referee_lab.report.rendering import image_address
from referee_lab.storage.files import csv_cell, digest

MAX_PAGE_CLIPS = 2000
_MAX_SIDE = 480


def _guarded(row: Cells) -> Cells:
    return {column: csv_cell(cell) for column, cell in row.items()}


def _key(clip: Clip) -> str:
    return digest(clip.id, clip.source_hash)[:16]


def label_page(
    title: str,
    download: str,
    question: Question,
    clips: Sequence[Clip],
    folder: ClipFolder,
    filed: LabelTable,
) -> str:
    """Render the page for these clips. Its download replaces the `filed` table, and so holds its rows."""
    clip_of_row = {row: _key(filed.clips[position]) for position, row in filed.row_of_clip.items()}
    data = {
        "store": "referee-lab-2-" + digest(question.model_dump(), download, folder.summary.dataset)[:16],
        "firstStore": "referee-lab-1-" + digest(question.model_dump(), download)[:16],
        "download": download,
        "columns": filed.columns,
        "place": PLACE,
        "fileVersion": digest(filed.rows)[:16],
        "filed": [{"clip": clip_of_row.get(n), "row": _guarded(row)} for n, row in enumerate(filed.rows)],
        "clips": [
            {
                "id": _key(clip),
                "about": about(clip),
                "question": asdict(CardQuestion.of(question, clip.task)),
                "row": _guarded(label_row(clip, QuestionId.of(question))),
                "media": asdict(Media([image_address(frame, _MAX_SIDE) for frame in folder.frames(clip)])),
            }
            for clip in clips
        ],
    }
    return PAGES.get_template("stored.html").render(title=title, data=data)
