import math

import pytest

from referee_lab.family.p_easy import derive_p_easy
from referee_lab.models.calls import Reply
from referee_lab.questions.runs import Exchange

LISTED = {" Yes": math.log(0.5), "yes": math.log(0.1), " No": math.log(0.3), " The": math.log(0.05)}


def p_easy(replies, temperature=0.5, truth="yes", listed=LISTED):
    calls = [
        Exchange(
            "c",
            repeat,
            temperature,
            "r",
            Reply(text, tokens=listed and [(first, listed), (text[len(first) :], {})]),
        )
        for repeat, (first, text) in enumerate(replies)
    ]
    return derive_p_easy(calls, ["yes", "no"], {"c": truth})["c"]


def test_it_tempers_every_listed_token_and_raises_the_true_answers_share_to_the_repeats():
    # At temperature 0.5 the weights are the squares: 0.25, 0.01, 0.09 and 0.0025.
    replies = [(" Yes", " Yes."), (" No", " No.")]
    assert p_easy(replies) == pytest.approx((0.26 / 0.3525) ** 2, abs=1e-6)
    assert p_easy(replies[:1], truth="no") == pytest.approx(0.09 / 0.3525, abs=1e-6)


def test_at_temperature_zero_it_is_certain():
    assert p_easy([(" Yes", " Yes.")] * 2, temperature=0) == 1


@pytest.mark.parametrize(
    ("reply", "listed"),
    [
        ((" Yes", " Yes."), None),
        ((" The", " The answer is yes."), LISTED),
        ((" No", " No doubt: yes."), LISTED),
    ],
)
def test_it_is_null_without_logprobs_or_where_the_first_token_does_not_settle_the_answer(reply, listed):
    assert p_easy([(" Yes", " Yes."), reply], listed=listed) is None
