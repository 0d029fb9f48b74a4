"""Writes whole LeRobot datasets in which each frame and each row tells which one it is."""

import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from referee_lab.footage.export.dataset import export_episodes
from referee_lab.storage.files import write_json, write_jsonl
from tests.support.sampling import catalogue_of
from tests.support.videos import CAMERA, numbered, write_dataset, write_video

TASKS = ["lift the cup", "open the drawer", "wipe the table"]
B_FRAMES = "bframes=3:b-adapt=0:scenecut=0:keyint=9"
ENCODINGS = [
    ("libsvtav1", {"g": 2}),
    ("libx264", {"g": 2}),
    ("libx264", {"x264-params": B_FRAMES}),
    ("libx264", {"x264-params": B_FRAMES + ":open-gop=1"}),
    ("libx265", {"x265-params": B_FRAMES}),
    ("mpeg4", {"g": 7, "bf": 2}),
]


def write_robot_dataset(root, shards, version="v3.0", encoding=ENCODINGS[1], fps=10, notes=lambda n: {}):
    """Frames are numbered through the dataset, and a row's action is its frame's number and its episode."""
    lengths, (codec, options) = [length for shard in shards for length in shard], encoding
    episodes = np.repeat(range(len(lengths)), lengths)
    rows = pa.table(
        {
            "action": [[float(n), float(episode)] for n, episode in enumerate(episodes)],
            "timestamp": np.concatenate([np.arange(length) / fps for length in lengths]),
            "episode_index": episodes,
            "task_index": episodes % 3,
            "second_task": (episodes + 1) % 3,
        }
    )
    about = [
        {"episode_index": n, "length": size, "tasks": [TASKS[n % 3]]} | notes(n)
        for n, size in enumerate(lengths)
    ]
    (root / "data/chunk-000").mkdir(parents=True)
    if version == "v3.0":
        write_dataset(root, shards, codec, fps, lambda own: [*map(dict.update, own, about)], **options)
        pq.write_table(rows, root / "data/chunk-000/file-000.parquet")
        pd.DataFrame({"task_index": range(3)}, index=TASKS).to_parquet(root / "meta/tasks.parquet")
    else:
        for n in range(len(lengths)):
            frames = [numbered(number) for number in np.flatnonzero(episodes == n)]
            write_video(
                root / f"videos/chunk-000/{CAMERA}/episode_{n:06d}.mp4", frames, codec, fps, **options
            )
            pq.write_table(rows.filter(episodes == n), root / f"data/chunk-000/episode_{n:06d}.parquet")
        write_jsonl(root / "meta/episodes.jsonl", about)
        write_jsonl(
            root / "meta/tasks.jsonl", [{"task_index": n, "task": task} for n, task in enumerate(TASKS)]
        )
    features = {
        CAMERA: {"dtype": "video", "shape": [96, 192, 3], "names": ["height", "width", "channels"]},
        "action": {"dtype": "float32", "shape": [2], "names": None},
    }
    write_json(root / "meta/info.json", {"codebase_version": version, "fps": fps, "features": features})
    return root


def exported(root, scratch, episodes=None, spans=None, drop=()):
    """Export those episodes, or all, and return the folder."""
    catalogue = catalogue_of(root, scratch / "cache")
    listed = catalogue.episodes(catalogue.cameras()[0])
    names = [view.episode for view in listed if episodes is None or view.episode in episodes]
    export_episodes(
        catalogue.source, [(name, (spans or {}).get(name)) for name in names], scratch / "exported", drop
    )
    return scratch / "exported"


def random_export(folder, seed):
    """Export random spans of a random dataset. Return it, and each kept episode with its frames' numbers."""
    rng = random.Random(seed)
    shards = [[rng.randint(4, 25) for _ in range(rng.randint(2, 4))] for _ in range(2)]
    lengths = [length for shard in shards for length in shard]
    version, encoding = ["v3.0", "v2.1"][seed // len(ENCODINGS) % 2], ENCODINGS[seed % len(ENCODINGS)]
    root = write_robot_dataset(folder / "source", shards, version, encoding, rng.choice([5, 15, 30]))
    spans = {}
    for episode in sorted(rng.sample(range(len(lengths)), len(lengths) - 1)):
        first, stop = sorted(rng.sample(range(lengths[episode] + 1), 2))
        spans[episode] = rng.choice(
            [range(first, stop), range(first, lengths[episode]), range(lengths[episode])]
        )
    numbers = {episode: [sum(lengths[:episode]) + frame for frame in span] for episode, span in spans.items()}
    return exported(root, folder, spans, spans), numbers


def read_meta(root, name):
    return json.loads((root / "meta" / name).read_text())
