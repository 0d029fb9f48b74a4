"""Which files of a folder are videos that we read, and which others look like video."""

import mimetypes
import re
from pathlib import Path

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts"),
    *(".flv", ".wmv", ".ogv", ".mxf"),
)
# Streams with no timestamps to prove a frame by, cameras' proxies and own formats, and robots' logs.
_UNREAD_SUFFIXES = (
    *(".mpg", ".mpeg", ".vob", ".m2v", ".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg", ".ivf"),
    *(".y4m", ".yuv", ".dv", ".asf", ".rm", ".rmvb", ".gif", ".qt", ".lrv", ".lrf", ".insv", ".360", ".r3d"),
    *(".braw", ".svo", ".svo2", ".vrs", ".bag", ".mcap"),
)
# How MP4 and its kin (but for their still and sound brands), Matroska, AVI, FLV and MPEG streams begin.
_SIGNATURE = re.compile(
    rb"....ftyp(?!hei|mif1|avif|crx |M4[AB] )|\x1aE\xdf\xa3|RIFF....AVI |FLV\x01|\0\0\x01\xba|(G.{187}){3}",
    re.DOTALL,
)
_SIGNATURE_BYTES = 3 * 188
_KNOWN_SUFFIXES = (*mimetypes.MimeTypes().types_map[True], ".parquet", ".jsonl", ".npy", ".npz", ".yaml")


def looks_like_video(name: str, folder: Path | None) -> bool:
    """By its suffix or, where that says nothing and the folder is on disk, by its first bytes."""
    if (lower := name.lower()).endswith(VIDEO_SUFFIXES + _UNREAD_SUFFIXES):
        return True
    if folder is None or lower.endswith(_KNOWN_SUFFIXES) or not (folder / name).is_file():
        return False
    try:
        with (folder / name).open("rb") as file:
            return bool(_SIGNATURE.match(file.read(_SIGNATURE_BYTES)))
    except PermissionError:
        return False
