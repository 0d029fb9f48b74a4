"""The labelling app in a real browser, against the real server."""

import json
import resource
import signal
from urllib.parse import urlsplit

import pytest

from referee_lab.audit.store.ledger import read_ledger
from tests.support.app import Person, app_for, ask, audit_of_hevc, jpeg, settle
from tests.support.audits import Day

MARKUP = '</script><img src=x onerror="alert(1)"> <b>'


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path, episodes=6, frame=jpeg)


@pytest.fixture
def address(day):
    with app_for(day.given("people", overlap=0, second_looks=False)) as running:
        yield running


def ledger(day):
    return [
        ((entry.episode, entry.start), entry.answer) for entry in read_ledger(day.folder / "judged.jsonl")
    ]


def answers(day):
    return [answer for _, answer in ledger(day)]


def test_an_old_answer_is_corrected_and_an_unsure_clip_revisited_with_nothing_lost(day, address, tab):
    ann = Person(tab(), address, " Ann ")
    first, second, third, fourth = ann.clip(), ann.press("y"), ann.press("?"), ann.press("N")
    given = [(first, "yes"), (second, "?"), (third, "no")]
    assert ledger(day) == given
    ann.page.reload()
    assert ann.clip() == fourth
    assert ann.press("u", "u", "u", "u") == first
    assert ann.press("n") == fourth
    assert ann.press("u", "ArrowRight", "ArrowRight") == fourth
    ann.page.get_by_role("button", name="Revisit unsure (1)").click()
    assert ann.clip() == second
    assert ann.press("y") == fourth
    assert ledger(day) == [*given, (first, "no"), (second, "yes")]
    ann.page.get_by_text("Your earlier answers").click()
    ann.page.get_by_role("listitem").last.click()
    assert ann.clip() == first
    assert "You said: no" in ann.page.inner_text("main")


def test_a_held_key_a_double_click_and_enter_answer_no_unseen_clip(day, address, tab):
    ann = Person(tab(), address, "Ann")
    settle(ann.page)
    for _ in range(4):
        ann.page.keyboard.down("y")
        settle(ann.page)
    ann.page.keyboard.up("y")
    assert len(ledger(day)) == 1
    ann.page.get_by_role("button", name="no n").click()
    settle(ann.page)
    ann.page.get_by_role("button", name="no n").click(trial=True)  # Waits until the next clip takes clicks.
    ann.page.mouse.down(click_count=2)
    ann.page.mouse.up(click_count=2)
    ann.press("Enter", " ")
    assert answers(day) == ["yes", "no"]


def test_a_key_pressed_twice_in_200_ms_answers_one_clip(day, address, tab):
    ann = Person(tab(), address, "Ann")
    settle(ann.page)
    # In the page, so that a busy machine cannot stretch the time between the two.
    ann.page.evaluate("""async () => {
      const press = () => dispatchEvent(new KeyboardEvent("keydown", { key: "y" }));
      press();
      await new Promise((resolve) => setTimeout(resolve, 200));
      press();
    }""")
    ann.press("n")
    assert answers(day) == ["yes", "no"]


def known_names(page, address):
    page.goto(address)
    return page.locator("#known button").all_inner_texts()


def test_a_known_name_is_offered_and_two_devices_share_it(day, address, tab):
    laptop = Person(tab(), address, "Ann")
    first, second = laptop.clip(), laptop.press("y")
    phone = Person(tab(), address, "ann")
    assert phone.page.inner_text("#person").startswith("Ann")
    assert phone.clip() not in (first, second)
    assert phone.press("u") == first
    page = tab()
    assert known_names(page, address) == ["Ann"]
    page.get_by_role("button", name="Ann").click()
    page.wait_for_selector("#question")


def test_stop_ends_the_app_only_for_the_last_person(address, tab):
    ann, bob = (Person(tab(), address, name) for name in ("Ann", "Bob"))
    for person, ending in ((ann, "stays open for Bob"), (bob, "results are being written")):
        settle(person.page)
        person.page.get_by_role("button", name="Stop").click()
        person.page.get_by_text(ending).wait_for()


def test_after_the_last_answer_one_can_go_back_and_is_told_what_that_costs(tmp_path, tab):
    day = Day(tmp_path, episodes=1, length=2, frame=jpeg)
    with app_for(day.given("people", second_looks=False)) as address:
        ann = Person(tab(), address, "Ann")
        first, last = ann.clip(), ann.press("?")
        assert ann.press("y") is None
        ann.page.get_by_text("You could not tell for 1.").wait_for()
        assert ann.press("u") == last
        assert "can withdraw its certificate" in ann.page.inner_text("#earlier")
        ann.press("Escape")
        ann.page.get_by_role("button", name="Revisit unsure").click()
        assert ann.clip() == first
        ann.press("n")
        ann.page.get_by_role("button", name="Finish").click()
        ann.page.get_by_text("results are being written").wait_for()
    assert answers(day) == ["?", "yes", "no"]


def test_a_clip_that_comes_again_shows_nothing_of_the_first_answer(tmp_path, tab):
    day = Day(tmp_path, episodes=1, length=3, frame=jpeg)
    with app_for(day.given("people")) as address:
        ann, seen = Person(tab(), address, "Ann"), []
        while (clip := ann.clip()) not in seen:
            seen.append(clip)
            ann.press("?")
        assert "You said" not in ann.page.inner_text("main")
        assert ann.page.locator("[aria-pressed]").count() == 0
        ann.page.get_by_text("Your earlier answers").click()
        ann.page.get_by_role("listitem").first.wait_for()
        assert f"{clip[1]:g} s to" not in ann.page.inner_text("#list")


def test_an_answer_whose_reply_was_lost_is_not_called_unsaved_and_counts_once(day, address, tab):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    ann = Person(tab(), address, "Ann")
    first = ann.clip()
    ann.page.route("**/answer?*", lose_the_reply)
    ann.page.keyboard.press("y")
    ann.page.get_by_text("has not confirmed your last answer").wait_for()
    ann.page.unroute("**/answer?*")
    ann.page.get_by_role("alert").wait_for(state="hidden")
    assert ann.clip() != first
    assert ledger(day) == [(first, "yes")]


def test_a_request_that_hangs_says_so(address, tab):
    ann, held = Person(tab(), address, "Ann"), []
    settle(ann.page)
    ann.page.route("**/answer?*", lambda route: held.append(route))
    ann.page.keyboard.press("y")
    ann.page.get_by_text("Still saving").wait_for()
    held[0].continue_()
    ann.page.get_by_role("alert").wait_for(state="hidden")


def test_a_page_left_from_before_a_restart_says_where_to_go(day, tab):
    (page := tab()).clock.install()
    with app_for(day.given("people")) as address:
        Person(page, address, "Ann").clip()
    page.get_by_text("Trying again").wait_for()
    page.clock.fast_forward(20_000)
    page.get_by_text("open the new address that it printed").wait_for()
    with app_for(day.given("people"), urlsplit(address).port):
        page.get_by_text("The app was started again").wait_for()


def test_two_people_get_different_clips_and_names_and_questions_stay_text(day, tab):
    with app_for(
        day.given("people", overlap=0, checks=[{"name": "lit", "text": MARKUP, "passing": "yes"}])
    ) as address:
        people = [Person(tab(), address, name) for name in ("Ann", MARKUP)]
        for person in people * 3:
            assert people[0].clip() != people[1].clip()
            person.press("y")
        assert people[1].page.inner_text("#question") == MARKUP
        assert people[1].page.locator("b, img[src=x]").count() == 0
        assert known_names(tab(), address) == [MARKUP, "Ann"]
    assert len({clip for clip, _ in ledger(day)}) == 6
    assert "Ann" not in (day.folder / "judged.jsonl").read_text()


def test_every_question_about_a_clip_is_asked_while_it_is_on_screen(day, tab):
    day.change_clips(task=lambda clip: f"stack {clip.episode}")
    checks = [
        "hands",
        {
            "name": "cups",
            "text": "How many cups in: {task}?",
            "per": "clip",
            "answers": [0, 1, 2, "uncountable"],
            "passing": [1],
        },
    ]
    with app_for(day.given("people", referee=False, learn=True, checks=checks)) as address:
        ann = Person(tab(), address, "Ann")
        clip = ann.clip()
        assert ann.press("n") == clip
        assert ann.page.inner_text("#question") == f"How many cups in: stack {clip[0]}?"
        assert ann.page.locator("#answers button").all_inner_texts()[:3] == ["0 0", "1 1", "2 2"]
        assert ann.press("1") != clip
    assert ledger(day) == [(clip, "no"), (clip, "1")]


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
        assert after == clip
        assert "not saved" in ann.page.get_by_role("alert").inner_text()
        clip = ann.press("n")
        assert ann.page.get_by_role("alert").is_hidden()
    ann.page.get_by_text("The connection to the app is lost").wait_for()
    assert ann.press("y") == clip
    assert answers(day) == ["yes", "no"]


SCREENS = [(1366, 625), (1920, 1000), (360, 550), (390, 660), (568, 320), (844, 340), (768, 1000)]
# What lies at each corner of each picture and answer, just inside it, must be that picture or answer.
COVERED = """(selector) => [...document.querySelectorAll(selector)].filter((shown) => {
  const { left, top, right, bottom } = shown.getBoundingClientRect();
  const corners = [left + 4, right - 4].flatMap((x) => [top + 4, bottom - 4].map((y) => [x, y]));
  return corners.some((corner) => !shown.contains(document.elementFromPoint(...corner)));
}).length"""


def fit(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")


@pytest.mark.parametrize(("size", "is_wordy"), [((320, 180), False), ((180, 320), False), ((240, 180), True)])
def test_the_whole_picture_is_in_view_on_any_screen(tmp_path, tab, size, is_wordy):
    wordy = {"name": "long", "text": "Is it so? " * 60, "guidance": "Look. " * 200, "passing": ["answer a"]}
    check = wordy | {"answers": [f"answer {letter}" for letter in "abcdefghi"]} if is_wordy else "hands"
    day = Day(tmp_path, episodes=2, frame=lambda *place: jpeg(*place, size=size))
    with app_for(day.given("people", referee=False, learn=True, checks=[check])) as address:
        ann = Person(tab(), address, "Ann")
        ann.press("?", "u")
        for screen in SCREENS:
            fit(ann.page, *screen)
            assert ann.page.evaluate(COVERED, "img" if is_wordy else "img, #answers button") == 0, screen
            box = ann.page.get_by_alt_text("Keyframe 1").bounding_box()
            assert box["width"] / box["height"] == pytest.approx(size[0] / size[1], rel=0.02)
            assert box["height"] >= 140, screen
        ann.press("Escape")
        fit(ann.page, 740, 320)
        assert is_wordy or ann.page.evaluate(COVERED, "#guidance") == 0


@pytest.fixture(scope="module")
def hevc(tmp_path_factory):
    with app_for(audit_of_hevc(tmp_path_factory.mktemp("hevc"))) as address:
        yield address


def is_playing(page):
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    return page.evaluate("document.querySelector('video').duration") == pytest.approx(1, abs=0.11)


def test_hevc_plays_whole_beside_its_keyframes_on_any_screen(hevc, tab):
    page = Person(tab(), hevc, "Ann").page
    assert is_playing(page)
    for screen in SCREENS:
        fit(page, *screen)
        assert page.evaluate(COVERED, "video, img, #answers button") == 0, screen
        assert page.evaluate("document.documentElement.scrollWidth") <= screen[0]
        assert page.locator("video").bounding_box()["width"] >= 300, screen


def test_a_video_that_the_browser_cannot_play_is_sent_in_another_format(hevc, tab):
    (page := tab()).route("**/video.webm?*", lambda route: route.fulfill(body="no video"))
    assert is_playing(Person(page, hevc, "Bob").page)


def test_where_no_format_plays_the_page_says_so_and_shows_the_keyframes_large(hevc, tab):
    (page := tab()).route("**/video.*", lambda route: route.fulfill(body="no video"))
    Person(page, hevc, "Cy").page.get_by_text("This browser cannot play it").wait_for()
    assert page.locator("video").is_hidden()
    assert page.get_by_alt_text("Keyframe 1").bounding_box()["width"] > 500


def test_nothing_is_served_without_the_token_or_to_another_site(day, address):
    card = json.loads(ask(address, "turn", {"name": "Ann"})[1])["result"]["card"]
    frame, answer = card["media"]["frames"][0], {"name": "Ann", "card": card["id"], "answer": "yes"}
    for path, message in (("", None), (frame, None), ("nothing", None), ("answer", answer)):
        for wrong in (address.partition("token")[0], address[:-1], address + "%C3%A9"):
            assert ask(wrong, path, message)[0] == 403
        assert ask(address, path, message, Origin="http://other.example")[0] == 403
    assert ask(address, frame)[1].startswith(b"\xff\xd8")
    for path in (
        "audit.json",
        frame[:-1] + "1",
        "clips/0123/video.webm",
        "clips/..%2F..%2Fmain.csv/frames/0",
    ):
        assert ask(address, path)[0] == 404
    for wrong in ({"name": " "}, {"name": "Bob"}, {"answer": "maybe"}, {"card": "lit:-1"}):
        assert ask(address, "answer", answer | wrong)[0] in (400, 409)
    assert not ledger(day)
