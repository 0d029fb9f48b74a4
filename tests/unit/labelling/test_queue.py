"""Dealing an audit's clips to people."""

import itertools
import random
from collections import defaultdict
from contextlib import contextmanager

import pytest

from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.labelling.attendance import (
    IDLE_SECONDS,
    LAST_CALL_SECONDS,
    RELOAD_SECONDS,
    SILENT_SECONDS,
    Visitor,
)
from referee_lab.labelling.audit_task import AuditWork
from referee_lab.labelling.queue import WorkQueue
from tests.support.audits import Day

ANN, BOB, CY = (Visitor(name) for name in ("Ann", "Bob", "Cy"))


class Room:
    """A queue on a clock that the test sets, and people who answer truly."""

    def __init__(self, day, session):
        self.day, self.session, self.now = day, session, 0
        self.queue = WorkQueue(AuditWork(session), lambda: self.now)

    def truth(self, card):
        clip = self.queue.offered[card.media.video.split("/")[1]].clip
        return self.day.truth(card.item.partition(":")[0], clip.episode, clip.start)

    def answer_all(self, *visitors):
        """Yield each visitor with the card that they have just answered, in a seeded order."""
        order, cards = random.Random(0), {visitor: self.queue.turn(visitor).card for visitor in visitors}
        for _ in range(10_000):
            if not self.queue.status(visitor := order.choice(visitors)).progress.remaining:
                return
            if card := cards[visitor]:
                cards[visitor] = self.queue.answer(visitor, card.id, self.truth(card)).card
                yield visitor, card
            else:
                cards[visitor] = self.queue.turn(visitor).card
        pytest.fail("The queue deals nothing, although the audit is not done.")

    def ledger(self):
        return [entry.answer for entry in read_ledger(self.day.folder / "judged.jsonl")]


@contextmanager
def room_for(day, **settings):
    with AuditSession(day.given("people", **{"overlap": 0, "seed": 0} | settings)) as session:
        yield Room(day, session)


@pytest.fixture
def room(tmp_path):
    with room_for(Day(tmp_path, episodes=4)) as opened:
        yield opened


@pytest.mark.parametrize("settings", [{"learn": True}, {"checks": ["hands", "gripper"]}], ids=str)
def test_three_people_in_any_order_answer_just_what_a_file_does(tmp_path, settings):
    day, by_file = Day(tmp_path, episodes=10), Day(tmp_path / "file", episodes=10)
    by_file.run(seed=0, confirm_drops=False, **settings)
    with room_for(day, second_looks=False, confirm_drops=False, **settings) as room:
        answers = len(list(room.answer_all(ANN, BOB, CY)))
        assert room.session.write().status == "done"
    assert day.decisions() == by_file.decisions()
    assert answers == len(read_ledger(by_file.folder / "judged.jsonl"))


@pytest.mark.parametrize(("visitors", "people_per_clip"), [([ANN], 1), ([ANN, BOB], 2)])
def test_a_second_look_goes_to_another_person_where_there_is_one_and_is_blind(
    room, visitors, people_per_clip
):
    looks = defaultdict(list)
    for visitor, card in room.answer_all(*visitors):
        looks[card.item].append(visitor.name)
        assert card.given is None
    repeated = [names[:2] for names in looks.values() if len(names) > 1]
    assert {len(set(names)) for names in repeated} == {people_per_clip}
    assert room.session.write().checks[0].second_looks > 0


def test_the_estimate_of_what_remains_holds_and_falls_nearly_always(tmp_path):
    with room_for(Day(tmp_path, episodes=12)) as room:
        said = [room.queue.status(ANN).progress.remaining for _ in room.answer_all(ANN)][:-1]
    assert sum(len(said) - place <= most for place, most in enumerate(said)) >= 0.9 * len(said)
    assert sum(later > earlier for earlier, later in itertools.pairwise(said)) <= 1


@pytest.mark.parametrize(("seconds", "page_is_open"), [(SILENT_SECONDS, False), (IDLE_SECONDS, True)])
def test_a_clip_that_was_abandoned_goes_to_someone_else(room, seconds, page_is_open):
    held, room.now = room.queue.turn(ANN).card.item, seconds - 1
    if page_is_open:
        room.queue.status(ANN)
    assert room.queue.turn(BOB).card.item != held
    room.now = seconds
    assert room.queue.turn(CY).card.item == held


def test_one_name_on_two_devices_gets_two_clips_and_overwrites_no_answer(room):
    laptop, phone = room.queue.visitor("Ann", "laptop"), room.queue.visitor("ann", "phone")
    forgotten = room.queue.turn(laptop).card
    other = room.queue.turn(phone).card
    assert other.item != forgotten.item
    room.now = SILENT_SECONDS
    again = room.queue.answer(phone, other.id, "yes").card
    assert again.item == forgotten.item
    room.queue.answer(phone, again.id, "yes")
    assert "that answer stands" in room.queue.answer(laptop, forgotten.id, "no").notice
    assert room.ledger() == ["yes", "yes"]


def test_an_answer_that_is_sent_twice_counts_once(room):
    card = room.queue.turn(ANN).card
    assert room.queue.answer(ANN, card.id, "no") == room.queue.answer(ANN, card.id, "no")
    assert room.ledger() == ["no"]


def test_a_name_is_known_after_a_restart_in_any_case(tmp_path):
    with room_for(day := Day(tmp_path, episodes=2)) as room:
        room.queue.answer(ANN, room.queue.turn(ANN).card.id, "no")
    with room_for(day) as room:
        assert room.queue.names() == ["Ann"]
        assert [card.given for card in room.queue.answered_by(room.queue.visitor("aNN"))] == ["no"]


def test_the_app_ends_a_while_after_the_last_answer_but_not_while_someone_goes_back(room):
    list(room.answer_all(ANN))
    assert room.queue.status(ANN).closes_in == LAST_CALL_SECONDS
    for _ in range(3):
        room.now += LAST_CALL_SECONDS - 1
        assert room.queue.status(ANN, is_reviewing=True).closes_in is None
        assert not room.queue.is_over()
    room.queue.status(ANN)
    room.now += LAST_CALL_SECONDS - 1
    assert not room.queue.is_over()
    room.now += 1
    assert room.queue.is_over()


@pytest.mark.parametrize(("says_so", "seconds"), [(True, RELOAD_SECONDS), (False, SILENT_SECONDS)])
def test_after_a_stop_the_app_ends_once_the_last_page_has_closed(room, says_so, seconds):
    room.queue.turn(ANN), room.queue.turn(BOB)
    if says_so:
        room.queue.attendance.close_page(BOB)
    assert room.queue.attendance.stop(ANN) == ["Bob"]
    room.now = seconds - 1
    assert not room.queue.is_over()
    room.now = seconds
    assert room.queue.is_over()


def test_someone_who_changes_their_name_leaves_nobody_behind(room):
    before, after = Visitor("Ana", "tab"), Visitor("Ana B", "tab")
    assert room.queue.turn(before).card.item == room.queue.turn(after).card.item
    assert room.queue.attendance.stop(after) == []


def test_finish_waits_for_someone_who_is_going_back_and_says_so(room):
    list(room.answer_all(ANN, BOB))
    room.queue.status(ANN, is_reviewing=True)
    assert room.queue.attendance.finish(BOB) == ["Ann"]
    status = room.queue.status(BOB, is_reviewing=True)
    assert (status.waits_for, status.closes_in) == (["Ann"], None)
    assert room.queue.attendance.finish(ANN) == []


def test_an_audit_that_was_done_at_the_start_stays_open_and_warns_of_corrections(room):
    list(room.answer_all(ANN))
    status = WorkQueue(AuditWork(room.session)).status(ANN)
    assert status.closes_in is None
    assert "withdraw its certificate" in status.progress.correction_cost
