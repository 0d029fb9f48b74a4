"""The page on which a person with no server labels clips, or reviews those that were escalated."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from referee_lab.config import Question
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.footage.labels.write import COLUMNS, PLACE, label_row, rows_to_keep
from referee_lab.labelling.cards import CardQuestion, Media, about, answer_keys
from referee_lab.labelling.pages import PAGES
from referee_lab.report.rendering import image_address
from referee_lab.storage.files import csv_cell, digest

MAX_PAGE_CLIPS = 2000
_MAX_SIDE = 480


def _guarded(row: dict[str, str]) -> dict[str, str]:
    return {column: csv_cell(cell) for column, cell in row.items()}


def label_page(
    title: str,
    download: str,
    question: Question,
    clips: Sequence[Clip],
    folder: ClipFolder,
    earlier: Path | None = None,
) -> str:
    """The download is to replace the file `earlier`, so it holds that file's rows too."""
    rows = list(((earlier and rows_to_keep(earlier)) or {}).values())
    data = {
        "store": "referee-lab-2-" + digest(question.model_dump(), download, folder.summary.dataset)[:16],
        "firstStore": "referee-lab-1-" + digest(question.model_dump(), download)[:16],
        "download": download,
        "columns": list(dict.fromkeys([*COLUMNS, *(column for row in rows[:1] for column in row)])),
        "earlier": [_guarded(row) for row in rows],
        "place": PLACE,
        "question": asdict(
            CardQuestion(question.text, question.guidance, question.answers, answer_keys(question.answers))
        ),
        "clips": [
            {
                "id": digest(clip.id, clip.source_hash)[:16],
                "about": about(clip),
                "row": _guarded(label_row(clip)),
                "media": asdict(Media([image_address(frame, _MAX_SIDE) for frame in folder.frames(clip)])),
            }
            for clip in clips
        ],
    }
    return PAGES.get_template("stored.html").render(title=title, data=data)
