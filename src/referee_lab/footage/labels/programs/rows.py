"""Chooses the marks of an export that answer the questions. It picks nothing that the file leaves open."""

from collections.abc import Collection, Iterator, Sequence

from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.labels.programs.elan import read_elan
from referee_lab.footage.labels.programs.label_studio import read_label_studio
from referee_lab.footage.labels.programs.marks import Mark
from referee_lab.footage.labels.programs.via import read_via
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.storage.tables import TableRow, check_length

_READERS = (read_label_studio, read_via, read_elan)
_NAMES_SHOWN = 20


def quoted(names: Collection[str]) -> str:
    """List names for a message, up to a limit."""
    shown = ", ".join(f'"{name}"' for name in list(names)[:_NAMES_SHOWN])
    return shown if len(names) <= _NAMES_SHOWN else f"{shown} and {len(names) - _NAMES_SHOWN} more"


def setting(source: LabelFile, key: str, example: object) -> str:
    """Show how the config sets one of a file's keys, for a message."""
    return f"{{file: {source.file}, {key}: {example}}}"


def exported_rows(source: LabelFile, questions: Sequence[QuestionId]) -> list[TableRow] | None:
    """Return an export's labels as the rows of a label file, or None if no known program wrote the file."""
    if (marks := next((found for read in _READERS if (found := read(source)) is not None), None)) is None:
        return None
    check_length(source.file, len(marks))
    if not (marks := [mark for mark in marks if mark.label]):
        raise UserError(f"{source.file} holds no label. Label some footage, and export it again.")
    checks = _checks_by_tier(source, dict.fromkeys(mark.tier for mark in marks), questions)
    return list(_rows(source, [mark for mark in marks if mark.tier in checks], checks))


def _checks_by_tier(
    source: LabelFile, tiers: Collection[str], questions: Sequence[QuestionId]
) -> dict[str, str]:
    """Return the tiers that hold answers, each with its question's name, or "" for the only question."""
    wanted = {"": source.tier} if isinstance(source.tier, str) else source.tier
    if wanted:
        for tier in set(wanted.values()).difference(tiers):
            raise UserError(
                f'{source.file} has no labels under "{tier}". Set `tier` to one of {quoted(tiers)}.'
            )
        checks = {tier: check for check, tier in wanted.items()}
    elif named := [t for t in tiers if any(question.name == t.casefold() for question in questions)]:
        checks = {tier: tier for tier in named}
    elif len(tiers) > 1 and len(questions) == 1:
        raise UserError(
            f"{source.file} has labels under {quoted(tiers)}. Say which holds the answers, as in "
            f"{setting(source, 'tier', next(iter(tiers)))}."
        )
    else:
        checks = dict.fromkeys(tiers, "")
    if len(questions) > 1 and not all(checks.values()):
        example = f"{{{questions[0].name}: {next(iter(tiers))}}}"
        raise UserError(
            f"{source.file} has labels under {quoted(tiers)}, and there are several checks. Say which "
            f"answers which, as in {setting(source, 'tier', example)}."
        )
    return checks


def _rows(source: LabelFile, marks: Sequence[Mark], checks: dict[str, str]) -> Iterator[TableRow]:
    is_of_one_video = len({tuple(mark.videos.values()) for mark in marks}) == 1
    for mark in marks:
        start, end = (
            "" if time is None else f"{time + (source.offset or 0):.6f}" for time in (mark.start, mark.end)
        )
        cells = {"answer": mark.label, "start": start, "end": end, "annotator": mark.annotator}
        video = _video(source, mark, is_of_one_video)
        row = TableRow(source.file, mark.row, cells | {"episode": video, "check": checks[mark.tier]})
        if mark.problem:
            raise row.error(mark.problem)
        yield row


def _video(source: LabelFile, mark: Mark, is_of_one_video: bool) -> str:
    """Return the video that a mark is about. An export that names none is taken to bear its video's name."""
    if source.video in mark.videos:
        return mark.videos[source.video]
    if source.video and is_of_one_video:
        return source.video
    if len(mark.videos) > 1:
        raise UserError(
            f"{source.file}, row {mark.row} is about the videos {quoted(mark.videos)}. Say which of them "
            f"counts, as in {setting(source, 'video', next(iter(mark.videos)))}."
        )
    return next(iter(mark.videos.values()), source.file.stem)
