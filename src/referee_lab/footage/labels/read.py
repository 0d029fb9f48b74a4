"""The one reader of label files, a judge's file, reviews and wanted.csv."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.labels.episode_names import EpisodeFinder, OtherFootageError, report_other_footage
from referee_lab.footage.labels.programs.rows import exported_rows, quoted, setting
from referee_lab.footage.labels.questions import QuestionId, bind_rows
from referee_lab.footage.labels.spans import SpanColumns
from referee_lab.footage.labels.video_hashes import HASH_DIGITS, VideoHashes, is_hash
from referee_lab.storage.files import digest
from referee_lab.storage.tables import NoHeaderError, TableRow, as_bool, read_table

if TYPE_CHECKING:
    from referee_lab.footage.video.timeline import Times

log = logging.getLogger(__name__)
CANNOT_TELL = "?"
ROUNDED_UP_SECONDS = 1
"""People round the end of a video up to the next second."""
_OWN_COLUMNS = ("episode", "answer", "camera", "check", "video_hash", "lead_in", "labelled_by", "annotator")
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Label:
    """One row's answer about a span of an episode. None is the episode's own start or end."""

    row: int
    episode: Episode
    start: float | None
    end: float | None
    answer: str
    from_first_frame: bool = False
    """Whether its times count from the video's first frame, and not by a player's clock."""
    has_start: bool = False
    """Whether the row gives a start, be it 0."""
    annotator: str = ""
    states_hash: bool = False
    """Whether the row names its video by `video_hash`."""


@dataclass(frozen=True)
class FileKind:
    """The rules by which one kind of file is read: a label file, a review, a judge's file or wanted.csv."""

    takes_cannot_tell: bool = False
    skips_other_footage: bool = False
    may_be_of_other_footage: bool = False
    """Whether a file with no row about this footage is passed over, and not refused."""
    lists_clips: bool = False
    """Whether we wrote it with a row for each clip, so that a start is enough to tell which."""
    binds_rows: bool = True


LABEL_FILE = FileKind()
# Yesterday's review may lie in the study's folder, where it counts without being named.
REVIEW_FILE = FileKind(skips_other_footage=True, may_be_of_other_footage=True, lists_clips=True)
JUDGE_FILE = FileKind(takes_cannot_tell=True, skips_other_footage=True)
# The audit writes this file anew for each round, and its own note says which questions that was for.
WANTED_FILE = FileKind(takes_cannot_tell=True, skips_other_footage=True, lists_clips=True, binds_rows=False)


class LabelReader(ExitStack):
    """Reads one file's rows against the footage. Use it in a `with` block, since it may start a decoder."""

    def __init__(
        self,
        file: Path | LabelFile,
        catalogue: Catalogue,
        cameras: Mapping[QuestionId, str | None],
        kind: FileKind,
    ) -> None:
        """Prepare to read the questions in `cameras`, each with the camera of a row that names none."""
        super().__init__()
        self._source = LabelFile.of(file)
        self._path, self._catalogue, self._cameras, self._kind = self._source.file, catalogue, cameras, kind
        self.is_export = False
        """Whether a labelling program wrote the file. It is known once its rows are read."""
        self._finder = cache(lambda camera: EpisodeFinder(catalogue.episodes(camera), catalogue.source.name))
        self._camera_named = cache(catalogue.camera)
        self._times: Callable[[Episode], Times] | None = None
        self._columns: dict[tuple[str, ...], SpanColumns] = {}
        self._other_checks: dict[str, None] = {}
        self._other_footage: list[OtherFootageError] = []

    def rows(self) -> Iterable[TableRow]:
        """Return the rows of our own kind of table, or the labels of a program's export as such rows."""
        try:
            return read_table(self._path, ["episode", "answer"], ["camera"], _OWN_COLUMNS)
        except NoHeaderError as error:
            if (rows := exported_rows(self._source, list(self._cameras))) is None:
                raise UserError(f"{error} Or use what ELAN, Label Studio or VIA exports as text.") from None
        self.is_export = True
        return rows

    def _answered_rows(self) -> Iterator[TableRow]:
        """Yield the rows that have an answer, by the chosen annotator, with `answers` applied."""
        wanted, meanings, people = self._source.annotator, self._source.answers or {}, dict[str, None]()
        rows = self.rows()
        for key in () if self.is_export else ("tier", "video", "offset"):
            if getattr(self._source, key) is not None:
                raise UserError(
                    f"{self._path} is a plain table, and `{key}` is for exports. Remove that key."
                )
        for row in rows:
            people[person := _annotator(row)] = None
            if (label := _plain_answer(row["answer"])) in meanings:
                row = replace(row, cells={**row.cells, "answer": meanings[label] or ""})
            if row["answer"] and (wanted is None or person.casefold() == wanted.casefold()):
                yield row
        if wanted is not None and wanted.casefold() not in map(str.casefold, people):
            known = (
                f"Use one of {quoted(people)}" if any(people) else "It names nobody, so remove `annotator`"
            )
            raise UserError(f'{self._path} has no row by the annotator "{wanted}". {known}.')

    def labels(self, warn: Callable[[str], None] = log.warning) -> dict[QuestionId, list[Label]]:
        """Return each question's answered rows, each span once. One error names all the wrong rows."""
        labels: dict[QuestionId, dict[object, Label]] = {question: {} for question in self._cameras}
        said: dict[QuestionId, dict[str, int]] = defaultdict(dict)
        hashes, problems = VideoHashes(self._catalogue.source), dict[str, None]()
        for row in self._answered_rows():
            try:
                if not (read := self._label(row, hashes)):
                    continue
                question, label = read
                earlier = labels[question].setdefault((label.episode, label.start, label.end), label)
                if earlier.answer != label.answer:
                    raise disagreement(self._path, earlier, label)
                said[question].setdefault(self._row_key(row, label), row.number)
            except UserError as error:
                problems[str(error)] = None
                if len(problems) == _PROBLEMS_SHOWN:
                    break
        if problems:
            raise UserError("\n".join(problems))
        self._report_unused(any(labels.values()), warn)
        if self._kind.binds_rows:
            bind_rows(self._path, said, self._catalogue.source.cache)
        hashes.save()
        if hashes.changed:
            warn(
                f"{self._path}: {quoted(hashes.changed)} changed after being labelled. Label the clips "
                f"again. If the labels still hold, put the first {HASH_DIGITS} digits of each file's "
                "SHA-256 in a video_hash column."
            )
        return {question: list(spans.values()) for question, spans in labels.items()}

    def question(self, row: TableRow) -> QuestionId | None:
        """Return the question that the row's `check` names, or None if that one is not asked."""
        if name := row["check"].casefold():
            named = [question for question in self._cameras if question.is_named(name)]
            return min(named, key=lambda question: question.name != name, default=None)
        if len(self._cameras) > 1:
            names = ", ".join(question.name for question in self._cameras)
            raise row.error(f"it names no check. Give it a `check` column, with one of: {names}.")
        return next(iter(self._cameras))

    def locate(self, row: TableRow, question: QuestionId) -> Label:
        """Find the episode and the seconds that a row means. The label has no answer yet."""
        # Each file of a plain folder is an episode, whatever camera took it.
        stated = row["camera"] if self._catalogue.version else ""
        try:
            camera = self._camera_named(stated or self._cameras[question])
        except UserError as error:
            message = row.error(str(error).replace("dataset.camera", "the row's camera"))
            raise (OtherFootageError(str(message)) if stated else message) from None
        try:
            episode = self._finder(camera).find(row)
        except OtherFootageError as error:
            if not self.is_export or row["episode"] != self._path.stem:
                raise
            raise UserError(
                f"{self._path} does not say which video it is about. Give it its video's name, or name the "
                f"video, as in {setting(self._source, 'video', 'NAME')}."
            ) from error
        start, end = self.span_columns(row).span(row, partial(self._frame_time, row, episode))
        if end is not None and end <= (start or 0):
            raise row.error(f"end ({end:g}) is not after start ({start or 0:g}). Correct one of them.")
        # Our own rows count from the first frame unless they say how long after the sound that comes.
        from_first_frame = (
            all(row[column] for column in ("start", "camera", "video_hash")) and not row["lead_in"]
        )
        label = Label(row.number, episode, start or None, end, "", from_first_frame, start is not None)
        if episode.length and episode.fps:
            require_inside(self._path, label, episode.length / episode.fps)
        return label

    def span_columns(self, row: TableRow) -> SpanColumns:
        """Return the columns that give spans, for the row's header."""
        if (headings := tuple(row.cells)) not in self._columns:
            columns = SpanColumns((name for name in headings if name not in _OWN_COLUMNS), self._source.times)
            if columns.lacks_times:
                raise UserError(
                    f'{self._path} has no pair of time columns with "{self._source.times}". Correct `times`.'
                )
            self._columns[headings] = columns
        return self._columns[headings]

    def _label(self, row: TableRow, hashes: VideoHashes) -> tuple[QuestionId, Label] | None:
        """Read an answered row. Return None for one about another question or other footage."""
        if not (question := self.question(row)):
            self._other_checks[row["check"]] = None
            return None
        try:
            label = self.locate(row, question)
        except OtherFootageError as error:
            if not self._kind.skips_other_footage:
                raise
            self._other_footage.append(error)
            return None
        episode, answer = label.episode, self._answer(row, question)
        check = question.name if self._kind.takes_cannot_tell else None
        said = episode.episode, label.start, label.end, answer, check
        if hashes.contradicts(row["video_hash"], episode.file, said):
            raise UserError(
                f'{self._path}: "{episode.file}" was replaced after it was labelled, as video_hash shows. '
                "Restore the video, or remove its rows and label it again. If the answers still hold, "
                f"change their video_hash to {hashes.current(episode.file)}."
            )
        return question, replace(
            label, answer=answer, annotator=_annotator(row), states_hash=is_hash(row["video_hash"])
        )

    def _answer(self, row: TableRow, question: QuestionId) -> str:
        answer = _plain_answer(row["answer"]).rstrip(".")
        if set(question.answers) == {"yes", "no"} and (flag := as_bool(answer)) is not None:
            return "yes" if flag else "no"
        allowed = [*question.answers, CANNOT_TELL] if self._kind.takes_cannot_tell else question.answers
        if answer not in allowed and self.is_export:
            example = setting(self._source, "answers", f'{{"{row["answer"][:40]}": {allowed[0]}}}')
            raise UserError(
                f'{self._path}: the label "{row["answer"][:40]}" is not {" or ".join(allowed)}. Say what it '
                f"stands for, as in {example}, or skip it with null."
            )
        if answer not in allowed:
            raise row.error(
                f'"{row["answer"][:40]}" is not an answer. Use {" or ".join(allowed)}, '
                "or leave the cell empty."
            )
        return answer

    def _row_key(self, row: TableRow, label: Label) -> str:
        clip = (
            self._catalogue.source.name,
            label.episode.episode,
            label.episode.camera,
            label.start,
            label.end,
        )
        return digest(*clip, label.answer, row["check"].casefold())[:HASH_DIGITS]

    def _report_unused(self, any_is_used: bool, warn: Callable[[str], None]) -> None:
        report_other_footage(self._other_footage, any_is_used or self._kind.may_be_of_other_footage, warn)
        if self._other_checks:
            others, asked = quoted(self._other_checks), quoted([question.name for question in self._cameras])
            if not any_is_used:
                raise UserError(
                    f"{self._path} answers {others}, as its `check` column says, and cannot answer {asked}. "
                    "Start a new file for this question. If the rows do answer it, put its name there."
                )
            warn(f"{self._path}: there is no check {others}, so those rows are not used.")
        if unused := {heading: None for columns in self._columns.values() for heading in columns.unused}:
            warn(
                f"{self._path}: the numbers in {quoted(unused)} are not used, so each row covers its whole "
                "episode. To give spans, add the columns start and end."
            )

    def _frame_time(self, row: TableRow, episode: Episode, frame: float) -> float:
        if fps := self._source.fps or episode.fps:
            return round(frame / fps, 3)
        from referee_lab.footage.video.decoder import Decoder

        self._times = self._times or lru_cache(256)(self.enter_context(Decoder(self._catalogue.source)).times)
        try:
            times = self._times(episode)
        except UnusableEpisodeError as error:
            raise row.error(f"its frames have no times, since {error}. Remove the row.") from None
        if frame > len(times):
            raise row.error(f"{episode.episode} has only {len(times) - 1} frames. Correct start and end.")
        return round(float(times[min(int(frame), len(times) - 1)]), 3)


def read_labels(
    file: Path | LabelFile,
    catalogue: Catalogue,
    camera: str | None,
    question: QuestionId,
    *,
    warn: Callable[[str], None] = log.warning,
) -> list[Label]:
    """Read a study's label file, which must hold at least one answer."""
    with LabelReader(file, catalogue, {question: camera}, LABEL_FILE) as reader:
        labels = reader.labels(warn)[question]
    if not labels:
        raise UserError(f"{LabelFile.of(file).file} has no row with an answer. Fill in its answer column.")
    return labels


def require_inside(path: Path, label: Label, seconds: float) -> None:
    """Refuse a span that reaches past its episode's end, as frame numbers read as seconds do."""
    if (label.start or 0) >= seconds or (label.end or 0) > seconds + ROUNDED_UP_SECONDS:
        raise UserError(
            f"{path}, row {label.row}: episode {label.episode.episode} is only {seconds:.2f} s long. Correct "
            "start and end. If they count frames, name the columns start_frame and end_frame."
        )


def disagreement(path: Path, label: Label, other: Label, clip: str = "one clip") -> UserError:
    """Return the error for two rows that answer one clip differently."""
    first, second = sorted([label, other], key=lambda label: label.row)
    rows = (
        f"row {first.row} gives" if first.row == second.row else f"row {first.row} and row {second.row} give"
    )
    way_out = "Remove one of them, or correct their start and end."
    if first.annotator and second.annotator and first.annotator != second.annotator:
        choice = setting(LabelFile.of(path), "annotator", first.annotator)
        way_out = (
            f'They are by the annotators "{first.annotator}" and "{second.annotator}". Settle it in the '
            f"file, or say whose rows count, as in {choice}."
        )
    return UserError(f'{path}, {rows} {clip} two answers, "{first.answer}" and "{second.answer}". {way_out}')


def _plain_answer(text: str) -> str:
    return " ".join(text.lower().split())


def _annotator(row: TableRow) -> str:
    return row["annotator"] or row["labelled_by"]
