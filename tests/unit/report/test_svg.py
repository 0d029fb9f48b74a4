import re

from hypothesis import given
from hypothesis import strategies as st

from referee_lab.report.svg import Axis, strip, time_ticks


@given(st.lists(st.tuples(st.floats(0, 3599), st.floats(0.01, 1)), max_size=30))
def test_a_timeline_shows_every_stretch_however_short_and_nothing_else(stretches):
    drawn = strip(3600, {"failing": [(start, start + length) for start, length in stretches]}, "")
    boxes = [(9 * int(left), 9 * int(right)) for left, right in re.findall(r"M(\d+) 0H(\d+)", drawn)]
    assert all(any(left - 9 <= start <= right + 9 for left, right in boxes) for start, _ in stretches)
    assert sum(right - left for left, right in boxes) <= 9 * len(stretches)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_an_axis_holds_all_that_is_shown(shares):
    axis = Axis.of_shares("", shares)
    assert 0 <= axis.low < axis.high <= 1
    assert 2 <= len(axis.ticks) <= 8
    assert all(-1e-5 <= axis.share(share) <= 1 + 1e-5 for share in shares)


@given(st.floats(0.5, 1e6))
def test_a_time_axis_has_a_few_ticks_and_none_past_its_end(seconds):
    ticks = time_ticks(seconds)
    assert 2 <= len(ticks) <= 6
    assert ticks[-1] <= seconds
