"""Reads a judge's file, whose rows answer every clip that has its middle in their span."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.replaced_videos import RowBindings
from referee_lab.audit.pool import CheckPool
from referee_lab.config.label_file import LabelFile
from referee_lab.footage.clips.label_matching import ClipIndex
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import JUDGE_FILE, FileKind, Label, LabelReader

log = logging.getLogger(__name__)


def labels_by_check(
    file: Path | LabelFile, catalogue: Catalogue, pools: Mapping[str, CheckPool], kind: FileKind
) -> Iterator[tuple[str, list[Label], ClipIndex]]:
    """Yield each check's name, the file's rows for it, and the index of its clips."""
    if not pools:
        return
    questions = {name: QuestionId(name, tuple(pool.check.answers)) for name, pool in pools.items()}
    cameras = {questions[name]: pool.items.cameras[0] for name, pool in pools.items()}
    with LabelReader(file, catalogue, cameras, kind) as reader:
        labels = reader.labels()
    for name, pool in pools.items():
        items = pool.items
        places = zip(items.episodes, items.cameras, items.starts, items.ends, strict=True)
        yield name, labels[questions[name]], ClipIndex(pool.clips, places)


def read_answers(
    file: Path | LabelFile,
    given: AuditInput,
    pools: Mapping[str, CheckPool],
    bindings: RowBindings | None = None,
) -> dict[str, dict[int, str]]:
    """Return the file's answers, by check and position. With `bindings`, none is about a replaced video."""
    answers, has_rows, path = {}, False, LabelFile.of(file).file
    for name, labels, index in labels_by_check(file, given.catalogue(), pools, JUDGE_FILE):
        rows = bindings.current(name, labels, pools[name].items) if bindings else labels
        answers[name] = {position: label.answer for position, label in index.covered(path, rows).items()}
        has_rows |= bool(rows)
    if has_rows and not any(answers.values()):
        log.warning("%s: no row holds the middle of a clip. Check its camera, start and end.", path)
    return answers
