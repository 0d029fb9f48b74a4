"""The page on which a person labels clips, or reviews those that were escalated."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from referee_lab.config import Question
from referee_lab.files import csv_cell, digest
from referee_lab.footage.clips import Clip, ClipFolder
from referee_lab.report.rendering import TEMPLATES, image_address

MAX_PAGE_CLIPS = 2000
_MAX_SIDE = 480
_PAGES = TEMPLATES.overlay(
    loader=jinja2.FileSystemLoader(
        [Path(__file__).parent / "static", Path(__file__).parents[1] / "report/templates"]
    )
)


def answer_keys(answers: Sequence[str]) -> list[str]:
    """First letters where they differ, else digits. U is kept for undo."""
    letters = [answer[0] for answer in answers]
    distinct = len({*letters, "u"}) == len(answers) + 1 and all(letter.isascii() for letter in letters)
    return letters if distinct else [str(place) for place in range(1, len(answers) + 1)]


def label_page(
    title: str, download: str, question: Question, clips: Sequence[Clip], folder: ClipFolder
) -> str:
    """No model's answer is shown, so that it cannot sway the person's."""
    data = {
        # Progress is stored by clip, so it carries over to a larger sample of the same footage.
        "store": "referee-lab-1-" + digest(question.model_dump(), download)[:16],
        "download": download,
        "answers": question.answers,
        "keys": answer_keys(question.answers),
        "clips": [
            {
                "id": digest(clip.id, clip.source_hash)[:16],
                "about": f"Episode {clip.episode}, {clip.start:g} s to {clip.end:g} s",
                "cells": [csv_cell(value) for value in (clip.episode, clip.start, clip.end, clip.camera)],
                "frames": [image_address(frame, _MAX_SIDE) for frame in folder.frames(clip)],
            }
            for clip in clips
        ],
    }
    return _PAGES.get_template("label.html").render(title=title, question=question, data=data)
