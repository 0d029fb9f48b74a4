import unicodedata

import pytest

from referee_lab.errors import UserError
from referee_lab.footage.labels.read import read_labels
from referee_lab.storage import tables
from tests.support.sampling import catalogue_of
from tests.support.studies import SAMPLE


def read(tmp_path, content, root=SAMPLE):
    path = tmp_path / "labels.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    labels = read_labels(path, catalogue_of(root, tmp_path), None, ["yes", "no"])
    return [(label.episode.episode, label.start, label.end, label.answer) for label in labels]


@pytest.mark.parametrize(
    "content",
    [
        "episode,start,end,answer\n3,0.5,2.5,yes\n7,,,no\n9,1,2,\n",
        "\ufeffEpisode;Start;End;Answer\r\n3;0,5;2,5;YES\r\n;;;\r\n7;;;No \r\n",
        "Mine\n\nanswer\tend\tstart\tepisode\tnotes\nTRUE\t2.5\t0.5\t3.0\tblurry\nFALSE\t\t\t007\n".encode(
            "utf-16"
        ),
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
    assert read(tmp_path, content) == [(3, 0.5, 2.5, "yes"), (7, None, None, "no")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("episode,answer\n1,yes\n\n2,maybe\n", r'row 4: "maybe" is not an answer'),
        ("episode,answer\n99,yes\n98,no\n", r'row 2: .* no episode "99"(.|\n)*row 3'),
        ("episode,answer\n1,yes\n2,no\n1,no\n", "row 2 and row 4"),
        ("episode,start,answer\n1,60,yes\n", "row 2: episode 1 is only 6.00 s long"),
        ("episode,start,end,answer\n1,3,2,yes\n", "row 2: end"),
        ('episode,start,answer\n1,"1,500",yes\n', "decimal comma or a thousands"),
        ("episode,start,answer\n1,1,5,yes\n", "row 2: it has more cells"),
        ("episode,start (ms),answer\n1,100,yes\n", 'looks like the column "start"'),
        ("episode,answer,answer\n1,yes,no\n", "appears twice"),
        ("episode,camera,answer\n1,top,yes\n", 'row 2: .* no camera "top"'),
        ('episode,answer,note\n1,yes,"open\n2,no,x\n', "quot"),
        ("clip,label\n1,yes\n", "no header row"),
        ("episode,answer\n1,\n", "no row with an answer"),
        ('{"episode": 1, "answer": "yes"}\n{"episode": 2,', "row 2: this is not a JSON object"),
        ("[" * 100_000, "row 1: this is not a JSON object"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_file_is_refused_by_row(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_a_video_is_found_however_its_path_is_written(tmp_path):
    names = ["day 1/café.mp4", "day 1/twin.mp4", "day 2/twin.mp4", "=sum.mp4"]
    for name in names:
        (tmp_path / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "videos" / name).touch()
    spellings = [unicodedata.normalize("NFD", names[0]), "Day 1\\Café.MP4", "./videos/day 1/café.mp4", "café"]
    for spelling, name in [*((s, names[0]) for s in spellings), ("'=sum.mp4", names[3])]:
        assert read(tmp_path, f"episode,answer\n{spelling},yes", tmp_path / "videos")[0][0] == name
    with pytest.raises(UserError, match="fits 2 episodes"):
        read(tmp_path, "episode,answer\ntwin.mp4,yes", tmp_path / "videos")


def test_too_many_rows_are_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 1,000,000 rows"):
        read(tmp_path, "episode,answer\n" + "1,no\n" * (tables.MAX_ROWS + 1))
