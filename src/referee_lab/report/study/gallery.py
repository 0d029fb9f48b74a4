"""The clips that the report shows, each with every raw reply about it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from referee_lab.family.evals import EASY, HARD
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.validation.errors import stays_inside
from referee_lab.family.validation.family import DAMAGE, Family
from referee_lab.questions.runs import Run
from referee_lab.report.rendering import thumbnail

MAX_GALLERY_CLIPS = 300
MAX_SHOWN_CHARS = 5000
NO_GOLD = "none"
_FAILED = "failed"


class Traits(NamedTuple):
    """What the filters choose by."""

    gold: str
    truth: str
    errors: str
    """With spaces between: the number of each speaker that was wrong, and "failed" if a call did."""


@dataclass(frozen=True)
class ShownReply:
    speaker: str
    outcome: str
    text: str
    answer: str | None
    """How it was read, where the text does not say just that."""
    named_none: bool

    @classmethod
    def of(cls, speaker: str, run: Run) -> "ShownReply":
        if run.error is not None:
            return cls(speaker, _FAILED, _shortened(run.error), None, False)
        outcome, text = {True: "right", False: "wrong", None: ""}[run.correct], run.reply or ""
        plain = text.strip(" \n.").lower() == run.answer
        return cls(speaker, outcome, _shortened(text), None if plain else run.answer, run.answer is None)


@dataclass(frozen=True)
class GalleryCard:
    row: ManifestRow
    traits: Traits
    frames: list[str | None]
    replies: list[ShownReply]


@dataclass(frozen=True)
class Gallery:
    cards: list[GalleryCard]
    speakers: dict[str, int]
    """Those whose replies are scored, each with its number."""
    clips: int
    totals: list[tuple[Traits, int]]
    """Over all clips, shown or not."""


def _shortened(text: str) -> str:
    """Cut a long reply in the middle, since an answer stands at the start or the end."""
    if (excess := len(text) - MAX_SHOWN_CHARS) <= 0:
        return text
    half = MAX_SHOWN_CHARS // 2
    return f"{text[:half]}\n[{excess:,} characters left out]\n{text[-half:]}"


def _chosen(family: Family) -> list[ManifestRow]:
    """Choose the clips to show: the hard ones first, and evenly from each true answer."""
    chosen: list[ManifestRow] = []
    for gold in (HARD, None, EASY):
        by_truth = defaultdict(list)
        for row in family.question.rows:
            if family.router.answers.get(row["id"]) == gold:
                by_truth[row["answer"]].append(row)
        mixed = (row for rows in itertools.zip_longest(*by_truth.values()) for row in rows if row)
        chosen += itertools.islice(mixed, MAX_GALLERY_CLIPS - len(chosen))
    return chosen


def _frame(family: Family, name: str) -> str | None:
    try:
        return thumbnail((family.question.assets / name).read_bytes()) if stays_inside(name) else None
    except DAMAGE:
        return None  # The report of a broken family must still be written.


def gallery(family: Family, replies: Iterable[tuple[str, Iterable[Run]]]) -> Gallery:
    """Build the gallery. `replies` pairs a speaker, such as "candidate gemma3:27b", with its runs."""
    chosen = _chosen(family)
    shown: dict[str, list[ShownReply]] = {row["id"]: [] for row in chosen}
    speakers: dict[str, int] = {}
    errors = defaultdict(set)
    for speaker, runs in replies:
        for run in runs:
            if run.id in shown:
                shown[run.id].append(ShownReply.of(speaker, run))
            if run.error is not None:
                errors[run.id].add(_FAILED)
            elif run.correct is not None:
                number = speakers.setdefault(speaker, len(speakers))
                if not run.correct:
                    errors[run.id].add(str(number))

    def traits(row: ManifestRow) -> Traits:
        gold = family.router.answers.get(row["id"], NO_GOLD)
        return Traits(gold, row["answer"], " ".join(sorted(errors.get(row["id"], ()))))

    cards = [
        GalleryCard(row, traits(row), [_frame(family, name) for name in row["frames"]], shown[row["id"]])
        for row in chosen
    ]
    totals = Counter(map(traits, family.question.rows))
    return Gallery(cards, speakers, totals.total(), list(totals.items()))
