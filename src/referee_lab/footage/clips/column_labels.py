"""Reads from a dataset's rows which of each episode's clips meet a condition."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from referee_lab.config import Condition
from referee_lab.footage.clips.losses import Losses
from referee_lab.footage.conditions import ColumnTest, Outcomes
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.rows import DataRows
from referee_lab.footage.video.timeline import tiles


class ColumnLabels:
    """Answers a condition for clips of `seconds`, or for whole episodes where that is None.

    It reads one column, and each data file once, when one of its episodes is first asked about.
    """

    def __init__(
        self,
        condition: Condition,
        catalogue: Catalogue,
        setting: str,
        episodes: Sequence[Episode],
        seconds: float | None,
        losses: Losses,
    ) -> None:
        self._test, self._rows = ColumnTest(condition, catalogue, setting), DataRows(catalogue)
        self._seconds, self._losses = seconds, losses
        self._outcomes: dict[int | str, Outcomes] = {}
        self._unread: defaultdict[str | None, list[Episode]] = defaultdict(list)
        for episode in episodes:
            self._unread[self._rows.files.get(episode.episode)].append(episode)
        self.unreadable: list[str] = []
        """Why episodes' rows could not be used."""

    def numbers(self, episode: Episode, answer: str) -> list[int]:
        """List the episode's back-to-back clips that have this answer."""
        for neighbour in self._unread.pop(self._rows.files.get(episode.episode), []):
            self._read(neighbour)
        if (outcomes := self._outcomes.get(episode.episode)) is None:
            return []
        spans = [range(len(outcomes))]
        if self._seconds and episode.fps:
            spans = tiles(np.arange(len(outcomes) + 1) / float(episode.fps), self._seconds)
        verdicts = (self._test.verdict(outcomes[span.start : span.stop]) for span in spans)
        return [number for number, verdict in enumerate(verdicts) if verdict is (answer == "yes")]

    def _read(self, episode: Episode) -> None:
        column = self._test.condition.column
        try:
            table = self._rows.of(episode.episode, [column])
            if column not in table.column_names:
                raise ValueError(f'its data file has no column "{column}"')
            if len(table) != episode.length:
                raise ValueError(f"it has {len(table):,} rows for {episode.length:,} frames")
            self._outcomes[episode.episode] = self._test.outcomes(table[column])
        except (FileNotFoundError, ValueError) as error:
            reason = "its data file is missing" if isinstance(error, FileNotFoundError) else str(error)
            self.unreadable.append(reason)
            self._losses.add(episode, f"its rows give no label: {reason}")
