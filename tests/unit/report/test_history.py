import re

import pytest

from tests.support.audits import Day
from tests.support.reports import published


def listed(root):
    names = re.findall(r'href="\./(.*?)/report.html"', (root / "audits/index.html").read_text())
    return list(dict.fromkeys(names))


def test_days_go_by_the_date_in_their_names_and_not_by_when_they_were_judged(tmp_path):
    for name, footage in [("2025-03-02", "b"), ("late", "rig_20250303"), ("2025-03-01", "a")]:
        published(Day(tmp_path, name, episodes=1, footage=footage))
    assert listed(tmp_path) == ["late", "2025-03-02", "2025-03-01"]


def test_an_audit_stands_above_those_that_it_goes_on_from(tmp_path):
    published(Day(tmp_path, "thursday", episodes=1, footage="a"))
    published(Day(tmp_path, "friday", episodes=1, footage="2020-01-01"), after=["thursday"])
    assert listed(tmp_path) == ["friday", "thursday"]


@pytest.mark.parametrize("is_link", [False, True])
def test_an_index_that_we_did_not_write_is_left_alone(tmp_path, is_link):
    day, index = Day(tmp_path, episodes=2), tmp_path / "audits/index.html"
    index.parent.mkdir()
    index.symlink_to("elsewhere.html") if is_link else index.write_text("mine")
    published(day)
    assert index.is_symlink() if is_link else index.read_text() == "mine"
    assert (day.folder / "report.html").exists()
