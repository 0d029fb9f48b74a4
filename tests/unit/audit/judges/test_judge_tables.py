"""The tables that users give an audit: a judge's file, wanted.csv and groups."""

import pytest

from referee_lab.audit.judges.judge_file import read_answers
from referee_lab.audit.pool import AuditFootage
from referee_lab.audit.results.groups import episode_groups
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.errors import UserError
from referee_lab.questions.reading import Reading
from tests.support.audits import Day, rows_of, write_rows
from tests.support.label_files import saved
from tests.support.studies import shared_data


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path, episodes=2, length=8, footage="m")


def answers_of(day, content, **settings):
    given = day.given(**settings)
    return read_answers(saved(day.file, content), given, AuditFootage(given).pools)


def test_a_row_answers_the_clips_whose_middles_it_holds(day):
    answers = answers_of(day, "episode,start,end,answer\nm-000,0.5,2.5,yes\nm-000,6,9,?\nm-001,7,,no\n")
    assert answers == {"lit": {0: "yes", 1: "yes", 6: "?", 7: "?", 15: "no"}}


def test_frames_in_place_of_seconds_are_refused(day):
    content = shared_data("../faults/judge-in-frames/judge.csv").read_text().replace("take.mp4", "m-000")
    with pytest.raises(UserError, match=r"row 2: .* only 8.00 s long.*start_frame"):
        answers_of(day, content)


def test_a_row_may_cover_an_end_that_gave_no_clips(day):
    day.change_clips(episode_seconds=lambda _: 20.0)
    assert len(answers_of(day, "episode,start,end,answer\nm-000,1,20,yes\n")["lit"]) == 7


def test_two_rows_that_give_a_clip_two_answers_are_refused(day):
    with pytest.raises(UserError, match=r"row 2 and row 3 give the clip at 2\.5 s of bob"):
        answers_of(day, "episode,start,end,answer\nm-000,0,3,yes\nm-000,2,4,no\n")


def test_each_check_has_its_own_answers(day, caplog):
    day.truth = lambda check, *_: "1" if check == "count" else "yes"
    day.reading = lambda check, _: Reading(day.truth(check), None)
    checks = ["hands", {"name": "count", "text": "How many?", "answers": [1, 2], "passing": [1]}]
    content = "episode,end,check,answer\nm-000,1,hands,TRUE\nm-000,1,Count,2\nm-000,1,lit,no\n"
    assert answers_of(day, content, checks=checks) == {"hands": {0: "yes"}, "count": {0: "2"}}
    assert 'no check "lit"' in caplog.text


def test_a_judges_rows_about_hands_answer_no_question_about_cups(day):
    answers_of(day, content := "episode,answer\nm-000,yes\n", checks=["hands"])
    with pytest.raises(UserError, match='answers the question "hands"'):
        answers_of(day, content, checks=[{"name": "cup", "text": "Is the cup upright?", "passing": ["yes"]}])


def test_a_judges_rows_about_other_footage_are_counted_and_refused_where_there_is_no_other(day, caplog):
    others = "episode,end,answer\ntuesday/m-000.mp4,1,no\nt-001.mp4,1,no\n"
    assert answers_of(day, others + "m-000,1,yes\n") == {"lit": {0: "yes"}}
    assert "2 rows are about other footage" in caplog.text
    with pytest.raises(UserError, match="No row of the file is about this footage"):
        answers_of(day, others)


def groups_of(day, content):
    given = day.given(group_by={"file": saved(day.root / "groups.csv", content)})
    return list(episode_groups(given, day.episodes).values())


def test_one_group_file_serves_several_days(day, caplog):
    assert groups_of(day, "episode,group\nt-000,Bo\nm-000,敌枷抠凤敌枷抠\n") == ["敌枷抠凤敌枷抠", "(none)"]
    assert "1 row is about other footage" in caplog.text
    with pytest.raises(UserError, match="No row of the file is about this footage"):
        groups_of(day, "episode,group\nt-000,Bo\n")


def test_a_group_is_one_however_its_name_is_typed(day):
    assert groups_of(day, "episode,group\nm-000,Night shift\nm-001, night  SHIFT\n") == ["Night shift"] * 2


@pytest.fixture
def wanted(day):
    """A row of wanted.csv about a clip inside its episode, with an answer."""
    day.run("people")
    return next(row for row in rows_of(day.folder / "wanted.csv") if row["start"] == "3.0") | {"answer": "no"}


def test_wanted_says_where_a_player_finds_the_clip(wanted):
    assert (wanted["video"], wanted["video_start"]) == (wanted["episode"], "3.0")


@pytest.mark.parametrize(
    "change",
    [{"start": ""}, {"start": "", "video_start": ""}, {"end": "6"}],
    ids=str,
)
def test_a_row_of_wanted_whose_span_was_changed_is_refused_and_the_file_stays(day, wanted, change):
    write_rows(day.folder / "wanted.csv", [wanted | change])
    with pytest.raises(UserError, match=r"wanted\.csv, row 2"):
        day.run("people")
    assert rows_of(day.folder / "wanted.csv") == [wanted | change]
    assert not read_ledger(day.folder / "judged.jsonl")


def test_a_row_of_wanted_about_other_footage_is_counted(day, wanted, caplog):
    write_rows(day.folder / "wanted.csv", [wanted | {"episode": "t-000.mp4"}, wanted])
    day.run("people")
    assert [(entry.start, entry.answer) for entry in read_ledger(day.folder / "judged.jsonl")] == [(3, "no")]
    assert "1 row is about other footage" in caplog.text
