"""What the promise must allow for in how a study's clips came to be labelled."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from referee_lab.config.label_file import LabelFile
from referee_lab.footage.clips.clip import Clip
from referee_lab.storage.tables import NoHeaderError, read_table

_A_FRAME = 0.05


@dataclass(frozen=True)
class Labelling:
    """Where a study's labels come from, and what was left without one."""

    source: str
    skipped: Sequence[int | str] = ()
    """The episode of each sampled clip that got no label."""
    unlike_routed: int = 0
    """How many labelled clips are of a length that `route` does not cut."""
    hides_skips: bool = False
    """Whether clips may have been skipped without a trace."""

    @property
    def is_our_sample(self) -> bool:
        """Ours takes episodes evenly. A user's file may have taken clips evenly instead."""
        return not self.source.startswith("file:")


def rows_without_answer(labels: LabelFile) -> list[int | str] | None:
    """Return the episode of each row that gives no answer. A labelling program's export does not tell."""
    no_answer = {"", *(label for label, answer in (labels.answers or {}).items() if answer is None)}
    try:
        rows = read_table(labels.file, ["episode", "answer"], [])
    except NoHeaderError:
        return None
    return [
        row["episode"]
        for row in rows
        if row["episode"] and " ".join(row["answer"].lower().split()) in no_answer
    ]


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
