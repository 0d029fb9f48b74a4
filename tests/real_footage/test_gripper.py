from collections import Counter

import pytest
from sklearn.metrics import roc_auc_score

from referee_lab.errors import UserError
from referee_lab.footage.clips.selections import Constructed
from tests.support.sampling import cutting
from tests.support.studies import SAMPLE, shared_data


def constructed(root, cache, count, camera=None, **settings):
    with cutting(root, cache, camera, count=count, **settings) as (cutter, listing):
        return [clip for clip, _ in Constructed().draw(cutter, listing)], cutter.losses.rows()


@pytest.mark.parametrize(("name", "upside_down", "episodes"), [("droid-17", 6, 16), (None, 11, 28)])
def test_yes_windows_are_on_the_grippers_edge_and_no_windows_on_the_other(
    tmp_path, name, upside_down, episodes
):
    clips, _ = constructed(shared_data(name) if name else SAMPLE, tmp_path, 60, name and "wrist_left")
    assert Counter(clip.answer for clip in clips) == {"yes": 30, "no": 30}
    assert len({clip.episode for clip in clips}) == episodes
    for clip in clips:
        _, top, _, bottom = clip.crop
        in_top_half = top + bottom < 180
        assert in_top_half == ((clip.answer == "no") != (clip.episode == upside_down))
        assert clip.answer == "yes" or bottom <= 84 or top >= 96
    shares = [clip.gripper_share for clip in clips if clip.answer == "yes"]
    assert min(shares) < 0.45
    assert max(shares) > 0.85


def test_neither_size_nor_brightness_gives_real_labels_away(tmp_path):
    clips, left_out = constructed(shared_data("droid-wrist-100"), tmp_path, 120, keyframes=1)
    yes = [clip.answer == "yes" for clip in clips]
    assert abs(roc_auc_score(yes, [clip.brightness for clip in clips]) - 0.5) < 0.2
    assert abs(roc_auc_score(yes, [clip.crop[2] - clip.crop[0] for clip in clips]) - 0.5) < 0.12
    assert 3 <= len(left_out) <= 12


def test_more_clips_keep_the_first_and_another_seed_does_not(tmp_path):
    few, many = constructed(SAMPLE, tmp_path / "a", 7)[0], constructed(SAMPLE, tmp_path / "b", 34)[0]
    assert few == many[:7]
    assert len({clip.id for clip in many}) == 34
    assert {c.id for c in constructed(SAMPLE, tmp_path / "a", 7, seed=1)[0]}.isdisjoint(c.id for c in few)


@pytest.mark.parametrize(("name", "camera"), [("droid-exterior", None), ("droid-17", "exterior_1_left")])
def test_footage_without_a_fixed_gripper_is_refused_with_the_alternatives(tmp_path, name, camera):
    with pytest.raises(UserError, match=r"no fixed gripper.*CSV.*model: NAME"):
        constructed(shared_data(name), tmp_path, 4, camera)
