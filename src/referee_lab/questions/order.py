"""The order of a job's calls: frames by frames, so that a model meets each once, with all its questions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from referee_lab.footage.clips.clip import Clip, ClipFolder

Wanted = tuple[ClipFolder, Callable[[Clip], bool]]
"""A folder, and the test of which of its clips a question is put about."""


class Turn(NamedTuple):
    """One question's turn at one clip."""

    question: int
    """Its place among those that were given."""
    row: int
    """The clip's place in its folder."""
    clip: Clip


def turns(questions: Sequence[Wanted], batch: int, batches: int) -> Iterator[Turn]:
    """Yield one batch's turns. Those at the same frames follow each other, in whichever folder they lie."""
    by_table = defaultdict(list)
    for number, (folder, _) in enumerate(questions):
        by_table[folder.table].append(number)

    def folder_by_folder() -> Iterator[Turn]:
        for numbers in by_table.values():
            for row, clip in enumerate(questions[numbers[0]][0]):
                # Shared out by content, the same frames always go to the same job.
                if int(clip.sha256[0][:8], 16) % batches == batch:
                    yield from (Turn(number, row, clip) for number in numbers if questions[number][1](clip))

    return _by_frames(folder_by_folder(), questions) if len(by_table) > 1 else folder_by_folder()


def _by_frames(unordered: Iterator[Turn], questions: Sequence[Wanted]) -> Iterator[Turn]:
    """Bring together the turns at the same frames. Only numbers are held: the clips are read again."""
    from referee_lab.footage.clips.stored import StoredClips

    by_frames, count = defaultdict(list), len(questions)
    for question, row, clip in unordered:
        by_frames[hash(tuple(clip.sha256))].append(row * count + question)
    tables = {folder.table: folder for folder, _ in questions}
    clips = {table: StoredClips.of(folder) for table, folder in tables.items()}
    for numbers in by_frames.values():
        for row, question in (divmod(number, count) for number in numbers):
            yield Turn(question, row, clips[questions[question][0].table][row])
