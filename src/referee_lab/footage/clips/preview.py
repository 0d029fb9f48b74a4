"""Encodes a clip as a small video that a browser plays, whatever it was recorded as and wherever it lies."""

import io
import threading
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Literal, Self

import av
import numpy as np

from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import Clip
from referee_lab.footage.clips.keyframes import keyframe_image
from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.timeline import frames_between, spread

# Some builds of Chromium and Firefox lack H.264, and older iPhones lack WebM.
Container = Literal["webm", "mp4"]
MEDIA_TYPES: dict[Container, str] = {"webm": "video/webm", "mp4": "video/mp4"}
MAX_SIDE = 640
_FRAME_RATE = 15
_MAX_FRAMES = 450
_ENCODERS = {
    "webm": ("libvpx", {"deadline": "realtime", "cpu-used": "8", "crf": "12", "b": "1500k", "g": "30"}),
    "mp4": ("libx264", {"preset": "ultrafast", "tune": "zerolatency", "crf": "21", "g": "30"}),
}
_MILLISECOND = Fraction(1, 1000)
_SAME_BYTES_EACH_TIME = {"fflags": "+bitexact"}  # Else WebM gets a random id, and reports hold these videos.


class Player:
    """Encodes clips for the labelling app. It keeps one decoder process, and threads may share it."""

    def __init__(self, dataset: Dataset, cache_folder: Path) -> None:
        self._source = source = open_source(dataset, cache_folder)
        self._decoder = Decoder(source, "pyav", dataset.decode_timeout)
        self._episodes = cache(lambda camera: {e.episode: e for e in Catalogue.open(source).episodes(camera)})
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._decoder.close()

    def video(self, clip: Clip, container: Container = "webm") -> bytes:
        """Encode the clip's span and crop, at its own speed. A long one keeps fewer frames a second."""
        with self._lock:
            episode, file = self._episodes(clip.camera).get(clip.episode), clip.source_file
            if (
                not episode
                or not self._source.exists(file)
                or self._source.content_hash(file) != clip.source_hash
            ):
                raise UserError(f"{file} has changed since its clips were cut. Run the same target again.")
            try:
                return self._encoded(episode, clip, container)
            except UnusableEpisodeError as error:
                raise UserError(f"{error}. Go by the clip's keyframes.") from None

    def _encoded(self, episode: Episode, clip: Clip, container: Container) -> bytes:
        times = self._decoder.timeline(episode).times
        span = frames_between(times, clip.start - clip.lead_in, clip.end - clip.lead_in)
        indices = spread(span, min(_MAX_FRAMES, max(2, round((clip.end - clip.start) * _FRAME_RATE))))
        stamps = np.rint(1000 * (times[[*indices, span.stop]] - times[span.start])).astype(int).tolist()
        codec, options = _ENCODERS[container]
        with av.open(file := io.BytesIO(), "w", container, options=_SAME_BYTES_EACH_TIME) as output:
            stream = output.add_stream(codec, _FRAME_RATE, options)
            assert isinstance(stream, av.VideoStream)
            stream.codec_context.time_base, stream.codec_context.thread_count = _MILLISECOND, 1
            for place, index in enumerate(indices):
                [pixels] = self._decoder.frames(episode, [index], None if clip.crop else MAX_SIDE)
                frame = av.VideoFrame.from_image(keyframe_image(pixels, clip.crop, MAX_SIDE))
                if place == 0:
                    stream.width, stream.height = frame.width, frame.height
                if place == 0 and container == "mp4":  # H.264 takes even sizes only.
                    stream.width, stream.height = (
                        frame.width + frame.width % 2,
                        frame.height + frame.height % 2,
                    )
                frame.pts, frame.time_base = stamps[place], _MILLISECOND
                for packet in stream.encode(frame):
                    packet.duration = stamps[place + 1] - stamps[place]
                    output.mux(packet)
            output.mux(stream.encode())
        return file.getvalue()
