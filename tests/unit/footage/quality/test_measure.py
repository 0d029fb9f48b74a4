import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image, ImageFilter

from referee_lab.config import Dataset
from referee_lab.config.checks import MEASUREMENTS
from referee_lab.errors import UserError
from referee_lab.footage.quality.applicable import require_measurable
from referee_lab.footage.quality.measure import measure
from referee_lab.footage.quality.pictures import AMONG_ALL_CLIPS
from tests.support.sampling import catalogue_of, drawn
from tests.support.studies import SAMPLE, shared_data
from tests.support.videos import write_dataset, write_numbered, write_video


def flagged(root, scratch, names, **clips):
    """The starts of the clips that each check flags, by episode."""
    folder = drawn(root, scratch, **clips)
    values = measure(names, folder, Dataset(source=str(root)), scratch / ".cache")
    listed = list(folder)
    flags = {name: values[name] < MEASUREMENTS[name].threshold for name in names}
    return {
        name: [(c.episode, c.start) for c, flag in zip(listed, flags[name], strict=True) if flag]
        for name in names
    }


@pytest.fixture(scope="module")
def scene():
    return next(av.open(str(next(SAMPLE.rglob("*.mp4")))).decode()).to_ndarray(format="rgb24")


def filmed(scene, count, pan, noise=2):
    """A camera with sensor noise, which moves that many pixels a frame."""
    rng = np.random.default_rng(0)
    noisy = (
        np.roll(scene, pan * n, axis=1) + rng.normal(0, noise, (*scene.shape[:2], 1)) for n in range(count)
    )
    return [frame.clip(0, 255).astype(np.uint8) for frame in noisy]


@pytest.mark.parametrize("clips", [{}, {"sync_frames": True}, {"keyframes": 2}, {"keyframes": 20}])
def test_each_planted_defect_is_found_and_a_still_scene_is_not_frozen(tmp_path, scene, clips):
    frames = filmed(scene, 60, pan=3)
    frames[10:20] = [frame // 12 for frame in frames[10:20]]
    frames[30:40] = [frames[30]] * 10
    frames[50:] = [np.asarray(Image.fromarray(f).filter(ImageFilter.GaussianBlur(3))) for f in frames[50:]]
    frames += filmed(scene, 10, pan=3) + filmed(scene, 10, pan=0)  # It ends with a pause.
    write_video(tmp_path / "v/spoiled.mp4", frames, fps=5, g=13, preset="veryfast")
    write_video(tmp_path / "v/still.mp4", filmed(scene, 30, pan=0, noise=1.5), fps=5, preset="veryfast")
    found = flagged(tmp_path / "v", tmp_path, ["dark", "frozen", "blurred"], **clips)
    assert found["dark"] == [("spoiled.mp4", 2)]
    assert found["frozen"] == [("spoiled.mp4", 6)]
    assert set(found["blurred"]) - set(found["dark"]) == {("spoiled.mp4", 10)}


def test_a_clip_of_one_frame_is_frozen_if_it_repeats_the_clip_before(tmp_path, scene):
    frames = filmed(scene, 4, pan=5)
    write_video(tmp_path / "v/a.mp4", [*frames[:3], frames[2], frames[3]], fps=1, qp=0)
    assert flagged(tmp_path / "v", tmp_path, ["frozen"], seconds=1) == {"frozen": [("a.mp4", 3)]}


def with_actions(root, actions):
    """A dataset at 10 fps, with an episode for each array of frames by dimensions."""
    write_dataset(root, [[len(own) for own in actions]])
    episodes = np.repeat(range(len(actions)), [len(own) for own in actions])
    (root / "data/chunk-000").mkdir(parents=True)
    table = pa.table({"episode_index": episodes, "action": np.vstack(actions).tolist()})
    pq.write_table(table, root / "data/chunk-000/file-000.parquet")
    info = json.loads((root / "meta/info.json").read_text())
    info["features"]["action"] = {"dtype": "float32", "shape": [actions[0].shape[1]]}
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def test_idle_finds_rest_whatever_the_units_the_noise_and_the_angles(tmp_path):
    rng = np.random.default_rng(0)

    def episode(speeds):
        arm = np.cumsum(np.repeat(speeds, 20)) * 1000.0
        half_turn = (np.pi + rng.normal(0, 0.001, len(arm)) + arm / 1e5 + np.pi) % (2 * np.pi) - np.pi
        return np.column_stack(
            [arm + rng.normal(0, 1, len(arm)), rng.normal(0, 1, len(arm)), half_turn, 0 * arm]
        )

    root = with_actions(tmp_path / "d", [episode([0, 0, 1, 0, 1, 0]), episode([1, 1]), episode([0, 0])])
    # The clips at 2 and 6 s end with a step into the motion, which is 2.5% of the arm's range.
    assert flagged(root, tmp_path, ["idle"], keyframes=1) == {"idle": [(0, 0), (0, 10), (2, 0), (2, 2)]}


def test_idle_is_refused_for_plain_video(tmp_path):
    write_numbered(tmp_path / "v/a.mp4", 5)
    with pytest.raises(UserError, match="v is plain video"):
        require_measurable("idle", catalogue_of(tmp_path / "v", tmp_path))


def test_idle_fails_a_robot_that_only_ever_jitters(tmp_path):
    rng = np.random.default_rng(0)
    jitter = [np.column_stack([2 + rng.normal(0, 0.001, 40), rng.random(40) < 0.1]) for _ in range(3)]
    assert len(flagged(with_actions(tmp_path / "d", jitter), tmp_path, ["idle"], keyframes=1)["idle"]) == 6


def test_a_freeze_is_found_in_lerobots_own_encoding_which_codes_every_second_frame_otherwise(tmp_path, scene):
    frames = filmed(scene, 40, pan=3)
    frames[10:30] = [frames[10]] * 20
    write_video(tmp_path / "v/a.mp4", frames, "libsvtav1", fps=5, g=2, crf=30, preset=12)
    assert flagged(tmp_path / "v", tmp_path, ["frozen"]) == {"frozen": [("a.mp4", 2), ("a.mp4", 4)]}


def test_a_pause_between_motions_is_not_taken_for_an_encoders_refining():
    moving, pause, freeze = (0.2, 0.3, 0), (1.2 / 255, 0.3, 0), (1.2 / 255, 1.3 / 255, 0)
    values = AMONG_ALL_CLIPS["frozen"]([moving, pause, moving, freeze])
    assert (values < MEASUREMENTS["frozen"].threshold).tolist() == [False, False, False, True]


def test_a_video_that_is_blurred_or_blown_out_throughout_fails_with_no_other_of_its_size(tmp_path, scene):
    frames = filmed(scene, 10, pan=3)
    blurred = [np.asarray(Image.fromarray(f[:120]).filter(ImageFilter.GaussianBlur(3))) for f in frames]
    for name, own in {"sharp": frames, "soft": blurred, "white": [f // 40 + 248 for f in frames]}.items():
        write_video(tmp_path / f"v/{name}.mp4", own, fps=5, preset="veryfast")
    found = flagged(tmp_path / "v", tmp_path, ["blurred", "blank"])
    assert found["blank"] == [("white.mp4", 0)]
    assert set(found["blurred"]) - set(found["blank"]) == {("soft.mp4", 0)}


def test_the_dim_but_sound_episode_of_droid_is_not_dark(tmp_path):
    others = {"without": tuple(str(number) for number in range(100) if number not in (10, 53))}
    found = flagged(shared_data("droid-wrist-100"), tmp_path, ["dark"], footage=others)
    assert {episode for episode, _ in found["dark"]} == {53}
