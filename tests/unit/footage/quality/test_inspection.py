import json
import shutil

import numpy as np
import pandas as pd
import pytest

from referee_lab.config import Audit, Dataset
from referee_lab.errors import UserError
from referee_lab.footage.quality import row_facts, video_facts
from referee_lab.footage.quality.inspection import inspect
from referee_lab.storage.files import read_json, write_json
from tests.support.recordings import CAMERAS, DAMAGED_SEEDS, damaged_dataset, takes, write_recordings
from tests.support.studies import shared_data
from tests.support.videos import write_numbered

DEFAULTS = ["failed", "jumps", "stuck", "duplicate"]


def inspected(root, scratch, checks=DEFAULTS, drop=()):
    return inspect(Dataset(source=str(root)), scratch / "cache", Audit(checks=checks).measures, drop)


def checks_of(inspection):
    return {name: "mended" if own[0].mend else own[0].check for name, own in inspection.by_episode().items()}


@pytest.mark.parametrize("seed", DAMAGED_SEEDS)
def test_each_damage_fails_its_episode_and_no_other(tmp_path, seed):
    _, expected = damaged_dataset(tmp_path / "d", seed)
    assert checks_of(inspected(tmp_path / "d", tmp_path)) == expected


@pytest.mark.parametrize(
    ("name", "found", "reason"),
    [
        ("clean", {}, ""),
        ("video-runs-on", {}, ""),
        ("nan-action", {2: "broken"}, "action[1] is NaN at 1.0 s"),
        ("index-gap", {2: "broken"}, "file-002.parquet has 35 of its rows, and its metadata says 40"),
        ("no-footer", {2: "broken"}, "file-002.parquet cannot be read"),
        ("rows-misnumbered", {1: "mended", 2: "broken"}, "file-002.parquet holds no rows with its number"),
        ("wall-clock", {2: "mended"}, "timestamp lies up to 503 s from the frames' times"),
        ("stale-data-file", {2: "mended"}, "its rows are in data/chunk-000/file-002.parquet"),
        ("failed-episode", {2: "failed"}, "is_episode_successful is never true"),
        ("jump", {2: "jumps"}, "action[1] leaps by 65533 at 1.7 s"),
        ("zero-actions", {2: "stuck"}, "action never changes at 0.0-4.0 s"),
        ("duplicate", {2: "duplicate"}, "it repeats episode 0"),
    ],
)
def test_a_reported_fault_is_named_by_its_column_or_file(tmp_path, name, found, reason):
    inspection = inspected(shared_data(f"../faults/datasets/{name}"), tmp_path)
    assert checks_of(inspection) == found
    assert reason in "".join(fault.reason for fault in inspection.faults)


@pytest.mark.parametrize(
    ("name", "failures"), [("droid-17", 8), ("droid-wrist-100", 19), ("lerobot-others/v2.0-h264", 0)]
)
def test_real_episodes_fail_only_where_their_dataset_says_so(tmp_path, name, failures):
    assert list(checks_of(inspected(shared_data(name), tmp_path)).values()) == ["failed"] * failures


def test_a_gripper_that_opens_once_a_half_turn_and_waypoints_are_sound(tmp_path):
    episodes = takes(0, lengths=(60, 61))
    for own in episodes:
        own.columns["action"] = own.columns["action"][np.arange(60) // 25 * 25]
        own.columns["observation.state"][:, 2:] = [3.141, 0]
    episodes[2].columns["observation.state"][30:, 3] = 1
    episodes[3].columns["observation.state"][9, 2] = -3.141
    assert inspected(write_recordings(tmp_path / "d", episodes), tmp_path).faults == []


def test_a_copy_is_found_though_encoded_again_but_not_the_same_rows_under_other_video(tmp_path):
    episodes = takes(0, lengths=(25, 26))
    episodes[3] = episodes[0]  # In the shared video it starts at an odd frame, so its packets differ.
    episodes[4].columns = episodes[1].columns
    root = write_recordings(tmp_path / "d", episodes, per_file=6)
    inspection = inspected(root, tmp_path)
    assert inspection.contents["0"] != inspection.contents["3"]
    assert checks_of(inspection) == {3: "duplicate"}


def test_a_copied_video_is_a_duplicate_and_one_that_does_not_open_is_broken(tmp_path):
    shutil.copy(write_numbered(tmp_path / "v/a.mp4", 9), tmp_path / "v/b.mp4")
    (tmp_path / "v/c.mp4").write_text("no video")
    assert checks_of(inspected(tmp_path / "v", tmp_path, ["duplicate"])) == {
        "b.mp4": "duplicate",
        "c.mp4": "broken",
    }


def test_an_episode_keeps_its_content_under_another_number_and_version(tmp_path):
    episodes = takes(0, 3)
    before = inspected(write_recordings(tmp_path / "a", episodes, "v2.1"), tmp_path).contents
    episodes[0].columns["action"][5, 0] += 0.01
    after = inspected(write_recordings(tmp_path / "b", episodes[::-1]), tmp_path).contents
    assert (after["0"], after["1"]) == (before["2"], before["1"])
    assert after["2"] not in before.values()


def test_a_file_that_was_read_before_is_not_opened_again(tmp_path, monkeypatch):
    root = write_recordings(tmp_path / "d", takes(0, 2))
    first = inspected(root, tmp_path)
    monkeypatch.setattr(row_facts, "DataFile", None)
    monkeypatch.setattr(video_facts, "PacketIndex", None)
    assert inspected(root, tmp_path) == first


def test_an_empty_instruction_is_counted_and_fails_only_if_listed(tmp_path):
    episodes = takes(0, 3)
    episodes[1].columns["task_index"][:] = 2
    root = write_recordings(tmp_path / "d", episodes)
    assert inspected(root, tmp_path).notes == [
        "1 episode has no instruction. The check no_task would drop it."
    ]
    assert checks_of(inspected(root, tmp_path, ["no_task"])) == {1: "no_task"}


def test_a_users_condition_must_hold_at_every_row_or_at_any(tmp_path):
    episodes = takes(0, 3)
    episodes[1].columns["action"][10:13, 0] = 2.7
    root = write_recordings(tmp_path / "d", episodes)
    reach = {"name": "reach", "column": "action", "index": 0, "below": 2.6}
    [fault] = inspected(root, tmp_path, [reach]).faults
    assert fault.describe() == "reach: action[0] below 2.6 does not hold at 1.0-1.3 s"
    assert inspected(root, tmp_path, [reach | {"margin": 0.2}]).faults == []
    far = reach | {"below": None, "above": 2.6, "any_row": True}
    assert checks_of(inspected(root, tmp_path, [far])) == {0: "reach", 2: "reach"}


def test_a_fault_in_what_the_export_drops_is_one_that_it_mends(tmp_path):
    episodes = takes(0, 3)
    episodes[1].columns["observation.state"][3] = np.nan
    root = write_recordings(tmp_path / "d", episodes)
    assert checks_of(inspected(root, tmp_path, drop=["observation.s*"])) == {1: "mended"}


def test_a_camera_with_no_video_is_said_once_and_fails_no_episode(tmp_path):
    root = write_recordings(tmp_path / "d", takes(0, 2))
    shutil.rmtree(root / "videos" / CAMERAS[1])
    inspection = inspected(root, tmp_path)
    assert (inspection.faults, len(inspection.notes)) == ([], 1)
    assert CAMERAS[1] in inspection.notes[0]
    assert CAMERAS[1] in inspection.obstacle


def test_what_lerobot_would_look_up_in_the_wrong_row_is_left_to_the_export(tmp_path):
    root = write_recordings(tmp_path / "d", takes(0, 4))
    table = root / "meta/episodes/chunk-000/file-000.parquet"
    pd.read_parquet(table).drop(index=1).to_parquet(table, index=False)
    assert checks_of(inspected(root, tmp_path)) == {2: "mended", 3: "mended"}
    pd.read_parquet(root / "meta/tasks.parquet").iloc[[2, 0, 1]].to_parquet(root / "meta/tasks.parquet")
    assert checks_of(inspected(root, tmp_path)) == dict.fromkeys([0, 2, 3], "mended")


def test_a_table_with_no_footer_and_lance_storage_are_refused_by_name(tmp_path):
    root = write_recordings(tmp_path / "d", takes(0, 1))
    for path in root.rglob("file-000.parquet"):
        path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(UserError, match=r"meta/episodes/chunk-000/file-000\.parquet lacks its footer"):
        inspected(root, tmp_path)
    write_json(root / "meta/info.json", read_json(root / "meta/info.json") | {"storage_format": "lance"})
    with pytest.raises(UserError, match="is stored as lance"):
        inspected(root, tmp_path)


@pytest.mark.parametrize(("value", "cause"), [(3, None), (65535, "count a leap"), (np.nan, "are not finite")])
def test_statistics_that_count_a_failed_episode_keep_the_trainer_from_the_source(tmp_path, value, cause):
    episodes = takes(0, 3)
    episodes[1].columns["action"][5, 0] = 65535
    root = write_recordings(tmp_path / "d", episodes)
    (root / "meta/stats.json").write_text(json.dumps({"action": {"min": [0] * 4, "max": [value, 3, 3, 1]}}))
    obstacle = inspected(root, tmp_path).obstacle
    assert cause in obstacle if cause else obstacle is None


@pytest.mark.parametrize(
    ("numbers", "found"),
    [
        ([0, 1, 3, 4], {2: "mended", 3: "mended"}),
        ([0, 0, 0, 0], dict.fromkeys([1, 2, 3], "mended")),
        ([0, 1, 1, 3], {2: "broken"}),
        ([0, 2, 1, 3], {1: "broken", 2: "broken"}),
    ],
)
def test_rows_with_an_old_number_are_mended_but_not_those_of_another_episode(tmp_path, numbers, found):
    episodes = takes(0, 4)
    for own, number in zip(episodes, numbers, strict=True):
        own.columns["episode_index"] = np.full(len(own), number)
    assert checks_of(inspected(write_recordings(tmp_path / "d", episodes, "v2.1"), tmp_path)) == found
