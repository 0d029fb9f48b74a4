"""A user's label file, checked against the episodes that exist."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from referee_lab.errors import UserError
from referee_lab.footage.episodes import Catalogue, Episode
from referee_lab.tables import TableRow, as_bool, read_table

log = logging.getLogger(__name__)
CANNOT_TELL = "?"
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Label:
    row: int
    episode: Episode
    start: float | None
    end: float | None
    answer: str
    check: str | None = None


def _plain_path(path: str) -> str:
    # macOS and Windows compose accents differently, and ignore case.
    return unicodedata.normalize("NFC", path).replace("\\", "/").removeprefix("./").casefold()


class _EpisodeFinder:
    def __init__(self, episodes: Iterable[Episode]) -> None:
        self._exact: dict[str, Episode] = {}
        self._by_path: dict[str, list[Episode]] = defaultdict(list)
        self._by_name: dict[str, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self._exact[str(episode.episode)] = episode
            path = _plain_path(episode.file)
            self._by_path[path].append(episode)
            if isinstance(episode.episode, str):
                file = PurePosixPath(path)
                for name in {file.name, file.stem, path.removesuffix(file.suffix)}:
                    self._by_name[name].append(episode)

    def find(self, row: TableRow, dataset: str) -> Episode:
        cell = row["episode"]
        if not cell:
            raise row.error("it has an answer but no episode. Fill that in.")
        number = re.fullmatch(r"(?:episode[_ ])?(\d{1,12})(?:[.,]0)?", cell, re.IGNORECASE)
        if exact := self._exact.get(cell) or (number and self._exact.get(str(int(number[1])))):
            return exact
        path = _plain_path(cell)
        inside = f"/{path}".rpartition(f"/{_plain_path(dataset)}/")[2]
        found = self._by_path.get(path) or self._by_path.get(inside) or self._by_name.get(path) or []
        if len(found) > 1:
            raise row.error(f'"{cell}" fits {len(found)} episodes. Write it as in "{found[0].episode}".')
        if not found:
            example = next(iter(self._exact))
            raise row.error(f'{dataset} has no episode "{cell}". Write it as in "{example}".')
        return found[0]


def _seconds(row: TableRow, column: str) -> float | None:
    if not row[column]:
        return None
    if clock := re.fullmatch(r"(?:(\d{1,3}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)", row[column]):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if (seconds := row.real(column)) < 0:
        raise row.error(f"{column} is negative. Give seconds from the start of the episode.")
    return seconds


def _answer(row: TableRow, answers: Sequence[str]) -> str:
    answer = " ".join(row["answer"].lower().split()).rstrip(".")
    if set(answers) - {CANNOT_TELL} == {"yes", "no"} and (flag := as_bool(answer)) is not None:
        return "yes" if flag else "no"
    if answer not in answers:
        choices = " or ".join(answers)
        raise row.error(f'"{row["answer"][:40]}" is not an answer. Use {choices}, or leave the cell empty.')
    return answer


def _label(row: TableRow, episode: Episode, answers: Sequence[str], check: str | None) -> Label:
    start, end = _seconds(row, "start"), _seconds(row, "end")
    if end is not None and end <= (start or 0):
        raise row.error(f"end ({row['end']}) is not after start ({row['start'] or 0}). Correct one of them.")
    if episode.length and episode.fps:
        seconds = episode.length / episode.fps
        if (start or 0) >= seconds or (end or 0) > seconds + 1:
            raise row.error(f"episode {episode.episode} is only {seconds:.2f} s long. Correct start and end.")
    return Label(row.number, episode, start or None, end, _answer(row, answers), check)


def _check(row: TableRow, checks: Mapping[str, Sequence[str]]) -> str | None:
    """None for a check that is not among these."""
    if row["check"]:
        return next((name for name in checks if name.casefold() == row["check"].casefold()), None)
    if len(checks) > 1:
        raise row.error(f"it names no check. Give it a `check` column, with one of: {', '.join(checks)}.")
    return next(iter(checks))


def read_labels(
    path: Path,
    catalogue: Catalogue,
    camera: str | None,
    answers: Sequence[str],
    *,
    cannot_tell: bool = False,
    checks: Mapping[str, Sequence[str]] | None = None,
) -> list[Label]:
    """Each row with an answer, once. All the rows that are wrong are named in one message.

    The options are for a judge's file. With `cannot_tell`, `CANNOT_TELL` is an answer too, and the file
    may hold no answer yet. With `checks`, a row takes the answers of the check that it names.
    """
    finder_for = _finders(catalogue, camera)
    labels: dict[object, Label] = {}
    problems, other_checks = [], set()
    for row in read_table(
        path, ["episode", "answer"], ["start", "end", "camera", *(["check"] if checks else [])]
    ):
        if not row["answer"]:
            continue
        try:
            check = _check(row, checks) if checks else None
            if checks and check is None:
                other_checks.add(row["check"])
                continue
            allowed = [*(checks[check] if checks and check else answers), *[CANNOT_TELL] * cannot_tell]
            label = _label(row, finder_for(row).find(row, catalogue.source.name), allowed, check)
            earlier = labels.setdefault((label.episode, label.start, label.end, check), label)
            if earlier.answer != label.answer:
                raise disagreement(path, earlier, label)
        except UserError as error:
            problems.append(str(error))
            if len(problems) == _PROBLEMS_SHOWN:
                break
    if problems:
        raise UserError("\n".join(problems))
    if other_checks:
        log.warning(
            "%s: the audit has no check %s, so those rows are not used.",
            path,
            ", ".join(sorted(other_checks)),
        )
    if not labels and not cannot_tell:
        raise UserError(f"{path} has no row with an answer. Fill in its answer column.")
    return list(labels.values())


def disagreement(path: Path, one: Label, other: Label) -> UserError:
    first, second = sorted([one, other], key=lambda label: label.row)
    return UserError(
        f'{path}, row {first.row} and row {second.row} give one clip two answers, "{first.answer}" and '
        f'"{second.answer}". Remove one of them.'
    )


def _finders(catalogue: Catalogue, default_camera: str | None) -> Callable[[TableRow], _EpisodeFinder]:
    finders: dict[str, _EpisodeFinder] = {}

    def finder_for(row: TableRow) -> _EpisodeFinder:
        # Each file of a plain folder is an episode, whatever camera took it.
        named = row["camera"] if catalogue.version else ""
        if named not in finders:
            try:
                camera = catalogue.camera(named or default_camera)
            except UserError as error:
                raise row.error(str(error).replace("dataset.camera", "the row's camera")) from None
            finders[named] = _EpisodeFinder(catalogue.episodes(camera))
        return finders[named]

    return finder_for
