"""What the promise must allow for in how a study's clips came to be labelled."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from referee_lab.footage.clips.clip import Clip
from referee_lab.storage.tables import read_table

_A_FRAME = 0.05


@dataclass(frozen=True)
class Labelling:
    source: str
    skipped: Sequence[int | str] = ()
    """The episode of each sampled clip that got no label."""
    unlike_routed: int = 0
    """How many labelled clips are of a length that `route` does not cut."""

    @property
    def is_our_sample(self) -> bool:
        """Ours takes episodes evenly. A user's file may have taken clips evenly instead."""
        return not self.source.startswith("file:")


def rows_without_answer(label_file: Path) -> list[int | str]:
    rows = read_table(label_file, ["episode", "answer"], [])
    return [row["episode"] for row in rows if row["episode"] and not row["answer"]]


def is_like_a_routed_clip(clip: Clip, seconds: float) -> bool:
    """Tell whether `route` could have cut a clip of this length.

    An episode's last clip runs from half a clip to one and a half, and a short episode is one clip.
    """
    lengths = seconds, clip.episode_seconds / clip.episode_clips
    return min(lengths) / 2 - _A_FRAME <= clip.end - clip.start <= max(1.5 * seconds, lengths[1]) + _A_FRAME


def merge_copies(clips: Sequence[Clip]) -> list[int | str]:
    """Return each clip's episode, with one name for all that copy a file or share a clip's frames."""
    names = sorted({clip.episode for clip in clips}, key=str)
    places = {name: place for place, name in enumerate(names)}
    alike: dict[Hashable, dict[Hashable, int]] = defaultdict(dict)
    for clip in clips:
        # By file name, since the episodes of one shard share its hash.
        alike[clip.source_hash, clip.episode_seconds][clip.source_file] = places[clip.episode]
        alike[tuple(clip.sha256)][clip.episode] = places[clip.episode]
    links = np.array([(min(same.values()), place) for same in alike.values() for place in same.values()])
    graph = scipy.sparse.coo_array((np.ones(len(links)), links.T), shape=(len(names), len(names)))
    families = scipy.sparse.csgraph.connected_components(graph, directed=False)[1]
    first = np.unique(families, return_index=True)[1]
    return [names[first[families[places[clip.episode]]]] for clip in clips]
