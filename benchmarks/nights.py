"""Measures what the checks on rows, a night with few new episodes, and a dataset of DROID's size cost."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.datasets import EPISODES, FPS, MEAN_FRAMES
from benchmarks.measuring import Usage, measure, verdict
from benchmarks.studies import fresh
from referee_lab.storage.files import read_json, write_json
from tests.support.studies import shared_data
from tests.support.videos import CAMERA, write_video

_COPIES, _EPISODES_A_FILE, _WIDTH = 50, 613, 8
_INSPECT = """
import sys, pathlib
from referee_lab.config import Audit, Dataset
from referee_lab.footage.quality.inspection import inspect
checks = Audit(checks=["failed", "jumps", "stuck", "duplicate"]).measures
found = inspect(Dataset(source=sys.argv[1]), pathlib.Path("cache"), checks)
print(f"{len(found.contents):,} episodes, {len(found.faults):,} faults")
"""
_QUANTILES = """
import sys, pathlib
from referee_lab.footage.export.statistics import column_quantiles
files = sorted(pathlib.Path(sys.argv[1]).glob("data/*/*.parquet"))
column_quantiles(files, "action", [int(sys.argv[2])], int(sys.argv[3]))
"""


def _audit(source: Path, folder: Path, *flags: str) -> Usage:
    return measure([sys.executable, "-m", "referee_lab", "audit", source, "--no-browser", *flags], folder)


def _grow(root: Path, episodes: int) -> Path:
    """Repeat droid-17 up to so many episodes. No two files are the same, and those that are there stay."""
    source = shared_data("droid-17")
    listed, info = pd.read_parquet(source / "meta/episodes"), read_json(source / "meta/info.json")
    frames, tables = int(listed["length"].sum()), []
    for copy in range(-(-episodes // len(listed))):
        table = listed.copy()
        table[[name for name in table if name.endswith("chunk_index") and "meta" not in name]] = copy
        table["episode_index"] += copy * len(listed)
        table[["dataset_from_index", "dataset_to_index"]] += copy * frames
        tables.append(table)
        for path in [*source.glob("videos/*/*/*.mp4"), *source.glob("data/*/file-00[01].parquet")]:
            target = root / str(path.relative_to(source)).replace("chunk-000", f"chunk-{copy:03d}")
            if target.exists():
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".mp4":
                target.write_bytes(path.read_bytes() + b"\0\0\0\x0cfree" + copy.to_bytes(4))
                continue
            rows = pd.read_parquet(path)
            rows["episode_index"] += copy * len(listed)
            rows["index"] += copy * frames
            rows["observation.state.gripper_position"] += np.float32(copy / 1000)
            rows.to_parquet(target)
    (root / "meta/episodes/chunk-000").mkdir(parents=True, exist_ok=True)
    pd.concat(tables)[:episodes].to_parquet(root / "meta/episodes/chunk-000/file-000.parquet", index=False)
    (root / "meta/tasks.parquet").write_bytes((source / "meta/tasks.parquet").read_bytes())
    write_json(root / "meta/info.json", info | {"total_episodes": episodes})
    return root


def _share_of_rows(source: Path, whole: Usage, scratch: Path) -> str:
    rows = measure([sys.executable, "-c", _INSPECT, source], fresh(scratch / "inspecting"))
    share = rows.cpu / (whole.cpu - rows.cpu)
    claim = (
        f"{source.name}: the checks on rows take {rows.cpu:.1f} of {whole.cpu:.1f} CPU s, and add {share:.1%}"
    )
    return verdict(f"{claim}, against 15%", share <= 0.15)


def nights(scratch: Path) -> Iterator[str]:
    """`referee-lab audit` on 850 episodes of three cameras, and then with --only-new on 1% more."""
    folder, episodes = fresh(scratch / "nights"), 17 * _COPIES
    first = _audit(root := _grow(folder / "robot", episodes), folder, "--name", "monday")
    yield f"the first night: {first}"
    yield _share_of_rows(root, first, scratch)
    _grow(root, episodes + round(episodes / 100))
    second = _audit(root, folder, "--name", "tuesday", "--after", "monday", "--only-new")
    yield from (line for line in second.output.splitlines() if "episodes pass" in line)
    share = second.cpu / first.cpu
    yield verdict(f"the second night: {second}, {share:.1%} of the first, against 10%", share <= 0.1)


def rows_on_small_pictures(scratch: Path) -> Iterator[str]:
    """What the checks on rows add where pictures cost least: droid-wrist-100, one camera of 88x50."""
    source = shared_data("droid-wrist-100")
    yield _share_of_rows(source, _audit(source, fresh(scratch / "small")), scratch)


def _droid_sized_rows(root: Path) -> Path:
    """Make DROID's rows and episodes, with 16 moving dimensions. Each video links to one tiny file."""
    if (root / "meta/info.json").exists():
        return root
    rng, rows = np.random.default_rng(0), np.arange(_EPISODES_A_FILE * MEAN_FRAMES)
    video = write_video(root / "tiny.mp4", [np.zeros((16, 16, 3), np.uint8)] * len(rows), fps=FPS, g=2, bf=0)
    for folder in ("data/chunk-000", f"videos/{CAMERA}/chunk-000", "meta/episodes/chunk-000"):
        (root / folder).mkdir(parents=True)
    frames, files = rows % MEAN_FRAMES, EPISODES // _EPISODES_A_FILE
    for file in range(files):
        phases = rng.uniform(0, 6, (_EPISODES_A_FILE, _WIDTH)).astype(np.float32)[rows // MEAN_FRAMES]
        action = pa.FixedSizeListArray.from_arrays(
            np.sin(phases + frames[:, None] / 50, dtype="f").ravel(), _WIDTH
        )
        index = file * len(rows) + rows
        columns = {"action": action, "observation.state": action, "timestamp": (frames / FPS).astype("f")}
        columns |= {
            "frame_index": frames,
            "episode_index": index // MEAN_FRAMES,
            "index": index,
            "task_index": 0 * rows,
        }
        pq.write_table(
            pa.table(columns), root / f"data/chunk-000/file-{file:03d}.parquet", use_dictionary=False
        )
        (root / f"videos/{CAMERA}/chunk-000/file-{file:03d}.mp4").symlink_to(video)
    numbers = np.arange(files * _EPISODES_A_FILE)
    file_of, start = numbers // _EPISODES_A_FILE, numbers % _EPISODES_A_FILE * MEAN_FRAMES / FPS
    entries = {"episode_index": numbers, "length": MEAN_FRAMES, "dataset_from_index": numbers * MEAN_FRAMES}
    for prefix in ("data", f"videos/{CAMERA}"):
        entries |= {f"{prefix}/chunk_index": 0, f"{prefix}/file_index": file_of}
    entries |= {
        f"videos/{CAMERA}/from_timestamp": start,
        f"videos/{CAMERA}/to_timestamp": start + MEAN_FRAMES / FPS,
    }
    pd.DataFrame(entries).to_parquet(root / "meta/episodes/chunk-000/file-000.parquet")
    pd.DataFrame({"task_index": [0]}, index=["wave"]).to_parquet(root / "meta/tasks.parquet")
    features = {name: {"dtype": "float32", "shape": [_WIDTH]} for name in ("action", "observation.state")}
    write_json(
        root / "meta/info.json",
        {"codebase_version": "v3.0", "fps": FPS, "features": features | {CAMERA: {"dtype": "video"}}},
    )
    return root


def many_rows(scratch: Path) -> Iterator[str]:
    """The checks on whole episodes, and one column's exact quantiles, over 27 million rows."""
    root, folder = _droid_sized_rows(scratch / "droid-sized-rows"), fresh(scratch / "many-rows")
    rows = EPISODES // _EPISODES_A_FILE * _EPISODES_A_FILE * MEAN_FRAMES
    programs = {
        "checks": [_INSPECT, root],
        "checks again": [_INSPECT, root],
        "quantiles": [_QUANTILES, root, _WIDTH, rows],
    }
    for name, arguments in programs.items():
        usage = measure([sys.executable, "-c", *arguments], folder)
        said = usage.output.splitlines()[-1:]
        yield verdict(f"{name} over {rows:,} rows: {usage}, against 2,000 MB {said}", usage.peak_mb <= 2000)


BENCHMARKS = {"nights": nights, "rows-small": rows_on_small_pictures, "many-rows": many_rows}
