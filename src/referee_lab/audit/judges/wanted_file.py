"""wanted.csv: the clips to judge next. One that was filled in is read, and then kept under another name."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.judges.judge_file import Answer, read_answers
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.rounds import PendingRound, PositionsByCheck, by_clip
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.storage.files import file_sha256, write_csv

log = logging.getLogger(__name__)
COLUMNS = ["episode", "camera", "start", "end", "check", "answer"]


@dataclass(frozen=True)
class WantedFile:
    folder: AuditFolder
    given: AuditInput
    material: Mapping[str, CheckPool]

    def take(self, tallies: Mapping[str, JudgeAnswers], record: Callable[[Sequence[Answer]], None]) -> None:
        """Only rows that were asked for count, and only for the same question and judge."""
        path, note = self.folder.wanted, PendingRound.load(self.folder.asking)
        if not path.exists() or (content := file_sha256(path)) == note.blank:
            return
        answers = []
        if note.judge == self.given.judge.identity and not self.given.judge_model:
            for name, filled in read_answers(path, self.given, self.material).items():
                if (tally := tallies[name]).question in note.listed:
                    listed, contents = set(note.listed[tally.question]), self.material[name].items.contents
                    answers += [
                        Answer(name, position, answer)
                        for position, answer in filled.items()
                        if contents[position] in listed or position in tally.history
                    ]
        record(answers)
        kept = path.rename(path.with_name(f"wanted-{content[:12]}.csv"))
        level = logging.INFO if answers else logging.WARNING
        log.log(
            level,
            "%s had %d answers that this audit asked for. It is kept as %s.",
            path,
            len(answers),
            kept.name,
        )

    def write(self, pending: PositionsByCheck, tallies: Mapping[str, JudgeAnswers]) -> None:
        path = self.folder.wanted
        if not pending:
            path.unlink(missing_ok=True)
            return
        rows = (
            dict(
                zip(
                    COLUMNS,
                    (one.clip.episode, one.clip.camera, one.clip.start, one.clip.end, name),
                    strict=False,
                )
            )
            for one in by_clip(pending, self.material)
            for name in one.positions
        )
        write_csv(path, COLUMNS, rows)
        listed = {
            tallies[name].question: [self.material[name].items.contents[place] for place in places.tolist()]
            for name, places in pending.items()
        }
        PendingRound.load(self.folder.asking).saved(
            self.folder.asking, judge=self.given.judge.identity, listed=listed, blank=file_sha256(path)
        )
