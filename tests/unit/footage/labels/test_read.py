import hashlib
import unicodedata

import pytest

from referee_lab.errors import UserError
from referee_lab.storage.files import write_csv
from tests.support.label_files import empty_videos, read, saved
from tests.support.studies import ROOT, shared_data


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("episode,answer\n1,yes\n\n2,maybe\n", r'row 4: "maybe" is not an answer'),
        ("episode,answer\n1,no\n99,yes\n98,no\n", r'row 3: .* no episode "99"(.|\n)*row 4'),
        ("episode,answer\n1,yes\n2,no\n1,no\n", "row 2 and row 4"),
        ("episode,start,answer\n1,60,yes\n", "row 2: episode 1 is only 6.00 s long"),
        ("episode,start,end,answer\n1,3,2,yes\n", "row 2: end"),
        ("episode,camera,answer\n1,top,yes\n", 'row 2: .* no camera "top"'),
        ("episode,answer\n1,\n", "no row with an answer"),
    ],
)
def test_a_wrong_file_is_refused_by_row(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path / "a.csv", content))


@pytest.mark.parametrize(
    "name", ["ego4d-video.csv", "elan-seconds.tsv", "label-studio-upload.csv", "via.csv"]
)
def test_a_table_with_a_labelling_programs_time_headings_is_read(tmp_path, name):
    folder = shared_data("../faults/tables")
    labels = read(folder / name, folder / "videos", cache=tmp_path)
    assert labels == [("take.mp4", 1, 3, "yes"), ("take.mp4", 5, 7, "no")]


@pytest.mark.parametrize(
    "name", ["camel-case.csv", "duration.csv", "frames.csv", "from-to.csv", "sheet.xlsx", "stop.csv"]
)
def test_each_way_to_give_a_span_gives_the_same_labels(tmp_path, name):
    folder = shared_data("../faults/spans")
    assert read(folder / name, folder, cache=tmp_path) == [("a.mp4", 1, 3, "yes"), ("a.mp4", 5, 7, "yes")]


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        (unicodedata.normalize("NFD", "day 1/café.mp4"), "day 1/café.mp4"),
        ("Day 1\\Café.MP4", "day 1/café.mp4"),
        ("./videos/day 1/café.mp4", "day 1/café.mp4"),
        ("café", "day 1/café.mp4"),
        ('["café.mp4"]', "day 1/café.mp4"),
        ("/data/local-files/?d=mine/videos/day%201/caf%C3%A9.mp4", "day 1/café.mp4"),
        ("/data/upload/12/0a1b2c3d-take_2.mp4", "take (2).mp4"),
        ("=sum.mp4", "=sum.mp4"),
        (" a, b.mp4", " a, b.mp4"),
        ("a, b.mp4", "a, b.mp4"),
    ],
)
def test_a_video_is_found_however_it_is_named(tmp_path, spelling, name):
    names = "day 1/café.mp4", "take (2).mp4", "=sum.mp4", " a, b.mp4", "a, b.mp4"
    write_csv(path := tmp_path / "a.csv", ["answer", "episode"], [{"episode": spelling, "answer": "no"}])
    assert read(path, empty_videos(tmp_path / "videos", *names)) == [(name, None, None, "no")]


def test_a_name_that_fits_two_videos_is_refused(tmp_path):
    videos = empty_videos(tmp_path / "videos", "day 1/twin.mp4", "day 2/twin.mp4")
    with pytest.raises(UserError, match="fits 2 episodes"):
        read(saved(tmp_path / "a.csv", "episode,answer\ntwin.mp4,yes"), videos)


def filmed(video, content):
    return hashlib.sha256(saved(video, content).read_bytes()).hexdigest()[:16]


def test_a_video_that_its_rows_hash_shows_to_be_replaced_is_refused_with_the_way_on(tmp_path):
    videos = empty_videos(tmp_path / "v", "a.mp4")
    old = filmed(videos / "a.mp4", "first take")
    path = saved(tmp_path / "a.csv", f"episode,answer,video_hash\na.mp4,no,{old}\n")
    assert len(read(path, videos)) == 1
    new = filmed(videos / "a.mp4", "second take")
    with pytest.raises(UserError, match=f'"a.mp4" was replaced.*video_hash to {new}'):
        read(path, videos)
    assert len(read(saved(path, path.read_text().replace(old, new)), videos)) == 1


def test_a_video_that_changed_since_a_row_with_no_hash_was_read_is_named_each_time(tmp_path):
    videos = empty_videos(tmp_path / "v", "a.mp4", "b.mp4")
    read(path := saved(tmp_path / "a.csv", "episode,answer\na.mp4,yes\nb.mp4,no\n"), videos)
    filmed(videos / "a.mp4", "second take")
    for _ in range(2):
        read(path, videos, warnings=(warnings := []))
        assert [warning.split(": ")[1].split(" after")[0] for warning in warnings] == ['"a.mp4" changed']


def test_the_manuals_example_labels_the_sample_that_ships(tmp_path):
    example = (ROOT / "docs/label-files.md").read_text().partition("```csv\n")[2].partition("```")[0]
    expected = [(3, None, 2, "yes"), (3, 4, 6, "no"), (7, None, None, "yes")]
    assert read(saved(tmp_path / "labels.csv", example)) == expected
