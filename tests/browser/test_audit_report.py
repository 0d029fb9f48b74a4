"""An audit's report and the history, as a reader uses them. The expected figures come from the CSV files."""

import re
import shutil
from collections import Counter

import pytest

from referee_lab.audit.store.records import Annotator
from referee_lab.footage.clips.clip import LeftOut
from tests.support.audits import QUESTION, Day, chance, rows_of, write_rows
from tests.support.reports import CHECKS, picture, published

HOSTILE = '<img src=x onerror="alert(1)"><b>&amp;'


def visit(page, day):
    page.set_viewport_size({"width": 1366, "height": 625})
    page.goto((day.folder / "report.html").as_uri())


def cells(page, table):
    rows = page.locator(f'[aria-label="{table}"] tbody tr').all()
    return [row.locator("th, td").all_inner_texts() for row in rows]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """Two operators, of whom bob fails "hands" far more often. The judge cannot tell one clip in 100."""
    day = Day(tmp_path_factory.mktemp("report"), episodes=30, length=20, frame=picture)
    day.left_out = [LeftOut(day.episodes[0], "the video is damaged", 30, 95, 65)]

    def truth(check, episode, start):
        rate = 0.3 if check == "hands" and "bob" in episode else 0.04
        return "no" if chance(check, episode, start) < rate else "yes"

    day.truth = truth
    day.given(checks=CHECKS[:2])
    write_rows(day.file, [row | {"answer": "?"} if chance(row) < 0.01 else row for row in rows_of(day.file)])
    published(day, checks=CHECKS[:2], group_by="folder")
    return day


def test_the_first_screen_gives_the_state_the_good_footage_the_episodes_and_the_promise(day, page):
    visit(page, day)
    passing = sum(row["passed"] == "True" for row in rows_of(day.folder / "episodes.csv"))
    whole, still_open = (
        rows_of(day.folder / "groups.csv")[0],
        sum(not r["final_answer"] for r in day.decisions()),
    )
    assert f"could not tell {still_open} times" in page.inner_text("#status")
    assert f"roughly {60 * float(whole['good_hours_low']):.1f} minutes to" in page.inner_text("#train")
    assert page.inner_text("#lead").startswith(f"{passing} of 30 episodes")
    failing_hands = {r["episode"] for r in rows_of(day.folder / "stretches.csv") if r["check"] == "hands"}
    assert f"hands: fails in {len(failing_hands)} dropped episodes." in page.inner_text("#found")
    assert "audit.max_bad_episodes" in page.inner_text("#no-promise")
    question, _, asked, promised = cells(page, "Certificate")[0]
    assert QUESTION.text in question
    assert asked.startswith("Wrong answers: 5% or less")
    assert 0 < float(re.match(r"At most ([\d.]+)% are wrong, of 600 clips", promised)[1]) <= 5
    assert page.locator("#no-promise").bounding_box()["y"] < 600
    assert "An accepted clip keeps the answer of the referee (the cheap model)" in page.inner_text("#promise")
    page.get_by_role("link", name="All that is not promised").click()
    assert 0 <= page.locator("#not-promised").bounding_box()["y"] < 625


def test_a_budget_that_ran_out_is_not_done_and_promises_nothing_of_the_judges_own_answers(tmp_path, page):
    day = Day(tmp_path, length=20, frame=picture)
    day.reading = lambda check, clip: Day.reading(day, "another question", clip)
    published(day, budget=60, max_missed=1)
    visit(page, day)
    assert page.inner_text("#status") == "The budget ran out, and 340 clips have no answer."
    assert page.locator(".decision.done").count() == 0
    assert cells(page, "Certificate")[0][-1] == "Nothing is certified yet"
    failing = sum(row["final_answer"] == "no" for row in day.decisions())
    assert cells(page, "Certificate")[0][1].startswith(f"{failing / 400:.1%} to {(failing + 340) / 400:.1%}")
    assert "at most 0%" not in page.inner_text("main").lower()
    assert "Clip by clip, roughly" in page.inner_text("#train")
    page.get_by_role("link", name="History of the audits").click()
    assert cells(page, "Audits")[0][2] == "The budget ran out, and 340 clips have no answer"
    assert "Raise budget" in page.inner_text("#warnings-1")


def test_each_checks_failures_are_counted_overall_and_by_group(day, page):
    visit(page, day)
    failing = [row for row in day.decisions() if row["final_answer"] == "no"]
    by_check, by_group = (
        Counter(r["check"] for r in failing),
        Counter((r["episode"][:3], r["check"]) for r in failing),
    )
    for row, check in zip(cells(page, "Certificate"), ["lit", "hands"], strict=True):
        assert f"\n{by_check[check]} of " in row[1]
    for group, lit, hands in cells(page, "Failures by group"):
        assert f"\n{by_group[group, 'lit']} of " in lit
        assert f"\n{by_group[group, 'hands']} of " in hands


def test_the_worst_group_leads_to_its_stretches_worst_first(day, page):
    visit(page, day)
    table = page.get_by_role("region", name="Good hours by group")
    for order in (["bob", "ann"], ["ann", "bob"]):
        table.get_by_role("button", name="Good", exact=True).click()
        assert table.locator("tbody th").all_inner_texts() == order
    page.locator("[aria-label='Failures by group'] tr", has_text="bob").get_by_role("link").last.click()
    assert 0 <= page.locator("#episodes").bounding_box()["y"] < 100
    page.get_by_role("button", name="Show all").click()
    failing = Counter(
        row["episode"]
        for row in day.decisions()
        if (row["episode"][:3], row["check"], row["final_answer"]) == ("bob", "hands", "no")
    )
    titles = page.locator(".episode:visible h3").all_inner_texts()
    assert sorted(titles) == sorted(f"{name} in bob" for name in failing)
    worst = page.locator(".episode:visible").first
    name = titles[0].removesuffix(" in bob")
    assert failing[name] == max(failing.values())
    assert (
        worst.locator(".stretches:visible a").all_inner_texts()
        == [
            f"0:{float(row['start']):02.0f} to 0:{float(row['end']):02.0f}"
            for row in rows_of(day.folder / "stretches.csv")
            if (row["episode"], row["check"]) == (name, "hands")
        ][:8]
    )
    assert worst.locator(".axis span").first.inner_text() == "0:00"
    assert worst.locator("img:visible").first.evaluate("image => image.naturalWidth") == 32


def test_the_counts_add_up(day, page):
    visit(page, day)
    for row in [*cells(page, "Clips"), *cells(page, "The judge's answers")]:
        *parts, total = (int(cell.replace(",", "")) for cell in row[1:])
        assert sum(parts) == total
    deciders = Counter(row["decided_by"] for row in day.decisions() if row["check"] == "lit")
    assert cells(page, "Clips")[0][1:4] == [str(deciders[way]) for way in ("referee", "judge", "open")]
    overruled = [row for row in day.decisions() if row["final_answer"] not in ("", row["answer"])]
    assert page.locator(".difference").count() == len(overruled)
    assert "0:30 to 1:35" in page.inner_text("[aria-label='Not audited']")


def test_a_phone_loses_no_column_and_names_stay_text(tmp_path, page):
    day = Day(tmp_path, episodes=6, length=8, footage=HOSTILE)
    checks = [*CHECKS, {"name": "odd", "text": HOSTILE, "passing": ["yes"]}]
    extras = {"referee": Annotator(name=HOSTILE, identity="cheap")}
    write_rows(tmp_path / "groups.csv", [{"episode": day.episodes[0], "group": "<i>night</i>"}])
    published(day, checks=checks, extras=extras, group_by={"file": tmp_path / "groups.csv"})
    page.set_viewport_size({"width": 390, "height": 700})
    for path in (day.folder.parent / "index.html", day.folder / "report.html"):
        page.goto(path.as_uri())
        assert page.locator("i, img[src=x]").count() == 0
        assert "<i>night</i>" in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate(
            "[...document.querySelectorAll('td')].every(td => td.getBoundingClientRect().right <= 390)"
        )
    assert HOSTILE in page.inner_text("h1")


def test_the_history_has_every_readable_audit_with_its_bounds_and_touches_none(tmp_path, page):
    monday, tuesday, damaged = (Day(tmp_path, name, 8, footage=name) for name in ("monday", "tuesday", "bad"))
    first = published(monday, group_by="folder", confirm_drops=False)
    shutil.copytree(monday.folder, damaged.folder)
    (damaged.folder / "audit.json").write_text('{"format": 1}')
    before = monday.stored() | damaged.stored()
    published(tuesday, group_by="folder")
    assert monday.stored() | damaged.stored() == before
    page.goto((tmp_path / "audits/index.html").as_uri())
    assert [row[0] for row in cells(page, "Audits")] == ["tuesday", "monday"]
    assert "left out: bad" in page.inner_text("#warnings")
    row = " ".join(cells(page, "Audits")[1])
    judged = sum(decision["decided_by"] == "judge" for decision in monday.decisions())
    assert f"{judged / 240:.1%}" in row
    assert float(re.search(r"lit: at most ([\d.]+)%", row)[1]) == pytest.approx(
        100 * first.checks[0].error_bound, abs=0.02
    )
    ann = 60 * float(rows_of(monday.folder / "groups.csv")[1]["good_hours_low"])
    assert f"{ann:.1f} min to" in cells(page, "Good hours by group")[1][1]
    failing = sum(decision["final_answer"] == "no" for decision in monday.decisions())
    assert cells(page, "Failures by day")[1][1] == f"{failing / 240:.1%}\n{failing} of 240 clips"
    page.get_by_role("link", name="monday").first.click()
    assert page.inner_text("#statement") == first.statement
