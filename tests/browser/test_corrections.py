"""Corrections, and the end of the work, in a real browser against the real server."""

import pytest

from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.questions.reading import Reading
from tests.support.app import Person, app_for, audit_of_hevc, jpeg, settle
from tests.support.audits import Day, other


def tiny_day(root, length):
    """So few clips that the judge answers them all. The referee is right, and only the first clip fails."""
    day = Day(root, episodes=1, length=length, frame=jpeg)
    day.truth = lambda check, episode, start: "yes" if start else "no"
    day.reading = lambda check, clip: Reading(day.truth(check, "", clip.start), None)
    return day


def answer_all(person, say):
    """`say` gets the second at which a clip starts, and how often it has been shown before."""
    shown = []
    while clip := person.clip():
        person.press(say(clip[1], shown.count(clip))[0])
        shown.append(clip)


def open_earlier(person, start):
    person.page.get_by_text("Your earlier answers").click()
    person.page.get_by_role("listitem").filter(has_text=f", {start:g} s to").click()
    assert person.clip()[1] == start


def final_answers(day, given):
    with AuditSession(given) as audit:
        assert audit.write().status == "done"
    return {float(row["start"]): row["final_answer"] for row in day.decisions()}


def test_a_correction_counts_after_each_kind_of_repeated_look(tmp_path, tab):
    day = tiny_day(tmp_path, 5)
    given, looks = day.given("people"), {1: ["?", "?"], 2: ["no", "yes", "yes"]}

    def say(start, before):
        return looks[start][before] if start in looks else day.truth("lit", "", start)

    with app_for(given) as address:
        ann = Person(tab(), address, "Ann")
        answer_all(ann, say)
        last_look = {entry.start: entry for entry in read_ledger(day.folder / "judged.jsonl")}
        assert {entry.purpose for entry in last_look.values()} >= {"second", "third", "control"}
        ann.page.get_by_role("button", name="Revisit unsure (1)").click()
        assert ann.clip()[1] == 1
        ann.press("y")
        corrected = {1: "yes"} | {start: other(e.answer) for start, e in last_look.items() if start != 1}
        for start in corrected.keys() - {1}:
            open_earlier(ann, start)
            ann.press(corrected[start][0])
        open_earlier(ann, 2)
        assert "You said: no" in ann.page.inner_text("#earlier")
    assert final_answers(day, given) == corrected


def test_two_people_who_differ_get_a_third_look_and_each_sees_the_others_correction(tmp_path, tab):
    day = tiny_day(tmp_path, 2)
    day.truth = lambda *place: "yes"
    given = day.given("people", overlap=1)
    with app_for(given) as address:
        ana = Person(tab(), address, "Ana")
        shared = ana.clip()
        ana.press("y")
        bo = Person(tab(), address, "Bo")
        assert bo.clip() == shared
        bo.press("n")
        while len([e for e in read_ledger(day.folder / "judged.jsonl") if e.start == shared[1]]) < 3:
            for person in (ana, bo):
                answer_all(person, lambda *_: "yes")
        ana.page.get_by_text("No more answers are needed").wait_for()
        open_earlier(ana, shared[1])
        open_earlier(bo, shared[1])
        bo.press("n")
        ana.page.get_by_text("Someone else corrected this to: no").wait_for()
        bo.page.get_by_text("The results wait for Ana").wait_for()
        bo.page.get_by_role("button", name="Finish").click()
        ana.press("y")
        ana.page.get_by_role("button", name="Finish").click()
        bo.page.get_by_text("results are being written").wait_for()
    assert final_answers(day, given)[shared[1]] == "yes"


def test_the_countdown_waits_while_earlier_answers_are_listed(tmp_path, tab):
    with app_for(tiny_day(tmp_path, 1).given("people", second_looks=False)) as address:
        ann = Person(tab(), address, "Ann")
        ann.press("n")
        ann.page.get_by_text("the results are written in").wait_for()
        ann.page.get_by_text("Your earlier answers").click()
        ann.page.get_by_text("the results are written in").wait_for(state="hidden")


def test_a_page_that_holds_a_clip_when_the_budget_ends_gets_the_last_call(tmp_path, tab):
    day = Day(tmp_path, episodes=4, frame=jpeg)
    given = day.given("people", budget=20, max_error=0.5, overlap=1, second_looks=False)
    with AuditSession(given) as audit:
        for _ in range(19):
            audit.record(day.answers(next(audit.wanted())), "Cy")
    with app_for(given) as address:
        ana = Person(tab(), address, "Ana")
        assert ana.clip()
        Person(tab(), address, "Bo").press("y")
        ana.page.get_by_role("button", name="Finish").wait_for()
        ana.page.get_by_text("the results are written in").wait_for()


@pytest.fixture(scope="module")
def hevc(tmp_path_factory):
    with app_for(audit_of_hevc(tmp_path_factory.mktemp("hevc"))) as address:
        yield address


def test_no_answer_counts_before_the_video_has_loaded(hevc, tab):
    page, held = tab(), []
    page.clock.install()
    page.route("**/video.*", lambda route: held.append(route))
    ann = Person(page, hevc, "Ann")
    page.get_by_alt_text("Keyframe 1").wait_for()
    page.clock.run_for(2000)
    page.keyboard.press("y")
    assert page.get_attribute("#desk", "aria-busy") == "true"
    held[0].continue_()
    settle(page)
    assert ann.page.locator("#undo").is_disabled()


def test_keyframes_that_fail_are_not_blamed_on_other_people(hevc, tab):
    (page := tab()).route("**/frames/*", lambda route: route.abort())
    Person(page, hevc, "Bo").page.get_by_text("The next clip has not loaded").wait_for()
    assert "Others have" not in page.inner_text("main")
