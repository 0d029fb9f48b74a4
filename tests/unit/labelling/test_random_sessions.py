"""Two people at the app's real server, who slip, cannot tell, correct each other and restart it."""

import json
import random
from contextlib import contextmanager

import pytest

from referee_lab.audit.session import AuditSession
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.footage.clips.preview import Player
from referee_lab.labelling.app import Routes
from referee_lab.labelling.audit_task import AuditWork
from referee_lab.labelling.queue import WorkQueue
from referee_lab.labelling.server import listen, serving
from tests.support.app import ask
from tests.support.audits import Day, chance, other

SETTINGS = [
    {},
    {"learn": True, "referee": False},
    {"budget": 90},
    {"max_bad_episodes": 0.3},
    {"second_looks": False},
    {"checks": ["hands", "gripper"], "extras": {"min_share": 0.7}},
]


@contextmanager
def running_app(given):
    """The app's address and routes. As the command does, it writes the results when the app ends."""
    with AuditSession(given) as audit, Player(given.dataset, given.cache) as player:
        routes = Routes(WorkQueue(AuditWork(audit), clock=lambda: 0), player)
        with serving(routes, listen("127.0.0.1", 0)) as address:
            yield address, routes
        audit.write()
    seal_audit(given.root)


class Page:
    """Sends what the app's page sends, and shows what it shows."""

    def __init__(self, address, name):
        self.address, self.name = address, name
        self.earlier = {card["item"]: card for card in self.post("join")["answered"]}
        self.card = self.post("turn")["card"]

    def post(self, action, **message):
        status, body = ask(self.address, action, {"name": self.name, "page": self.name} | message)
        if status == 409 and b"budget" in body:
            return None
        assert status == 200, body
        return json.loads(body)["result"]

    def answer(self, card, answer):
        """Returns whether the page shows the answer as given."""
        turn = self.post("answer", card=card["id"], answer=answer, reviewing=bool(card["given"]))
        self.card = turn and turn["card"]
        if is_counted := bool(turn and not turn["notice"]):
            self.earlier[card["item"]] = card | {"given": answer}
        return is_counted

    def refresh(self):
        """Returns whether anything remains."""
        status = self.post("status")
        for item in self.earlier.keys() & status["corrections"]:
            self.earlier[item]["given"] = status["corrections"][item]["answer"]
        if not (self.card and status["progress"]["remaining"]):
            self.card = self.post("turn")["card"]
        return status["progress"]["remaining"] > 0


def take_a_turn(page, day, rng, corrections):
    """Answer the page's clip, rightly or not, or go back to an earlier one."""
    earlier = [card for item, card in page.earlier.items() if not page.card or item != page.card["item"]]
    if earlier and rng.random() < 0.12:
        card, answer = rng.choice(earlier), rng.choice(["yes", "yes", "no", "?"])
        if not answer == card["given"] == "?" and page.answer(card, answer):
            corrections[card["item"]] = answer
    elif card := page.card:
        check, _, position = card["item"].partition(":")
        clip = day.cuts["clip"][int(position)][0]
        truth = day.truth(check, clip.episode, clip.start)
        page.answer(card, rng.choices([truth, other(truth), "?"], [0.85, 0.1, 0.05])[0])


@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_a_correction_that_a_page_shows_is_the_decision_and_every_run_ends_with_a_certificate(tmp_path, seed):
    day, rng, corrections = Day(tmp_path, episodes=20, length=5), random.Random(seed), {}
    day.truth = lambda *place: "no" if chance(*place) < 0.1 else "yes"
    given, remains = day.given("people", max_error=0.3, overlap=0.3, **SETTINGS[seed]), True
    for _ in range(40):
        with running_app(given) as (address, routes):
            pages = [Page(address, name) for name in ("Ana", "Bo")]
            for _ in range(rng.randrange(10, 120)):
                take_a_turn(page := rng.choice(pages), day, rng, corrections)
                if not (remains := page.refresh()):
                    break
            for page in pages:
                page.refresh()
                page.post("stop")
            assert routes.closing.is_set()
        assert verify_audit(day.folder).ok
        rows = day.decisions()
        final = {
            f"{row['check']}:{place % 100}": row["final_answer"] or "?" for place, row in enumerate(rows)
        }
        assert {item: final[item] for item in corrections} == corrections
        for page in pages:
            assert all(
                page.earlier[item]["given"] == final[item] for item in page.earlier.keys() & corrections
            )
        if not remains:
            break
    assert corrections
    assert json.loads((day.folder / "audit.json").read_text())["status"] in ("done", "out_of_budget")
