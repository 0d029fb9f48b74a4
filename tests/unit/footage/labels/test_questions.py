import pytest

from referee_lab.config.question import WORDINGS, Question
from referee_lab.errors import UserError
from referee_lab.footage.labels.questions import QuestionId
from tests.support.label_files import read, saved

HANDS = QuestionId.of(Question(**WORDINGS["hands"]))
CUP = QuestionId.of(Question(name="cup", text="Is the cup upright?"))


@pytest.fixture
def path(tmp_path):
    """A file that has been read for the question about hands."""
    read(path := saved(tmp_path / "labels.csv", "episode,answer\n1,yes\n2,no\n"), question=HANDS)
    return path


@pytest.mark.parametrize(
    "question",
    [CUP, QuestionId.of(Question(**WORDINGS["gripper"])), QuestionId("hands", ("yes", "no", "partly"))],
    ids=str,
)
def test_rows_are_refused_under_another_question_and_still_serve_their_own(path, question):
    with pytest.raises(UserError, match=r'row 2 answers the question "hands".*`check` column'):
        read(path, question=question)
    assert len(read(path, question=HANDS)) == 2


@pytest.mark.parametrize("name", ["gripper-closed", "succeeded"])
def test_rows_about_what_is_in_view_do_not_answer_the_other_shipped_questions(tmp_path, name):
    path = saved(tmp_path / "labels.csv", "episode,answer,check\n1,yes,hands-visible\n")
    with pytest.raises(UserError, match=f'cannot answer "{name}"'):
        read(path, question=QuestionId.of(Question(name=name, **WORDINGS[name])))


def test_a_new_wording_keeps_the_rows(path):
    reworded = Question(text="Can you see a hand?", answers=["no", "yes"])
    assert len(read(path, question=QuestionId.of(reworded))) == 2


def test_rows_keep_their_question_when_the_file_is_saved_in_another_form_or_gains_rows(path):
    saved(path, "Answer;Episode\nno;3\nFALSE;2\n")
    with pytest.raises(UserError, match="row 3 answers"):
        read(path, question=CUP)


def test_rows_keep_their_question_when_the_file_is_renamed(path):
    renamed = path.rename(path.with_name("old.csv"))
    with pytest.raises(UserError, match="row 2 answers"):
        read(renamed, question=CUP)


def test_a_new_file_serves_a_new_question_even_where_answers_coincide(path):
    assert len(read(saved(path.with_name("cup.csv"), "episode,answer\n1,yes\n2,yes\n"), question=CUP)) == 2


def test_the_way_on_that_the_refusal_names_works(path):
    assert len(read(saved(path, "episode,answer,check\n1,yes,cup\n2,no,Cup\n"), question=CUP)) == 2


def test_a_check_column_binds_rows_that_were_never_read(tmp_path):
    path = saved(tmp_path / "a.csv", "episode,answer,check\n1,yes,hands\n")
    with pytest.raises(UserError, match=r'answers "hands".*cannot answer "cup"'):
        read(path, question=CUP)
    saved(path, path.read_text() + "1,no,cup\n")
    assert read(path, question=CUP, warnings=(warnings := [])) == [(1, None, None, "no")]
    assert 'no check "hands"' in warnings[0]
