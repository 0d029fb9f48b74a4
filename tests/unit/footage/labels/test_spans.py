import json

import pytest

from referee_lab.errors import UserError
from tests.support.label_files import read, saved
from tests.support.studies import SAMPLE
from tests.support.videos import numbered, write_video

FPS = json.loads((SAMPLE / "meta/info.json").read_text())["fps"]
SECONDS = [
    *("startTime,endTime", "From,To", "begin,finish", "in,out", "t0,t1", "onset,offset", "tstart,tend"),
    *("STARTTIME,STOPTIME", "Begin Time (s),End Time (s)", "clip_start,clip_end", "time_start,time_end"),
    *("start in seconds,end in seconds", "temporal_segment_start,temporal_segment_end", "start,stop_time"),
]
ELAN = [
    f"{edge} - {form}" for edge in ("Begin Time", "End Time") for form in ("hh:mm:ss.ms", "ss.msec", "msec")
]


def span(tmp_path, headings, cells, **options):
    path = saved(tmp_path / "labels.csv", f"episode,answer,{headings}\n3,yes,{cells}\n")
    [(_, start, end, _)] = read(path, **options)
    return start, end


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *((pair, "1,3") for pair in SECONDS),
        ("start_timestamp,stop_timestamp", "00:00:01.00,00:00:03.00"),
        ("Start (hh:mm:ss),End (hh:mm:ss)", "0:00:01,0:00:03"),
        (",".join(ELAN), "00:00:01.000,1.0,1000,00:00:03.000,3.0,3000"),
        ("start_ms,endMillis", "1000,3000"),
        ("start,end", "1s,3000 ms"),
        ("start,duration", "1,2"),
        ("start,end,duration", "1,,2"),
        ("start_frame,end_frame_idx", f"{FPS},{3 * FPS}"),
        ("first_frame,last_frame", f"{FPS},{3 * FPS - 1}"),
        ("frame_start,num_frames", f"{FPS},{2 * FPS}"),
        ("start,end,start_frame,stop_frame,duration,start_date", f"1,3,{FPS + 1},{3 * FPS},6,2024-01-01"),
        ("start,end,start_frame,end_frame", f",,{FPS},{3 * FPS}"),
        ("start,end,from,to,video_hash", "1,3,1,4,edited"),
        ("time range", "0:01 - 0:03"),
        ("segment", '"[1.0, 3.0]"'),
        ("temporal_coordinates", '"[1,3]"'),
    ],
)
def test_a_span_is_read_from_each_known_pair_of_columns(tmp_path, headings, cells):
    assert span(tmp_path, headings, cells) == (1, 3)


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("start,duration", ",2", (None, 2)),
        ("start,end", "2,", (2, None)),
        ("end", "2", (None, 2)),
        ("start,end,duration,score,take", ",,6,0.5,2", (None, None)),
        ("to,end_effector,notes", "Ann,2,0:01 is blurry", (None, None)),
        (",annotator_id,confidence,lead_time,created_at", "0,1,0.9,4.2,2024-01-01T10:00", (None, None)),
        ("note von,note bis", "1,3", (None, None)),
    ],
)
def test_an_empty_edge_is_the_episodes_own(tmp_path, headings, cells, expected):
    assert span(tmp_path, headings, cells) == expected


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [
        ("start_frame,length", "30,60", '"start_frame" and "length" are not in one unit'),
        ("start_ms,end", "1000,3", "not in one unit"),
        ("start,end_frame", "1,30", "not in one unit"),
        ("start,duration_ms", "1,2000", "not in one unit"),
        ("start,end,end_frame", "1,,30", "end_frame"),
        ("start,end,video_start", ",3,61", "start is empty"),
        ("start (ms)", "100", r"start \(ms\)"),
        ("start_index,end_index", "1,3", "start_index"),
        ("start,end,start_index,end_index", ",,1,3", "start_index"),
        ("start,end_tick", "1,3", "end_tick"),
        ("start,offset", "1,3", "offset"),
        ("clip_start,video_end", "1,3", "clip_start"),
        ("strat,end", "1,3", "strat"),
        ("von,bis", "1,3", '"von" and "bis"'),
        ("anfang,duration", "1,3", "anfang"),
        ("wann", "0:01", "wann"),
        ("quand", "1-3", "quand"),
        ("timestamp", "2.5", "timestamp"),
        ("frame", "30", "frame"),
        ("label", '"[{""start"": 1, ""end"": 3}]"', "label"),
        ("start,start,end", "1,2,3", "another span"),
        ("clip_start_sec,clip_end_sec,video_start_sec,video_end_sec", "0,2,1,3", "video_.*clip_.*times:"),
        ("start,end,start_frame,end_frame", "1,3,1,2", "another span"),
        ("start_s,begin_s,end", "1,2,3", "begin_s"),
        ("start_ms,end_ms", "1.000,3.000", "thousands separator"),
        ("start_frame,end_frame", "1.5,3", "start_frame"),
        ("start_tc,end_tc", "00:00:01:00,00:00:03:00", "start_tc"),
        ("segment", '"[[1, 2], [3, 4]]"', "segment"),
    ],
)
def test_a_span_that_is_in_doubt_is_refused_by_name(tmp_path, headings, cells, named):
    with pytest.raises(UserError, match=named):
        span(tmp_path, headings, cells)


@pytest.mark.parametrize("heading", ["duration", "cups"])
def test_one_unknown_column_of_numbers_is_warned_of(tmp_path, heading):
    assert span(tmp_path, heading, "6", warnings=(warnings := [])) == (None, None)
    assert f'"{heading}" are not used' in warnings[0]


def test_frame_numbers_of_variable_rate_video_become_those_frames_times(tmp_path):
    write_video(tmp_path / "v/a.mkv", [numbered(0)] * 5, milliseconds=[0, 50, 700, 750, 2000])
    path = saved(tmp_path / "labels.csv", "episode,start_frame,end_frame,answer\na,2,4,no\n")
    assert read(path, tmp_path / "v") == [("a.mkv", 0.7, 2, "no")]
