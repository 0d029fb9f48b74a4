"""Audits as each released format stored them. Their footage was `Day`'s."""

import json
import shutil
from pathlib import Path

import pytest

from referee_lab.audit.results.load import load_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.errors import UserError
from tests.support.audits import Day, chance, rows_of

HERE = Path(__file__).parent
FINISHED = ["plain", "missed", "learned", "budget", "eventful"]
LEARNED = {"learn": True, "max_error": 0.1}
UNFINISHED = {"drawing": {}, "training": {"learn": True}, "budgeted": {"budget": 70}}


@pytest.fixture
def audits(tmp_path):
    for archive in sorted(HERE.glob("audit-*/*.zip")):
        shutil.unpack_archive(archive, tmp_path / "audits")
    return tmp_path / "audits"


def day_of(audits, name):
    episodes, length = (6, 25) if name in FINISHED else (10, 15)
    return Day(audits.parent, name, episodes, length)


@pytest.mark.parametrize("name", [*FINISHED, *UNFINISHED])
def test_format_1_verifies_and_loads_whole(audits, name):
    verification = verify_audit(audits / name)
    assert verification.ok, verification.describe(audits / name)
    audit, stored = load_audit(audits / name), json.loads((audits / name / "audit.json").read_text())
    status = "out_of_budget" if name in ("budget", "eventful") else stored["status"]
    assert (audit.certificate.statement, audit.certificate.status) == (stored["statement"], status)
    assert len(audit.decisions) == sum(check["clips"] for check in stored["checks"])
    assert audit.episodes.passed.tolist() == [
        row["passed"] == "True" for row in rows_of(audits / name / "episodes.csv")
    ]
    assert all(
        check.accepted + check.judged + check.open == check.clips for check in audit.certificate.checks
    )


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("judged.jsonl", '"answer":"no"', '"answer":"yes"'),
        ("audit.json", "With 95%", "With 99%"),
        ("audit.json", '"max_error": 0.', '"max_error": 0.0'),
        ("attempts/1.json", '"seed": 0', '"seed": 1'),
        ("episodes.csv", "False", "True"),
    ],
)
def test_an_edit_to_format_1_is_found_under_fresh_hashes(audits, file, old, new):
    path = audits / "plain" / file
    path.write_text(path.read_text().replace(old, new))
    seal_audit(audits / "plain")
    assert verify_audit(audits / "plain").unfounded


@pytest.mark.parametrize(("name", "settings"), [("missed", {"max_missed": 0.2}), ("learned", LEARNED)])
def test_a_finished_audit_stays_finished_and_keeps_its_bytes(audits, name, settings):
    day, before = day_of(audits, name), load_audit(audits / name).certificate
    files = day.stored()
    assert day.run(seed=None, **settings) == before
    assert {path: day.stored()[path] for path in files} == files


def test_a_finished_audit_gains_its_trimmed_spans_for_no_answer(audits):
    day, before = day_of(audits, "learned"), rows_of(audits / "learned/decisions.csv")
    certificate = day.run(seed=None, extras={"trim": True}, **LEARNED)
    assert (certificate.format, certificate.status, len(certificate.attempts)) == (3, "done", 1)
    assert day.decisions() == before
    assert load_audit(day.folder).keep.episodes == load_audit(day.folder).passing_episodes
    assert verify_audit(day.folder).ok


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_audit_goes_on_with_its_ledger_and_its_promises(audits, name):
    day, ledger = day_of(audits, name), (audits / name / "judged.jsonl").read_bytes()
    terms = {"seed": None, "max_error": 0.1} | UNFINISHED[name]
    for _ in range(2):  # The second time, the folder is in today's format.
        with AuditSession(day.given("people", **terms)) as audit:
            while wanted := next(audit.wanted("ann"), None):
                audit.record(day.answers(wanted), "ann")
            certificate = audit.write()
    seal_audit(day.folder)
    assert (certificate.format, len(certificate.attempts)) == (3, 1)
    assert not certificate.checks[0].default_missed
    assert (day.folder / "judged.jsonl").read_bytes().startswith(ledger)
    assert {(entry.by, entry.purpose) for entry in read_ledger(day.folder / "judged.jsonl")} == {
        ("Ann", "first")
    }
    assert verify_audit(day.folder).ok
    if name != "training":  # That one had no draw yet.
        assert day.decisions() == rows_of(audits / f"{name}-finished.csv")


def test_format_1_serves_in_after_without_its_names(audits):
    day = day_of(audits, "later")
    certificate = day.run("people", learn=True, after=["learned", "drawing"])
    assert certificate.cost.inherited_answers == 12
    assert b"Ann" not in (day.folder / "judged.jsonl").read_bytes()
    assert verify_audit(day.folder).ok


@pytest.mark.parametrize(
    ("name", "status", "passing"),
    [("defaults", "done", 5), ("measured", "done", 15), ("people", "done", 8), ("spent", "out_of_budget", 0)],
)
def test_format_2_verifies_and_loads(audits, name, status, passing):
    verification = verify_audit(audits / name)
    assert verification.ok, verification.describe(audits / name)
    audit = load_audit(audits / name)
    assert (audit.certificate.format, audit.certificate.status) == (2, status)
    assert len(audit.passing_episodes) == passing
    assert audit.keep.episodes == audit.passing_episodes
    assert len(audit.stretches) == len(rows_of(audits / name / "stretches.csv"))


def test_a_waiting_audit_of_format_2_goes_on_with_its_draw(audits):
    day, wanted = Day(audits.parent, "waiting", 15, 10), rows_of(audits / "waiting/wanted.csv")
    day.truth = lambda *place: "no" if chance(*place) < 0.06 else "yes"
    assert verify_audit(day.folder).ok
    assert len(day.run("people", seed=None, max_error=0.1, max_missed=0.3).attempts) == 1
    seen = {(entry.episode, str(entry.start)) for entry in read_ledger(day.folder / "judged.jsonl")}
    new, new_before = (
        [row for row in rows if (row["episode"], row["start"]) not in seen]
        for rows in (rows_of(day.folder / "wanted.csv"), wanted)
    )
    assert new == new_before


@pytest.mark.parametrize(
    ("name", "size", "terms", "theirs"),
    [
        ("drawing", (10, 15), {}, "keep.json"),
        ("drawing", (10, 15), {}, "verdicts.json"),
        ("waiting", (15, 10), {"max_missed": 0.3}, "verdicts.json"),
    ],
)
def test_an_upgrade_spares_a_users_file_whose_name_it_now_needs(audits, name, size, terms, theirs):
    day, text = Day(audits.parent, name, *size), '{"monday": "looks fine"}'
    (day.folder / theirs).write_text(text)
    assert verify_audit(day.folder).ok
    with pytest.raises(UserError, match=f"{theirs} is not the audit's own"):
        day.run("people", seed=None, max_error=0.1, **terms)
    assert (day.folder / theirs).read_text() == text


def judged_by_people(audits, name):
    day = Day(audits.parent, name, 15, 10)
    day.truth = lambda *place: "no" if chance(*place) < 0.06 else "yes"
    assert verify_audit(day.folder).ok
    return day, {"max_error": 0.1, "max_missed": 1}


def test_a_correction_that_format_2_ignored_is_named_and_counts(audits, caplog):
    day, terms = judged_by_people(audits, "ignored")
    assert day.decisions()[54]["decided_by"] == "open"
    day.run("people", **terms)
    assert "1 correction that an earlier version ignored, such as lit at 4 s of ann/monday-005" in caplog.text
    assert (day.decisions()[54]["decided_by"], day.decisions()[54]["final_answer"]) == ("judge", "yes")
    assert verify_audit(day.folder).ok


def test_format_2_keeps_its_seal_until_people_give_the_looks_that_it_lacks(audits, caplog):
    day, terms = judged_by_people(audits, "one-look")
    files, judged = day.stored(), {entry.content for entry in read_ledger(day.folder / "judged.jsonl")}
    assert day.run("people", **terms).format == 2
    assert "may claim too much" in caplog.text
    assert {path: day.stored()[path] for path in files} == files
    with AuditSession(day.given("people", **terms)) as audit:
        while wanted := next(audit.wanted("Ann"), None):
            audit.record(day.answers(wanted), "Ann")
        certificate = audit.write()
    assert (certificate.format, certificate.status, len(certificate.attempts)) == (3, "done", 1)
    assert {entry.content for entry in read_ledger(day.folder / "judged.jsonl")} == judged


@pytest.mark.parametrize(
    ("name", "status", "passing"),
    [
        ("people", "done", 27),
        ("spent", "out_of_budget", 9),
        ("measured", "done", 35),
        ("waiting", "waiting", 0),
    ],
)
def test_format_3_verifies_and_loads(audits, name, status, passing):
    verification = verify_audit(audits / f"3-{name}")
    assert verification.ok, verification.describe(audits / f"3-{name}")
    audit = load_audit(audits / f"3-{name}")
    assert (audit.certificate.format, audit.certificate.status) == (3, status)
    assert audit.episodes.passed.sum() == passing
