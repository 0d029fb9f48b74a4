"""The labelling app in a real browser, against the real server."""

import json
import resource
import signal

import pytest

from referee_lab.audit.store.ledger import read_ledger
from tests.support.app import Person, app_for, ask, audit_of_hevc, jpeg
from tests.support.audits import Day

MARKUP = '</script><img src=x onerror="alert(1)"> <b>'


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path, episodes=6, frame=jpeg)


@pytest.fixture
def address(day):
    with app_for(day.given("people", overlap=0)) as running:
        yield running


def ledger(day):
    return [
        ((one.episode, one.start), one.answer, one.by) for one in read_ledger(day.folder / "judged.jsonl")
    ]


def test_an_old_answer_is_corrected_and_an_unsure_clip_revisited_with_nothing_lost(day, address, tab):
    ann = Person(tab(), address, " Ann ")
    first, second, third, fourth = ann.clip(), ann.press("y"), ann.press("?"), ann.press("N")
    given = [(first, "yes", "Ann"), (second, "?", "Ann"), (third, "no", "Ann")]
    assert ledger(day) == given
    ann.page.reload()
    assert ann.clip() == fourth
    assert ann.press("u", "u", "u", "u") == first
    assert ann.press("n") == fourth
    assert ann.press("u", "ArrowRight", "ArrowRight") == fourth
    ann.page.get_by_role("button", name="Revisit unsure (1)").click()
    assert ann.clip() == second
    assert ann.press("y") == fourth
    assert ledger(day) == [*given, (first, "no", "Ann"), (second, "yes", "Ann")]
    ann.page.get_by_text("Your earlier answers").click()
    ann.page.get_by_role("listitem").last.click()
    assert ann.clip() == first and "You said: no" in ann.page.inner_text("main")


def test_a_held_key_a_double_click_and_enter_answer_no_unseen_clip(day, address, tab):
    ann = Person(tab(), address, "Ann")
    for _ in range(4):
        ann.page.keyboard.down("y")
        ann.settle()
    ann.page.keyboard.up("y")
    assert len(ledger(day)) == 1
    ann.page.get_by_role("button", name="no n").click()
    ann.settle()
    ann.page.get_by_role("button", name="no n").click(trial=True)  # Waits until the next clip takes clicks.
    ann.page.mouse.down(click_count=2)
    ann.page.mouse.up(click_count=2)
    ann.press("Enter", " ")
    assert [answer for _, answer, _ in ledger(day)] == ["yes", "no"]


def test_two_people_get_different_clips_and_names_and_questions_stay_text(day, tab):
    with app_for(day.given("people", overlap=0, checks=[{"name": "lit", "text": MARKUP}])) as address:
        people = [Person(tab(), address, name) for name in ("Ann", MARKUP)]
        for person in people * 3:
            assert people[0].clip() != people[1].clip()
            person.press("y")
        assert people[1].page.inner_text("#question") == MARKUP
        assert people[1].page.locator("b, img[src=x]").count() == 0
    assert len({clip for clip, _, _ in ledger(day)}) == 6
    assert {by for _, _, by in ledger(day)} == {"Ann", MARKUP}


def test_every_question_about_a_clip_is_asked_while_it_is_on_screen(day, tab):
    day.change_clips(task=lambda clip: f"stack {clip.episode}")
    checks = [
        "hands",
        {"name": "cups", "text": "How many cups in: {task}?", "answers": [0, 1, 2, "uncountable"]},
    ]
    with app_for(day.given("people", referee=False, learn=True, checks=checks)) as address:
        ann = Person(tab(), address, "Ann")
        clip = ann.clip()
        assert ann.press("n") == clip
        assert ann.page.inner_text("#question") == f"How many cups in: stack {clip[0]}?"
        assert ann.page.locator("#answers button").all_inner_texts()[:3] == ["0 0", "1 1", "2 2"]
        assert ann.press("1") != clip
    assert ledger(day) == [(clip, "no", "Ann"), (clip, "1", "Ann")]


def test_a_full_disk_and_a_lost_connection_are_shown_and_the_clip_stays(day, tab):
    with app_for(day.given("people")) as address:
        ann = Person(tab(), address, "Ann")
        clip, limits = ann.press("y"), resource.getrlimit(resource.RLIMIT_FSIZE)
        handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(
            resource.RLIMIT_FSIZE, ((day.folder / "judged.jsonl").stat().st_size + 9, limits[1])
        )
        try:
            after = ann.press("n")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
            signal.signal(signal.SIGXFSZ, handler)
        assert after == clip and "not saved" in ann.page.get_by_role("alert").inner_text()
        clip = ann.press("n")
        assert ann.page.get_by_role("alert").is_hidden()
    ann.page.get_by_text("The connection to the app is lost").wait_for()
    assert ann.press("y") == clip
    assert [answer for _, answer, _ in ledger(day)] == ["yes", "no"]


def test_hevc_plays_beside_full_frames_and_the_page_fits_a_phone(study, tab):
    with app_for(audit_of_hevc(study)) as address:
        page = Person(tab(), address, "Ann").page
        page.wait_for_function("() => document.querySelector('video').currentTime > 0")
        assert page.evaluate("document.querySelector('video').duration") == pytest.approx(1, abs=0.11)
        assert page.evaluate("[...document.images].map(image => image.width)") == [720, 720]
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        box = page.get_by_role("button", name="Can't tell").bounding_box()
        assert box["height"] >= 44 and box["y"] + box["height"] <= 640


def test_nothing_is_served_without_the_token_or_to_another_site(day, address):
    card = json.loads(ask(address, "turn", {"name": "Ann"})[1])["result"]["card"]
    frame, answer = card["media"]["frames"][0], {"name": "Ann", "card": card["id"], "answer": "yes"}
    for path, message in (("", None), (frame, None), ("nothing", None), ("answer", answer)):
        for wrong in (address.partition("token")[0], address[:-1], address + "%C3%A9"):
            assert ask(wrong, path, message)[0] == 403
        assert ask(address, path, message, Origin="http://other.example")[0] == 403
    assert ask(address, frame)[1].startswith(b"\xff\xd8")
    for path in ("audit.json", frame[:-1] + "1", "clips/0123/video", "clips/..%2F..%2Fmain.csv/frames/0"):
        assert ask(address, path)[0] == 404
    for wrong in ({"name": " "}, {"name": "Bob"}, {"answer": "maybe"}, {"card": "lit:-1"}):
        assert ask(address, "answer", answer | wrong)[0] in (400, 409)
    assert not ledger(day)
