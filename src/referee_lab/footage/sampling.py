"""Which clips a study gets. A larger count only adds clips: the earlier ones stay as they are."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from referee_lab.config import Clips
from referee_lab.errors import UserError
from referee_lab.files import digest
from referee_lab.footage.clips import Cut, LeftOut
from referee_lab.footage.cutting import Cutter, OutsideEpisodeError
from referee_lab.footage.decoder import UnusableEpisodeError
from referee_lab.footage.episodes import Episode
from referee_lab.footage.gripper import NoGripperError
from referee_lab.footage.labels import Label, disagreement

log = logging.getLogger(__name__)
CutOne = Callable[[Episode, int], list[Cut]]
_SURVEYED_BEFORE_REFUSING = 30
_MIN_SHARE_WITH_GRIPPER = 1 / 3
ALTERNATIVES = (
    "Constructed labels need a wrist camera with a dark gripper fixed at its top or bottom edge. Set "
    "dataset.camera to such a camera, or set `labels` to a CSV file (the `label` target makes a page "
    "to write one), or to {model: NAME} to have a stronger model label a sample."
)


def shuffled(episodes: Iterable[Episode], seed: int) -> list[Episode]:
    """An order in which no episode's place among the others depends on which others exist."""
    return sorted(episodes, key=lambda episode: digest(seed, episode.episode))


def chosen_labels(labels: Iterable[Label], count: int | None, seed: int) -> list[Label]:
    order = sorted(labels, key=lambda x: digest(seed, x.episode.episode, x.episode.camera, x.start, x.end))
    return order[:count]


@dataclass
class Sampler:
    cutter: Cutter
    settings: Clips = field(default_factory=Clips)
    undecodable: dict[str, str] = field(default_factory=dict)
    """Failures by `attempt_name`. They are never cached, so batch jobs hand them on."""
    left_out: dict[tuple[int | str, str], str] = field(default_factory=dict)
    _with_gripper: set[int | str] = field(default_factory=set)
    _without_gripper: Counter[str] = field(default_factory=Counter)

    def shuffled(self, episodes: Iterable[Episode]) -> list[Episode]:
        return shuffled(episodes, self.settings.seed)

    def chosen(self, labels: Iterable[Label]) -> list[Label]:
        return chosen_labels(labels, self.settings.count, self.settings.seed)

    def left_out_rows(self) -> list[LeftOut]:
        return [LeftOut(episode, reason) for (episode, _), reason in self.left_out.items()]

    def attempt(self, episode: Episode, turn: int, cut: CutOne) -> list[Cut] | None:
        """None if the episode is of no further use."""
        name = repr((episode.episode, episode.camera, turn))
        try:
            if name in self.undecodable:
                raise UnusableEpisodeError(self.undecodable[name])
            return cut(episode, turn)
        except UnusableEpisodeError as error:
            reason = self.undecodable[name] = str(error)
        except NoGripperError as error:
            reason = str(error)
            self._without_gripper["it is shorter than a clip" if "shorter" in reason else reason] += 1
        self.left_out[episode.episode, episode.camera] = reason
        return None

    def _in_turns(self, episodes: Sequence[Episode], cut: CutOne, retry_empty: bool) -> Iterator[list[Cut]]:
        """A clip from every episode, then a second from each, and so on, while there are new ones."""
        seen: set[str] = set()
        for turn in itertools.count():
            remaining, before = [], len(seen)
            for episode in episodes:
                cuts = self.attempt(episode, turn, cut)
                if cuts or (retry_empty and cuts is not None):
                    remaining.append(episode)
                if cuts and seen.isdisjoint(ids := [clip.id for clip, _ in cuts]):
                    seen.update(ids)
                    yield cuts
            if len(seen) == before:
                return
            episodes = remaining

    def uncropped(self, episodes: Sequence[Episode], count: int) -> Iterator[Cut]:
        turns = self._in_turns(episodes, self.cutter.tile, retry_empty=False)
        return (cuts[0] for cuts in itertools.islice(turns, count))

    def every_clip(self, episodes: Sequence[Episode], per_episode: int | None) -> Iterator[Cut]:
        """In the order in which they play, and one at a time: an episode may be hours long."""
        for episode in episodes:
            if not (first := self.attempt(episode, 0, self.cutter.tile)):
                continue
            for turn in self.cutter.turns_by_time(episode, first[0][0].episode_clips, per_episode):
                if not (cuts := self.attempt(episode, turn, self.cutter.tile) if turn else first):
                    break
                yield from cuts

    def whole(self, episodes: Sequence[Episode]) -> Iterator[Cut]:
        for episode in episodes:
            yield from self.attempt(episode, 0, lambda episode, _: self.cutter.whole(episode)) or []

    def constructed(self, episodes: Sequence[Episode], count: int) -> Iterator[Cut]:
        yield from itertools.islice(self._balanced(episodes), count)
        self._refuse_without_gripper(at_least=1)

    def _balanced(self, episodes: Sequence[Episode]) -> Iterator[Cut]:
        """Of every two clips, one is "yes". It goes to the one that brings their brightness closer."""
        options = self._in_turns(episodes, self._construct, retry_empty=True)
        for (yes_a, no_a), (yes_b, no_b) in zip(options, options, strict=False):
            yield from min(
                [(yes_a, no_b), (no_a, yes_b)], key=lambda p: abs(p[0][0].brightness - p[1][0].brightness)
            )

    def _construct(self, episode: Episode, turn: int) -> list[Cut]:
        self._refuse_without_gripper(at_least=_SURVEYED_BEFORE_REFUSING)
        cuts = self.cutter.constructed(episode, turn)
        if cuts:
            self._with_gripper.add(episode.episode)
            self.left_out.pop((episode.episode, episode.camera), None)
        elif episode.episode not in self._with_gripper:
            self.left_out[episode.episode, episode.camera] = "the gripper does not stand out from the scene"
        return cuts

    def _refuse_without_gripper(self, at_least: int) -> None:
        """A few finds among many misses are more likely furniture than a gripper."""
        found = len(self._with_gripper)
        surveyed = found + self._without_gripper.total()
        if surveyed >= at_least and found < _MIN_SHARE_WITH_GRIPPER * surveyed:
            raise UserError(
                f"labels: constructed: no fixed gripper was found in {surveyed - found} of {surveyed} "
                f"episodes, mostly because {self._without_gripper.most_common(1)[0][0]}. {ALTERNATIVES}"
            )

    def cut_label(self, label: Label, path: Path) -> list[Cut] | None:
        try:
            return self.attempt(
                label.episode,
                label.row,
                lambda episode, _: self.cutter.between(episode, label.start, label.end),
            )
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
