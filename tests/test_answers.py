import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.errors import UserError
from referee_lab.family.gold import check_losses, derive_gold
from referee_lab.family.runs import Run, score
from referee_lab.questions.answers import locate_answer, parse_answer

YES_NO = ["yes", "no"]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Yes.", "yes"),
        ("**no**", "no"),
        (" NO\n", "no"),
        ("_Yes_", "yes"),
        ("Yes at first glance. Final answer: no", "no"),
        ("No at first. The answer is **Yes**, since a finger shows.", "yes"),
        ('{"answer": "no", "why": "yes would be wrong"}', "no"),
        ("<think>yes? no? yes</think>\nNo", "no"),
        ("<answer>yes</answer>", "yes"),
        ("Maybe no. \\boxed{yes}", "yes"),
        ("Yes, there is no occlusion.", "yes"),
        ("No gripper is visible.", "no"),
        ("No, no hands.", "no"),
        ("Yes and no.", None),
        ("Yes. No.", None),
        ("yes/no", None),
        ("Answer: yes or no", None),
        ("I have no idea.", None),
        ("No idea.", None),
        ("I cannot say yes.", None),
        ("Nothing, nobody, eyes, yesterday.", None),
        ("<think>yes", None),
        ("", None),
    ],
)
def test_yes_or_no_is_read_as_models_write_it(reply, answer):
    assert parse_answer(reply, YES_NO) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("This clip is hard for the model.", "hard"),
        ("Hard, not easy.", "hard"),
        ("It isn't easy.", None),
        ("It is hard to say.", None),
        ("Easy: the gripper is hard to miss.", "easy"),
        ("easy or hard", None),
        ("Hardly.", None),
    ],
)
def test_easy_or_hard_is_not_read_out_of_idioms_or_negations(reply, answer):
    assert parse_answer(reply, ["easy", "hard"]) == answer


def test_an_answer_inside_a_longer_one_is_not_a_second_answer():
    assert parse_answer("Half full.", ["full", "half full", "empty"]) == "half full"
    assert parse_answer("not visible", ["visible", "not visible"]) == "not visible"
    assert parse_answer("2", ["0", "1", "2"]) == "2"


@given(
    st.lists(
        st.sampled_from(["yes", "no", "No", "**", " ", ".", "answer:", "<think>", "</think>", "é", "\n"])
    )
)
def test_a_located_answer_stands_where_it_is_said_to(pieces):
    reply = "".join(pieces)
    if located := locate_answer(reply, YES_NO):
        assert reply[located[1] :].lower().startswith(located[0])


def scored(reply, tokens=None, error=None):
    return score({"id": "a", "repeat": 0, "reply": reply, "error": error, "tokens": tokens}, YES_NO, "yes")


def test_the_probability_sums_variants_at_the_token_that_answers():
    options = {" Yes": math.log(0.5), "yes": math.log(0.1), " No": math.log(0.2), " Not": math.log(0.1)}
    tokens = [("No", {"No": 0.0}), (". Answer:", {}), (" Yes", options)]
    assert scored("No. Answer: Yes", tokens)["probability"] == pytest.approx(0.6 / 0.8)
    assert scored("Yes", [("Yes", {"Yes": math.log(0.7)})])["probability"] == pytest.approx(0.7)


def test_gold_is_easy_only_if_every_repeat_is_right_and_absent_after_a_failed_call():
    replies = {"a": ["Yes", "yes"], "b": ["Yes", "No"], "c": ["Yes", "Hmm"], "d": ["No", None]}
    runs = [
        Run.of(scored(r, error=None if r else "HTTP 500") | {"id": c})
        for c, two in replies.items()
        for r in two
    ]
    gold = [(row["id"], row["gold"], row["correct"], row["unparsed"]) for row in derive_gold(runs)]
    assert gold == [("a", "easy", 2, 0), ("b", "hard", 1, 0), ("c", "hard", 1, 1)]


def test_a_quarter_of_the_clips_may_be_lost_and_no_more():
    check_losses({"a": "HTTP 500"}, 4, 0.25)
    with pytest.raises(UserError, match=r"2 of 7 clips.*HTTP 500"):
        check_losses({"a": "HTTP 500", "b": "HTTP 500"}, 7, 0.25)
