import json

import pytest

from referee_lab.errors import UserError
from referee_lab.storage.files import write_json, write_jsonl, write_text
from tests.support.sampling import catalogue_of
from tests.support.videos import CAMERA, shard_path, write_dataset, write_numbered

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
    assert [place for place in found if place in RIGHT] == [
        place for n, place in enumerate(RIGHT) if n not in stale
    ]


def test_a_stale_row_is_found_when_only_the_first_shard_is_read(tmp_path):
    *own, stale = listed(tmp_path, lambda rows: rows[2].update({VIDEO + "file_index": 0}), shards=1)
    assert own == RIGHT[:2]
    assert "other episodes' frames" in stale


def test_where_either_of_two_rows_could_be_wrong_both_are_left_out(tmp_path):
    found = listed(tmp_path, lambda rows: rows[5].update({VIDEO + "file_index": 0}))
    assert "episode 5" in found[0]
    assert "episode 0" in found[5]
    assert found[1:5] == RIGHT[1:5]


def test_two_rows_that_differ_leave_their_episode_out(tmp_path):
    found = listed(tmp_path, lambda rows: rows.extend([rows[0], rows[3] | {"episode_index": 2}]))
    assert "two rows" in found.pop(2)
    assert found == RIGHT[:2] + RIGHT[3:]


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


@pytest.mark.parametrize(
    "columns",
    [
        ["to_timestamp"],
        ["from_timestamp"],
        ["from_timestamp", "to_timestamp"],
        ["from_timestamp", "to_timestamp", "chunk_index", "file_index"],
    ],
)
def test_episodes_with_no_timestamps_lie_end_to_end(tmp_path, columns):
    assert listed(tmp_path, without(*columns)) == RIGHT


def test_episodes_with_no_timestamps_are_refused_unless_they_fill_their_video(tmp_path):
    root = write_dataset(tmp_path / "d", [[5, 5]], edit=without("from_timestamp", "to_timestamp"))
    write_numbered(shard_path(root, 0), 11)
    with pytest.raises(UserError, match=r"file-000.mp4 has 11 frames where its episodes have 10"):
        catalogue_of(root, tmp_path).episodes(CAMERA)


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize(
    ("declared", "stored"),
    [
        ("videos/chunk-{chunk_index:03d}/{video_key}/episode_{episode_index:06d}.mp4", None),
        ("videos/{camera}/episode_{index}.mp4", "videos/cam/episode_{0}.mp4"),
        ("videos/part{episode_chunk}/{image_key}/{episode_id:02d}.mp4", "videos/part7/cam/{0:02d}.mp4"),
    ],
)
def test_a_video_for_each_episode_is_found_in_any_version(tmp_path, version, declared, stored):
    stored = stored or "videos/chunk-000/cam/episode_{0:06d}.mp4"
    info = {
        "codebase_version": version,
        "fps": 10,
        "video_path": declared,
        "features": {"cam": {"dtype": "video"}},
    }
    write_json(tmp_path / "d/meta/info.json", info)
    write_jsonl(tmp_path / "d/meta/episodes.jsonl", [{"episode_index": n, "length": 5} for n in range(2)])
    for number in range(2):
        write_text(tmp_path / "d" / stored.format(number), "")
    episodes = catalogue_of(tmp_path / "d", tmp_path).episodes("cam")
    assert [(e.file, e.first_frame) for e in episodes] == [(stored.format(0), 0), (stored.format(1), 0)]
