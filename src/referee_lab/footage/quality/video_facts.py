"""Reads what each episode's video is like in one camera. A file is read once, and its facts are cached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from pydantic import TypeAdapter

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.quality.packet_index import PacketIndex
from referee_lab.footage.quality.row_facts import first_line
from referee_lab.footage.video.decoder import Decoder, require_usable
from referee_lab.storage.cache import PackedStore
from referee_lab.storage.files import code_digest, digest

_CODE = code_digest(Path(__file__).parent)


@dataclass(slots=True)
class VideoFacts:
    """Holds what one camera's video of one episode is like."""

    content: str = ""
    problem: str | None = None
    """Why its frames cannot all be read."""
    damaged_frame: int | None = None
    spare_frames: int = 0
    """How many more frames its own file has than the metadata gives it."""
    start: float | None = None
    """When its first frame plays. It is None where the packets were not read."""
    drift: float = 0.0
    """How far, at most, a frame plays from where the first frame and the dataset's rate put it."""
    size: tuple[int, int] | None = None
    has_sound: bool = False


_STORED = TypeAdapter(list[VideoFacts])


def video_facts(
    source: Source, views: Sequence[Episode], decoder: Decoder
) -> Iterator[tuple[Episode, VideoFacts]]:
    """Give the facts of one camera's episodes. Of a Hub file that is not on disk, only the index is read."""
    by_file = defaultdict(list)
    for view in views:
        try:
            require_usable(source, view)
            by_file[view.file].append(view)
        except UnusableEpisodeError as error:
            yield view, VideoFacts(problem=str(error))
    store = PackedStore(source.cache, "videos")
    for path, own in by_file.items():
        places, is_whole = [(view.first_frame, view.length) for view in own], bool(source.on_disk(path))
        is_plain = own[0].length is None
        key = digest(_CODE, source.content_hash(path), own[0].layout, own[0].fps, places, is_whole)
        if (stored := store.get(key)) is not None:
            found = _STORED.validate_json(stored)
        else:
            found = _read(source, own, decoder, is_whole and not is_plain)
            if not any(facts.problem for facts in found):  # A decoder that hung may not do so again.
                store.put(key, _STORED.dump_json(found))
        for view, facts in zip(own, found, strict=True):
            if source.commit or is_plain:  # On the Hub, it must be the same before and after a download.
                facts.content = digest(source.content_hash(path), view.first_frame, view.length)
            yield view, facts


def _read(source: Source, views: Sequence[Episode], decoder: Decoder, with_packets: bool) -> list[VideoFacts]:
    found, index = [], None
    for view in views:
        try:
            if index is None:
                decoder.timeline(view)  # In a process of its own, since a damaged file may hang.
                index = PacketIndex(source, view) if with_packets else None
            found.append(_of_packets(index, view) if index else VideoFacts())
        except UnusableEpisodeError as error:
            found.append(VideoFacts(problem=str(error)))
        except (ValueError, OSError, av.FFmpegError) as error:
            found.append(VideoFacts(problem=f"{view.file} cannot be read: {first_line(error)}"))
    return found


def _of_packets(index: PacketIndex, view: Episode) -> VideoFacts:
    frames = range(view.first_frame, view.first_frame + (view.length or 0))
    times, damaged = np.array(index.times(frames)), index.first_damaged(frames)
    return VideoFacts(
        content=index.content(frames),
        damaged_frame=None if damaged is None else damaged - frames.start,
        spare_frames=max(index.frames) - frames[-1] if view.layout == "video" else 0,
        start=float(times[0]),
        drift=float(np.abs(times - times[0] - np.arange(len(times)) / (view.fps or 1)).max()),
        size=index.size,
        has_sound=index.has_sound,
    )
