"""Opens exports in lerobot itself, in one process, since it takes long to import."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from referee_lab.config import Audit, Dataset
from referee_lab.footage.keeping.listing import list_episodes
from referee_lab.footage.keeping.training import training_command
from referee_lab.footage.keeping.verdicts import Verdict
from referee_lab.footage.quality.inspection import inspect
from referee_lab.storage.files import write_json
from tests.support.recordings import CAMERAS, DAMAGED_SEEDS, FEW_STEPS, damaged_dataset
from tests.support.robot_datasets import TASKS, exported, random_export, read_meta, write_robot_dataset
from tests.support.studies import shared_data, tool_environment
from tests.support.videos import CAMERA, write_numbered

READ = """
import importlib.metadata, json, shlex, sys, zlib
from lerobot.datasets.lerobot_dataset import LeRobotDataset

def described(value):
    if not hasattr(value, "shape"):
        return value
    if value.ndim < 3:
        return value.tolist()
    row = value[len(value) // 2, value.shape[1] // 2, value.shape[2] // 24 :: value.shape[2] // 12 or 1]
    number = sum(int(level > 128) << bit for bit, level in enumerate(row))
    return {"number": number, "max": value.max().item(), "crc": zlib.crc32(value.numpy().tobytes())}

asked, read = json.load(sys.stdin), {}
for name, (root, backend, episodes) in asked["read"].items():
    dataset = LeRobotDataset("local/x", root, episodes, return_uint8=True, video_backend=backend)
    read[name] = [{key: described(value) for key, value in dataset[n].items()} for n in range(len(dataset))]
for line in asked["train"]:
    program, *sys.argv[1:] = shlex.split(line)
    importlib.metadata.entry_points(group="console_scripts")[program].load()()
print(json.dumps(read))
"""
# Both versions, in each encoding with closed GOPs. In open ones, lerobot cannot read the source either.
SEEDS = [*range(120, 123), *range(126, 129)]
STEP = 5
FAULTS = ["export-task-column", "export-depth", "export-subtasks"]


def with_language(root):
    """Add the column in which lerobot keeps timed annotations. One begins 0.4 s into each episode."""
    path = root / "data/chunk-000/file-000.parquet"
    rows = pq.read_table(path)
    texts = [(name, pa.string()) for name in ("role", "content", "style")]
    kind = pa.struct(
        [*texts, ("timestamp", pa.float32()), ("camera", pa.string()), ("tool_calls", pa.list_(pa.json_()))]
    )
    plain = pa.array(
        [[{"role": "user", "content": "grasp", "style": "subtask", "timestamp": 0.4}]] * len(rows),
        pa.list_(pa.struct([*list(kind)[:-1], ("tool_calls", pa.list_(pa.string()))])),
    )
    pq.write_table(rows.append_column("language_persistent", plain.cast(pa.list_(kind))), path)
    info = read_meta(root, "info.json")
    info["features"]["language_persistent"] = {"dtype": "language", "shape": [1], "names": None}
    write_json(root / "meta/info.json", info)
    return root


def damaged_and_exported(folder, seed):
    """Damage a dataset, and export all that the checks allow. None of that may be lost on the way."""
    episodes, _ = damaged_dataset(source := folder / "source", seed)
    checks = Audit(checks=["failed", "jumps", "stuck", "duplicate"]).measures
    inspection = inspect(Dataset(source=str(source)), folder / "cache", checks)
    listing = list_episodes({n: Verdict(n, passes=True) for n in range(6)}, inspection.by_episode())
    kept = [episode for episode, _ in listing.exported(in_spans=False)]
    export = exported(source, folder, kept)
    assert read_meta(export, "referee-lab.json")["source_episodes"] == kept
    return SimpleNamespace(
        takes=episodes,
        source=source,
        export=export,
        listed=listing.keep().episodes,
        exported=kept,
        can_be_opened=not inspection.obstacle,
    )


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """The items that lerobot gives for each dataset, and the frames that the random exports should hold."""
    python, new = tool_environment("lerobot") / "bin/python", lambda: tmp_path_factory.mktemp("export")
    randoms = {seed: random_export(new(), seed) for seed in SEEDS}
    roots = {
        f"{seed}-{backend}": (root, backend, None)
        for seed, (root, _) in randoms.items()
        for backend in ("pyav", None)
    }
    others = {name: exported(shared_data(f"../faults/{name}"), new(), [1, 2]) for name in FAULTS}
    others["subtasks-source"] = shared_data("../faults/export-subtasks")
    others["images"] = exported(shared_data("lerobot-others/v2.1-images"), new(), [1])
    others["gr00t"] = exported(
        shared_data("lerobot-others/v2.0-h264"), new(), [3], {3: range(260, 263)}, ["*.egoview"]
    )
    others["plain"] = exported(write_numbered(new() / "a.mp4", 9).parent, new(), spans={"a.mp4": range(3, 8)})
    others["language"] = exported(
        with_language(write_robot_dataset(new(), [[6]])), new(), spans={0: range(3, 6)}
    )
    damaged = {seed: damaged_and_exported(new(), seed) for seed in DAMAGED_SEEDS[::STEP]}
    reads = roots | {name: (root, None, None) for name, root in others.items()}
    for seed, own in damaged.items():
        reads[f"damaged-{seed}-export"] = own.export, None, None
        if own.can_be_opened:
            reads[f"damaged-{seed}-source"] = own.source, None, own.listed
    trained, source = (
        new(),
        next(own for own in damaged.values() if own.can_be_opened and len(own.listed) < 6),
    )
    write_json(trained / "a list.json", source.listed)
    lines = [
        f"{training_command(str(source.source), None, episodes)} {FEW_STEPS} --output_dir={trained / str(n)}"
        for n, episodes in enumerate([source.listed, trained / "a list.json"])
    ]
    asked = json.dumps({"read": reads, "train": lines}, default=str)
    environment = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(new()), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([python, "-c", READ], input=asked, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1]), randoms, damaged, (done.stderr, len(source.listed))


def test_lerobot_reads_each_export_as_its_source_meant(opened):
    """One test, so that parallel workers do not each import lerobot."""
    read, randoms, damaged, (log, listed) = opened
    assert log.count(f"dataset.num_episodes={listed}") == log.count("End of training") == 2
    for seed, own in damaged.items():
        for name, numbers in [("export", own.exported), ("source", own.listed)][: 1 + own.can_be_opened]:
            items = read[f"damaged-{seed}-{name}"]
            shown = [[item["number"], *(item[camera]["number"] for camera in CAMERAS)] for item in items]
            assert shown == [[n] * 3 for e in numbers for n in own.takes[e].columns["number"]], (seed, name)
            assert np.isfinite([item["action"] + item["observation.state"] for item in items]).all()

    for seed, (root, numbers) in randoms.items():
        fps = read_meta(root, "info.json")["fps"]
        expected = [
            (number, [number, episode], TASKS[episode % 3], new, pytest.approx(frame / fps))
            for new, (episode, own) in enumerate(numbers.items())
            for frame, number in enumerate(own)
        ]
        for items in (read[f"{seed}-pyav"], read[f"{seed}-None"]):
            keys = ("action", "task", "episode_index", "timestamp")
            assert [(item[CAMERA]["number"], *map(item.get, keys)) for item in items] == expected, seed

    assert [item["task"] for item in read["export-task-column"][::10]] == TASKS[1:]
    assert min(item["observation.depth"]["max"] for item in read["export-depth"]) > 255
    for key in ("observation.images.depth", "observation.images.top", "subtask_index"):
        assert [item[key] for item in read["export-subtasks"]] == [
            item[key] for item in read["subtasks-source"][7:]
        ]
    assert len(read["images"]) == 3
    assert np.shape([item["action"] for item in read["gr00t"]]) == (3, 44)
    assert [item["observation.images.video"]["number"] for item in read["plain"]] == [3, 4, 5, 6, 7]
    assert read["language"][0]["language_persistent"][0]["timestamp"] == pytest.approx(0.1)
