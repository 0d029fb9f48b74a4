"""Opens a video file safely, and counts its frames."""

from typing import BinaryIO

import av

# Any other format could be a playlist that is named like a video, and would be followed.
_FORMATS = "mov,matroska,avi,mpegts,flv,asf,ogg,mxf"


def open_container(file: BinaryIO) -> av.container.InputContainer:
    """Open a video for reading. A file object keeps FFmpeg from taking "10:15.mp4" for a protocol."""
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    return av.open(file, "r", container_options=options, metadata_errors="ignore")


def count_frames(file: BinaryIO) -> int:
    """Count a LeRobot video's frames by its header or, where that has no count, by its packets."""
    try:
        with open_container(file) as container:
            stream = container.streams.video[0]
            return stream.frames or sum(1 for packet in container.demux(stream) if packet.size)
    except av.FFmpegError as error:
        raise ValueError(f"a video cannot be opened: {error.strerror}") from None
