"""Lists the frames of a LeRobot video by reading its packets, with no decoding."""

import hashlib
import zlib
from bisect import bisect_right
from collections.abc import Iterator

import numpy as np

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.datasets.sources import Source
from referee_lab.footage.video.seek import Packet, VideoFile

# A crash or a failing disk leaves zeros, with which no packet of these codecs begins or ends.
_ZEROS, _CODECS_WITHOUT_ZEROS = bytes(16), ("h264", "hevc", "av1")


class PacketIndex:
    """Lists the number of the frame in each of a file's packets, in the order of decoding.

    Args:
        view: Any episode of the file.
    """

    def __init__(self, source: Source, view: Episode) -> None:
        stamps, self._checksums = [], []
        self._syncs: list[int] = []
        self._damaged: set[int] = set()
        self.fresh_starts: set[int] = set()
        """The packets past which nothing refers back."""
        with source.open(view.file) as file:
            video = VideoFile(lambda: file)
            if video.counts_frames:
                raise ValueError("it has no timestamps for its frames. Convert it to MP4")
            for place, packet in enumerate(stamped_packets(video)):
                stamps.append(packet.pts or 0)
                self._checksums.append(zlib.crc32(data := bytes(packet)))
                is_zeroed = data.startswith(_ZEROS) or data.endswith(_ZEROS)
                if packet.is_corrupt or (is_zeroed and video.codec in _CODECS_WITHOUT_ZEROS):
                    self._damaged.add(place)
                if packet.is_keyframe:
                    self._syncs.append(place)
                    if video.starts_afresh(packet):
                        self.fresh_starts.add(place)
            self.has_sound = bool(video.container.streams.audio)
            self.size = video.stream.width, video.stream.height
            start, frames_a_tick = video.stream.start_time or 0, video.tick * float(view.fps or 0)
        if view.layout == "shard":
            self.frames = [round((stamp - start) * frames_a_tick) for stamp in stamps]
        else:
            hidden = sum(stamp < start for stamp in stamps)
            ranks = {stamp: rank - hidden for rank, stamp in enumerate(sorted(stamps))}
            self.frames = [ranks[stamp] for stamp in stamps]
        self._seconds = np.array(stamps) * video.tick
        self._sync_frames = [self.frames[place] for place in self._syncs]

    def packets_for(self, frames: range) -> range:
        """Find the packets that hold these frames, and leave no gap in the frames around them."""
        if (sync := bisect_right(self._sync_frames, frames.start) - 1) >= 0:
            start, first, last, count = self._syncs[sync], self._sync_frames[sync], 0, 0
            for place in range(start, len(self.frames)):
                if self.frames[place] >= first:
                    last, count = max(last, self.frames[place]), count + 1
                # An open GOP's first frames follow its sync frame, and a joined piece needs them.
                has_more = place + 1 < len(self.frames) and self.frames[place + 1] < last
                if last >= frames[-1] and count == last + 1 - first and not has_more:
                    return range(start, place + 1)
        raise ValueError(f"frames are missing between {frames.start} and {frames[-1]}")

    def first_damaged(self, frames: range) -> int | None:
        """Return the first of these frames that a damaged packet costs, if one does."""
        if not self._damaged:
            return None
        lost = [self.frames[place] for place in self.packets_for(frames) if place in self._damaged]
        return min(max(min(lost), frames.start), frames[-1]) if lost else None

    def content(self, frames: range) -> str:
        """Hash these frames' packets, which stay the same in whatever file they are copied to."""
        checksums = [self._checksums[place] for place in self._places(frames)]
        return hashlib.sha256(np.array(checksums, "<u4").tobytes()).hexdigest()

    def times(self, frames: range) -> list[float]:
        """Return when these frames play, in seconds on the file's own clock."""
        return sorted(self._seconds[self._places(frames)].tolist())

    def _places(self, frames: range) -> list[int]:
        return [place for place in self.packets_for(frames) if self.frames[place] in frames]


def stamped_packets(video: VideoFile) -> Iterator[Packet]:
    """Read the packets that hold a frame, from the file's start."""
    packets = video.container.demux(video.stream)
    return (packet for packet in packets if packet.size and packet.pts is not None)
