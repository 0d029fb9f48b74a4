"""Real videos whose every frame shows its own number, and LeRobot datasets made of them."""

import json
import struct
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CAMERA = "observation.images.cam"
BITS = 12


def numbered(number, width=192, height=96):
    bits = (number >> np.arange(BITS)) & 1
    return np.broadcast_to(
        np.repeat(30 + 190 * bits, width // BITS)[None, :, None], (height, width, 3)
    ).astype(np.uint8)


def number_on(frame):
    row = np.asarray(frame)[len(np.asarray(frame)) // 2, :, 1]
    return int(
        ((row[((np.arange(BITS) + 0.5) * len(row) / BITS).astype(int)] > 128) << np.arange(BITS)).sum()
    )


def number_in_grid(picture):
    """Read the number that a frame of the reported faults spells as 4x4 bits."""
    grid = np.asarray(picture.convert("L").resize((4, 4), Image.Resampling.BOX))
    return int(((grid.ravel() > 128) << np.arange(16)).sum())


def write_video(path, frames, codec="libx264", fps=10, milliseconds=None, context=(), muxer=None, **options):
    """`context` sets the encoder's attributes, and `muxer` the container's options."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if codec == "libx265":
        options["x265-params"] = "log-level=none:pools=none:" + options.get("x265-params", "")
    with av.open(str(path.resolve()), "w", options=muxer) as container:
        stream = container.add_stream(codec, rate=fps, options={name: str(v) for name, v in options.items()})
        stream.height, stream.width = frames[0].shape[:2]
        for name, value in dict(context).items():
            setattr(stream.codec_context, name, value)
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for place, pixels in enumerate(frames):
            form = "rgb24" if pixels.dtype == np.uint8 else "rgb48le"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format=form)
            frame = frame.reformat(format=stream.pix_fmt, dst_colorspace=dict(context).get("colorspace"))
            if milliseconds is not None:
                frame.pts, frame.time_base = milliseconds[place], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered(path, count, codec="libx264", **options):
    return write_video(path, [numbered(n) for n in range(count)], codec, **options)


def set_display_matrix(path, a, b, c, d):
    """Written into an MP4's track header, where it follows 40 bytes of other fields."""
    data = bytearray(path.read_bytes())
    place = data.rindex(b"tkhd") + 44
    data[place : place + 20] = struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16)
    path.write_bytes(data)


def cut_out(path, kept, fps=10):
    """Make a QuickTime file play only those (first, stop) frames, by its edit list. `moov` must come last."""
    data = bytearray(path.read_bytes())
    movie_rate, track_rate = (
        struct.unpack_from(">I", data, data.rindex(box) + 16)[0] for box in (b"mvhd", b"mdhd")
    )
    place = data.rindex(b"elst")
    delay = struct.unpack_from(">i", data, place + 16)[0]
    entries = b"".join(
        struct.pack(">III", (stop - first) * movie_rate // fps, delay + first * track_rate // fps, 1 << 16)
        for first, stop in kept
    )
    for box in (b"moov", b"trak", b"edts", b"elst"):
        size_at = data.rindex(box) - 4
        struct.pack_into(">I", data, size_at, struct.unpack_from(">I", data, size_at)[0] + len(entries) - 12)
    data[place + 8 : place + 24] = struct.pack(">I", len(kept)) + entries
    path.write_bytes(data)


def damage_frame(path, number):
    """Overwrite all but the headers of the frame that plays at that place in an MP4."""
    with av.open(str(path)) as container:
        packets = sorted((p.pts, p.pos, p.size) for p in container.demux() if p.size)
    (_, place, size), data = packets[number], bytearray(path.read_bytes())
    data[place + 5 : place + size] = bytes(size - 5)
    path.write_bytes(data)


def shard_path(root, shard):
    return root / "videos" / CAMERA / "chunk-000" / f"file-{shard:03d}.mp4"


def write_dataset(root, shards, codec="libx264", fps=10, edit=lambda rows: None, **options):
    """`shards` lists the lengths of each file's episodes. Frames are numbered through the whole dataset."""
    rows, total = [], 0
    for shard, lengths in enumerate(shards):
        write_video(
            shard_path(root, shard), [numbered(total + n) for n in range(sum(lengths))], codec, fps, **options
        )
        for place, length in enumerate(lengths):
            first = sum(lengths[:place])
            video = {
                "chunk_index": 0,
                "file_index": shard,
                "from_timestamp": first / fps,
                "to_timestamp": (first + length) / fps,
            }
            rows.append(
                {"episode_index": len(rows), "length": length}
                | {f"videos/{CAMERA}/{k}": v for k, v in video.items()}
            )
        total += sum(lengths)
    edit(rows)
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist(rows), root / "meta/episodes/chunk-000/file-000.parquet")
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
        "features": {CAMERA: {"dtype": "video"}},
    }
    (root / "meta/info.json").write_text(json.dumps(info))
    return root
