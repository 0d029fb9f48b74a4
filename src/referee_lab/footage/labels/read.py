"""A user's label file, checked against the episodes that exist."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.labels.episode_names import EpisodeFinder
from referee_lab.footage.labels.spans import SpanColumns
from referee_lab.storage.cache import Store
from referee_lab.storage.files import digest
from referee_lab.storage.tables import TableRow, as_bool, read_table

if TYPE_CHECKING:
    from referee_lab.footage.clips.cut import Times

log = logging.getLogger(__name__)
CANNOT_TELL = "?"
HASH_DIGITS = 16
"""Of `Clip.source_hash`, in a label file's `video_hash` column."""
_OWN_COLUMNS = ("episode", "answer", "camera", "check", "video_hash")
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Label:
    row: int
    episode: Episode
    start: float | None
    end: float | None
    answer: str
    check: str | None = None
    from_first_frame: bool = False
    """Whether its times count from the video's first frame, and not by a player's clock."""


def _answer(row: TableRow, answers: Sequence[str]) -> str:
    answer = " ".join(row["answer"].lower().split()).rstrip(".")
    if set(answers) - {CANNOT_TELL} == {"yes", "no"} and (flag := as_bool(answer)) is not None:
        return "yes" if flag else "no"
    if answer not in answers:
        choices = " or ".join(answers)
        raise row.error(f'"{row["answer"][:40]}" is not an answer. Use {choices}, or leave the cell empty.')
    return answer


def _check(row: TableRow, checks: Mapping[str, Sequence[str]]) -> str | None:
    """None for a check that is not among these."""
    if row["check"]:
        return next((name for name in checks if name.casefold() == row["check"].casefold()), None)
    if len(checks) > 1:
        raise row.error(f"it names no check. Give it a `check` column, with one of: {', '.join(checks)}.")
    return next(iter(checks))


class _Locator(ExitStack):
    """Finds the episode and the seconds that a row means."""

    def __init__(self, catalogue: Catalogue, camera: str | None) -> None:
        super().__init__()
        self._catalogue, self._camera = catalogue, camera
        self._finder = cache(lambda camera: EpisodeFinder(catalogue.episodes(camera)))
        self._camera_named = cache(catalogue.camera)
        self._times: Callable[[Episode], Times] | None = None
        self.columns: dict[tuple[str, ...], SpanColumns] = {}

    def locate(self, row: TableRow) -> tuple[Episode, float | None, float | None]:
        # Each file of a plain folder is an episode, whatever camera took it.
        try:
            camera = self._camera_named((row["camera"] if self._catalogue.version else "") or self._camera)
        except UserError as error:
            raise row.error(str(error).replace("dataset.camera", "the row's camera")) from None
        episode = self._finder(camera).find(row, self._catalogue.source.name)
        if (headings := tuple(row.cells)) not in self.columns:
            self.columns[headings] = SpanColumns(
                str(row.path), (h for h in headings if h not in _OWN_COLUMNS)
            )
        start, end = self.columns[headings].span(row, partial(self._frame_time, row, episode))
        if end is not None and end <= (start or 0):
            raise row.error(f"end ({end:g}) is not after start ({start or 0:g}). Correct one of them.")
        if episode.length and episode.fps:
            seconds = episode.length / episode.fps
            if (start or 0) >= seconds or (end or 0) > seconds + 1:
                raise row.error(
                    f"episode {episode.episode} is only {seconds:.2f} s long. Correct start and end."
                )
        return episode, start or None, end

    def _frame_time(self, row: TableRow, episode: Episode, frame: float) -> float:
        if episode.fps:
            return round(frame / episode.fps, 3)
        from referee_lab.footage.video.decoder import Decoder, UnusableEpisodeError

        self._times = self._times or lru_cache(256)(self.enter_context(Decoder(self._catalogue.source)).times)
        try:
            times = self._times(episode)
        except UnusableEpisodeError as error:
            raise row.error(f"its frames have no times, since {error}. Remove the row.") from None
        if frame > len(times):
            raise row.error(f"{episode.episode} has only {len(times) - 1} frames. Correct start and end.")
        return round(float(times[min(int(frame), len(times) - 1)]), 3)


def read_labels(
    path: Path,
    catalogue: Catalogue,
    camera: str | None,
    answers: Sequence[str],
    *,
    cannot_tell: bool = False,
    checks: Mapping[str, Sequence[str]] | None = None,
    warn: Callable[[str], None] = log.warning,
) -> list[Label]:
    """Each row with an answer, once. All the rows that are wrong are named in one message.

    Two options are for a judge's file. With `cannot_tell`, `CANNOT_TELL` is an answer too, and the file
    may hold no answer yet. With `checks`, a row takes the answers of the check that it names.
    """
    labels: dict[object, Label] = {}
    problems, other_checks, hashes = dict[str, None](), dict[str, None](), dict[int, str]()
    rows = read_table(path, ["episode", "answer"], ["camera", *(["check"] if checks else [])], ["video_hash"])
    with _Locator(catalogue, camera) as locator:
        for row in (row for row in rows if row["answer"]):
            try:
                check = _check(row, checks) if checks else None
                if checks and check is None:
                    other_checks[row["check"]] = None
                    continue
                allowed = [*(checks[check] if checks and check else answers), *[CANNOT_TELL] * cannot_tell]
                label = Label(row.number, *locator.locate(row), _answer(row, allowed), check)
                earlier = labels.setdefault((label.episode, label.start, label.end, check), label)
                if earlier.answer != label.answer:
                    raise disagreement(path, earlier, label)
                hashes[row.number] = row["video_hash"]
            except UserError as error:
                problems[str(error)] = None
                if len(problems) == _PROBLEMS_SHOWN:
                    break
    if problems:
        raise UserError("\n".join(problems))
    if not labels and not cannot_tell:
        raise UserError(f"{path} has no row with an answer. Fill in its answer column.")
    if other_checks:
        warn(f"{path}: the audit has no check {_some(other_checks)}, so those rows are not used.")
    if unused := {heading: None for columns in locator.columns.values() for heading in columns.unused}:
        warn(
            f"{path}: the times or numbers in {_some(unused)} are not used, so rows with no span "
            "cover their whole episode. If these columns give spans, name them start and end."
        )
    if replaced := _replaced(catalogue.source, labels.values(), hashes):
        warn(
            f"{path}: {_some(replaced)} changed after being labelled. Label the clips again. If the labels "
            f"still hold, put the first {HASH_DIGITS} digits of each file's SHA-256 in a video_hash column."
        )
    return list(labels.values())


def _some(names: Mapping[str, None]) -> str:
    shown = ", ".join(f'"{name}"' for name in list(names)[:_PROBLEMS_SHOWN])
    return shown if len(names) <= _PROBLEMS_SHOWN else f"{shown} and {len(names) - _PROBLEMS_SHOWN} more"


def _replaced(source: Source, labels: Iterable[Label], stated: Mapping[int, str]) -> dict[str, None]:
    """The videos that differ from the row's `video_hash` or, with none, from when the row was first read."""
    store, key = Store(source.cache, "labelled"), digest(str(source.root and source.root.resolve()))
    first_seen = store.get_json(key) or {}
    known, replaced = len(first_seen), dict[str, None]()
    current = cache(lambda file: source.content_hash(file)[:HASH_DIGITS] if source.exists(file) else None)
    for label in (label for label in labels if label.episode.file):
        file, then = label.episode.file, stated[label.row].lower()
        # A spreadsheet may have turned the digits into a number.
        if not re.fullmatch(f"[0-9a-f]{{{HASH_DIGITS},}}", then):
            if source.root is None or current(file) is None:
                continue
            name = digest(file, label.episode.episode, label.start, label.end, label.answer, label.check)
            then = first_seen.setdefault(name[:HASH_DIGITS], current(file))
        if current(file) not in (None, then[:HASH_DIGITS]):
            replaced[file] = None
    if len(first_seen) > known:
        store.put_json(key, first_seen)
    return replaced


def disagreement(path: Path, one: Label, other: Label) -> UserError:
    first, second = sorted([one, other], key=lambda label: label.row)
    return UserError(
        f'{path}, row {first.row} and row {second.row} give one clip two answers, "{first.answer}" and '
        f'"{second.answer}". Remove one of them.'
    )
