import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from referee_lab.errors import UserError
from referee_lab.storage.files import write_csv
from referee_lab.storage.tables import MAX_ROWS, read_table
from tests.support.label_files import read, saved


@pytest.mark.parametrize(
    "content",
    [
        "episode,start,end,answer\n3,0.5,2.5,yes\n7,,,no\n9,1,2,\n",
        "\ufeffEpisode;Start;End;Answer\r\n3;0,5;2,5;YES\r\n;;;\r\n7;;;No \r\n",
        "Mine\n\nanswer\tend\tstart\tepisode\tnotes\nTRUE\t2.5\t0.5\t3.0\tblurry\nFALSE\t\t\t007\n".encode(
            "utf-16"
        ),
        '"Monday" [draft]\nepisode|start|end|answer\n3|0.5|2.5|yes\n7|||no',
        'sep=,\repisode, start, end, answer\r3, "0:00.5", 0:02.5, y\r3,0.5,2.5,yes\r7,0,,n\r',
        "episode,start,end,answer,note\n3,0.5,2.5,1,café\nepisode,start,end,answer,note\n7,,,0,\n".encode(
            "cp1252"
        ),
        '{"episode": 3, "start": 0.5, "end": 2.5, "answer": true}\n\n'
        '{"Episode": "7", "end": null, "answer": "no"}',
        '# Mine\r\n{"episode": 3, "start": 0.5, "end": 2.5, "answer": "yes"}\r\n// day 2\r\n'
        '{"episode": 7, "answer": "no"}',
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, content):
    assert read(saved(tmp_path / "a.csv", content)) == [(3, 0.5, 2.5, "yes"), (7, None, None, "no")]


@given(st.text(st.characters(exclude_categories=["C", "Z"], exclude_characters="'"), min_size=1))
@example("敌枷抠凤敌枷抠")
@example("Ã©")
def test_valid_utf_8_is_read_as_utf_8(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "utf-8.csv"
    write_csv(path, ["episode", "group"], [{"episode": 1, "group": name}])
    assert [row["group"] for row in read_table(path, ["episode", "group"], [])] == [name]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_accents_survive_the_encodings_of_windows(tmp_path, encoding):
    path = saved(tmp_path / "a.csv", "episode,group\n1,Zoë €".encode(encoding))
    assert [row["group"] for row in read_table(path, ["episode", "group"], [])] == ["Zoë €"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('episode,start,answer\n1,"1,500",yes\n', "decimal comma or a thousands"),
        ("episode,start,answer\n1,1,5,yes\n", "row 2: it has more cells"),
        ("episode,answer,answer\n1,yes,no\n", "appears twice"),
        ('episode,answer,note\n1,yes,"open\n2,no,x\n', "row 2: a quotation mark"),
        ('episode,answer,note\n1,yes,"open\n2,no,"too\n3,no,\n', "row 2: a quotation mark"),
        ("clip,label\n1,yes\n", "no header row"),
        ('{"episode": 1, "answer": "yes"}\n{"episode": 2,', "row 2: this is not a JSON object"),
        ("[" * 100_000, "row 1: this is not a JSON object"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path / "a.csv", content))


def test_too_many_rows_are_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 1,000,000 rows"):
        read(saved(tmp_path / "a.csv", "episode,answer\n" + "1,no\n" * (MAX_ROWS + 1)))
