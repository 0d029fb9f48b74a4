"""Dealing clips to people, and keeping a study's label file."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.datasets.episodes import Catalogue
from referee_lab.footage.datasets.sources import open_source
from referee_lab.labelling.audit_task import AuditWork
from referee_lab.labelling.cards import answer_keys
from referee_lab.labelling.queue import IDLE_SECONDS, SILENT_SECONDS, WorkQueue
from referee_lab.labelling.sample_task import SampleWork
from tests.support.audits import QUESTION, Day, rows_of


def true_answer(day, desk, card):
    clip = desk.offered[card.media.video.split("/")[1]].clip
    return day.truth(card.id.partition(":")[0], clip.episode, clip.start)


@pytest.mark.parametrize("settings", [{"learn": True}, {"checks": ["hands", "gripper"]}])
def test_three_people_in_any_order_answer_just_what_a_file_does(tmp_path, settings):
    day, by_file, order = Day(tmp_path, episodes=10), Day(tmp_path / "file", episodes=10), random.Random(0)
    settings |= {"confirm_drops": False}
    by_file.run(**settings)
    with AuditSession(day.given("people", overlap=0, second_looks=False, **settings)) as audit:
        desk, cards = WorkQueue(AuditWork(audit), lambda: 0), dict.fromkeys(["Ann", "Bob", "Cy"])
        while not desk.finished:
            card = cards[person := order.choice(list(cards))]
            turn = desk.answer(person, card.id, true_answer(day, desk, card)) if card else desk.turn(person)
            cards[person] = turn.card
            desk.headway(person)
        assert audit.write().status == "done"
    assert day.decisions() == by_file.decisions()
    assert len(read_ledger(day.folder / "judged.jsonl")) == len(read_ledger(by_file.folder / "judged.jsonl"))


@pytest.mark.parametrize(("seconds", "page_is_open"), [(SILENT_SECONDS, False), (IDLE_SECONDS, True)])
def test_a_clip_that_was_abandoned_goes_to_someone_else(tmp_path, seconds, page_is_open):
    with AuditSession(Day(tmp_path, episodes=4).given("people")) as audit:
        now = 0
        desk = WorkQueue(AuditWork(audit), lambda: now)
        held, now = desk.turn("Ann").card, seconds - 1
        if page_is_open:
            desk.headway("Ann")
        assert desk.turn("Bob").card != held
        now = seconds
        assert desk.turn("Cy").card == held


@given(
    st.lists(st.from_regex(r"[0-3u-zé][0-3u-z ]{0,2}", fullmatch=True), min_size=2, max_size=9, unique=True)
)
def test_each_answer_has_a_key_of_its_own_and_a_digit_is_that_number(answers):
    keys = answer_keys(answers)
    assert len(set(keys) - {"u", "?", " "}) == len(answers)
    if any(character.isdigit() for character in "".join(answers)):
        assert all(answer.startswith(key) for answer, key in zip(answers, keys, strict=True) if key.isdigit())


@pytest.fixture
def sample(tmp_path):
    day = Day(tmp_path, episodes=1, length=4, footage="m")
    folder = ClipFolder(day.given().checks["lit"].clips)
    catalogue = Catalogue.open(open_source(Dataset(source=str(day.source)), tmp_path / "cache"))
    return lambda path: SampleWork(QUESTION, folder, path, catalogue, None)


def test_the_app_adds_to_a_users_label_file_and_loses_nothing_of_it(sample, tmp_path):
    path, original = tmp_path / "labels.csv", "Episode;Start;End;Answer;note\r\nm-000;0;1,0;TRUE;café\r\n"
    path.write_bytes(original.encode("cp1252"))
    work = sample(path)
    (second,), (third,), (fourth,) = work.wanted("Ann")
    work.record(second, "?", "Ann")
    path.write_text(path.read_text() + "m-000,7,8,,no,,typed meanwhile,\n")
    work.record(third, "yes", "Bob")
    work.record(third, "no", "Bob")
    assert [(row["start"], row["answer"], row["note"], row["labelled_by"]) for row in rows_of(path)] == [
        ("0", "yes", "café", ""),
        ("1.0", "", "", "Ann"),
        ("7", "no", "typed meanwhile", ""),
        ("2.0", "no", "", "Bob"),
    ]
    assert [copy.read_bytes() for copy in tmp_path.glob("labels-*.csv")] == [original.encode("cp1252")]
    again = sample(path)
    assert list(again.wanted("Ann")) == [[fourth]]
    assert [(item.position, answer) for item, answer in again.answered_by("Ann")] == [(0, "yes"), (1, "?")]


def test_a_label_file_that_the_app_cannot_join_is_refused(sample, tmp_path):
    (path := tmp_path / "labels.csv").write_text("episode,from,to,answer\nm-000,0,1,yes\n")
    with pytest.raises(UserError, match="point `labels` at a new file"):
        sample(path)
