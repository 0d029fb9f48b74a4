"""`max_bad_episodes`: a promise about the episodes that are kept."""

import itertools
import json
from math import comb

import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from referee_lab.audit.method.bad_episodes import draw_episodes
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.questions.reading import Reading
from tests.support.audits import Day, chance, rows_of, write_rows
from tests.support.simulated_audits import BAD, GOOD, Footage, SimulatedAudit, slipping

TERMS = {"max_error": 0.2, "max_missed": 1, "max_bad_episodes": 0.1}


@pytest.mark.parametrize("found", [0, 1, 3])
def test_the_draw_stops_at_the_first_size_that_rules_out_too_many(found):
    bad, allowance = np.arange(1000) < found, int(0.05 * (1000 - found))
    chances = hypergeom.cdf(found, 1000, allowance + found + 1, np.arange(1001))
    first = int(np.argmax(chances <= 0.05 / ((found + 1) * (found + 2))))
    assert draw_episodes(bad, np.ones(1000, bool), allowance, 0.05) == (first, first, found, allowance)


@pytest.mark.parametrize("count", [2, 3])
def test_over_every_order_the_bound_is_false_at_some_stop_no_more_often_than_allowed(count):
    def is_false(places):
        bad = np.isin(np.arange(12), places)
        draws = (draw_episodes(bad, np.arange(12) < depth, 1, 0.3) for depth in range(2, 12, 3))
        return any(draw.found + draw.hidden < count for draw in draws)

    places = itertools.combinations(range(12), count)
    assert 0 < sum(map(is_false, places)) <= 0.3 * comb(12, count)


def blind_day(root):
    """The referee passes every clip, and one episode in ten or so has a defect."""
    day = Day(root, episodes=150, length=4)
    day.truth = lambda *place: "no" if chance(*place) < 0.025 else "yes"
    day.reading = lambda check, clip: Reading("yes", {"yes": 0.6 + chance(clip.id) / 3, "no": 0.0})
    return day


def watched(day):
    return [entry for entry in read_ledger(day.folder / "judged.jsonl") if entry.purpose == "watch"]


def test_a_file_watches_kept_episodes_whole_and_verify_replays_it(tmp_path):
    day = blind_day(tmp_path)
    certificate = day.run(**TERMS)
    kept, episodes = certificate.kept_episodes, rows_of(day.folder / "episodes.csv")
    passing = [row for row in episodes if row["passed"] == "True"]
    assert (certificate.status, kept.kept) == ("done", len(passing))
    assert kept.found == len({entry.episode for entry in watched(day) if entry.answer == "no"}) > 0
    assert sum(row["judged"] == "4" for row in passing) >= kept.watched - kept.found
    assert 0.09 < kept.bad_bound <= 0.1
    assert f"of the {len(passing)} episodes that pass would fail" in certificate.statement
    assert certificate.cost.watching_answers == len(watched(day))
    assert verify_audit(day.folder).ok
    stated = json.loads((day.folder / "audit.json").read_text())
    stated["kept_episodes"]["bad_bound"] = 0.01
    (day.folder / "audit.json").write_text(json.dumps(stated))
    seal_audit(day.folder)
    assert "bad_bound" in verify_audit(day.folder).unfounded[0]


def test_a_budget_gives_a_looser_bound_and_a_larger_one_goes_on(tmp_path):
    day = blind_day(tmp_path)
    short = day.run(budget=150, **TERMS)
    assert (short.status, short.cost.judge_answers) == ("out_of_budget", 150)
    assert short.kept_episodes.watched > 0
    assert short.kept_episodes.bad_bound > 0.1
    assert verify_audit(day.folder).ok
    done = day.run(budget=600, **TERMS)
    assert (done.status, len(done.attempts)) == ("done", 1)
    assert done.kept_episodes.bad_bound <= 0.1


def test_people_see_an_episode_up_to_the_clip_that_fails_it_and_that_clip_twice(tmp_path):
    day = blind_day(tmp_path)
    with AuditSession(day.given("people", **TERMS)) as audit:
        while wanted := next(audit.wanted("Ann"), None):
            audit.record(day.answers(wanted), "Ann", correction=False)
            audit.progress()
        assert audit.write().status == "done"
    looks = [(entry.episode, entry.start) for entry in read_ledger(day.folder / "judged.jsonl")]
    failures = [entry for entry in watched(day) if entry.answer == "no"]
    assert failures
    for failure in failures:
        assert failure.start == max(e.start for e in watched(day) if e.episode == failure.episode)
        assert looks.count((failure.episode, failure.start)) == 2


def test_correcting_what_the_draw_found_does_not_buy_the_promise(tmp_path):
    day = blind_day(tmp_path)
    before = day.run(**TERMS).kept_episodes
    found = {(entry.episode, str(entry.start)) for entry in watched(day) if entry.answer == "no"}
    rows = [
        row | {"answer": "yes"} if (row["episode"], row["start"]) in found else row
        for row in rows_of(day.file)
    ]
    write_rows(day.file, rows)
    after = day.run(**TERMS).kept_episodes
    assert (after.found, after.kept) == (before.found, before.kept + before.found)
    assert verify_audit(day.folder).ok


def test_without_the_promise_the_certificate_says_how_to_get_it(tmp_path):
    certificate = blind_day(tmp_path).run(max_error=0.2, max_missed=1)
    assert certificate.kept_episodes is None
    assert any("`max_bad_episodes`" in sentence for sentence in certificate.unsaid)


def test_the_bound_holds_at_every_stop_where_twice_as_many_episodes_are_bad():
    """A low confidence lets few trials tell."""
    rng, broken, trials = np.random.default_rng(0), 0, 15
    for seed in range(trials):
        truth = np.where(rng.random(200) < 0.055, BAD, GOOD)
        footage = Footage(truth, np.full(200, GOOD), rng.random(200), [4] * 50)
        audit = SimulatedAudit(footage, seed, slipping(truth, 0.05, rng), confidence=0.8, **TERMS)
        broken += max(audit.breaks_its_statement() for _ in audit.rounds())
    assert broken <= binom.isf(0.01, trials, 0.2)
