import io
import os
import subprocess
import sys
from itertools import pairwise

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from referee_lab.errors import UserError
from referee_lab.footage.export import statistics, write
from referee_lab.footage.export.dataset import export_episodes
from referee_lab.storage.files import read_json, write_json, write_text
from tests.support.hub_server import HubServer
from tests.support.recordings import CAMERAS, not_finite, takes, write_recordings
from tests.support.robot_datasets import TASKS, exported, random_export, read_meta, write_robot_dataset
from tests.support.sampling import catalogue_of
from tests.support.studies import shared_data
from tests.support.videos import CAMERA, number_on, numbered, shard_path, write_video


def frames_of(root, camera=CAMERA):
    """Each episode's frames, found by its timestamps in a plain decoding of the whole file."""
    for _, row in pd.read_parquet(root / "meta/episodes").iterrows():
        file, start, end = (
            row[f"videos/{camera}/{key}"] for key in ("file_index", "from_timestamp", "to_timestamp")
        )
        with av.open(str(root / f"videos/{camera}/chunk-000/file-{file:03d}.mp4")) as video:
            frames = list(video.decode())
            # lerobot's default decoder counts frames, so a file may have no gap.
            assert len({later.pts - earlier.pts for earlier, later in pairwise(frames)}) <= 1
            yield [frame for frame in frames if start - 1e-4 < frame.time < end - 1e-4]


def numbers_of(root, camera=CAMERA):
    return [[number_on(frame.to_image()) for frame in frames] for frames in frames_of(root, camera)]


@pytest.mark.parametrize("seed", [*range(12), 233])
def test_frames_rows_tasks_and_statistics_stay_in_step(tmp_path, seed):
    root, numbers = random_export(tmp_path, seed)
    rows, tasks = pd.read_parquet(root / "data"), pd.read_parquet(root / "meta/tasks.parquet").index
    assert numbers_of(root) == list(numbers.values())
    actions = [[number, episode] for episode, own in numbers.items() for number in own]
    assert np.stack(rows["action"]).tolist() == actions
    assert list(tasks[rows["second_task"]]) == [TASKS[(episode + 1) % 3] for _, episode in actions]
    statistics = read_meta(root, "stats.json")["action"]
    assert statistics["mean"] == pytest.approx(np.mean(actions, axis=0))
    assert statistics["std"] == pytest.approx(np.std(actions, axis=0))


def test_a_second_column_of_tasks_and_modality_json_keep_their_meaning(tmp_path):
    source = shared_data("../faults/export-task-column")
    root = exported(source, tmp_path, [1, 2])
    rows, tasks = pd.read_parquet(root / "data"), pd.read_parquet(root / "meta/tasks.parquet").index
    assert list(tasks[rows["annotation.human.action.task_description"]][::10]) == TASKS[1:]
    assert read_meta(root, "modality.json") == read_meta(source, "modality.json")


def test_depth_images_keep_their_millimetres(tmp_path):
    def depth(path):
        cells = pd.read_parquet(path)["observation.depth"]
        return np.stack([np.asarray(Image.open(io.BytesIO(cell["bytes"]))) for cell in cells])

    source = shared_data("../faults/export-depth")
    root, before = exported(source, tmp_path, [1]), depth(source / "data/chunk-000/episode_000001.parquet")
    assert before.max() > 255
    assert np.array_equal(depth(root / "data"), before)
    assert read_meta(root, "stats.json")["observation.depth"]["max"] == [[[before.max()]]]


def test_subtasks_episode_columns_and_depth_video_are_kept_and_follow_a_trim(tmp_path):
    source, camera = shared_data("../faults/export-subtasks"), "observation.images.depth"
    root = exported(source, tmp_path, spans={1: range(3, 10), 2: range(5, 13)})
    before, after = (pd.read_parquet(folder / "meta/episodes") for folder in (source, root))
    assert (root / "meta/subtasks.parquet").read_bytes() == (source / "meta/subtasks.parquet").read_bytes()
    assert list(after["object_mass"]) == list(before["object_mass"])
    assert [*map(list, before["sparse_subtask_start_frames"])] == [[0, 4]] * 3
    assert [*map(list, after["sparse_subtask_start_frames"])] == [[0, 4], [0, 1], [0]]
    assert list(after["sparse_subtask_names"][2]) == ["grasp"]
    old, new = (
        [f.to_ndarray(format="gray12le") for f in list(frames_of(d, camera))[1]] for d in (source, root)
    )
    assert np.array_equal(new, old[3:])
    # lerobot took its own from the depths before they were quantised to 12 bits.
    assert np.ravel(after[f"stats/{camera}/max"][0][0][0]) == pytest.approx(
        before[f"stats/{camera}/max"][0][0][0], abs=3
    )


def test_plain_videos_lose_no_frame_or_pixel_to_a_slower_and_smaller_first_one(tmp_path):
    write_video(tmp_path / "v/a.mp4", [numbered(n, 96, 48) for n in range(20)])
    write_video(tmp_path / "v/b.mp4", [numbered(n) for n in range(40)], fps=20)
    write_text(tmp_path / "v/broken.mp4", "no video")
    root = exported(tmp_path / "v", tmp_path, spans={"a.mp4": range(5, 8), "b.mp4": range(20, 30)})
    assert numbers_of(root, "observation.images.video") == [[5, 5, 6, 6, 7, 7], list(range(20, 30))]
    assert read_meta(root, "info.json")["features"]["observation.images.video"]["shape"] == [96, 192, 3]
    record = read_meta(root, "referee-lab.json")
    assert [row["episode"] for row in record["left_out"]] == ["broken.mp4"]
    assert [(row["episode"], len(row["changes"])) for row in record["changed"]] == [("a.mp4", 2)]


def test_quantiles_are_those_of_all_rows_and_pixels_also_a_dimension_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(statistics, "_BYTES_AT_ONCE", 1)
    episodes = takes(0, 3)
    for own, shift, grey in zip(episodes, [0, 10, 50], [51, 102, 204], strict=True):
        own.columns["action"] += shift
        own.frames[CAMERAS[0]] = [np.full_like(frame, grey) for frame in own.frames[CAMERAS[0]]]
    found = read_meta(exported(write_recordings(tmp_path / "d", episodes), tmp_path), "stats.json")
    actions = np.vstack([own.columns["action"] for own in episodes]).astype(float)
    for name, share, grey in [("q01", 0.01, 0.2), ("q50", 0.5, 0.4), ("q99", 0.99, 0.8)]:
        assert found["action"][name] == pytest.approx(np.quantile(actions, share, axis=0), rel=1e-12)
        assert np.array(found[CAMERAS[0]][name]) == pytest.approx(np.full((3, 1, 1), grey), abs=0.01)


def test_several_stretches_of_one_episode_become_episodes_of_their_own(tmp_path):
    source = catalogue_of(write_robot_dataset(tmp_path / "d", [[20, 5]]), tmp_path).source
    export_episodes(source, [(1, None), (0, range(11, 14)), (0, range(2, 5))], tmp_path / "out")
    assert numbers_of(tmp_path / "out") == [[2, 3, 4], [11, 12, 13], [20, 21, 22, 23, 24]]
    assert read_meta(tmp_path / "out", "referee-lab.json")["source_episodes"] == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("wall-clock", "its frame's time"),
        ("stale-data-file", "file that holds them"),
        ("video-runs-on", "runs on"),
    ],
)
def test_what_needs_no_guess_is_mended_and_said(tmp_path, name, change):
    root = exported(shared_data(f"../faults/datasets/{name}"), tmp_path)
    record, rows = read_meta(root, "referee-lab.json"), pd.read_parquet(root / "data")
    assert record["source_episodes"] == [0, 1, 2, 3, 4, 5]
    assert [(row["episode"], change in row["changes"][0]) for row in record["changed"]] == [(2, True)]
    assert list(rows["timestamp"]) == pytest.approx(list(np.arange(240) % 40 / 10))


def test_splits_follow_their_episodes(tmp_path):
    source = write_robot_dataset(tmp_path / "d", [[3] * 6])
    info = read_meta(source, "info.json")
    write_json(source / "meta/info.json", info | {"splits": {"train": "0:3", "val": "3:5", "test": "5:6"}})
    assert read_meta(exported(source, tmp_path, [0, 2, 4]), "info.json")["splits"] == {
        "train": "0:2",
        "val": "2:3",
    }


def test_recorded_times_that_are_not_the_frames_get_a_column_of_their_own(tmp_path):
    source = shared_data("lerobot-others/v2.0-h264")
    with pytest.raises(UserError, match=r"cannot keep observation\.images\.egoview: .* no video"):
        exported(source, tmp_path, [4])
    root = exported(source, tmp_path, [4], {4: range(20)}, drop=["*.egoview"])
    rows = pd.read_parquet(root / "data")
    assert list(rows["timestamp"][:2]) == pytest.approx([0, 0.05])
    assert list(rows["source_timestamp"][:2]) == pytest.approx([0.05, 0.1], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("meta/scores.jsonl", '{"episode_index": 1, "score": 3}'),
        ("masks/episode_000001.npy", ""),
        ("videos/other/a.mp4", ""),
        ("scores/progress.parquet", ""),
    ],
)
def test_a_file_that_goes_by_the_old_numbers_is_refused_by_name_until_it_is_dropped(tmp_path, name, content):
    source = write_robot_dataset(tmp_path / "d", [[3, 3]])
    write_text(source / name, content)
    with pytest.raises(UserError, match=f"cannot keep {name}: .*export.drop"):
        exported(source, tmp_path, [1])
    assert [path.name for path in tmp_path.iterdir() if "exported" in path.name] == []
    assert not (exported(source, tmp_path, [1], drop=[name]) / name).exists()


def test_a_column_of_frames_is_kept_whole_and_refused_in_a_trim(tmp_path):
    source = write_robot_dataset(
        tmp_path / "d", [[5, 5]], "v2.1", notes=lambda n: {"grasp_frame": 3, "extra": {}}
    )
    assert list(pd.read_parquet(exported(source, tmp_path) / "meta/episodes")["grasp_frame"]) == [3, 3]
    with pytest.raises(UserError, match="cannot keep grasp_frame:"):
        exported(source, tmp_path, spans={0: range(2, 5)})


def test_columns_that_lerobot_cannot_read_are_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"cannot keep annotation.tcp_3d_trace, .* and 13 more"):
        exported(shared_data("lerobot-others/v2.1-av1-partial"), tmp_path)


def test_episodes_whose_video_does_not_fit_their_rows_are_left_out(tmp_path):
    source = write_robot_dataset(
        tmp_path / "d", [[5, 5, 5], [5]], notes=lambda n: {"length": 4} if n == 1 else {}
    )
    shard_path(source, 1).unlink()
    record = read_meta(exported(source, tmp_path), "referee-lab.json")
    reasons = {row["episode"]: row["reason"] for row in record["left_out"]}
    assert record["source_episodes"] == [0, 2]
    assert "has 5 of its rows, and its metadata says 4" in reasons[1]
    assert "is missing" in reasons[3]


@pytest.mark.parametrize("fault", ["action", CAMERA])
def test_an_export_that_differs_from_its_source_does_not_replace_the_earlier_one(
    tmp_path, monkeypatch, fault
):
    source = write_robot_dataset(tmp_path / "d", [[5, 5]])
    root = exported(source, tmp_path, [0])
    carried, copied = write.carried_rows, write.copy_videos
    if fault == "action":
        monkeypatch.setattr(write, "carried_rows", lambda rows, _, *rest: carried(rows, range(3), *rest))
    else:
        monkeypatch.setattr(write, "copy_videos", lambda s, kept, to: copied(s, [(kept[0][0], range(3))], to))
    with pytest.raises(UserError, match=f"{fault} of episode 1 came out otherwise"):
        exported(source, tmp_path, [1], {1: range(2, 5)})
    assert read_json(root / "meta/referee-lab.json")["source_episodes"] == [0]


FROM_THE_HUB = """
import pathlib, sys
from referee_lab.config import Dataset
from referee_lab.footage.datasets.sources import open_source
from referee_lab.footage.export.dataset import export_episodes
from referee_lab.footage.quality.inspection import inspect

dataset, cache = Dataset(source="lab/cups"), pathlib.Path("cache")
export_episodes(open_source(dataset, cache), [(2, None)], pathlib.Path("out"), ["*.wrist"])
print(*inspect(dataset, cache, episodes={2, 3}).by_episode())
"""


def test_an_export_from_the_hub_downloads_only_the_files_of_what_it_keeps(tmp_path):
    episodes = takes(0)
    not_finite(episodes[3], np.random.default_rng(0))
    with HubServer({"lab/cups": write_recordings(tmp_path / "d", episodes, per_file=2)}) as hub:
        environment = os.environ | hub.environment | {"HF_HOME": str(tmp_path / "hf")}
        said = subprocess.check_output([sys.executable, "-c", FROM_THE_HUB], cwd=tmp_path, env=environment)
    assert said.split() == [b"3"]
    assert {name[-7:-4] for name in hub.sent if name.endswith(".mp4")} == {"001"}
    assert {name for name in hub.sent if name.startswith("data")} == {"data/chunk-000/file-001.parquet"}
    assert numbers_of(tmp_path / "out", CAMERAS[0]) == [episodes[2].columns["number"].tolist()]
