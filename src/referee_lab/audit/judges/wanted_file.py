"""Writes wanted.csv, the clips to judge next, and reads the answers of one that was filled in."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from referee_lab.audit.judges.judge_file import labels_by_check
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.judge_answers import JudgeAnswers
from referee_lab.audit.store.ledger import FILE, PEOPLE
from referee_lab.audit.store.pending_round import PendingRound
from referee_lab.audit.store.records import Annotator
from referee_lab.audit.wanted import Answer, PositionsByCheck, by_clip
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.labels.read import WANTED_FILE
from referee_lab.storage.files import file_sha256, write_csv

log = logging.getLogger(__name__)
COLUMNS = ["episode", "camera", "start", "end", "check", "answer", "video", "video_start"]
_ADVICE = "Restore them or remove the row, and fill in only the answer."


@dataclass(frozen=True)
class WantedFile:
    """The wanted.csv of one audit's folder."""

    folder: AuditFolder
    judge: Annotator
    open_catalogue: Callable[[], Catalogue]
    pools: Mapping[str, CheckPool]

    def take(self, tallies: Mapping[str, JudgeAnswers], record: Callable[[Sequence[Answer]], None]) -> None:
        """Record the answers of a file that was changed, and keep it under another name."""
        path, note = self.folder.wanted, PendingRound.load(self.folder.asking)
        if not path.exists() or (content := file_sha256(path)) == note.blank:
            return
        answers = list(self._answers(note, tallies))
        record(answers)
        kept = path.rename(path.with_name(f"wanted-{content[:12]}.csv"))
        log.log(
            logging.INFO if answers else logging.WARNING,
            "%s had %d answers that this audit asked for. It is kept as %s.",
            path,
            len(answers),
            kept.name,
        )

    def _answers(self, note: PendingRound, tallies: Mapping[str, JudgeAnswers]) -> Iterator[Answer]:
        """Yield the answers to clips that were asked for, of the same judge and for the same question."""
        if note.judge != self.judge.identity or self.judge.identity not in (PEOPLE, FILE):
            return
        listed = {name: set(note.listed.get(tally.question, [])) for name, tally in tallies.items()}
        asked = [
            name for name, pool in self.pools.items() if not listed[name].isdisjoint(pool.items.contents)
        ]
        if not asked:
            return
        path = self.folder.wanted
        for name, labels, index in labels_by_check(path, self.open_catalogue(), self.pools, WANTED_FILE):
            if name in asked:
                contents = self.pools[name].items.contents
                for position, label in index.listed(path, labels, _ADVICE).items():
                    if contents[position] in listed[name] or position in tallies[name].history:
                        yield Answer(name, position, label.answer)

    def write(self, pending: PositionsByCheck, tallies: Mapping[str, JudgeAnswers]) -> None:
        """List the pending clips, and note for which judge and questions."""
        path = self.folder.wanted
        if not pending:
            path.unlink(missing_ok=True)
            return
        write_csv(path, COLUMNS, self._rows(pending))
        listed = {
            tallies[name].question: [self.pools[name].items.contents[place] for place in places.tolist()]
            for name, places in pending.items()
        }
        PendingRound.load(self.folder.asking).saved(
            self.folder.asking, judge=self.judge.identity, listed=listed, blank=file_sha256(path)
        )

    def _rows(self, pending: PositionsByCheck) -> Iterator[dict[str, object]]:
        starts = cache(partial(episode_starts, self.open_catalogue()))
        for wanted in by_clip(pending, self.pools):
            row = _row(wanted.clip, starts(wanted.clip.camera).get(wanted.clip.episode, 0))
            yield from (row | {"check": name} for name in wanted.positions)


def episode_starts(catalogue: Catalogue, camera: str) -> dict[int | str, float]:
    """Say where each episode starts in its video, which only in LeRobot v3.0 holds several."""
    episodes = catalogue.episodes(camera) if catalogue.version == "v3.0" else []
    return {episode.episode: episode.first_frame / episode.fps for episode in episodes if episode.fps}


def _row(clip: Clip, episode_start: float) -> dict[str, object]:
    return {
        "episode": clip.episode,
        "camera": clip.camera,
        "start": clip.start,
        "end": clip.end,
        "video": clip.source_file,
        "video_start": round(episode_start + clip.start, 3),
    }
