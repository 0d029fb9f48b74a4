"""The clips that the report shows, each with every raw reply about it."""

import itertools
from collections import defaultdict
from collections.abc import Iterable

from referee_lab.family.folders import DAMAGE, Family
from referee_lab.family.integrity import stays_inside
from referee_lab.family.manifest import ManifestRow
from referee_lab.files import Row
from referee_lab.questions.runs import Run
from referee_lab.report.rendering import image_address

MAX_GALLERY_CLIPS = 300
MAX_SHOWN_CHARS = 5000
_MAX_SIDE = 240
NO_GOLD = "none"


def _chosen(family: Family) -> list[ManifestRow]:
    """Evenly from each pairing of truth and gold, so that a rare kind of failure is not crowded out."""
    kinds = defaultdict(list)
    for row in family.question.rows:
        kinds[row["answer"], family.router.answers.get(row["id"])].append(row)
    mixed = (row for rows in itertools.zip_longest(*kinds.values()) for row in rows if row)
    return list(itertools.islice(mixed, MAX_GALLERY_CLIPS))


def _thumbnail(family: Family, frame: str) -> str | None:
    try:
        return (
            image_address((family.question.assets / frame).read_bytes(), _MAX_SIDE)
            if stays_inside(frame)
            else None
        )
    except DAMAGE:
        return None  # The report of a broken family must still be written.


def gallery(family: Family, replies: Iterable[tuple[str, Iterable[Run]]]) -> list[Row]:
    """`replies` pairs a speaker, such as "candidate gemma3:27b", with its runs."""
    cards: dict[str, Row] = {
        row["id"]: {
            "row": row,
            "gold": family.router.answers.get(row["id"], NO_GOLD),
            "frames": [_thumbnail(family, frame) for frame in row["frames"]],
            "replies": [],
        }
        for row in _chosen(family)
    }
    for speaker, runs in replies:
        for run in runs:
            if run.id in cards:
                outcome = (
                    "failed"
                    if run.error is not None
                    else {True: "right", False: "wrong", None: ""}[run.correct]
                )
                text = run.error if run.error is not None else run.reply or ""
                cards[run.id]["replies"].append(
                    {"speaker": speaker, "outcome": outcome, "text": text, "answer": run.answer}
                )
    return list(cards.values())
