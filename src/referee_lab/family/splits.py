"""The dev and train splits: which side an episode is on, and keeping dev's footage out of train."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from referee_lab.config import DEV, TRAIN
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.clips.some_episodes import FromSomeEpisodes
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.storage.files import digest

if TYPE_CHECKING:
    from referee_lab.footage.clips.cut import Cutter

_HEX_DIGITS = 12


def split_of(episode: int | str, train_share: float) -> str:
    """Return an episode's split, by a hash of its name, so that more footage moves none."""
    place = int(digest("split", str(episode))[:_HEX_DIGITS], 16) / 16**_HEX_DIGITS
    return TRAIN if place < train_share else DEV


@dataclass(frozen=True)
class OneSplit(FromSomeEpisodes):
    """Selects from the episodes that their names' hash puts in one split."""

    train_share: float
    split: str

    def kept(self, cutter: "Cutter", episodes: Sequence[Episode]) -> list[Episode]:
        splits = [split_of(episode.episode, self.train_share) for episode in episodes]
        if missing := {DEV, TRAIN} - set(splits):
            raise UserError(
                f"train: of the footage's episodes ({len(splits):,}), none falls to {min(missing)}. Add "
                "episodes, change train.share, or give train other footage under train.dataset."
            )
        return [episode for episode, split in zip(episodes, splits, strict=True) if split == self.split]


@dataclass(frozen=True)
class OutsideDev(FromSomeEpisodes):
    """Selects training clips from the episodes that gave no scored clip."""

    dev_episodes: frozenset[int | str]

    def kept(self, cutter: "Cutter", episodes: Sequence[Episode]) -> list[Episode]:
        if not (unused := [episode for episode in episodes if episode.episode not in self.dev_episodes]):
            raise UserError(
                f"train.keep_dev: the scored clips come from all {len(episodes):,} episodes, so none is left "
                "to train on. Add episodes, give train other footage under train.dataset, or remove keep_dev."
            )
        return unused


class ClipSource(NamedTuple):
    """Where a clip comes from, as its manifest row says."""

    dataset: str
    episode: int | str
    camera: str
    revision: str


class HeldEpisodes:
    """The episodes of one split, for asking whether another split's clip comes from one of them."""

    def __init__(self, origins: Iterable[ClipSource]) -> None:
        self._views: dict[tuple[str, int | str], set[ClipSource]] = {}
        for origin in origins:
            self._views.setdefault(origin[:2], set()).add(origin)

    def __contains__(self, origin: ClipSource) -> bool:
        """Tell whether this episode is held. Another folder's video of the same name is not."""
        views = self._views.get(origin[:2], ())
        return any(view.camera != origin.camera or view.revision == origin.revision for view in views)


@dataclass(frozen=True)
class SplitFootage:
    """A split's clips, with what tells where each one lies."""

    clips: Iterable[Clip]
    episodes: Collection[Episode]
    dataset: str
    revision: str | None

    def origin(self, clip: Clip) -> ClipSource:
        return ClipSource(
            self.dataset, clip.episode, clip.camera, self.revision or f"sha256:{clip.source_hash}"
        )

    def first_frames(self) -> Mapping[tuple[int | str, str], int]:
        return {(episode.episode, episode.camera): episode.first_frame for episode in self.episodes}


def without_devs_footage(train: SplitFootage, dev: SplitFootage) -> Iterator[Clip]:
    """Yield the training clips that share no episode, no copy of a video and no frame with dev."""
    origins, videos, frames, first_frames = (
        set[ClipSource](),
        set[tuple[str, int]](),
        set[str](),
        dev.first_frames(),
    )
    for clip in dev.clips:
        origins.add(dev.origin(clip))
        videos.add((clip.source_hash, first_frames[clip.episode, clip.camera]))
        frames.update(clip.sha256)
    episodes, first_frames = HeldEpisodes(origins), train.first_frames()
    for clip in train.clips:
        is_a_copy = (clip.source_hash, first_frames[clip.episode, clip.camera]) in videos
        if not is_a_copy and train.origin(clip) not in episodes and frames.isdisjoint(clip.sha256):
            yield clip


def require_two_classes(clips: Iterable[Clip]) -> None:
    """Refuse training clips from which nothing could be learned. Those with no answer yet may differ."""
    answers = {clip.answer for clip in clips}
    if not answers:
        raise UserError("train: every clip repeats footage of dev. Give train.dataset other episodes.")
    if len(answers) == 1 and None not in answers:
        raise UserError(
            f'train: every clip is labelled "{answers.pop()}", so there is nothing to learn. '
            "Add clips that have another answer, or raise train.count."
        )
