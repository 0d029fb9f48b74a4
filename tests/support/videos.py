"""Real videos whose every frame shows its own number, and LeRobot datasets made of them."""

import json
from fractions import Fraction

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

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


def write_video(path, frames, codec="libx264", fps=10, milliseconds=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path.resolve()), "w") as container:
        stream = container.add_stream(codec, rate=fps, options={name: str(v) for name, v in options.items()})
        stream.height, stream.width = frames[0].shape[:2]
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for place, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            if milliseconds is not None:
                frame.pts, frame.time_base = milliseconds[place], Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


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
