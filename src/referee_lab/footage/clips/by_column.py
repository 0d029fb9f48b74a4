"""Selects clips whose true answer is in the dataset's own rows, such as a gripper's sensor.

The Snakefile imports this, so what reads tables is imported late.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from referee_lab.config import Clips, Condition, Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Cut
from referee_lab.footage.clips.selections import Batch, Listing, Selection, stored_at
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import open_source
from referee_lab.storage.files import digest

if TYPE_CHECKING:
    from referee_lab.footage.clips.column_labels import ColumnLabels
    from referee_lab.footage.clips.cut import Cutter

Item = TypeVar("Item")
Place = tuple[Episode, int]
"""An episode, and the number of one of its back-to-back clips."""


@dataclass(frozen=True)
class ByColumn(Selection):
    """Selects "yes" and "no" clips in turn, each spread over the episodes, for as long as both last."""

    condition: Condition
    whole_episodes: bool
    setting: str
    """How a refusal names the condition."""
    dataset: Dataset = field(compare=False)
    cache: Path = field(compare=False)

    def expected_clips(self, clips: Clips) -> int | None:
        return clips.wanted

    def check(self, catalogue: Catalogue) -> None:
        from referee_lab.footage.conditions import ColumnTest

        ColumnTest(self.condition, catalogue, self.setting)

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        places = self._places(cutter, listing)
        cuts = [self._answered(cutter, its, answer) for answer, its in places.items()]
        return itertools.islice(_alternating(*cuts), cutter.settings.wanted)

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        wanted = itertools.islice(
            _alternating(*self._places(cutter, listing).values()), cutter.settings.wanted
        )
        places = sorted(wanted, key=lambda place: (stored_at(place[0]), place[1]))
        for place in places[batch.of_items(len(places))]:
            yield from self._cut(cutter, *place)

    def _places(self, cutter: "Cutter", listing: Listing) -> dict[str, Iterator[Place]]:
        """Give each answer's clips in the order of the sample. Rows are read only as that gets to them."""
        from referee_lab.footage.clips.column_labels import ColumnLabels

        episodes = [episode for episode in listing.episodes if not episode.problem]
        catalogue = Catalogue.open(open_source(self.dataset, self.cache))
        seconds = None if self.whole_episodes else cutter.settings.seconds
        labels = ColumnLabels(self.condition, catalogue, self.setting, episodes, seconds, cutter.losses)
        places = {
            answer: _in_turns(labels, episodes, answer, cutter.settings.seed) for answer in ("yes", "no")
        }
        firsts = {answer: next(its, None) for answer, its in places.items()}
        if None in firsts.values():
            raise self._one_sided([answer for answer, first in firsts.items() if first], labels.unreadable)
        return {answer: itertools.chain([first], places[answer]) for answer, first in firsts.items() if first}

    def _one_sided(self, found: list[str], unreadable: list[str]) -> UserError:
        unit = "episode" if self.whole_episodes else "clip"
        if not found and unreadable:
            return UserError(
                f"{self.setting}: the rows cannot be read: {unreadable[0]}. Restore the dataset."
            )
        if found == ["yes"]:
            cause = f'every {unit} with a clear answer meets "{self.condition.describe()}"'
        else:
            cause = f'no {unit} meets "{self.condition.describe()}"'
        lasting = "" if self.condition.any_row else ", or add `any_row: true` if one row is enough"
        return UserError(
            f"{self.setting}: {cause}, so there is nothing to tell apart. Change the threshold or the "
            f"margin, use more footage{lasting}."
        )

    def _answered(self, cutter: "Cutter", places: Iterator[Place], answer: str) -> Iterator[Cut]:
        for place in places:
            yield from ((replace(clip, answer=answer), frames) for clip, frames in self._cut(cutter, *place))

    def _cut(self, cutter: "Cutter", episode: Episode, number: int) -> list[Cut]:
        return (cutter.whole(episode) if self.whole_episodes else cutter.tile(episode, number)) or []


def _in_turns(labels: "ColumnLabels", episodes: list[Episode], answer: str, seed: int) -> Iterator[Place]:
    """Take a clip with this answer from every episode that has one, then a second, and so on."""
    # Each answer has its own order, so that the two draw on different episodes where there are many.
    waiting = (
        (episode, sorted(labels.numbers(episode, answer), key=lambda n: digest(seed, episode.episode, n)))
        for episode in sorted(episodes, key=lambda episode: digest(seed, answer, episode.episode))
    )
    remaining = []
    for episode, numbers in waiting:
        if numbers:
            yield episode, numbers.pop()
            remaining.append((episode, numbers))
    while remaining := [(episode, numbers) for episode, numbers in remaining if numbers]:
        yield from ((episode, numbers.pop()) for episode, numbers in remaining)


def _alternating(*streams: Iterator[Item]) -> Iterator[Item]:
    """Take from each in turn, and go on with the others once one has ended."""
    while streams:
        for stream in streams:
            if (item := next(stream, None)) is None:
                streams = tuple(other for other in streams if other is not stream)
            else:
                yield item
