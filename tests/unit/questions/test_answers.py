import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.models.answers import locate_answer, parse_answer
from referee_lab.models.calls import Reply
from referee_lab.questions.reading import answer_in, read_reply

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
        # It runs on into a turn of its own.
        ("No, it left.\n\nQuestion: Is the door open?\nAnswer: Yes", "no"),
        ("Yes. Q2: Is it raining? A: No", "yes"),
        ("Answer: no\nIs the light on?\nAnswer: yes", "no"),
        ("No<|im_end|><|im_start|>user\nAnd now? Answer: yes", "no"),
        ("I cannot tell.\n**User:** Is it red?\nAnswer: Yes", None),
        ("Question: Is a hand visible? Answer yes or no.\nAnswer: Yes", "yes"),
        ("Is there a hand? Yes.\nIs it the wearer's? No.\nFinal answer: no", "no"),
        ("It has left, so no.\n\nIs the door open?\nAnswer: Yes", "no"),
        ('{\n"human": false,\n"question": "Is it?",\n"answer": "no"}', "no"),
        # It declines.
        ("I cannot answer that with yes, or with no.", None),
        ("The claw is not visible and the answer is no.", "no"),
        ("The answer to whether a hand shows is yes.", "yes"),
        ("Yes, and no other hand shows.", "yes"),
        ("It is too blurred, so I cannot say yes or no.", None),
        ("I can't give a yes-or-no answer.", None),
        ('I am unable to answer "yes" or "no".', None),
        ("Neither a yes nor a no.", None),
        ("There is not enough light to answer yes.", None),
        ("I don't know whether the answer is yes.", None),
        ("If a hand showed, the answer would be yes.", None),
        ("No clear answer can be given.", None),
        ("I cannot say for sure, but yes.", "yes"),
        ("I do not see a hand so my answer is no.", "no"),
        ("If I had to guess, no.", "no"),
        # It thinks in other tags.
        ("[THINK]The answer is yes?[/THINK]No", "no"),
        ("◁think▷answer: yes◁/think▷No.", "no"),
        ("<|begin_of_thought|>answer: yes<|end_of_thought|>No", "no"),
        ("<seed:think>answer: yes</seed:think>No", "no"),
        ("<|channel|>analysis<|message|>answer: yes<|end|><|channel|>final<|message|>No", "no"),
        ("answer: yes</think>No", "no"),
        ("<answer>no</answer><reasoning>yes would need a hand</reasoning>", "no"),
        ("[THINK]the answer is yes", None),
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
        ("It is hard for me to tell.", None),
        ("It is hard for the model to judge.", "hard"),
    ],
)
def test_easy_or_hard_is_not_read_out_of_idioms_or_negations(reply, answer):
    assert parse_answer(reply, ["easy", "hard"]) == answer


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("No", "no"),
        ("Yes, a finger might be partly", "yes"),
        ("The answer is no, but the shadow on the", "no"),
        ("A claw shows on the left, so yes. It is", "yes"),
        ("Maybe a shadow. Final answer: no. The", "no"),
        ("A claw would make it a yes. That shape might be", None),
        ("Let me look. I think the answer is yes. But wait, the", None),
        ("No claw in the first frame, though the second", None),
    ],
)
def test_a_reply_that_was_cut_off_keeps_only_an_answer_that_it_had_stated(reply, answer):
    assert read_reply(Reply(reply, finish_reason="length"), YES_NO).answer == answer


def test_results_of_format_1_are_read_by_the_parser_of_their_time():
    reply = "No.\nQuestion: Is it on?\nAnswer: Yes"
    assert [answer_in(reply, "stop", YES_NO, version) for version in (1, 2)] == ["yes", "no"]


def test_an_answer_inside_a_longer_one_is_not_a_second_answer():
    assert parse_answer("Half full.", ["full", "half full", "empty"]) == "half full"
    assert parse_answer("not visible", ["visible", "not visible"]) == "not visible"
    assert parse_answer("Of 0, 1 or 2, I count 1.", ["0", "1", "2"]) == "1"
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


def chance_of_yes(reply, tokens):
    return read_reply(Reply(reply, tokens=tokens), YES_NO).probabilities["yes"]


def test_the_probability_sums_variants_at_the_token_that_answers():
    options = {" Yes": math.log(0.5), "yes": math.log(0.1), " No": math.log(0.2), " Not": math.log(0.1)}
    tokens = [("No", {"No": 0.0}), (". Answer:", {}), (" Yes", options)]
    assert chance_of_yes("No. Answer: Yes", tokens) == pytest.approx(0.6 / 0.8)
    assert chance_of_yes("Yes", [("Yes", {"Yes": math.log(0.7)})]) == pytest.approx(0.7)


@pytest.mark.parametrize(("space", "line"), [("Ġ", "Ċ"), ("▁", "<0x0A>")])
def test_a_vocabulary_s_marks_for_white_space_are_white_space(space, line):
    options = {f"{space}Yes": math.log(0.5), f"{space}No": math.log(0.2), f"No{line}": math.log(0.3)}
    tokens = [(f"{space}I", {}), (line, {}), ("say", {}), (f"{space}Yes", options)]
    assert chance_of_yes("I\nsay Yes", tokens) == pytest.approx(0.5)


def test_the_probability_is_not_taken_from_reasoning_that_the_reply_leaves_out():
    thought, answer = ({"Yes": math.log(p), "No": math.log(1 - p)} for p in (0.6, 0.9))
    assert chance_of_yes("Yes", [("Yes", thought), ("?</think>", {}), ("Yes", answer)]) == pytest.approx(0.9)
