from hypothesis import given
from hypothesis import strategies as st

from referee_lab.labelling.cards import answer_keys


def test_answers_that_share_a_letter_or_take_the_key_for_going_back_get_digits():
    assert answer_keys(["open", "closed"]) == ["o", "c"]
    assert answer_keys(["up", "down"]) == answer_keys(["left", "lost"]) == ["1", "2"]


@given(
    st.lists(st.from_regex(r"[0-3u-zé][0-3u-z ]{0,2}", fullmatch=True), min_size=2, max_size=9, unique=True)
)
def test_each_answer_has_a_key_of_its_own_and_a_digit_is_that_number(answers):
    keys = answer_keys(answers)
    assert len(set(keys) - {"u", "?", " "}) == len(answers)
    if any(character.isdigit() for character in "".join(answers)):
        assert all(answer.startswith(key) for answer, key in zip(answers, keys, strict=True) if key.isdigit())
