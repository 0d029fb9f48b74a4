"""Writes whole, sound LeRobot datasets that lerobot trains on, and damages one episode in a chosen way.

Each frame shows its own number, which its row holds in the column `number`.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from referee_lab.storage.files import write_json, write_jsonl
from tests.support.videos import damage_frame, numbered, write_video

CAMERAS = ["observation.images.top", "observation.images.wrist"]
TASKS = ["lift the cup", "open the drawer", ""]
VECTORS = ("action", "observation.state")
FEW_STEPS = (
    "--steps=2 --batch_size=2 --num_workers=0 --save_checkpoint=false --policy.device=cpu "
    "--trackio.enable=false --policy.pretrained_backbone_weights=null "
    "--policy.dim_model=32 --policy.dim_feedforward=32"
)
"""Added to a `lerobot-train` line, these make it brief, and keep it from downloading weights."""
FPS, WIDTH, HEIGHT = 10, 96, 32


@dataclass
class Take:
    """One episode before it is written. A damage changes any part of it."""

    columns: dict
    frames: dict
    entry: dict = field(default_factory=dict)
    """Replaces keys of its metadata."""

    def __len__(self):
        return len(self.columns["number"])


def take(rng, first_number, length):
    phases, times = rng.uniform(0, 6, 3), np.arange(length)[:, None] / FPS
    arm = 2 + 0.5 * np.sin(times * rng.uniform(1, 2, 3) + phases)
    action = np.column_stack([arm, np.arange(length) > length // 2]).astype(np.float32)
    numbers = first_number + np.arange(length)
    columns = {
        "action": action,
        "observation.state": np.vstack([action[:1], action[:-1]]),
        "number": numbers,
        "next.success": np.arange(length) == length - 1,
        "task_index": np.full(length, rng.integers(2)),
    }
    return Take(columns, {camera: [numbered(n, WIDTH, HEIGHT) for n in numbers] for camera in CAMERAS})


def takes(seed, count=6, lengths=(24, 34)):
    rng = np.random.default_rng(seed)
    return [take(rng, 1 + lengths[1] * place, int(rng.integers(*lengths))) for place in range(count)]


def _table(own, episode, first_index):
    rows = np.arange(len(own))
    numbering = {
        "timestamp": (rows / FPS).astype(np.float32),
        "frame_index": rows,
        "episode_index": np.full(len(rows), episode),
        "index": first_index + rows,
    }
    columns = {name: values for name, values in (numbering | own.columns).items() if values is not None}
    return pa.table(
        {n: pa.array(list(v), pa.list_(pa.float32())) if n in VECTORS else v for n, v in columns.items()}
    )


def _video(path, frames):
    write_video(path, frames, fps=FPS, g=2, bf=0, qp=20, preset="ultrafast", threads=1)


def write_recordings(root, episodes, version="v3.0", per_file=1):
    """`per_file` episodes share a data file and a video, in v3.0."""
    entries, tables, first_index = [], [], 0
    for number, own in enumerate(episodes):
        length = own.entry.get("length", len(own))
        tables.append(_table(own, number, first_index))
        entries.append(
            {"episode_index": number, "length": length, "tasks": [TASKS[own.columns["task_index"][0] % 3]]}
        )
        if version == "v3.0":
            entries[-1] |= {"dataset_from_index": first_index, "dataset_to_index": first_index + length}
        first_index += length
    (root / "data/chunk-000").mkdir(parents=True)
    (root / "meta").mkdir()
    (_write_v3 if version == "v3.0" else _write_v2)(root, episodes, entries, tables, per_file)
    video = {"dtype": "video", "shape": [HEIGHT, WIDTH, 3], "names": ["height", "width", "channels"]}
    scalars = dict.fromkeys(["number", "task_index", "frame_index", "episode_index", "index"], "int64")
    scalars |= {"next.success": "bool", "timestamp": "float32"}
    features = dict.fromkeys(CAMERAS, video) | {
        n: {"dtype": "float32", "shape": [4], "names": None} for n in VECTORS
    }
    features |= {name: {"dtype": kind, "shape": [1], "names": None} for name, kind in scalars.items()}
    totals = {"total_episodes": len(episodes), "total_frames": first_index, "total_tasks": len(TASKS)}
    write_json(
        root / "meta/info.json", {"codebase_version": version, "fps": FPS, "features": features, **totals}
    )
    spread = {"mean": [2.0] * 4, "std": [0.5] * 4, "min": [0.0] * 4, "max": [3.0] * 4}
    write_json(root / "meta/stats.json", dict.fromkeys(VECTORS, spread))
    return root


def _write_v3(root, episodes, entries, tables, per_file):
    for file, numbers in itertools.groupby(range(len(episodes)), lambda number: number // per_file):
        numbers = list(numbers)
        rows = pa.concat_tables([tables[number] for number in numbers], promote_options="default")
        pq.write_table(rows, root / f"data/chunk-000/file-{file:03d}.parquet")
        for camera in CAMERAS:
            frames = []
            for number in numbers:
                start = len(frames) / FPS
                frames += episodes[number].frames[camera]
                where = {
                    "chunk_index": 0,
                    "file_index": file,
                    "from_timestamp": start,
                    "to_timestamp": len(frames) / FPS,
                }
                entries[number] |= {f"videos/{camera}/{key}": value for key, value in where.items()}
                entries[number] |= {"data/chunk_index": 0, "data/file_index": file}
            _video(root / f"videos/{camera}/chunk-000/file-{file:03d}.mp4", frames)
    (root / "meta/episodes/chunk-000").mkdir(parents=True)
    listed = [entry | own.entry for entry, own in zip(entries, episodes, strict=True)]
    pq.write_table(pa.Table.from_pylist(listed), root / "meta/episodes/chunk-000/file-000.parquet")
    pd.DataFrame({"task_index": range(len(TASKS))}, index=TASKS).to_parquet(root / "meta/tasks.parquet")


def _write_v2(root, episodes, entries, tables, _):
    for number, own in enumerate(episodes):
        pq.write_table(tables[number], root / f"data/chunk-000/episode_{number:06d}.parquet")
        for camera, frames in own.frames.items():
            _video(root / f"videos/chunk-000/{camera}/episode_{number:06d}.mp4", frames)
    write_jsonl(root / "meta/episodes.jsonl", entries)
    write_jsonl(root / "meta/tasks.jsonl", [{"task_index": n, "task": task} for n, task in enumerate(TASKS)])


def _cell(own, rng):
    return own.columns[rng.choice(VECTORS)], rng.integers(len(own)), rng.integers(3)


def not_finite(own, rng):
    values, row, dimension = _cell(own, rng)
    values[row, dimension] = rng.choice([np.nan, np.inf, -np.inf])


def leap(own, rng):
    values, row, dimension = _cell(own, rng)
    values[row : row + rng.integers(1, 3), dimension] = rng.choice([65535, -1000, 0])


def dead_stream(own, rng):
    values, row = own.columns[rng.choice(VECTORS)], rng.choice([0, len(own) - 21])
    values[row:] = values[row]


def lost_rows(own, rng):
    own.entry["length"], lost = len(own), rng.integers(len(own))
    own.columns = {name: np.delete(values, lost, axis=0) for name, values in own.columns.items()}


def swapped_rows(own, rng):
    order, row = np.arange(len(own)), rng.integers(len(own) - 1)
    order[[row, row + 1]] = row + 1, row
    own.columns = {name: values[order] for name, values in own.columns.items()}
    own.columns |= {"frame_index": order, "timestamp": (order / FPS).astype(np.float32)}


def short_row(own, rng):
    name, row = rng.choice(VECTORS), rng.integers(len(own))
    own.columns[name] = [
        values[:3] if place == row else values for place, values in enumerate(own.columns[name])
    ]


def other_shape(own, rng):
    name = rng.choice(VECTORS)
    own.columns[name] = own.columns[name][:, :3]


def lost_column(own, rng):
    own.columns[rng.choice([*VECTORS, "next.success"])] = None


def unknown_task(own, rng):
    own.columns["task_index"][rng.integers(1, len(own)) :] = 7


def short_video(own, rng):
    del own.frames[rng.choice(CAMERAS)][-rng.integers(2, 9) :]


def no_success(own, _):
    own.columns["next.success"][:] = False


def wall_clock(own, rng):
    times = np.arange(len(own)) / FPS + rng.choice([0, 500]) + rng.uniform(0.002, 0.03, len(own))
    own.columns["timestamp"] = times.astype(np.float32)


def video_runs_on(own, rng):
    own.frames[rng.choice(CAMERAS)] += [numbered(4000, WIDTH, HEIGHT)] * rng.integers(1, 9)


def _files(root, number, folder):
    return [
        path
        for path in sorted((root / folder).rglob("*.*"))
        if path.is_file() and int(path.stem[-3:]) == number
    ]


def no_footer(root, number, rng):
    [path] = _files(root, number, "data")
    path.write_bytes(path.read_bytes()[: -rng.integers(1, 900)])


def lost_file(root, number, rng):
    rng.choice(_files(root, number, "data") + _files(root, number, "videos")).unlink()


def zeroed_frame(root, number, rng):
    damage_frame(rng.choice(_files(root, number, "videos")), 2 * rng.integers(12))


IN_A_TAKE = {
    **dict.fromkeys([not_finite, lost_rows, swapped_rows, short_row, other_shape], "broken"),
    **dict.fromkeys([lost_column, unknown_task, short_video], "broken"),
    leap: "jumps",
    dead_stream: "stuck",
    no_success: "failed",
    wall_clock: "mended",
    video_runs_on: None,
}
"""Each damage, and the check that must fail it."""
IN_A_FILE = [no_footer, lost_file, zeroed_frame]


def damaged_dataset(root, seed):
    """Write six episodes, two of them damaged. Return them, and what must become of the damaged ones."""
    rng, episodes = np.random.default_rng(seed), takes(seed)
    version, per_file = [("v3.0", 1), ("v3.0", 3), ("v2.1", 1)][seed % 3]
    damages = [*IN_A_TAKE, *IN_A_FILE]
    chosen = [damages[(seed // 3 * 2 + place) % len(damages)] for place in range(2)]
    numbers = rng.choice(len(episodes), 2, replace=False).tolist()
    for damage, number in zip(chosen, numbers, strict=True):
        if damage in IN_A_TAKE:
            damage(episodes[number], rng)
    write_recordings(root, episodes, version, per_file)
    expected = {number: IN_A_TAKE.get(damage) for damage, number in zip(chosen, numbers, strict=True)}
    for damage, number in zip(chosen, numbers, strict=True):
        if damage in IN_A_FILE and not (
            per_file > 1 and (damage is zeroed_frame or "broken" in expected.values())
        ):
            damage(root, number // per_file, rng)
            expected |= {other: "broken" for other in range(6) if other // per_file == number // per_file}
    return episodes, {number: check for number, check in expected.items() if check}


DAMAGED_SEEDS = range(3 * (len(IN_A_TAKE) + len(IN_A_FILE)) // 2)
"""Between them, they put each damage in each layout."""
