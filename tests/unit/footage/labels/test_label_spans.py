import hashlib
import json
import zipfile

import pytest

from referee_lab.errors import UserError
from referee_lab.footage.labels.read import CANNOT_TELL, read_labels
from referee_lab.storage.files import write_csv
from tests.support.sampling import catalogue_of
from tests.support.studies import SAMPLE
from tests.support.videos import numbered, write_numbered, write_video

FPS = json.loads((SAMPLE / "meta/info.json").read_text())["fps"]


def read(path, root=SAMPLE, **options):
    warnings = []
    labels = read_labels(
        path, catalogue_of(root, path.parent), None, ["yes", "no"], warn=warnings.append, **options
    )
    return labels, warnings


def span(tmp_path, headings, cells):
    (path := tmp_path / "labels.csv").write_text(f"episode,answer,{headings}\n3,yes,{cells}\n")
    [label], warnings = read(path)
    return label.start, label.end, *warnings


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        *(
            (pair, "1,3")
            for pair in [
                *("startTime,endTime", "From,To", "begin,finish", "in,out", "t0,t1", "t1,t2", "onset,offset"),
                *("tstart,tend", "STARTTIME,STOPTIME", "Begin Time (s),End Time (s)", "clip_start,clip_end"),
                *("start in seconds,end in seconds", "temporal_segment_start,temporal_segment_end"),
            ]
        ),
        ("start_timestamp,stop_timestamp", "00:00:01.00,00:00:03.00"),
        ("Start (hh:mm:ss),End (hh:mm:ss)", "0:00:01,0:00:03"),
        ("start_ms,endMillis", "1000,3000"),
        ("start,end", "1s,3000 ms"),
        ("start,duration", "1,2"),
        ("offset,length_ms", "1,2000"),
        ("duration,end", "2,3"),
        ("start_frame,end_frame_idx", f"{FPS},{3 * FPS}"),
        ("first_frame,last_frame", f"{FPS},{3 * FPS - 1}"),
        ("frame_start,num_frames", f"{FPS},{2 * FPS}"),
        ("start,end,start_frame,stop_frame,duration,start_date", "1,3,1,2,6,2024-01-01"),
        ("start,end,start_frame,end_frame", f",,{FPS},{3 * FPS}"),
        ("time range", "0:01 - 0:03"),
        ("segment", '"[1.0, 3.0]"'),
    ],
)
def test_a_span_is_read_whatever_its_columns_are_called(tmp_path, headings, cells):
    assert span(tmp_path, headings, cells) == (1, 3)


@pytest.mark.parametrize(
    ("headings", "cells", "named"),
    [
        ("start_index,end_index", "1,3", "start_index"),
        ("start,end_tick", "1,3", "end_tick"),
        ("strat,end", "1,3", "strat"),
        ("from,bis", "1,3", "from"),
        ("start,start,end", "1,2,3", "start"),
        ("start_s,begin_s,end", "1,2,3", "begin_s"),
        ("start_frame,end_frame", "1.5,3", "start_frame"),
        ("start_tc,end_tc", "00:00:01:00,00:00:03:00", "start_tc"),
        ("segment", '"[[1, 2], [3, 4]]"', "segment"),
    ],
)
def test_a_span_that_is_in_doubt_is_refused_by_name(tmp_path, headings, cells, named):
    with pytest.raises(UserError, match=named):
        span(tmp_path, headings, cells)


def test_a_duration_with_an_empty_start_counts_from_the_beginning(tmp_path):
    assert span(tmp_path, "start,duration", ",2")[:2] == (None, 2)


def test_other_columns_of_numbers_are_warned_of_and_those_of_text_are_not(tmp_path):
    assert span(tmp_path, "to,end_effector,notes", "Ann,claw,blurry") == (None, None)
    *whole, warning = span(tmp_path, "von,bis,duration,notes", "0:01,3,6,blurry")
    assert whole == [None, None] and '"von", "bis", "duration" are' in warning


def test_frame_numbers_of_variable_rate_video_become_those_frames_times(tmp_path):
    write_video(tmp_path / "v/a.mkv", [numbered(0)] * 5, milliseconds=[0, 50, 700, 750, 2000])
    (path := tmp_path / "labels.csv").write_text("episode,start_frame,end_frame,answer\na,2,4,no\n")
    assert [(label.start, label.end) for label in read(path, tmp_path / "v")[0]] == [(0.7, 2)]


def write_workbook(path, *sheets):
    """Each sheet maps a cell's place to its text, or to the XML of its attributes and value."""
    space = "http://schemas.openxmlformats.org"
    with zipfile.ZipFile(path, "w") as book:
        for number, cells in enumerate(sheets):
            inner = {
                place: cell if "<" in cell else f' t="inlineStr"><is><t>{cell}</t></is>'
                for place, cell in cells.items()
            }
            rows = "".join(f'<row><c r="{place}"{cell}</c></row>' for place, cell in inner.items())
            book.writestr(
                f"xl/worksheets/{number}.xml", f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
            )
        numbers = range(len(sheets))
        listed = "".join(f'<sheet name="Day {n}" sheetId="{n}" r:id="s{n}"/>' for n in numbers)
        kind = f"{space}/officeDocument/2006/relationships"
        links = "".join(
            f'<Relationship Id="s{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>' for n in numbers
        )
        main = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        styles = '<xf numFmtId="0"/><xf numFmtId="21"/><xf numFmtId="46"/>'
        book.writestr("xl/styles.xml", f"<styleSheet><cellXfs>{styles}</cellXfs></styleSheet>")
    return path


SHEET = {"A1": "Monday", "B3": "Episode", "C3": "start", "D3": "end", "E3": "answer", "B5": "><v>3</v>"} | {
    "C5": f' s="1"><v>{1.5 / 86400}</v>',
    "D5": f' s="2"><v>{3 / 86400}</v>',
    "E5": ' t="b"><v>1</v>',
}


def test_a_workbook_is_read_with_its_numbers_times_and_row_numbers(tmp_path):
    [label], _ = read(write_workbook(tmp_path / "a.xlsx", {"A1": "Read me"}, SHEET))
    assert (label.row, label.episode.episode, label.start, label.end, label.answer) == (5, 3, 1.5, 3, "yes")


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ([SHEET, SHEET], "several sheets: Day 0, Day 1"),
        ([SHEET | {"C5": ' t="e"><v>#REF!</v>'}], "C5 holds a formula's error"),
        ([SHEET | {"XFD1048576": "stray"}], "XFD1048576"),
        ([], "no header row"),
    ],
)
def test_a_workbook_that_could_be_misread_is_refused(tmp_path, sheets, message):
    with pytest.raises(UserError, match=message):
        read(write_workbook(tmp_path / "a.xlsx", *sheets))


def test_a_video_replaced_since_it_was_labelled_is_named(tmp_path):
    old = hashlib.sha256(write_numbered(tmp_path / "v/a.mp4", 5).read_bytes()).hexdigest()[:16]
    write_numbered(tmp_path / "v/b.mp4", 5)
    (typed := tmp_path / "typed.csv").write_text("episode,answer\na.mp4,yes\nb.mp4,no\n")
    (saved := tmp_path / "saved.csv").write_text(f"episode,answer,video_hash\na.mp4,no,{old}\n")
    assert read(typed, tmp_path / "v")[1] == []
    new = hashlib.sha256(write_numbered(tmp_path / "v/a.mp4", 6).read_bytes()).hexdigest()[:16]
    for path in (typed, typed, saved):
        [warning] = read(path, tmp_path / "v")[1]
        assert '"a.mp4" changed' in warning and "b.mp4" not in warning
    typed.write_text(f"episode,answer,video_hash\na.mp4,yes,{new}\n")
    assert read(typed, tmp_path / "v")[1] == []


def test_a_name_with_a_leading_space_survives_a_label_file(tmp_path):
    names = [" a.mp4", " b, c.mp4", "a.mp4"]
    (tmp_path / "v").mkdir()
    for name in names:
        (tmp_path / "v" / name).touch()
    write_csv(
        path := tmp_path / "a.csv", ["answer", "episode"], [{"episode": n, "answer": "no"} for n in names]
    )
    assert [label.episode.episode for label in read(path, tmp_path / "v")[0]] == names


def test_a_judges_file_has_checks_with_their_own_answers(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "episode,check,answer\n1,hands,TRUE\n1,Count,2\n2,count,?\n2,lit,no\n"
    )
    labels, [warning] = read(path, cannot_tell=True, checks={"hands": ["yes", "no"], "count": ["1", "2"]})
    assert [(x.check, x.answer) for x in labels] == [("hands", "yes"), ("count", "2"), ("count", CANNOT_TELL)]
    assert 'no check "lit"' in warning
