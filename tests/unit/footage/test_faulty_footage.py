"""Inputs from public bug reports. Each frame spells its number as a grid of 4x4 bits."""

import os
import shutil

import pytest

from referee_lab.footage.clips.selections import Labelled
from tests.support.label_files import HANDS
from tests.support.sampling import drawn, pictures
from tests.support.studies import shared_data
from tests.support.videos import number_in_grid

SPAN_FILES = ["camel-case.csv", "duration.csv", "frames.csv", "from-to.csv", "stop.csv", "sheet.xlsx"]


def numbers(folder, clip):
    return [number_in_grid(picture) for picture in pictures(folder.frames(clip))]


@pytest.mark.parametrize(
    ("name", "clips", "first_frames", "left_out"),
    [
        ("hevc", 4, {1: 120}, []),
        ("open-gop", 5, {}, []),
        ("one-bad-stretch", 29, {}, [("a.mp4", 10, 12)]),
        ("stale-file-index", 5, {1: 30, 3: 80}, [(2, None, None)]),
        ("end-is-last-frame", 2, {}, []),
        ("mirrored", 1, {}, []),
        ("wide-pixels", 1, {}, []),
        ("depth-16-bit", 1, {}, []),
        ("containers", 4, {}, []),
        ("no-video-columns", 2, {}, []),
        ("chunk-index-template", 3, {1: 100, 2: 200}, []),
    ],
)
def test_each_keyframe_is_the_frame_asked_for_as_a_player_shows_it(
    tmp_path, name, clips, first_frames, left_out
):
    folder = drawn(shared_data(f"../faults/{name}"), tmp_path, dataset={"decoder": "decord"})
    assert len(folder) == clips
    assert [(row.episode, row.start, row.end) for row in folder.summary.left_out] == left_out
    for clip in folder:
        assert numbers(folder, clip) == [first_frames.get(clip.episode, 0) + n for n in clip.frame_indices]
        assert pictures(folder.frames(clip))[0].size == (64, 64)


def test_each_label_file_means_the_same_two_clips(tmp_path):
    root = shared_data("../faults/spans")
    for name in SPAN_FILES:
        folder = drawn(root, tmp_path, Labelled(root / name, HANDS), keyframes=2)
        found = sorted((clip.start, clip.end, numbers(folder, clip)) for clip in folder)
        assert (found, folder.summary.warnings) == ([(1, 3, [10, 29]), (5, 7, [50, 69])], []), name


@pytest.fixture
def camera_file(tmp_path):
    """Gives a folder with that one file."""

    def copy(name):
        (tmp_path / "v").mkdir()
        shutil.copy(shared_data("../faults/cameras") / name, tmp_path / "v")
        return tmp_path / "v"

    return copy


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("cover-first.mkv", [(0, 2, [0, 19]), (2, 4, [20, 39]), (4, 6, [40, 59]), (6, 8, [60, 79])]),
        ("size-changes.webm", [(0, 2, [0, 19]), (2, 4, [20, 39]), (4, 6, [40, 59]), (6, 8, [60, 79])]),
        ("middle-cut-out.mov", [(0, 2, [0, 19]), (2, 4, [20, 67]), (4, 5.2, [68, 79])]),
        (
            "sound-first.mp4",
            [(1.5, 3.5, [0, 19]), (3.5, 5.5, [20, 39]), (5.5, 7.5, [40, 59]), (7.5, 9.5, [60, 79])],
        ),
    ],
)
def test_a_cameras_file_is_cut_as_it_plays(tmp_path, camera_file, name, expected):
    folder = drawn(camera_file(name), tmp_path, keyframes=2)
    assert [(clip.start, clip.end, numbers(folder, clip)) for clip in folder] == expected


def test_a_label_at_3_s_starts_at_the_frame_that_a_player_shows_then(tmp_path, camera_file):
    (labels := tmp_path / "labels.csv").write_text("episode,start,end,answer\nsound-first.mp4,3,5,yes\n")
    folder = drawn(camera_file("sound-first.mp4"), tmp_path, Labelled(labels, HANDS), keyframes=2)
    assert [(clip.start, numbers(folder, clip)) for clip in folder] == [(3, [15, 34])]


def test_the_first_frames_clock_gives_the_same_keyframes_at_the_times_of_audit_format_1(
    tmp_path, camera_file
):
    root = camera_file("sound-first.mp4")
    now, then = drawn(root, tmp_path), drawn(root, tmp_path, clock="first_frame", colours="decoder")
    assert [clip.start for clip in then] == [0, 2, 4, 6]
    assert [(clip.id, clip.sha256) for clip in then] == [(clip.id, clip.sha256) for clip in now]


def test_a_memory_card_gives_its_two_recordings_and_one_line_on_the_rest(tmp_path):
    folder = drawn(shared_data("../faults/card"), tmp_path)
    assert {clip.episode for clip in folder} == {"DCIM/100CAM/GX010007.MP4", "DCIM/100CAM/GX020007.MP4"}
    assert folder.summary.left_out == []
    [line] = folder.summary.warnings
    assert line.endswith("$I0AB12C.MP4 and 4 more.")


def test_a_name_that_is_no_utf_8_is_read_and_spelled_with_its_byte(tmp_path):
    (tmp_path / "v").mkdir()
    shutil.copy(
        shared_data("../faults/latin-1-name") / "rename-me.mp4", tmp_path / os.fsdecode(b"v/k\xfcche.mp4")
    )
    folder = drawn(tmp_path / "v", tmp_path)
    assert {clip.episode for clip in folder} == {"k\\xfcche.mp4"}
    assert all(numbers(folder, clip) == clip.frame_indices for clip in folder)
