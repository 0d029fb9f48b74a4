import pytest

from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.labelling.sample_task import SampleWork
from tests.support.audits import QUESTION, Day, rows_of
from tests.support.label_files import saved
from tests.support.sampling import catalogue_of


@pytest.fixture
def sample(tmp_path):
    day = Day(tmp_path, episodes=1, length=4, footage="m")
    day.change_clips(source_hash=lambda _: "e3b0c44298fc1c14")  # Of an empty file, which the video is.
    folder = ClipFolder(day.given().checks["lit"].clips)
    return lambda path: SampleWork(QUESTION, folder, path, catalogue_of(day.source, tmp_path), None)


def test_the_app_adds_to_a_users_label_file_and_loses_nothing_of_it(sample, tmp_path):
    original = "Episode;Start;End;Answer;note\r\nm-000;0;1,000;TRUE;café\r\n".encode("cp1252")
    work = sample(path := saved(tmp_path / "labels.csv", original))
    (second,), (third,), (fourth,) = work.wanted("Ann", False)
    work.record(second, "?", "Ann", False)
    saved(path, path.read_text() + "m-000,7,8,,no,,,typed meanwhile,\n")
    work.record(third, "yes", "Bob", False)
    work.record(third, "no", "Bob", True)
    assert [(row["end"], row["answer"], row["note"], row["labelled_by"]) for row in rows_of(path)] == [
        ("1.000", "yes", "café", ""),
        ("2.0", "", "", "Ann"),
        ("8", "no", "typed meanwhile", ""),
        ("3.0", "no", "", "Bob"),
    ]
    assert [copy.read_bytes() for copy in tmp_path.glob("labels-*.csv")] == [original]
    again = sample(path)
    assert again.people() == ["Ann", "Bob"]
    assert list(again.wanted("Ann", False)) == [[fourth]]
    assert [(item.position, answer) for item, answer in again.answered_by("ANN")] == [(0, "yes"), (1, "?")]


def test_a_label_file_that_is_no_csv_is_refused(sample, tmp_path):
    with pytest.raises(UserError, match="point `labels` at a new file"):
        sample(tmp_path / "labels.xlsx")
