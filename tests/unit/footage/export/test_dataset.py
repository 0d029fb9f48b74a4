import io
from itertools import pairwise

import av
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from referee_lab.errors import UserError
from referee_lab.footage.export import write
from referee_lab.storage.files import read_json, write_json, write_text
from tests.support.robot_datasets import TASKS, exported, random_export, read_meta, write_robot_dataset
from tests.support.studies import shared_data
from tests.support.videos import CAMERA, number_on, numbered, shard_path, write_numbered, write_video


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


def test_plain_videos_are_trimmed_and_resampled_to_the_first_ones_rate(tmp_path):
    write_numbered(tmp_path / "v/a.mp4", 20)
    write_video(tmp_path / "v/b.mp4", [numbered(n) for n in range(40)], fps=20)
    write_text(tmp_path / "v/broken.mp4", "no video")
    root = exported(tmp_path / "v", tmp_path, spans={"a.mp4": range(5, 12), "b.mp4": range(20, 30)})
    first, second = numbers_of(root, "observation.images.video")
    assert first == list(range(5, 12))
    assert [number // 2 for number in second] == [10, 11, 12, 13, 14]
    assert [row["episode"] for row in read_meta(root, "referee-lab.json")["left_out"]] == ["broken.mp4"]


def test_splits_follow_their_episodes(tmp_path):
    source = write_robot_dataset(tmp_path / "d", [[3] * 6])
    info = read_meta(source, "info.json")
    write_json(source / "meta/info.json", info | {"splits": {"train": "0:3", "val": "3:5", "test": "5:6"}})
    assert read_meta(exported(source, tmp_path, [0, 2, 4]), "info.json")["splits"] == {
        "train": "0:2",
        "val": "2:3",
    }


def test_recorded_times_that_are_not_the_frames_get_a_column_of_their_own(tmp_path):
    root = exported(shared_data("lerobot-others/v2.0-h264"), tmp_path, [4], {4: range(20)})
    rows = pd.read_parquet(root / "data")
    assert list(rows["timestamp"][:2]) == pytest.approx([0, 0.05])
    assert list(rows["source_timestamp"][:2]) == pytest.approx([0.05, 0.1], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("meta/scores.jsonl", '{"episode_index": 1, "score": 3}'),
        ("masks/episode_000001.npy", ""),
        ("videos/other/a.mp4", ""),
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
    assert "4 rows but 5 frames" in reasons[1]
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
