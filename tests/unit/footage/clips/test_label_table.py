from dataclasses import replace

import pytest

from referee_lab.footage.clips.label_table import LabelTable, label_row
from referee_lab.footage.labels.read import LABEL_FILE
from referee_lab.storage.files import write_csv
from tests.support.audits import Day
from tests.support.label_files import HANDS, read, saved
from tests.support.sampling import catalogue_of

VIDEO = "bob/m-000.mp4"


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path, episodes=1, length=4, footage="m")


def clips_of(day, **changes):
    """Four clips of a second. Their video is an empty file, and this is its hash."""
    return [replace(clip, source_hash="e3b0c44298fc1c14", **changes) for clip, _ in day.cuts["clip"]]


def table_of(day, path, clips):
    return LabelTable.read(path, catalogue_of(day.source, day.root), None, HANDS, clips, LABEL_FILE)


@pytest.mark.parametrize(
    "content",
    [
        "episode,start_ms,end_ms,answer\nm-000,0,1000,yes\nm-000,1250,1750,no\n",
        "Episode;START;End;Answer\nm-000;0;1;TRUE\nm-000;1,250;1,750;FALSE\n",
        "episode,start,duration,answer\nm-000,,1,yes\nm-000,1.25,0.5,no\n",
        'episode;from;to;answer;"a, b"\nm-000;0:00;0:01;y;1,250\nm-000;0:01,25;0:01,75;n;\n',
        'episode,segment,answer\nm-000,"[0, 1]",yes\nm-000,1.25-1.75,no\n',
        '{"episode": "m-000", "end": 1, "answer": true}\n'
        '{"episode": "m-000", "start_ms": 1250, "end_ms": 1750, "answer": false}',
    ],
)
def test_a_file_that_we_add_to_reads_as_before_with_one_row_more(day, content):
    clips, path = clips_of(day), saved(day.root / "labels.csv", content)
    table = table_of(day, path, clips)
    assert table.row_of_clip == {0: 0}
    table = table.with_row(3, label_row(clips[3], HANDS) | {"answer": "no"})
    write_csv(path, table.columns, table.rows)
    assert read(path, day.source) == [(VIDEO, None, 1, "yes"), (VIDEO, 1.25, 1.75, "no"), (VIDEO, 3, 4, "no")]


def test_an_answered_row_is_the_clips_own_whichever_comes_first(day):
    path = saved(day.root / "a.csv", "episode,start,end,answer\nm-000,0,1,\nm-000,0,1,no\nm-000,0,1,\n")
    assert table_of(day, path, clips_of(day)).row_of_clip == {0: 1}


def test_rows_stay_on_their_frames_where_the_picture_begins_after_the_sound(day):
    before = clips_of(day)
    now = [replace(clip, start=clip.start + 1, end=clip.end + 1, lead_in=1.0) for clip in before]
    typed = {"episode": "m-000", "start": 4, "end": 5}
    rows = [label_row(before[1], HANDS), label_row(now[2], HANDS), typed]
    write_csv(path := day.root / "a.csv", list(rows[1]), [row | {"answer": "no"} for row in rows])
    assert table_of(day, path, now).row_of_clip == {1: 0, 2: 1, 3: 2}
