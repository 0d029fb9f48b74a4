import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.extract import footage_files
from referee_lab.footage.clips.selections import (
    Batch,
    Constructed,
    EveryClip,
    Labelled,
    RandomSample,
    WholeEpisodes,
)
from referee_lab.storage.files import read_jsonl
from tests.support.label_files import HANDS
from tests.support.sampling import drawn, pictures
from tests.support.studies import SAMPLE, shared_data
from tests.support.videos import number_on, write_dataset, write_numbered


def test_planning_imports_nothing_that_decodes():
    code = (
        "import sys, referee_lab.footage.clips.extract\nexit(bool({'numpy', 'av', 'PIL'} & {*sys.modules}))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_whatever_looks_like_video_is_watched_and_is_read_or_listed(tmp_path):
    video = write_numbered(tmp_path / "v/a.mp4", 20)
    for name in ["b.h264", "c.mp4.part", "no suffix", "results/d.mp4", ".hidden.mp4"]:
        (tmp_path / "v/results").mkdir(exist_ok=True)
        shutil.copy(video, tmp_path / "v" / name)
    for name in ["notes.txt", "a.mp4.json", "README"]:
        (tmp_path / "v" / name).write_text("Good morning")
    watched = footage_files(Dataset(source=str(tmp_path / "v")), [tmp_path / "v/results"])
    assert [path.name for path in watched] == ["a.mp4", "b.h264", "c.mp4.part", "no suffix"]
    left_out = drawn(tmp_path / "v", tmp_path).summary.left_out
    assert [row.episode for row in left_out] == ["b.h264", "c.mp4.part", "no suffix"]


def test_a_whole_episode_runs_from_its_first_frame_to_its_last_and_carries_its_task(tmp_path):
    def edit(rows):
        rows[0]["tasks"], rows[1]["tasks"] = [""], ["Open the drawer"]

    folder = drawn(
        write_dataset(tmp_path / "d", [[30, 50]], edit=edit), tmp_path, WholeEpisodes(), keyframes=1
    )
    assert [(c.end, c.task, [*map(number_on, pictures(folder.frames(c)))]) for c in folder] == [
        (3, None, [0, 29]),
        (5, "Open the drawer", [30, 79]),
    ]


def test_batches_share_one_long_file_and_each_frame_is_on_disk_once(tmp_path):
    write_numbered(tmp_path / "v/long.mp4", 200, g=10)
    folder = drawn(tmp_path / "v", tmp_path, batches=2)
    packs = list((tmp_path / ".cache/v2/packs").iterdir())
    assert sorted(pack.read_bytes().count(b"JFIF") for pack in packs) == [20, 20]
    assert all(pack.samefile(folder.table.with_name("packs") / pack.name) for pack in packs)
    frames = [folder.frames(clip) for clip in folder]

    packs[0].unlink()
    packs[1].unlink()
    packs[1].write_bytes(bytes(100_000))
    again = drawn(tmp_path / "v", tmp_path)
    assert [again.frames(clip) for clip in again] == [folder.frames(clip) for clip in folder] == frames
    assert list(read_jsonl(again.table)) == list(read_jsonl(folder.table))


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=20), st.integers(1, 9), st.integers(1, 50))
def test_the_batches_parts_cover_each_clip_once(sizes, batches, clips):
    for parts in zip(*(Batch(number, batches).within_items(sizes) for number in range(batches)), strict=True):
        assert [n for a, b in parts for n in range(round(a * clips), round(b * clips))] == list(range(clips))


def test_unused_labels_and_too_little_footage_are_warned_of(tmp_path):
    write_numbered(tmp_path / "v/a.mp4", 40)
    (path := tmp_path / "labels.csv").write_text("episode,start,end,answer\na,0,1,yes\na,1,2,no\na,2,3,no\n")
    [unused] = drawn(tmp_path / "v", tmp_path, Labelled(path, HANDS), count=2).summary.warnings
    [few] = drawn(tmp_path / "v", tmp_path, RandomSample(), count=3).summary.warnings
    assert "2 of the 3 labels" in unused
    assert "2 of the 3 clips" in few


def test_episodes_that_are_passed_over_are_not_listed_and_none_left_is_refused(tmp_path):
    root = write_dataset(tmp_path / "d", [[5, 5, 5]])
    folder = drawn(root, tmp_path, footage={"without": ("0", "2")})
    assert [clip.episode for clip in folder] == [1]
    with pytest.raises(UserError, match="no new episode"):
        drawn(root, tmp_path, footage={"without": ("0", "1", "2")})


def test_a_second_camera_gets_the_episodes_of_the_first_cameras_shards(tmp_path):
    root, dataset = shared_data("droid-17"), {"camera": "wrist_left", "shards": 1}
    wrist = drawn(root, tmp_path, EveryClip(1), dataset=dataset, keyframes=1)
    other = drawn(
        root, tmp_path, EveryClip(1), dataset=dataset, footage={"camera": "exterior_1_left"}, keyframes=1
    )
    assert {clip.camera for clip in other} == {"observation.images.exterior_1_left"}
    assert [clip.episode for clip in other] == [clip.episode for clip in wrist]


def test_more_constructed_clips_than_the_footage_holds_apart_are_warned_of(tmp_path):
    without = {"without": tuple(map(str, range(1, 100)))}
    folder = drawn(SAMPLE, tmp_path, Constructed(), footage=without, count=12, keyframes=2)
    assert any("that do not overlap" in warning for warning in folder.summary.warnings)
