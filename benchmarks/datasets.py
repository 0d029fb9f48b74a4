"""Makes datasets of DROID's size, and long recordings, by repeating the real sample footage."""

import csv
import itertools
import json
import random
import shutil
import subprocess
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from referee_lab.footage.datasets.episodes import Catalogue, Episode
from referee_lab.footage.datasets.sources import LocalSource
from referee_lab.storage.files import read_json, write_json
from tests.support.studies import shared_data

CAMERA = "observation.images.wrist_left"
EPISODES, COLUMNS, TABLES, SHARD_BYTES, FPS, MEAN_FRAMES = 95_658, 311, 7, 490_000_000, 15, 288
_ROWS_PER_GROUP = 1000
_RECORDING_FPS, _GROUP = 30, 31
_CLIPS_PER_EPISODE = 10
_CLIPS_PER_POOL_EPISODE = 100


def sample_episodes(name: str, scratch: Path) -> list[Episode]:
    return Catalogue.open(LocalSource(shared_data(name), scratch / "hashes")).episodes(CAMERA)


def _row(number: int, shard: int, first: int, length: int, fps: float = FPS) -> dict[str, Any]:
    video = {"chunk_index": 0, "file_index": shard, "from_timestamp": first / fps}
    video["to_timestamp"] = (first + length) / fps
    return {"episode_index": number, "length": length} | {f"videos/{CAMERA}/{k}": v for k, v in video.items()}


def _write_info(root: Path, fps: float = FPS) -> None:
    path = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    info = {
        "codebase_version": "v3.0",
        "fps": fps,
        "video_path": path,
        "features": {CAMERA: {"dtype": "video"}},
    }
    write_json(root / "meta/info.json", info)


def _folders(root: Path) -> tuple[Path, Path]:
    tables, videos = root / "meta/episodes/chunk-000", root / "videos" / CAMERA / "chunk-000"
    shutil.rmtree(root, ignore_errors=True)
    tables.mkdir(parents=True)
    videos.mkdir(parents=True)
    return tables, videos


def _write_shard(path: Path, episodes: Sequence[Episode]) -> list[tuple[int, int]]:
    """Write a shard in which each episode is a sample episode's packets, looped to DROID's mean length."""
    sources = {e.file: av.open(str(shared_data("droid-17") / e.file)) for e in episodes}
    packets = {name: [(bytes(p), p.is_keyframe) for p in s.demux() if p.size] for name, s in sources.items()}
    spans: list[tuple[int, int]] = []
    with av.open(str(path), "w", options={"movflags": "faststart"}) as shard:
        stream = shard.add_stream_from_template(sources[episodes[0].file].streams.video[0], opaque=True)
        frames = size = 0
        for episode in itertools.cycle(episodes):
            if size >= SHARD_BYTES:
                break
            own = packets[episode.file][episode.first_frame :][: episode.length]
            if not own[0][1]:
                continue  # It starts between keyframes, so it cannot be cut out.
            looped = own * max(1, round(MEAN_FRAMES / len(own)))
            spans.append((frames, len(looped)))
            for data, is_keyframe in looped:
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.is_keyframe = stream, Fraction(1, FPS), is_keyframe
                packet.pts, packet.dts, packet.duration = frames, frames, 1
                shard.mux(packet)
                frames, size = frames + 1, size + len(data)
    return spans


def droid_sized(scratch: Path) -> Path:
    """Make a dataset with DROID's episodes and columns. Each shard links to one file of DROID's size."""
    root = scratch / "droid-sized"
    if (root / "meta/info.json").exists():
        return root
    tables, videos = _folders(root)
    spans = _write_shard(videos / "file-000.mp4", sample_episodes("droid-17", scratch))
    rows = [_row(number, number // len(spans), *spans[number % len(spans)]) for number in range(EPISODES)]
    for shard in range(1, (EPISODES - 1) // len(spans) + 1):
        (videos / f"file-{shard:03d}.mp4").symlink_to("file-000.mp4")
    rng = np.random.default_rng(0)
    for number, part in enumerate(np.array_split(np.arange(EPISODES), TABLES)):
        table = pa.Table.from_pylist([rows[place] for place in part])
        for column in range(COLUMNS - table.num_columns):
            width = (1, 1, 1, 1, 6)[column % 5]
            values = pa.ListArray.from_arrays(np.arange(len(part) + 1) * width, rng.random(len(part) * width))
            table = table.append_column(f"stats/{column}", values)
        pq.write_table(table, tables / f"file-{number:03d}.parquet", row_group_size=_ROWS_PER_GROUP)
    _write_info(root)
    return root


def labelled(root: Path, sample: str, clips: int) -> dict[str, Any]:
    """Make that many clips, no two with the same keyframes, with random labels. Return their config."""
    config = {"dataset": {"source": str(root)}, "labels": str(root / "labels.csv")}
    if (root / "meta/info.json").exists():
        return config
    (tables, videos), rng = _folders(root), random.Random(0)
    episodes = [episode for episode in sample_episodes(sample, root.parent) if (episode.length or 0) > 60]
    shards: dict[tuple[int, str], int] = {}
    fps, rows, used = float(episodes[0].fps or 0), [], set[object]()
    with (root / "labels.csv").open("w", newline="") as table:
        labels = csv.writer(table)
        labels.writerow(["episode", "start", "end", "answer"])
        for number, episode in zip(
            range(clips // _CLIPS_PER_EPISODE), itertools.cycle(episodes), strict=False
        ):
            length = episode.length or 0
            # Episodes may not share frames of one file, so each round through the sample has its own links.
            shard = shards.setdefault((number // len(episodes), episode.file), len(shards))
            rows.append(_row(number, shard, episode.first_frame, length, fps))
            while len(used) < _CLIPS_PER_EPISODE * len(rows):
                first = rng.randrange(length - 4)
                span = (episode.episode, first, rng.randrange(first + 4, min(length, first + 60) + 1))
                if span not in used:
                    used.add(span)
                    labels.writerow([number, span[1] / fps, span[2] / fps, rng.choice(["yes", "no"])])
    for (_, file), shard in shards.items():
        (videos / f"file-{shard:03d}.mp4").symlink_to(shared_data(sample).resolve() / file)
    pq.write_table(pa.Table.from_pylist(rows), tables / "file-000.parquet")
    _write_info(root, fps)
    return config


def unlabelled(root: Path, sample: str, clips: int) -> dict[str, Any]:
    """Make a pool of that many one-frame clips, and return its config. Past the sample's size they repeat."""
    tables, videos = _folders(root)
    episodes = [e for e in sample_episodes(sample, root.parent) if (e.length or 0) >= _CLIPS_PER_POOL_EPISODE]
    shards: dict[tuple[int, str], int] = {}
    fps, rows = float(episodes[0].fps or 0), []
    for number, episode in enumerate(
        itertools.islice(itertools.cycle(episodes), clips // _CLIPS_PER_POOL_EPISODE)
    ):
        shard = shards.setdefault((number // len(episodes), episode.file), len(shards))
        rows.append(_row(number, shard, episode.first_frame, _CLIPS_PER_POOL_EPISODE, fps))
    for (_, file), shard in shards.items():
        (videos / f"file-{shard:03d}.mp4").symlink_to(shared_data(sample).resolve() / file)
    pq.write_table(pa.Table.from_pylist(rows), tables / "file-000.parquet")
    _write_info(root, fps)
    return {"dataset": {"source": str(root)}, "clips": {"seconds": 1 / fps, "keyframes": 1}}


def recording(scratch: Path, codec: str, seconds: int) -> Path:
    """Make a folder with one grainy 1080p video at 30 fps, by looping two groups of pictures.

    A group has 31 frames, so that the clips' keyframes fall on every place in it, and not on its cheap start.
    """
    root, piece = scratch / f"recording-{codec}-{seconds}", scratch / f"piece-{codec}.mp4"
    if not (root / "long.mp4").exists():
        root.mkdir(parents=True, exist_ok=True)
        ffmpeg = ["ffmpeg", "-y", "-v", "error"]
        picture = ["-f", "lavfi", "-i", "testsrc2=s=1920x1080:r=30,noise=alls=12:allf=t", "-frames:v", "62"]
        groups = "keyint=31:min-keyint=31:scenecut=0:bframes=3:b-adapt=0:open-gop=0"
        encoder = ["-c:v", codec, "-preset", "superfast", "-b:v", "12M", f"-{codec[3:]}-params", groups]
        looped = ["-stream_loop", "-1", "-i", str(piece), "-t", str(seconds), "-c", "copy"]
        for command in ([*picture, *encoder, str(piece)], [*looped, str(root / "long.mp4")]):
            subprocess.run([*ffmpeg, *command], check=True, capture_output=True)
    return root


def distinct_recording(scratch: Path, seconds: int) -> Path:
    """Make a folder with one grainy 1080p H.264 video at 30 fps, in which no two frames are the same.

    Each group of 31 frames has a sync frame of its own, followed by the same predicted frames. That
    decodes at the cost of a real recording, and takes a thirtieth of the time to make.
    """
    root, piece = scratch / f"distinct-{seconds}", scratch / "piece-distinct.mp4"
    if (root / "long.mp4").exists():
        return root
    groups = seconds * _RECORDING_FPS // _GROUP + 1
    picture = [
        "-f",
        "lavfi",
        "-i",
        "testsrc2=s=1920x1080:r=30,noise=alls=12:allf=t",
        "-frames:v",
        _GROUP + groups,
    ]
    encoder = [
        "-c:v",
        "libx264",
        "-preset",
        "superfast",
        "-qp",
        "32",
        "-x264-params",
        "scenecut=0:bframes=3:b-adapt=0",
    ]
    syncs = ["-force_key_frames", f"expr:gte(n,{_GROUP})", "-forced-idr", "1"]
    subprocess.run(["ffmpeg", "-y", "-v", "error", *map(str, picture), *encoder, *syncs, piece], check=True)
    root.mkdir(parents=True, exist_ok=True)
    with av.open(str(piece)) as source, av.open(str(root / "long.mp4"), "w") as video:
        stream = video.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux() if packet.size]
        for group, sync in enumerate(packets[_GROUP:]):
            for place, timed in enumerate(packets[:_GROUP]):
                packet, shift = (
                    av.Packet(bytes(timed if place else sync)),
                    group * _GROUP * (sync.duration or 0),
                )
                packet.stream, packet.time_base, packet.is_keyframe = stream, timed.time_base, not place
                packet.pts, packet.dts = (timed.pts or 0) + shift, (timed.dts or 0) + shift
                packet.duration = timed.duration
                video.mux(packet)
    return root


def one_camera(scratch: Path) -> Path:
    """Copy droid-17 with the wrist camera alone, since LeRobotDataset decodes every camera declared."""
    root = scratch / "one-camera"
    if not root.exists():
        shutil.copytree(shared_data("droid-17"), root, copy_function=shutil.copyfile)
        info = read_json(root / "meta/info.json")
        info["features"] = {k: v for k, v in info["features"].items() if k == CAMERA or v["dtype"] != "video"}
        (root / "meta/info.json").write_text(json.dumps(info))
    return root
