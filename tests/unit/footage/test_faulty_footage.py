"""Inputs from public bug reports. Each frame spells its number as a grid of 4x4 bits."""

import numpy as np
import pytest
from PIL import Image

from referee_lab.footage.clips.selections import Labelled
from tests.support.sampling import drawn, pictures
from tests.support.studies import shared_data

SPAN_FILES = ["camel-case.csv", "duration.csv", "frames.csv", "from-to.csv", "stop.csv", "sheet.xlsx"]


def numbers(folder, clip):
    grids = [
        picture.convert("L").resize((4, 4), Image.Resampling.BOX) for picture in pictures(folder.frames(clip))
    ]
    return [int(((np.asarray(grid).ravel() > 128) << np.arange(16)).sum()) for grid in grids]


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
        folder = drawn(root, tmp_path, Labelled(root / name, ["yes", "no"]), keyframes=2)
        found = sorted((clip.start, clip.end, numbers(folder, clip)) for clip in folder)
        assert (found, folder.summary.warnings) == ([(1, 3, [10, 29]), (5, 7, [50, 69])], []), name
