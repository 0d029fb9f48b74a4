"""Selects the clips that are wanted of the footage. A larger count only adds clips to the earlier ones.

The Snakefile imports this, so it imports nothing that decodes.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from referee_lab.config import Clips
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Cut
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.failures import NoGripperError, OutsideEpisodeError
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import Label, disagreement, read_labels
from referee_lab.storage.files import digest

if TYPE_CHECKING:
    from referee_lab.footage.clips.cut import Cutter

CutInTurn = Callable[[Episode, int], list[Cut] | None]
"""Gives an episode's cuts of that turn: none if they are damaged, and None once it is of no further use."""
_SURVEYED_BEFORE_REFUSING = 30
_MIN_SHARE_WITH_GRIPPER = 1 / 3
_ALTERNATIVES = (
    "Constructed labels need a wrist camera with a dark gripper fixed at its top or bottom edge. Set "
    "dataset.camera to such a camera, or set `labels` to a CSV file (the `label` target makes a page "
    "to write one), or to {model: NAME} to have a stronger model label a sample."
)


@dataclass(frozen=True)
class Listing:
    """Holds the episodes to select from, and the user's labels if there are any."""

    episodes: Sequence[Episode]
    labels: Sequence[Label]


@dataclass(frozen=True)
class Batch:
    """Names one of several jobs that each take an equal share of the cutting."""

    number: int = 0
    of: int = 1

    def of_items(self, count: int) -> slice:
        """Return its share of that many items."""
        return slice(count * self.number // self.of, count * (self.number + 1) // self.of)

    def within_items(self, sizes: Sequence[int]) -> Iterator[tuple[float, float]]:
        """Give from where to where, between 0 and 1, it runs in each item. A long item is divided."""
        share = self.of_items(sum(sizes))
        for size, before in zip(sizes, itertools.accumulate(sizes, initial=0), strict=False):
            first, stop = (min(1, max(0, (edge - before) / size)) for edge in (share.start, share.stop))
            yield first, stop


class Selection(ABC):
    """Decides which clips are cut, and in which order they are listed."""

    is_sample: ClassVar[bool] = True
    """Whether some of the footage is enough."""

    @property
    def reads_every_frame(self) -> bool:
        """Tell whether whole files are cheaper to download than byte ranges."""
        return False

    def expected_clips(self, clips: Clips) -> int | None:
        """Return how many clips there will be at most, if that is known before anything is read."""
        return None

    def check(self, catalogue: Catalogue) -> None:  # noqa: B027 - most selections suit any footage
        """Refuse footage whose metadata shows that it cannot give these clips."""

    def labels(self, catalogue: Catalogue, camera: str | None, warn: Callable[[str], None]) -> list[Label]:
        """Read the user's labels. Where there are any, only their episodes are read."""
        return []

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        """Cut the selected clips, in the order in which they are listed."""
        return self.cut_share(cutter, listing, Batch())

    @abstractmethod
    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        """Cut one job's share of the clips that `draw` will want, in the order in which they are stored."""


@dataclass(frozen=True)
class EveryClip(Selection):
    """Selects the back-to-back clips of every episode, or a seeded choice of `per_episode` of them."""

    is_sample = False
    per_episode: int | None = None

    @property
    def reads_every_frame(self) -> bool:
        return self.per_episode is None

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        sizes = [1 if self.per_episode else cutter.work(episode) for episode in listing.episodes]
        for episode, (first, stop) in zip(listing.episodes, batch.within_items(sizes), strict=True):
            if first < stop:
                numbers = sorted(cutter.tile_order(episode)[: self.per_episode])
                for number in numbers[round(first * len(numbers)) : round(stop * len(numbers))]:
                    yield from cutter.tile(episode, number) or []


@dataclass(frozen=True)
class WholeEpisodes(Selection):
    """Selects each episode as one clip."""

    is_sample = False

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        for episode in listing.episodes[batch.of_items(len(listing.episodes))]:
            yield from cutter.whole(episode) or []


@dataclass(frozen=True)
class Labelled(Selection):
    """Selects the clips that a label file names, or a seeded choice of `clips.count` of them."""

    source: Path | LabelFile
    question: QuestionId
    whole_episodes: bool = False

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.count

    def labels(self, catalogue: Catalogue, camera: str | None, warn: Callable[[str], None]) -> list[Label]:
        return read_labels(self.source, catalogue, camera, self.question, warn=warn)

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        seen: dict[str, Label] = {}
        for label in self._chosen(listing.labels, cutter.settings):
            for clip, frames in self._cut(cutter, label):
                earlier = seen.setdefault(clip.id, label)
                if earlier.answer != label.answer:
                    raise disagreement(LabelFile.of(self.source).file, earlier, label)
                if earlier is label:
                    yield replace(clip, answer=label.answer), frames

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        labels = self._chosen(listing.labels, cutter.settings)
        labels.sort(key=lambda label: (stored_at(label.episode), label.start or 0))
        for label in labels[batch.of_items(len(labels))]:
            yield from self._cut(cutter, label)

    @staticmethod
    def _chosen(labels: Iterable[Label], settings: Clips) -> list[Label]:
        def rank(label: Label) -> str:
            return digest(settings.seed, label.episode.episode, label.episode.camera, label.start, label.end)

        return sorted(labels, key=rank)[: settings.count]

    def _cut(self, cutter: "Cutter", label: Label) -> list[Cut]:
        if self.whole_episodes:
            return cutter.whole(label.episode) or []
        try:
            return cutter.between(label.episode, label.start, label.end, label.from_first_frame) or []
        except OutsideEpisodeError as error:
            raise UserError(
                f"{LabelFile.of(self.source).file}, row {label.row}: {error}. Correct start and end."
            ) from None


@dataclass(frozen=True)
class RandomSample(Selection):
    """Selects `clips.count` uncropped clips, spread evenly over the episodes."""

    whole_episodes: bool = False

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.wanted

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        turns = _in_turns(_shuffled(listing, cutter.settings), partial(self._in_turn, cutter), endless=False)
        return (cuts[0] for cuts in itertools.islice(turns, cutter.settings.wanted))

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        return _first_turns(listing, cutter.settings, partial(self._in_turn, cutter), batch)

    def _in_turn(self, cutter: "Cutter", episode: Episode, turn: int) -> list[Cut] | None:
        if self.whole_episodes:
            return None if turn else cutter.whole(episode)
        order = cutter.tile_order(episode)
        return cutter.tile(episode, order[turn]) if turn < len(order) else None


@dataclass(frozen=True)
class Constructed(Selection):
    """Selects `clips.count` windows on a wrist camera's gripper or clear of it, with their answers."""

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.wanted

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        search = _GripperSearch(cutter)
        pairs = _in_turns(_shuffled(listing, cutter.settings), search.pair_or_refuse, endless=True)
        yield from itertools.islice(_balanced(pairs), cutter.settings.wanted)
        search.refuse_if_rare(at_least=1)

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        return _first_turns(listing, cutter.settings, _GripperSearch(cutter).pair, batch)


@dataclass
class _GripperSearch:
    """Cuts pairs of constructed clips, and counts the episodes with and without a gripper."""

    cutter: "Cutter"
    found: set[int | str] = field(default_factory=set)
    missed: Counter[str] = field(default_factory=Counter)

    def pair(self, episode: Episode, turn: int) -> list[Cut] | None:
        losses = self.cutter.losses
        try:
            cuts = self.cutter.constructed(episode, turn)
        except NoGripperError as error:
            losses.add(episode, reason := str(error))
            self.missed["it is shorter than a clip" if "shorter" in reason else reason] += 1
            return None
        if cuts:
            self.found.add(episode.episode)
            losses.discard(episode)
        elif cuts is not None and episode.episode not in self.found:
            losses.add(episode, "the gripper does not stand out from the scene")
        return cuts

    def pair_or_refuse(self, episode: Episode, turn: int) -> list[Cut] | None:
        self.refuse_if_rare(at_least=_SURVEYED_BEFORE_REFUSING)
        return self.pair(episode, turn)

    def refuse_if_rare(self, at_least: int) -> None:
        """Refuse the footage if finds are few among many misses, and so more likely furniture."""
        surveyed = len(self.found) + self.missed.total()
        if surveyed >= at_least and len(self.found) < _MIN_SHARE_WITH_GRIPPER * surveyed:
            raise UserError(
                f"labels: constructed: no fixed gripper was found in {self.missed.total()} of {surveyed} "
                f"episodes, mostly because {self.missed.most_common(1)[0][0]}. {_ALTERNATIVES}"
            )


def stored_at(episode: Episode) -> tuple[str, int]:
    """Return an episode's place in the videos. Cutting in that order opens each file once."""
    return episode.file, episode.first_frame


def _shuffled(listing: Listing, settings: Clips) -> list[Episode]:
    """Order the episodes by a seeded hash, so that no one's place depends on which others exist."""
    return sorted(listing.episodes, key=lambda episode: digest(settings.seed, episode.episode))


def _in_turns(episodes: Sequence[Episode], cut: CutInTurn, endless: bool) -> Iterator[list[Cut]]:
    """Take a clip from every episode, then a second from each, and so on.

    Episodes that are `endless` never run out, so then a turn with no new clip is the last.
    """
    seen: set[str] = set()
    for turn in itertools.count():
        remaining, before = [], len(seen)
        for episode in episodes:
            if (cuts := cut(episode, turn)) is not None:
                remaining.append(episode)
            if cuts and seen.isdisjoint(ids := [clip.id for clip, _ in cuts]):
                seen.update(ids)
                yield cuts
        if not remaining or (endless and len(seen) == before):
            return
        episodes = remaining


def _first_turns(listing: Listing, settings: Clips, cut: CutInTurn, batch: Batch) -> Iterator[Cut]:
    """Cut a share of the turns that `_in_turns` takes if every one of them gives a clip."""
    order = _shuffled(listing, settings)[: settings.wanted]
    turns = {episode: math.ceil((settings.wanted - rank) / len(order)) for rank, episode in enumerate(order)}
    for episode in sorted(order, key=stored_at)[batch.of_items(len(order))]:
        for turn in range(turns[episode]):
            if (cuts := cut(episode, turn)) is None:
                break
            yield from cuts[:1]


def _balanced(pairs: Iterator[list[Cut]]) -> Iterator[Cut]:
    """Take a "yes" and a "no" from every two pairs, one from each, as close in brightness as can be."""
    for (yes_a, no_a), (yes_b, no_b) in zip(pairs, pairs, strict=False):
        yield from min(
            [(yes_a, no_b), (no_a, yes_b)], key=lambda two: abs(two[0][0].brightness - two[1][0].brightness)
        )
