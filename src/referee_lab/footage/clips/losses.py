"""Keeps account of the footage that gave no clip, and why."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TypeVar

from referee_lab.footage.clips.clip import LeftOut
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.failures import DamagedStretchError, UnusableEpisodeError
from referee_lab.storage.files import read_json, write_json

Item = TypeVar("Item")


def _whole(episode: Episode, reason: str) -> LeftOut:
    seconds = round(episode.length / episode.fps, 3) if episode.length and episode.fps else None
    return LeftOut(episode.episode, reason, seconds=seconds)


class Losses:
    """Collects the episodes and stretches that are left out."""

    def __init__(self) -> None:
        # Failures are never cached, so batch jobs hand them on: a hang need not be waited for twice.
        self._failed: dict[str, LeftOut] = {}
        self._episodes: dict[tuple[int | str, str], LeftOut] = {}
        self._stretches: dict[tuple[int | str, str], list[LeftOut]] = {}

    def add(self, episode: Episode, reason: str) -> None:
        """List a whole episode as left out."""
        self._episodes[episode.episode, episode.camera] = _whole(episode, reason)

    def discard(self, episode: Episode) -> None:
        """Take an episode off the list, since it gave a clip after all."""
        self._episodes.pop((episode.episode, episode.camera), None)

    def attempt(self, episode: Episode, what: object, cut: Callable[[], list[Item]]) -> list[Item] | None:
        """Run `cut`. Return nothing where a stretch is damaged, and None where the episode is of no use."""
        name = repr((episode.episode, episode.camera, what))
        try:
            if name not in self._failed:
                return cut()
        except UnusableEpisodeError as error:
            self._failed[name] = _whole(episode, str(error))
        except DamagedStretchError as error:
            self._failed[name] = LeftOut(episode.episode, *error.args)
        if (loss := self._failed[name]).start is None:
            self.add(episode, loss.reason)
            return None
        self._stretches.setdefault((episode.episode, episode.camera), []).append(loss)
        return []

    def hand_on(self, path: Path) -> None:
        """Store the failed attempts for the job that gathers the clips."""
        write_json(path, {name: asdict(loss) for name, loss in self._failed.items()})

    def take_over(self, path: Path) -> None:
        """Take another job's failed attempts as made."""
        self._failed |= {name: LeftOut(**loss) for name, loss in read_json(path).items()}

    def rows(self) -> list[LeftOut]:
        """List the losses. Stretches that touch are joined, so that no second is listed twice."""
        rows = list(self._episodes.values())
        for stretches in (found for key, found in self._stretches.items() if key not in self._episodes):
            joined: list[LeftOut] = []
            for stretch in sorted(stretches, key=lambda loss: loss.start or 0):
                touches = joined and (stretch.start or 0) <= (joined[-1].end or 0)
                first = joined.pop() if touches else stretch
                end = max(first.end or 0, stretch.end or 0)
                joined.append(replace(first, end=end, seconds=round(end - (first.start or 0), 3)))
            rows += joined
        return rows
