"""Sorts a folder's files into videos that we read, others that look like video, and clutter."""

import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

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
# Where systems, network drives and editors keep deleted files, snapshots and previews. In lower case.
_SYSTEM_FOLDERS = {
    *("$recycle.bin", "recycler", "recycled", "system volume information", "found.000", "lost+found"),
    *("lost.dir", "__macosx", "network trash folder", "@eadir", "#recycle", "#snapshot", "~snapshot"),
    *("@recycle", "@recently-snapshot", "@__thumb", "@transcode", "adobe premiere pro video previews"),
}
# The path of a camera's small copy, and that of its recording without the suffix. In lower case.
_PROXIES = [
    (re.compile(r"(.*/)?gl(\w{6})\.lrv"), [r"\1gx\2", r"\1gh\2", r"\1gs\2"]),  # GoPro
    (re.compile(r"(.*/)?lrv_(\d+_\d+)_\d\d_(\d+)\.\w+"), [r"\1vid_\2_00_\3"]),  # Insta360
    (re.compile(r"(.*)\.lr[vf]"), [r"\1"]),  # DJI, and older GoPros
    (re.compile(r"(.*/)?sub/(.+)s03\.mp4"), [r"\1clip/\2"]),  # Sony
    (re.compile(r"(.*/)?prox(?:y|ies)/([^/]+?)(?:_proxy)?\.\w+"), [r"\1\2"]),  # Blackmagic, and editors
]


def looks_like_video(name: str, folder: Path | None) -> bool:
    """Tell by its suffix or, where that says nothing and the folder is on disk, by its first bytes."""
    if (lower := name.lower()).endswith(VIDEO_SUFFIXES + _UNREAD_SUFFIXES):
        return True
    if folder is None or lower.endswith(_KNOWN_SUFFIXES) or not (folder / name).is_file():
        return False
    try:
        with (folder / name).open("rb") as file:
            return bool(_SIGNATURE.match(file.read(_SIGNATURE_BYTES)))
    except PermissionError:
        return False


def clutter(videos: Sequence[str]) -> list[str]:
    """Pick out the files that lie in a system's folder, or are a small copy of another in the list."""
    by_stem: dict[str, set[str]] = {}
    for name in videos:
        by_stem.setdefault(name.lower().removesuffix(PurePosixPath(name.lower()).suffix), set()).add(name)

    def is_proxy(name: str) -> bool:
        return any(
            by_stem.get(match.expand(original), set()) - {name}
            for pattern, originals in _PROXIES
            if (match := pattern.fullmatch(name.lower()))
            for original in originals
        )

    return [name for name in videos if _SYSTEM_FOLDERS & {*name.lower().split("/")[:-1]} or is_proxy(name)]
