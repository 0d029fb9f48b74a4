import pytest

from referee_lab.errors import UserError
from referee_lab.family.gold import derive_gold
from referee_lab.models.answers import parse_answer
from referee_lab.questions.runs import Run, check_losses


def run(clip, repeat, reply):
    if reply is None:
        return Run(clip, repeat, None, None, None, "HTTP 500")
    answer = parse_answer(reply, ["yes", "no"])
    return Run(clip, repeat, reply, answer, answer == "yes", None)


def test_gold_is_easy_only_if_every_repeat_is_right_and_absent_after_a_failed_call():
    replies = {"a": ["Yes", "yes"], "b": ["Yes", "No"], "c": ["Yes", "Hmm"], "d": ["No", None]}
    runs = [run(clip, repeat, reply) for clip, two in replies.items() for repeat, reply in enumerate(two)]
    gold = [(row.id, row.gold, row.correct, row.unparsed) for row in derive_gold(runs)]
    assert gold == [("a", "easy", 2, 0), ("b", "hard", 1, 0), ("c", "hard", 1, 1)]


def test_a_quarter_of_the_clips_may_be_lost_and_no_more():
    check_losses({"a": "HTTP 500"}, 4, 0.25)
    with pytest.raises(UserError, match=r"2 of 7 clips.*HTTP 500"):
        check_losses({"a": "HTTP 500", "b": "HTTP 500"}, 7, 0.25)
