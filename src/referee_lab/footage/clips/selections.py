"""Which clips of the footage are wanted. The Snakefile imports this, so what decodes is imported late."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from referee_lab.config import Clips
from referee_lab.footage.clips.clip import Cut
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.labels.read import Label, read_labels

if TYPE_CHECKING:
    from referee_lab.footage.clips.sampling import CutOne, Draw, Sampler


@dataclass(frozen=True)
class Fetched:
    episodes: Sequence[Episode]
    labels: Sequence[Label]


@dataclass(frozen=True)
class Batch:
    number: int
    of: int

    def share(self, count: int) -> slice:
        return slice(count * self.number // self.of, count * (self.number + 1) // self.of)

    def parts(self, sizes: Sequence[int]) -> Iterator[tuple[float, float]]:
        """From where to where, between 0 and 1, its share runs in each item: a long one is divided."""
        share = self.share(sum(sizes))
        for size, before in zip(sizes, accumulate(sizes, initial=0), strict=False):
            first, stop = (min(1, max(0, (edge - before) / size)) for edge in (share.start, share.stop))
            yield first, stop


def _place(episode: Episode) -> tuple[str, int]:
    return episode.file, episode.first_frame


class Selection(ABC):
    def expected_clips(self, clips: Clips) -> int | None:
        """How many there will be at most, if that is known before anything is read."""
        return None

    def labels(self, catalogue: Catalogue, camera: str | None, warn: Callable[[str], None]) -> list[Label]:
        """The user's labels. Where there are any, only their episodes are read."""
        return []

    @property
    def reads_every_frame(self) -> bool:
        """Whether whole files are cheaper to download than byte ranges."""
        return False

    @abstractmethod
    def cut_ahead(self, sampler: "Sampler", fetched: Fetched, batch: Batch) -> Iterator[object]:
        """Cut the batch's share of the clips that `draw` will probably want, in the order of their files."""

    @abstractmethod
    def draw(self, sampler: "Sampler", fetched: Fetched) -> Iterator[Cut]: ...


@dataclass(frozen=True)
class RandomSample(Selection):
    """`clips.count` uncropped clips, spread over the episodes."""

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.wanted

    def cut_ahead(self, sampler: "Sampler", fetched: Fetched, batch: Batch) -> Iterator[object]:
        wanted, (cut, _) = sampler.settings.wanted, self._methods(sampler)
        order = sampler.shuffled(fetched.episodes)[:wanted]
        turns = {episode: math.ceil((wanted - rank) / len(order)) for rank, episode in enumerate(order)}
        for episode in sorted(order, key=_place)[batch.share(len(order))]:
            for turn in range(turns[episode]):
                if (cuts := cut(episode, turn)) is None:
                    break
                yield cuts

    def draw(self, sampler: "Sampler", fetched: Fetched) -> Iterator[Cut]:
        return self._methods(sampler)[1](sampler.shuffled(fetched.episodes), sampler.settings.wanted)

    def _methods(self, sampler: "Sampler") -> "tuple[CutOne, Draw]":
        return sampler.tile_in_turn, sampler.uncropped


@dataclass(frozen=True)
class Constructed(RandomSample):
    """`clips.count` windows on a wrist camera's gripper or clear of it, which carry their answers."""

    def _methods(self, sampler: "Sampler") -> "tuple[CutOne, Draw]":
        return sampler.pair_in_turn, sampler.constructed


@dataclass(frozen=True)
class Labelled(Selection):
    """The clips that a label file names, or `clips.count` of them."""

    path: Path
    answers: Sequence[str]

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.count

    def labels(self, catalogue: Catalogue, camera: str | None, warn: Callable[[str], None]) -> list[Label]:
        return read_labels(self.path, catalogue, camera, self.answers, warn=warn)

    def cut_ahead(self, sampler: "Sampler", fetched: Fetched, batch: Batch) -> Iterator[object]:
        labels = sorted(sampler.chosen(fetched.labels), key=lambda x: (_place(x.episode), x.start or 0))
        return (sampler.cut_label(label, self.path) for label in labels[batch.share(len(labels))])

    def draw(self, sampler: "Sampler", fetched: Fetched) -> Iterator[Cut]:
        return sampler.labelled(sampler.chosen(fetched.labels), self.path)


@dataclass(frozen=True)
class EveryClip(Selection):
    """Back-to-back clips of every episode, or a seeded choice of `per_episode` of them."""

    per_episode: int | None = None

    @property
    def reads_every_frame(self) -> bool:
        return self.per_episode is None

    def cut_ahead(self, sampler: "Sampler", fetched: Fetched, batch: Batch) -> Iterator[object]:
        sizes = [1 if self.per_episode else sampler.cutter.work(episode) for episode in fetched.episodes]
        for episode, (first, stop) in zip(fetched.episodes, batch.parts(sizes), strict=True):
            if first < stop:
                yield from sampler.every_clip(episode, self.per_episode, (first, stop))

    def draw(self, sampler: "Sampler", fetched: Fetched) -> Iterator[Cut]:
        for episode in fetched.episodes:
            yield from sampler.every_clip(episode, self.per_episode)


@dataclass(frozen=True)
class WholeEpisodes(Selection):
    """One clip per episode, with at least two keyframes: its first frame and its last."""

    def cut_ahead(self, sampler: "Sampler", fetched: Fetched, batch: Batch) -> Iterator[object]:
        return sampler.whole(fetched.episodes[batch.share(len(fetched.episodes))])

    def draw(self, sampler: "Sampler", fetched: Fetched) -> Iterator[Cut]:
        return sampler.whole(fetched.episodes)
