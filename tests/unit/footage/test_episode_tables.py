import json

import pytest

from referee_lab.errors import UserError
from tests.support.sampling import catalogue_of
from tests.support.videos import CAMERA, shard_path, write_dataset

VIDEO = f"videos/{CAMERA}/"


def listed(tmp_path, edit=lambda rows: None, template=None, shards=None, files=((5, 5), (5, 5, 5), (5,))):
    """Each episode's file number and first frame, or its problem."""
    root = write_dataset(tmp_path / "d", files, edit=edit)
    if template:
        info = json.loads((root / "meta/info.json").read_text())
        (root / "meta/info.json").write_text(json.dumps(info | {"video_path": template}))
    episodes = catalogue_of(root, tmp_path).episodes(CAMERA, shards)
    return [e.problem or (int(e.file[-7:-4]), e.first_frame) for e in episodes]


RIGHT = [(0, 0), (0, 5), (1, 0), (1, 5), (1, 10), (2, 0)]


@pytest.mark.parametrize("stale", [[2], [2, 3]])
def test_rows_with_the_last_files_index_are_left_out_and_that_files_own_are_kept(tmp_path, stale):
    found = listed(tmp_path, lambda rows: [rows[n].update({VIDEO + "file_index": 0}) for n in stale])
    assert all("other episodes' frames" in found[n] for n in stale)
    assert [one for one in found if one in RIGHT] == [one for n, one in enumerate(RIGHT) if n not in stale]


def test_a_stale_row_is_found_when_only_the_first_shard_is_read(tmp_path):
    *own, stale = listed(tmp_path, lambda rows: rows[2].update({VIDEO + "file_index": 0}), shards=1)
    assert own == RIGHT[:2] and "other episodes' frames" in stale


def test_where_either_of_two_rows_could_be_wrong_both_are_left_out(tmp_path):
    found = listed(tmp_path, lambda rows: rows[5].update({VIDEO + "file_index": 0}))
    assert "episode 5" in found[0] and "episode 0" in found[5] and found[1:5] == RIGHT[1:5]


def test_two_rows_that_differ_leave_their_episode_out(tmp_path):
    found = listed(tmp_path, lambda rows: rows.extend([rows[0], rows[3] | {"episode_index": 2}]))
    assert "two rows" in found.pop(2) and found == RIGHT[:2] + RIGHT[3:]


def test_an_end_may_be_the_last_frames_time(tmp_path):
    def edit(rows):
        for row in rows:
            row[VIDEO + "to_timestamp"] -= 0.1

    assert listed(tmp_path, edit) == RIGHT


def test_an_episode_a_frame_short_does_not_take_the_next_ones_first(tmp_path):
    found = listed(tmp_path, lambda rows: rows[0].update(length=6))
    assert found == ["it has 6 rows but only 5 frames of video", *RIGHT[1:]]


def without(*columns):
    return lambda rows: [row.pop(VIDEO + column) for row in rows for column in columns]


@pytest.mark.parametrize("columns", [["chunk_index"], ["file_index"], ["chunk_index", "file_index"]])
def test_missing_file_indices_follow_from_where_the_clock_starts_again(tmp_path, columns):
    assert listed(tmp_path, without(*columns)) == RIGHT


def test_missing_file_indices_are_refused_where_a_file_is_spare(tmp_path):
    root = write_dataset(tmp_path / "d", [[5], [5]], edit=without("file_index"))
    shard_path(root, 7).touch()
    with pytest.raises(UserError, match=r"file_index.* 2 video files where there are 3"):
        catalogue_of(root, tmp_path).episodes(CAMERA)


@pytest.mark.parametrize(
    "template",
    [
        "videos/{camera}/chunk-{chunk:03d}/file-{file:03d}.mp4",
        "videos/{image_key}/chunk-{episode_chunk:03d}/file-{episode_index:03d}.mp4",
    ],
)
def test_a_paths_fields_may_have_other_names(tmp_path, template):
    assert listed(tmp_path, template=template) == RIGHT


def test_a_field_that_could_be_anything_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"\{part\} in the path"):
        listed(tmp_path, template="videos/{video_key}/{part}.mp4")
