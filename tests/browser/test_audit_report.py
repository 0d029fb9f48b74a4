import io
import itertools
import re
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from referee_lab.audit.inputs import Annotator
from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.judges.run import run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.footage.clips.clip import LeftOut
from referee_lab.questions.reading import Reading
from referee_lab.report.audit.page import write_audit_pages
from referee_lab.report.rendering import MAX_ROWS
from referee_lab.report.svg import Axis, strip
from tests.support.audits import QUESTION, Day, chance, other, rows_of, write_rows

HOSTILE = '<img src=x onerror="alert(1)"><b>&amp;'
CHECKS = [QUESTION.model_dump(), "hands", {"name": "done", "text": "Was it done?", "per": "episode"}]


def picture(*place):
    colour = tuple(int(256 * chance(place, channel)) for channel in range(3))
    Image.new("RGB", (32, 18), colour).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def published(day, judge="file", **settings):
    with AuditSession(day.given(judge, **settings)) as audit:
        certificate = run_audit(audit)
        write_audit_pages(audit)
    return certificate


def visit(page, day):
    page.goto((day.folder / "report.html").as_uri())


def test_a_report_leads_with_the_certificate_and_shows_what_the_tables_hold(tmp_path, page):
    day = Day(tmp_path, frame=picture)
    day.left_out = [LeftOut(day.episodes[0], "the video is damaged", 30, 95, 65)]
    published(day, group_by="folder", seed=1)
    certificate = published(day, group_by="folder")
    decisions = day.decisions()
    deciders = Counter(row["decided_by"] for row in decisions)
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(page, day)
    assert [page.inner_text(part) for part in ("h1", "#status")] == [QUESTION.text, "Done"]
    assert page.inner_text("#lead") == certificate.statement
    assert f"{deciders['judge']} answers" in page.inner_text("#cost") and "600" in page.inner_text("#cost")
    assert page.inner_text("#kept").startswith(f"{deciders['referee']} of the 600 answers")
    assert page.locator("#attempts li").count() == 2 and "2 attempts" in page.inner_text("#warnings")
    for part in ("#next", "#cost", "#unsaid", "#warnings", ".doubt"):
        assert page.locator(part).bounding_box()["y"] < 700

    differing = sum(row["answer"] != row["final_answer"] for row in decisions)
    assert f"Accepted: {deciders['referee']}" in page.inner_text(".doubt")
    assert f"with another answer: {differing}" in page.inner_text(".doubt")
    assert page.locator(".difference").count() == differing
    cut = sum(float(row["score"]) <= certificate.checks[0].cut + 1e-10 for row in decisions)
    assert f"The cut, at {cut}" in page.text_content(".doubt")

    failing = Counter(row["episode"] for row in decisions if row["final_answer"] == "no")
    worst = page.locator(".card .timeline strong").all_inner_texts()
    assert [failing[name] for name in worst] == sorted(failing.values(), reverse=True)[:6]
    assert (
        page.evaluate("[...document.images].every(image => image.naturalWidth)")
        and page.locator("img").count()
    )
    for row in rows_of(day.folder / "groups.csv"):
        low, high = (60 * float(row[f"good_hours_{end}"]) for end in ("low", "high"))
        assert f"{low:.1f} min to {high:.1f} min" in page.inner_text("[aria-label='Good hours by group']")
    assert "0:30 to 1:35" in page.inner_text("[aria-label='Outside the pool']")


def test_with_one_score_for_all_the_plot_keeps_the_audits_own_order(tmp_path):
    day = Day(tmp_path)
    day.reading = lambda check, clip: Reading(Day.reading(day, check, clip).answer, None)
    (result,) = published(day).checks
    cut = int(re.search(r"The cut, at (\d+)", (day.folder / "report.html").read_text())[1])
    assert result.accepted <= cut <= result.accepted + result.drawn < result.clips


def test_several_checks_fit_a_phone_and_names_stay_text(tmp_path, page):
    day = Day(tmp_path, episodes=6, length=8, footage=HOSTILE)
    checks = [*CHECKS, {"name": "odd", "text": HOSTILE}]
    extras = {"referee": Annotator(name=HOSTILE, identity="cheap")}
    (tmp_path / "groups.csv").write_text(f"episode,group\n{day.episodes[0]},<b>night</b>\n")
    published(day, checks=checks, budget=120, extras=extras, group_by={"file": tmp_path / "groups.csv"})
    page.set_viewport_size({"width": 360, "height": 700})
    for path in (day.folder.parent / "index.html", day.folder / "report.html"):
        page.goto(path.as_uri())
        assert page.locator("b, img[src=x]").count() == 0 and "<b>night</b>" in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert HOSTILE in page.inner_text("h1") and "Raise budget" in page.inner_text("#next")


def test_a_group_with_few_answers_says_so_and_a_long_list_is_cut(tmp_path):
    day = Day(tmp_path, episodes=MAX_ROWS + 50, length=2)
    rows = [{"episode": episode, "group": f"crew {number}"} for number, episode in enumerate(day.episodes)]
    write_rows(tmp_path / "groups.csv", rows)
    published(day, group_by={"file": tmp_path / "groups.csv"})
    groups, report = rows_of(day.folder / "groups.csv"), (day.folder / "report.html").read_text()
    unsure = sum(row["good_hours_low"] != row["good_hours_high"] for row in groups[1:MAX_ROWS])
    assert 0 < unsure == report.count("Too few answers") and "The first 200 of 251" in report


@pytest.mark.parametrize("learn", [False, True])
def test_people_who_owe_answers_see_no_clip_and_no_good_hours(tmp_path, learn):
    day = Day(tmp_path, frame=picture)
    with AuditSession(day.given("people", group_by="folder", learn=learn)) as audit:
        first = [
            answer
            for one in itertools.islice(audit.wanted(), 15 if learn else 999)
            for answer in day.answers(one)
        ]
        audit.record(first, "Ann")
        audit.record([first[0], Answer(*first[1][:2], other(first[1].answer))], "Bob")
        certificate = audit.write()
        write_audit_pages(audit)
    report = (day.folder / "report.html").read_text()
    assert certificate.status == "waiting" and bool(certificate.checks[0].accepted) != learn
    assert "Waiting for the judge" in report and "answered 2 clips, and differed on 1" in report
    for text in (report, (day.folder.parent / "index.html").read_text()):
        assert ".mp4" not in text and "<img" not in text and not re.search(r"\d min\b", text)


def test_the_same_audit_gives_the_same_bytes_in_any_folder(tmp_path):
    day = Day(tmp_path / "here", episodes=6, frame=picture)
    published(day, checks=CHECKS)
    shutil.copytree(day.root, tmp_path / "there")
    twin = Day(tmp_path / "there", episodes=6, frame=picture)
    published(twin, checks=CHECKS)
    for name in ("audits/main/report.html", "audits/index.html"):
        assert (day.root / name).read_bytes() == (twin.root / name).read_bytes()


def test_the_history_has_every_readable_audit_and_touches_none(tmp_path, page):
    monday, tuesday, damaged = (Day(tmp_path, name, 8, footage=name) for name in ("monday", "tuesday", "bad"))
    first = published(monday, group_by="folder")
    shutil.copytree(monday.folder, damaged.folder)
    (damaged.folder / "audit.json").write_text('{"format": 1}')
    before = monday.stored() | damaged.stored()
    published(tuesday, group_by="folder")
    assert monday.stored() | damaged.stored() == before
    page.goto((tmp_path / "audits/index.html").as_uri())
    assert page.locator("[aria-label=Audits] tbody th").all_inner_texts() == ["tuesday", "monday"]
    assert "left out: bad" in page.inner_text("#warnings")
    row = page.locator("[aria-label=Audits] tr", has_text="monday").inner_text()
    judged = sum(decision["decided_by"] == "judge" for decision in monday.decisions())
    assert f"{judged / 240:.1%}" in row and f"lit: {first.checks[0].referee_error:.1%}" in row
    ann = 60 * float(rows_of(monday.folder / "groups.csv")[1]["good_hours"])
    assert f"{ann:.1f} min of 2.0 min" in page.inner_text("[aria-label='Good hours by group']")
    page.get_by_role("link", name="monday").first.click()
    assert page.inner_text("#lead") == first.statement


@pytest.mark.parametrize("linked", [False, True])
def test_an_index_that_we_did_not_write_is_left_alone(tmp_path, linked):
    day, index = Day(tmp_path, episodes=2), tmp_path / "audits/index.html"
    index.parent.mkdir()
    index.symlink_to("elsewhere.html") if linked else index.write_text("mine")
    published(day)
    assert index.is_symlink() if linked else index.read_text() == "mine"
    assert (day.folder / "report.html").exists()


@given(st.lists(st.tuples(st.floats(0, 3599), st.floats(0.01, 1)), max_size=30))
def test_a_timeline_shows_every_stretch_however_short_and_nothing_else(stretches):
    drawn = strip(3600, {"failing": [(start, start + length) for start, length in stretches]}, "")
    boxes = [(9 * int(left), 9 * int(right)) for left, right in re.findall(r"M(\d+) 0H(\d+)", drawn)]
    assert all(any(left - 9 <= start <= right + 9 for left, right in boxes) for start, _ in stretches)
    assert sum(right - left for left, right in boxes) <= 9 * len(stretches)


@given(st.lists(st.floats(0, 1), min_size=1))
def test_an_axis_holds_all_that_is_shown(shares):
    axis = Axis.of_shares("", shares)
    assert 0 <= axis.low < axis.high <= 1 and 2 <= len(axis.ticks) <= 8
    assert all(-1e-5 <= axis.share(share) <= 1 + 1e-5 for share in shares)
