"""Which episodes an earlier audit has decided, and what the list over all nights then holds."""

import pytest

from referee_lab.audit.keep_list import KeepList
from referee_lab.audit.nights import Tonight
from referee_lab.audit.results.load import load_audit
from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.quality.faults import Fault, Inspection
from referee_lab.storage.files import write_text
from tests.support.audits import Day


def inspection_of(day, faults=(), **contents):
    return Inspection(contents={name: f"of {name}" for name in day.episodes} | contents, faults=faults)


def audited(day, *arguments, **settings):
    write_text(path := day.root / "inspection.json", inspection_of(day).model_dump_json())
    return day.run(*arguments, extras={"inspection": path}, **settings)


def decided(day, terms=None):
    terms = terms or load_audit(day.folder).certificate.subject.terms
    return Tonight.of(day.folder.parent, [day.name], terms, inspection_of(day)).decided


def test_an_audit_decides_nothing_while_it_waits_nor_what_its_budget_left_open(tmp_path):
    waiting, short = Day(tmp_path, "waiting", episodes=2), Day(tmp_path, "short", episodes=200, length=3)
    assert audited(waiting, "people").status == "waiting"
    assert decided(waiting) == ()
    assert audited(short, budget=90).status == "out_of_budget"
    rows = load_audit(short.folder).episode_records
    assert set(decided(short)) == {row.episode for row in rows if not row.open}
    assert 0 < len(decided(short)) < 200


def test_an_episode_is_skipped_only_for_the_questions_that_were_asked_of_it(tmp_path):
    one, both = Day(tmp_path, "one", episodes=2, length=3), Day(tmp_path, "both", episodes=2, length=3)
    fewer, more = (
        audited(d, checks=c).subject.terms for d, c in [(one, ["hands"]), (both, ["hands", "gripper"])]
    )
    assert (len(decided(both, fewer)), len(decided(one, more))) == (2, 0)


@pytest.fixture
def listed(tmp_path):
    """Lists three videos, of which the second is dark, under these rows of overrides.csv."""
    day = Day(tmp_path, episodes=3, length=2)
    day.measured = lambda _, clip: float(clip.episode != day.episodes[1])
    audited(day, "people", referee=False, checks=["dark"])

    def kept(text, faults=(), **contents):
        (tmp_path / "overrides.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        inspection, dataset = inspection_of(day, faults, **contents), Dataset(source=str(day.source))
        found = KeepList.of(day.folder, dataset, inspection, None, tmp_path / "overrides.csv")
        found.write()
        keep = found.listing.keep()
        return [int(name[-5]) for name in keep.episodes], [int(span.episode[-5]) for span in keep.spans]

    return kept


@pytest.mark.parametrize(
    "text",
    [
        "episode,keep\nann/monday-001.mp4,yes\nbob/monday-002.mp4,no\n",
        "Overrides\r\n\r\nReason;Keep;Episode\r\nfine;TRUE;monday-001\r\n;;\r\n;0;Monday-002.MP4\r\n;;monday-000\r\n",
        "episode\tkeep\nmonday-001\tkeep\nmonday-002\tdrop\n".encode("utf-16"),
    ],
)
def test_overrides_are_read_as_people_save_them(listed, text):
    assert listed(text) == ([0, 1], [0, 1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("monday-000,no\nmonday-001,maybe\n", 'row 3: keep is "maybe"'),
        ("monday-007,no\n", 'row 2: monday has no episode "monday-007"'),
        (",no\n", "row 2: it names no episode"),
        ("monday-001,no\nann/monday-001.mp4,yes\n", "row 3: an earlier row says the opposite"),
    ],
)
def test_a_wrong_override_is_named_by_its_row(listed, rows, message):
    with pytest.raises(UserError, match=message):
        listed("episode,keep\n" + rows)


def test_an_override_keeps_a_failed_episode_but_not_a_broken_one(listed, caplog):
    faults = [
        Fault(episode="bob/monday-000.mp4", check="failed", reason="no success"),
        Fault(episode="bob/monday-002.mp4", check="broken", reason="NaN"),
    ]
    assert listed("episode,keep\nmonday-000,yes\nmonday-002,yes\n", faults) == ([0], [0])
    assert "row 3: episode bob/monday-002.mp4 is broken" in caplog.text


def test_an_override_is_about_the_episode_that_its_author_saw_until_the_row_is_renewed(listed, caplog):
    swapped = {"ann/monday-001.mp4": "of bob/monday-000.mp4", "bob/monday-000.mp4": "of ann/monday-001.mp4"}
    assert listed("episode,keep\n")[0] == [0, 2]
    for _ in range(2):
        assert listed("episode,keep\nmonday-001,no\n", **swapped)[0] == [1, 2]
    assert "has changed since the row was written" in caplog.text
    assert listed("episode,keep,reason\nmonday-001,no,this one too\n", **swapped)[0] == [2]
