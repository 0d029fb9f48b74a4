"""An audit with a file as its judge: from the scores to the outputs, waiting, attempts and bad input."""

import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.state import level_shares
from referee_lab.audit.store.ledger import read_ledger
from referee_lab.audit.validate import check_input
from referee_lab.audit.verify import verify_audit
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import LeftOut
from referee_lab.questions.reading import Reading
from tests.support.audits import UNLUCKY, Day, chance, rows_of, write_rows
from tests.support.videos import CAMERA, write_dataset

CHECKS = [
    {"name": "lit", "text": "Is the lamp on?"},
    {"name": "tidy", "text": "Is it tidy?", "max_error": 0.1},
    {"name": "done", "text": "Was this done: {task}?", "per": "episode"},
]


@pytest.fixture
def day(tmp_path):
    return Day(tmp_path)


def kinds(certificate):
    return {warning.kind for warning in certificate.warnings}


def test_every_clip_is_decided_and_only_the_asked_rows_are_counted(day):
    certificate = day.run()
    (check,), rows = certificate.checks, day.decisions()
    assert certificate.status == "done"
    assert Counter(row["decided_by"] for row in rows) == {"referee": check.accepted, "judge": check.judged}
    assert check.accepted + check.judged == 600
    assert (
        len(read_ledger(day.folder / "judged.jsonl")) == check.judged == certificate.cost.judge_answers < 450
    )
    assert check.error_bound <= 0.05
    assert day.true_error() <= UNLUCKY
    assert all(row["final_answer"] == row["answer"] for row in rows if row["decided_by"] == "referee")
    assert certificate.statement.startswith("With 95% confidence, at most ")
    assert certificate.cost.spent == 6
    assert not (day.folder / "wanted.csv").exists()
    assert not certificate.warnings


def test_a_rerun_gives_the_same_bytes_and_leaves_others_files_alone(day):
    day.run(learn=True)
    (day.folder / "notes.txt").write_text("mine")
    before = day.stored()
    day.run(learn=True)
    assert day.stored() == before
    assert "notes" not in (day.folder / "SHA256SUMS").read_text()


def test_a_file_that_gains_the_wanted_rows_ends_as_a_full_one_does(day, tmp_path):
    full = Day(tmp_path / "full")
    full.run()
    day.file.write_text("episode,answer\n")
    rows, rounds = [], 0
    while day.run().status == "waiting":
        assert verify_audit(day.folder).ok
        wanted = rows_of(day.folder / "wanted.csv")
        rows += [day.label("lit", row["episode"], float(row["start"]), row["end"]) for row in wanted]
        day.file = tmp_path / f"renamed-{(rounds := rounds + 1)}.csv"
        write_rows(day.file, rows)
    assert 1 <= rounds <= 6
    assert day.decisions() == full.decisions()


def test_a_span_answers_the_clips_whose_middle_it_holds(tmp_path):
    day = Day(tmp_path, episodes=1, length=4)
    day.file.write_text(
        f"episode,start,end,answer\n{day.episodes[0]},0,1.5,yes\n{day.episodes[0]},1.5,3.2,no\n"
    )
    assert day.run().status == "waiting"
    assert [row["final_answer"] for row in day.decisions()] == ["yes", "no", "no", ""]


def test_what_a_new_judges_file_does_not_hold_is_wanted_again(day, tmp_path):
    day.run()
    rows = rows_of(day.file)
    held = {(row["episode"], row["start"]) for row in rows[:150]}
    write_rows(expert := tmp_path / "expert.csv", rows[:150])
    draft, day.file = day.file, expert
    certificate = day.run()
    assert certificate.status == "waiting"
    assert {(row["episode"], row["start"]) for row in day.decisions() if row["decided_by"] == "judge"} <= held
    assert {(row["episode"], row["start"]) for row in rows_of(day.folder / "wanted.csv")}.isdisjoint(held)
    assert not (day.folder / "keep.json").exists()
    assert verify_audit(day.folder).ok
    expert.write_bytes(draft.read_bytes())
    finished = day.run()
    assert (finished.status, len(finished.attempts)) == ("done", 1)
    assert finished.cost.judge_answers == finished.checks[0].judged


def test_a_training_answer_that_the_file_has_lost_is_wanted_again(day):
    day.run(learn=True)
    first = read_ledger(day.folder / "judged.jsonl")[0]
    lost = (first.episode, str(first.start))
    write_rows(day.file, [row for row in rows_of(day.file) if (row["episode"], row["start"]) != lost])
    assert day.run(learn=True).status == "waiting"
    assert [(row["episode"], row["start"]) for row in rows_of(day.folder / "wanted.csv")] == [lost]
    assert verify_audit(day.folder).ok


def test_a_renamed_file_costs_nothing(day, tmp_path):
    day.run()
    ledger = (day.folder / "judged.jsonl").read_bytes()
    day.file = day.file.rename(tmp_path / "final.csv")
    assert day.run().status == "done"
    assert (day.folder / "judged.jsonl").read_bytes() == ledger


def test_a_finished_audit_is_not_replaced_by_one_of_other_footage(day, tmp_path):
    day.run()
    before = day.stored()
    with pytest.raises(UserError, match=r"audit\.name: .* finished audit of monday"):
        Day(tmp_path, footage="tuesday").run()
    assert day.stored() == before


def test_more_footage_opens_an_attempt_for_the_footage_alone(day, tmp_path):
    day.run()
    day.file.unlink()
    assert Day(tmp_path, episodes=21).run().attempts[-1].why == "a change of the footage"


def test_answers_stay_with_their_frames_when_the_times_move(day):
    with AuditSession(day.given("people")) as audit:
        wanted = next(audit.wanted())
        audit.record(day.answers(wanted), "Ann")
    day.change_clips(start=lambda clip: clip.start + 1.5, end=lambda clip: clip.end + 1.5)
    day.run("people")
    judged = [(row["id"], float(row["start"])) for row in day.decisions() if row["decided_by"] == "judge"]
    assert judged == [(wanted.clip.id, wanted.clip.start + 1.5)]


def first_wanted(day, **settings):
    day.run("people", **settings)
    return [(row["episode"], row["start"]) for row in rows_of(day.folder / "wanted.csv")][:10]


def test_an_emptied_folder_gets_a_fresh_draw_which_a_restart_keeps(day):
    drawn = first_wanted(day, seed=None)
    assert first_wanted(day, seed=None) == drawn
    assert not load_audit(day.folder).certificate.seed_chosen
    assert verify_audit(day.folder).ok
    shutil.rmtree(day.folder)
    assert first_wanted(day, seed=None) != drawn


def test_a_chosen_seed_gives_one_draw_for_each_name_and_is_declared(day, tmp_path):
    drawn = first_wanted(day, seed=7)
    certificate = load_audit(day.folder).certificate
    assert (certificate.seed, certificate.seed_chosen) == (7, True)
    assert any("seed was chosen" in sentence for sentence in certificate.unsaid)
    assert first_wanted(Day(tmp_path / "elsewhere"), seed=7) == drawn
    assert first_wanted(Day(tmp_path, "again"), seed=7) != drawn


def test_a_waiting_audit_has_no_passing_episodes_and_says_what_it_waits_for(day):
    day.file.write_text("episode,answer\n")
    day.run()
    with pytest.raises(UserError, match=r"waits for its judge.* wanted.csv to main.csv"):
        load_audit(day.folder).passing_episodes  # noqa: B018


def test_a_referee_that_finds_no_defect_cannot_pass_most_of_them(tmp_path):
    day = Day(tmp_path, episodes=50, length=20)
    day.truth = lambda check, episode, start: "no" if chance(episode, start) < 0.035 else "yes"
    day.reading = lambda check, clip: Reading("yes", {"yes": 1 - chance(clip.id) / 2})
    assert "1/3 of all the clips that it would fail, or 2% of all 1,000" in day.run().statement
    defects = [row for row in day.decisions() if day.truth("", row["episode"], float(row["start"])) == "no"]
    assert sum(row["final_answer"] == "yes" for row in defects) <= 20 < len(defects)


def test_a_corrected_row_changes_the_final_answer_but_buys_nothing(day):
    before = day.run(confirm_drops=False).checks[0]
    referee = {(row["episode"], row["start"]): row["answer"] for row in day.decisions()}
    write_rows(
        day.file, [row | {"answer": referee[row["episode"], row["start"]]} for row in rows_of(day.file)]
    )
    after = day.run(confirm_drops=False).checks[0]
    assert all(row["final_answer"] == row["answer"] for row in day.decisions())
    assert after.attempt == 1
    assert after.accepted <= before.accepted
    assert verify_audit(day.folder).ok


def test_a_clip_that_the_judge_cannot_tell_stays_open(day):
    day.given()
    write_rows(
        day.file, [row | {"answer": "?"} if row["start"] == "3.0" else row for row in rows_of(day.file)]
    )
    certificate = day.run()
    unknown = [row for row in day.decisions() if row["decided_by"] == "open"]
    assert {(row["start"], row["final_answer"]) for row in unknown} == {("3.0", "")}
    assert (certificate.status, certificate.checks[0].open) == ("done", len(unknown))
    assert "cannot-tell" in kinds(certificate)
    (check,) = certificate.checks
    assert check.accepted + check.judged + check.open == 600


@pytest.mark.parametrize(
    ("change", "why"),
    [({"seed": 1}, "the seed"), ({"max_error": 0.1}, "the promises"), ({"budget": 590}, "having a budget")],
)
def test_a_change_opens_a_new_attempt_and_keeps_every_answer(day, change, why):
    day.run()
    ledger = (day.folder / "judged.jsonl").read_bytes()
    certificate = day.run(**change)
    assert [attempt.why for attempt in certificate.attempts] == ["the first", f"a change of {why}"]
    assert (day.folder / "judged.jsonl").read_bytes().startswith(ledger)
    contents = [entry.content for entry in read_ledger(day.folder / "judged.jsonl")]
    assert len(set(contents)) == len(contents) == certificate.checks[0].judged
    assert "Attempt 2" in verify_audit(day.folder).describe(day.folder)
    assert verify_audit(day.folder).ok


def test_a_files_answers_never_count_as_peoples(day):
    day.run()
    certificate = day.run("people")
    assert (certificate.status, certificate.checks[0].attempt, certificate.checks[0].judged) == (
        "waiting",
        2,
        0,
    )


@pytest.mark.parametrize("learn", [False, True])
def test_a_budget_binds_all_checks_together_and_a_raised_one_goes_on(day, learn):
    for budget in (200, 300):
        certificate = day.run(budget=budget, learn=learn, checks=CHECKS[:2])
        assert len(read_ledger(day.folder / "judged.jsonl")) == budget
        assert (certificate.status, len(certificate.attempts)) == ("out_of_budget", 1)
        assert verify_audit(day.folder).ok


@given(st.integers(0, 50), st.lists(st.integers(0, 30), min_size=1, max_size=5))
def test_a_budget_is_shared_as_if_dealt_to_the_poorest_one_by_one(left, spent):
    dealt = list(spent)
    for _ in range(left):
        dealt[dealt.index(min(dealt))] += 1
    assert sorted(map(sum, zip(spent, level_shares(left, spent), strict=True))) == sorted(dealt)


def test_identical_frames_are_separate_clips(tmp_path):
    day = Day(tmp_path, frame=lambda *place: b"black")
    check = day.run().checks[0]
    assert check.accepted + check.judged == 600
    assert len(read_ledger(day.folder / "judged.jsonl")) == check.judged
    assert day.true_error() <= UNLUCKY


def test_missing_scores_and_unreadable_replies_give_a_valid_audit_that_says_so(day):
    scored = day.reading
    day.reading = lambda check, clip: Reading(scored(check, clip).answer if clip.start else None, None)
    certificate = day.run()
    assert {"no-scores", "unreadable"} <= kinds(certificate)
    assert {(row["decided_by"], row["score"]) for row in day.decisions() if row["start"] == "0.0"} == {
        ("judge", "")
    }
    assert day.true_error() <= UNLUCKY


def test_scores_that_point_away_from_the_errors_are_called_useless(day):
    scored = day.reading

    def backwards(check, clip):
        reading = scored(check, clip)
        return Reading(reading.answer, {reading.answer: 1.5 - reading.probabilities[reading.answer]})

    day.reading = backwards
    assert "useless-scores" in kinds(day.run(max_error=0.01))


def test_episodes_and_groups_follow_from_all_the_checks(tmp_path):
    day = Day(tmp_path, episodes=4, length=3)
    good, failing, undone, untasked = day.episodes
    day.change_clips(task=lambda clip: None if clip.episode == untasked else "stack")
    defects = {("tidy", failing, 1.0), ("tidy", failing, 2.0), ("done", undone, 0.0)}
    day.truth = lambda *place: "no" if place in defects else "yes"
    day.left_out = [LeftOut("bob/broken.mp4", "it cannot be decoded", seconds=1800)]
    strict = [check | {"max_error": 0.01} for check in CHECKS]
    certificate = day.run(checks=strict, group_by="folder")
    audit = load_audit(day.folder)
    assert audit.episodes.iloc[:, :6].to_numpy().tolist() == [
        [good, 3, 3, 0, True, ""],
        [failing, 3, 1, 0, False, "tidy fails at 1.0-3.0 s"],
        [undone, 3, 0, 0, False, "done fails at 0.0-3.0 s"],
        [untasked, 3, 0, 3, False, "it has no task"],
        ["bob/broken.mp4", 0, 0, 0, False, "it cannot be decoded"],
    ]
    assert audit.passing_episodes == [good]
    assert [(span.episode, span.check, span.start) for span in audit.failures] == [
        (failing, "tidy", 1),
        (undone, "done", 0),
    ]
    seconds = audit.groups.set_index("group").drop(columns="clips") * 3600
    assert seconds.round(6).T.to_dict("list") == {
        "all": [12 + 1800, 4, 4, 7],
        "ann": [6, 1, 1, 4],
        "bob": [6 + 1800, 3, 3, 3],
    }
    assert len(audit.decisions) == 12 + 12 + 3
    assert {"outside", "no-task"} <= kinds(certificate)
    assert verify_audit(day.folder).ok
    day.run(checks=strict, extras={"min_share": 0.3})
    assert load_audit(day.folder).passing_episodes == [good, failing]


def test_lerobot_episodes_stay_numbers_through_a_group_file_and_the_outputs(tmp_path):
    day = Day(tmp_path, episodes=3, length=2)
    write_dataset(day.source, [[20, 20, 20]])
    day.change_clips(episode=lambda clip: day.episodes.index(clip.episode), camera=lambda clip: CAMERA)
    day.truth = lambda check, episode, start: "no" if episode == 1 else "yes"
    (tmp_path / "groups.csv").write_text("episode;group\nepisode_000000;=Zoë\n1;Ann\n", encoding="utf-8")
    day.run(group_by={"file": tmp_path / "groups.csv"})
    audit = load_audit(day.folder)
    assert audit.passing_episodes == [0, 2]
    assert audit.groups.group.tolist() == ["all", "(none)", "=Zoë", "Ann"]
    assert "'=Zoë" in (day.folder / "groups.csv").read_text(encoding="utf-8")
    assert verify_audit(day.folder).ok


def test_checks_share_the_confidence_and_one_queue(day):
    checks = [CHECKS[0], {"name": "tidy", "text": "Is it tidy?"}]
    with AuditSession(day.given(checks=checks)) as audit:
        assert {len(wanted.positions) for wanted in audit.wanted()} == {2}
        assert [state.attempt.promises.confidence for state in audit.states()] == [0.975, 0.975]


def test_the_stored_input_is_the_input(day, tmp_path):
    day.change_clips(task=lambda clip: "stack")
    stated = day.given(checks=CHECKS, group_by="folder", learn=True)
    stated.save(tmp_path / "input.json")
    assert AuditInput.load(tmp_path / "input.json").model_dump() == stated.model_dump()


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("episode,start,end,answer\nE,0,9,yes\nE,8,12,no\n", {}, "row 2 and row 3 give the clip at 8.5 s"),
        ("episode,answer\nE,maybe\n", {}, '"maybe" is not an answer'),
        ("episode,answer\n", {"budget": 10}, "too few to certify anything"),
        ("episode,answer\n", {"checks": CHECKS}, "no episode has one"),
        ("episode,answer\n", {"after": "sunday"}, "there is no audit in"),
        ("episode,group,answer\nlost.mp4,ann,\n", {"group_by": "F"}, 'has no episode "lost.mp4"'),
        ("episode,group,answer\nE,,\n", {"group_by": "F"}, "gives no episode a group"),
        ("episode,group,answer\nE,ann,\nE,bob,\n", {"group_by": "F"}, 'already in group "ann"'),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(day, text, settings, message):
    day.file.write_text(text.replace("E", day.episodes[0]))
    settings = {key: {"file": day.file} if value == "F" else value for key, value in settings.items()}
    with pytest.raises(UserError, match=message):
        check_input(day.given(**settings))
    assert not day.folder.exists()


def test_a_folder_with_someone_elses_table_is_not_written_to(day):
    day.folder.mkdir(parents=True)
    (day.folder / "groups.csv").write_text("mine")
    with pytest.raises(UserError, match="not an audit's to write to"):
        day.run()
    assert day.stored() == {day.folder / "groups.csv": b"mine"}
