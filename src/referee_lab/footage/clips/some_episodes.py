"""Narrows a selection of clips to some of the episodes."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from referee_lab.config import Clips
from referee_lab.config.question import TASK_FIELD
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Cut
from referee_lab.footage.clips.selections import Batch, Listing, Selection
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.labels.read import Label

if TYPE_CHECKING:
    from referee_lab.footage.clips.cut import Cutter


@dataclass(frozen=True)
class FromSomeEpisodes(Selection):
    """Selects as another selection does, from the episodes that a subclass keeps."""

    selection: Selection

    @abstractmethod
    def kept(self, cutter: "Cutter", episodes: Sequence[Episode]) -> list[Episode]: ...

    def expected_clips(self, clips: Clips) -> int | None:
        return self.selection.expected_clips(clips)

    def check(self, catalogue: Catalogue) -> None:
        self.selection.check(catalogue)

    def labels(self, catalogue: Catalogue, camera: str | None, warn: Callable[[str], None]) -> list[Label]:
        return self.selection.labels(catalogue, camera, warn)

    def draw(self, cutter: "Cutter", listing: Listing) -> Iterator[Cut]:
        return self.selection.draw(cutter, self._narrowed(cutter, listing))

    def cut_share(self, cutter: "Cutter", listing: Listing, batch: Batch) -> Iterator[Cut]:
        return self.selection.cut_share(cutter, self._narrowed(cutter, listing), batch)

    def _narrowed(self, cutter: "Cutter", listing: Listing) -> Listing:
        episodes = self.kept(cutter, listing.episodes)
        names = {episode.episode for episode in episodes}
        return Listing(episodes, [label for label in listing.labels if label.episode.episode in names])


@dataclass(frozen=True)
class WithTask(FromSomeEpisodes):
    """Selects from the episodes that have an instruction, for a question that names it."""

    question: str

    def check(self, catalogue: Catalogue) -> None:
        if not catalogue.info:
            raise self._refusal(f"{catalogue.source.name} is a folder of plain videos, which have none")
        super().check(catalogue)

    def kept(self, cutter: "Cutter", episodes: Sequence[Episode]) -> list[Episode]:
        if not any(episode.task for episode in episodes):
            raise self._refusal("no episode of this footage has one")
        for episode in episodes:
            if not episode.task and not episode.problem:
                cutter.losses.add(episode, f'it has no instruction, which "{self.question}" names')
        return [episode for episode in episodes if episode.task]

    def _refusal(self, cause: str) -> UserError:
        return UserError(
            f'question "{self.question}": {TASK_FIELD} stands for an episode\'s instruction, but {cause}. '
            "Write the task into the question's text, or use footage that has tasks."
        )
