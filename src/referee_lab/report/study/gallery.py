"""The clips that the report shows, each with every raw reply about it."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from referee_lab.family.evals import EASY, HARD
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.validation.folders import DAMAGE, EvalPair
from referee_lab.questions.runs import Run
from referee_lab.report.rendering import thumbnail
from referee_lab.storage.files import stays_inside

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
    """One reply on a clip's card."""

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
    """The cards that are shown, and the counts of all clips that the filters report."""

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


def _chosen(
    rows: Iterable[ManifestRow], traits: Callable[[ManifestRow], Traits], most: int
) -> list[ManifestRow]:
    """Choose clips in turn from each kind that the filters can ask for, and put the hard ones first."""
    kinds = defaultdict(list)
    for row in rows:
        kinds[traits(row)].append(row)
    # The first of each gold and truth come before the second way in which they can have errors.
    ways = defaultdict(list)
    for kind, its in kinds.items():
        ways[kind.gold, kind.truth].append(its)
    chosen = itertools.islice(_in_turn(_in_turn(its) for its in ways.values()), most)
    return sorted(chosen, key=lambda row: (HARD, NO_GOLD, EASY).index(traits(row).gold))


def _in_turn(groups: Iterable[Iterable[ManifestRow]]) -> Iterator[ManifestRow]:
    return (row for rows in itertools.zip_longest(*groups) for row in rows if row)


def _frame(evals: EvalPair, name: str) -> str | None:
    try:
        return thumbnail((evals.question.assets / name).read_bytes()) if stays_inside(name) else None
    except DAMAGE:
        return None  # The report of a broken family must still be written.


def gallery(
    evals: EvalPair, replies: Callable[[], Iterable[tuple[str, Iterable[Run]]]], most: int
) -> Gallery:
    """Build a gallery of `most` clips. `replies` pairs each speaker with its runs."""
    speakers: dict[str, int] = {}
    errors = defaultdict(set)
    for speaker, runs in replies():
        for run in runs:
            if run.error is not None:
                errors[run.id].add(_FAILED)
            elif run.correct is not None:
                number = speakers.setdefault(speaker, len(speakers))
                if not run.correct:
                    errors[run.id].add(str(number))

    def traits(row: ManifestRow) -> Traits:
        gold = evals.router.answers.get(row["id"])
        return Traits(
            gold if gold in (EASY, HARD) else NO_GOLD,
            row["answer"],
            " ".join(sorted(errors.get(row["id"], ()))),
        )

    chosen = _chosen(evals.question.rows, traits, most)
    shown: dict[str, list[ShownReply]] = {row["id"]: [] for row in chosen}
    for speaker, runs in replies():
        for run in runs:
            if run.id in shown:
                shown[run.id].append(ShownReply.of(speaker, run))
    cards = [
        GalleryCard(row, traits(row), [_frame(evals, name) for name in row["frames"]], shown[row["id"]])
        for row in chosen
    ]
    totals = Counter(map(traits, evals.question.rows))
    return Gallery(cards, speakers, totals.total(), list(totals.items()))
