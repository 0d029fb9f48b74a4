from dataclasses import replace

import pytest

from referee_lab.config import Dataset
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.routing.peoples_answers import PeoplesAnswers
from tests.support.audits import Day
from tests.support.label_files import HANDS, saved

HEADER = "episode,start,end,answer\n"


@pytest.fixture
def answered(tmp_path):
    """Gives the answers to four clips of a second, by their start."""
    day = Day(tmp_path, episodes=1, length=4, footage="m")
    files = LabelFile(file=tmp_path / "labels.csv"), None, tmp_path / "reviewed.csv", tmp_path / "cache"
    people = PeoplesAnswers(Dataset(source=str(day.source)), HANDS, *files)

    def answers(question=HANDS, **rows):
        for name, text in rows.items():
            saved(tmp_path / f"{name}.csv", HEADER + text)
        found, _ = replace(people, question=question).read([clip for clip, _ in day.cuts["clip"]])
        return {float(clip.rpartition("@")[2]): answer for clip, answer in found.items()}

    return answers


def test_a_label_answers_only_the_clip_that_has_its_span(answered):
    assert answered(labels="m-000,0.05,1,yes\nm-000,1,3,no\nm-000,3,,no\nm-000,,,no\n") == {0: "yes", 3: "no"}


def test_a_review_overrides_a_label_and_needs_no_end(answered):
    assert answered(labels="m-000,0,1,yes\nm-000,1,2,yes", reviewed="m-000,0,,no") == {0: "no", 1: "yes"}


@pytest.mark.parametrize("rows", ["", "m-000,0,1,\n", "other-day.mp4,0,1,yes\n"])
def test_a_review_with_nothing_about_this_footage_changes_nothing(answered, rows):
    assert answered(reviewed=rows) == {}


@pytest.mark.parametrize("row", ["m-000,,3,yes", "m-000,,,yes"])
def test_a_reviews_row_that_is_no_clip_is_refused(answered, row):
    with pytest.raises(UserError, match="row 2: no clip of"):
        answered(reviewed=row)


def test_a_review_keeps_its_question(answered):
    answered(reviewed="m-000,0,1,yes")
    with pytest.raises(UserError, match=r'answers the question "hands"(.|\n)*export\.reviewed'):
        answered(QuestionId("cup", HANDS.answers))
