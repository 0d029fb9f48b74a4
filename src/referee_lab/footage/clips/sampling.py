"""Which clips a study gets. A larger count only adds clips: the earlier ones stay as they are."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from referee_lab.config import Clips
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Cut
from referee_lab.footage.clips.cut import Cutter, OutsideEpisodeError
from referee_lab.footage.clips.gripper import NoGripperError
from referee_lab.footage.clips.losses import Losses
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.labels.read import Label, disagreement
from referee_lab.storage.files import digest

CutOne = Callable[[Episode, int], list[Cut] | None]
Draw = Callable[[Sequence[Episode], int], Iterator[Cut]]
_SURVEYED_BEFORE_REFUSING = 30
_MIN_SHARE_WITH_GRIPPER = 1 / 3
_ALTERNATIVES = (
    "Constructed labels need a wrist camera with a dark gripper fixed at its top or bottom edge. Set "
    "dataset.camera to such a camera, or set `labels` to a CSV file (the `label` target makes a page "
    "to write one), or to {model: NAME} to have a stronger model label a sample."
)


def _in_turns(episodes: Sequence[Episode], cut: CutOne, endless: bool) -> Iterator[list[Cut]]:
    """A clip from every episode, then a second from each, and so on.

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


@dataclass
class Sampler:
    cutter: Cutter
    settings: Clips
    losses: Losses = field(default_factory=Losses)
    _with_gripper: set[int | str] = field(default_factory=set)
    _without_gripper: Counter[str] = field(default_factory=Counter)

    def shuffled(self, episodes: Iterable[Episode]) -> list[Episode]:
        """An order in which no episode's place among the others depends on which others exist."""
        return sorted(episodes, key=lambda episode: digest(self.settings.seed, episode.episode))

    def chosen(self, labels: Iterable[Label]) -> list[Label]:
        seed = self.settings.seed
        order = sorted(
            labels, key=lambda x: digest(seed, x.episode.episode, x.episode.camera, x.start, x.end)
        )
        return order[: self.settings.count]

    def _tile_order(self, episode: Episode) -> list[int]:
        return self.losses.attempt(episode, "tiles", lambda: self.cutter.tile_order(episode)) or []

    def _tile(self, episode: Episode, number: int) -> list[Cut] | None:
        return self.losses.attempt(episode, number, lambda: self.cutter.tile(episode, number))

    def tile_in_turn(self, episode: Episode, turn: int) -> list[Cut] | None:
        """No cut where this clip is damaged, and None once the episode is of no further use."""
        order = self._tile_order(episode)
        return self._tile(episode, order[turn]) if turn < len(order) else None

    def pair_in_turn(self, episode: Episode, turn: int) -> list[Cut] | None:
        try:
            return self.losses.attempt(episode, turn, lambda: self.cutter.constructed(episode, turn))
        except NoGripperError as error:
            self.losses.add(episode, reason := str(error))
            self._without_gripper["it is shorter than a clip" if "shorter" in reason else reason] += 1
            return None

    def uncropped(self, episodes: Sequence[Episode], count: int) -> Iterator[Cut]:
        turns = _in_turns(episodes, self.tile_in_turn, endless=False)
        return (cuts[0] for cuts in itertools.islice(turns, count))

    def every_clip(
        self, episode: Episode, limit: int | None, part: tuple[float, float] = (0, 1)
    ) -> Iterator[Cut]:
        """In the order in which they play, and one at a time: an episode may be hours long."""
        numbers = sorted(self._tile_order(episode)[:limit])
        first, stop = (round(share * len(numbers)) for share in part)
        for number in numbers[first:stop]:
            yield from self._tile(episode, number) or []

    def whole(self, episodes: Sequence[Episode]) -> Iterator[Cut]:
        for episode in episodes:
            yield from self.losses.attempt(episode, "whole", partial(self.cutter.whole, episode)) or []

    def constructed(self, episodes: Sequence[Episode], count: int) -> Iterator[Cut]:
        yield from itertools.islice(self._balanced(episodes), count)
        self._refuse_without_gripper(at_least=1)

    def _balanced(self, episodes: Sequence[Episode]) -> Iterator[Cut]:
        """Of every two clips, one is "yes". It goes to the one that brings their brightness closer."""
        options = _in_turns(episodes, self._construct, endless=True)
        for (yes_a, no_a), (yes_b, no_b) in zip(options, options, strict=False):
            yield from min(
                [(yes_a, no_b), (no_a, yes_b)], key=lambda p: abs(p[0][0].brightness - p[1][0].brightness)
            )

    def _construct(self, episode: Episode, turn: int) -> list[Cut] | None:
        self._refuse_without_gripper(at_least=_SURVEYED_BEFORE_REFUSING)
        cuts = self.pair_in_turn(episode, turn)
        if cuts:
            self._with_gripper.add(episode.episode)
            self.losses.discard(episode)
        elif cuts is not None and episode.episode not in self._with_gripper:
            self.losses.add(episode, "the gripper does not stand out from the scene")
        return cuts

    def _refuse_without_gripper(self, at_least: int) -> None:
        """A few finds among many misses are more likely furniture than a gripper."""
        found = len(self._with_gripper)
        surveyed = found + self._without_gripper.total()
        if surveyed >= at_least and found < _MIN_SHARE_WITH_GRIPPER * surveyed:
            raise UserError(
                f"labels: constructed: no fixed gripper was found in {surveyed - found} of {surveyed} "
                f"episodes, mostly because {self._without_gripper.most_common(1)[0][0]}. {_ALTERNATIVES}"
            )

    def cut_label(self, label: Label, path: Path) -> list[Cut] | None:
        try:
            cut = partial(self.cutter.between, label.episode, label.start, label.end)
            return self.losses.attempt(label.episode, label.row, cut)
        except OutsideEpisodeError as error:
            raise UserError(f"{path}, row {label.row}: {error}. Correct start and end.") from None

    def labelled(self, labels: Iterable[Label], path: Path) -> Iterator[Cut]:
        seen: dict[str, Label] = {}
        for label in labels:
            for clip, frames in self.cut_label(label, path) or []:
                earlier = seen.setdefault(clip.id, label)
                if earlier.answer != label.answer:
                    raise disagreement(path, earlier, label)
                if earlier is label:
                    yield replace(clip, answer=label.answer), frames
