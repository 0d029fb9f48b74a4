import itertools
import re
import shutil
from unittest.mock import Mock

import pytest

from referee_lab import load_audit
from referee_lab.audit.session import AuditSession
from referee_lab.footage.clips.clip import LeftOut
from referee_lab.questions.reading import Reading
from referee_lab.report.audit import episodes
from referee_lab.report.audit.page import publish_audit
from referee_lab.report.rendering import MAX_ROWS
from tests.support.audits import Day, write_rows
from tests.support.reports import CHECKS, picture, published


def report_of(day):
    return (day.folder / "report.html").read_text()


def test_with_one_score_for_all_the_plot_keeps_the_audits_own_order(tmp_path):
    day = Day(tmp_path)
    day.reading = lambda check, clip: Reading(Day.reading(day, check, clip).answer, None)
    (result,) = published(day, confirm_drops=False).checks
    cut = int(re.search(r"The cut, at (\d+)", report_of(day))[1])
    assert result.accepted <= cut <= result.accepted + result.drawn < result.clips


def test_a_group_with_few_answers_says_so_and_a_long_list_is_cut(tmp_path):
    day = Day(tmp_path, episodes=MAX_ROWS + 50, length=2)
    rows = [{"episode": episode, "group": f"crew {number}"} for number, episode in enumerate(day.episodes)]
    write_rows(tmp_path / "groups.csv", rows)
    published(day, group_by={"file": tmp_path / "groups.csv"})
    assert "Too few answers" in report_of(day)
    assert "The first 200 of 250" in report_of(day)


def test_every_group_and_check_keeps_an_episode_with_a_frame_when_not_all_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(episodes, "MAX_EPISODES", 4)
    monkeypatch.setattr(episodes, "_DIFFERENCES_WITH_FRAMES", 0)
    day = Day(tmp_path, episodes=12, length=10, frame=picture)
    day.truth = lambda check, episode, start: "no" if start < (1 if "ann" in episode else 8) else "yes"
    published(day, checks=CHECKS[:2], group_by="folder")
    frames = iter("1234")
    evidence = Mock(frame=lambda _: next(frames, None))
    section = episodes.episode_section(load_audit(day.folder), evidence, {})
    shown = {
        (card.result.group, check.check)
        for card in section.cards
        for check, track in card.tracks.items()
        if track.shots
    }
    assert shown == set(itertools.product(["ann", "bob"], ["lit", "hands"]))
    assert section.flawed == 12


def test_a_group_whose_videos_all_fail_to_decode_is_shown_and_a_task_is_never_a_bare_field(tmp_path):
    day = Day(tmp_path, episodes=2, length=4, frame=picture)
    day.left_out = [LeftOut("cy/broken.mp4", "it holds no video")]
    day.change_clips(task=lambda clip: "stack the cups")
    day.truth = lambda *_: "no"
    published(day, checks=[{"name": "done", "text": "Done: {task}?", "passing": "yes"}], group_by="folder")
    assert re.search(r">cy</a>.*?None of its videos could be read", report_of(day), re.DOTALL)
    assert "Task: stack the cups" in report_of(day)
    assert "{task}" not in report_of(day)


def test_a_waiting_page_gives_the_command_with_its_config(tmp_path):
    day = Day(tmp_path, episodes=2)
    published(day, "people", extras={"label_command": "referee-lab label --configfile b.yaml"})
    assert "<code>referee-lab label --configfile b.yaml</code>" in report_of(day)


@pytest.mark.parametrize("learn", [False, True])
def test_people_who_owe_answers_see_no_clip_and_no_good_hours(tmp_path, learn):
    day = Day(tmp_path, frame=picture)
    with AuditSession(day.given("people", group_by="folder", learn=learn)) as session:
        wanted = itertools.islice(session.wanted(), 15)
        session.record([answer for clip in wanted for answer in day.answers(clip)], "Ann")
        publish_audit(session)
    for text in (report_of(day), (day.folder.parent / "index.html").read_text()):
        assert re.search(r"Waiting for the judge: \d+ clips have no answer yet", text)
        assert not re.search(r"\.mp4|<img|\d min\b|Ann", text)


def test_disputed_answers_second_looks_and_the_judges_slips_are_counted(tmp_path):
    day = Day(tmp_path, frame=picture)
    with AuditSession(day.given("people", seed=0, overlap=0)) as session:
        [changed] = day.answers(next(session.wanted("Ann")))
        session.record([changed._replace(answer="?")], "Ann")
        session.write()
        session.record([changed], "Ann", correction=True)
        while wanted := next(session.wanted("Ann"), None):
            session.record(day.answers(wanted), "Ann")
        (result,) = publish_audit(session).checks
    assert "Disputed: 1 clip," in report_of(day)
    assert f"A second look was taken at {result.second_looks} clips" in report_of(day)
    assert f"differed from itself on 0 of {result.slips.shared} clips" in report_of(day)


def test_the_same_audit_gives_the_same_bytes_in_any_folder(tmp_path):
    day = Day(tmp_path / "here", episodes=6, frame=picture)
    published(day, checks=CHECKS)
    shutil.copytree(day.root, tmp_path / "there")
    twin = Day(tmp_path / "there", episodes=6, frame=picture)
    published(twin, checks=CHECKS)
    for name in ("audits/main/report.html", "audits/index.html"):
        assert (day.root / name).read_bytes() == (twin.root / name).read_bytes()


def test_an_audit_of_measured_checks_alone_shows_their_stretches_and_speaks_of_no_referee(tmp_path):
    day = Day(tmp_path, episodes=2, length=10, frame=picture)
    day.measured = lambda check, clip: 0.0 if clip.start in (3, 4) and "ann" in clip.episode else 1.0
    published(day, "people", checks=["dark"], group_by="folder")
    assert "1 of 2 episodes" in report_of(day)
    assert re.findall(r">([\d:]+ to [\d:]+)</a>", report_of(day)) == ["0:03 to 0:05"]
    assert not re.search("referee(?!-lab)|accepted", report_of(day).partition("<main>")[2])
