"""Measured checks, cameras, trimming, and the files that say what to keep."""

import json
from dataclasses import replace

import numpy as np
import pytest

from referee_lab.audit.inputs import MeasureInput
from referee_lab.audit.results.findings import summary_lines
from referee_lab.audit.results.load import load_audit
from referee_lab.audit.run import run_audit
from referee_lab.audit.session import AuditSession
from referee_lab.audit.verify import seal_audit, verify_audit
from referee_lab.footage.clips.clip import ClipFolder, LeftOut, Summary
from referee_lab.footage.quality.faults import Fault, Inspection
from tests.support.audits import Day, rows_of

# By episode: what each of its five clips is.
FOOTAGE = [".....", "d...d", "..d..", "ii..i", "iiiii", "..i..", "ddddd"]


@pytest.fixture
def day(tmp_path):
    day = Day(tmp_path, episodes=len(FOOTAGE), length=5)
    day.measured = lambda check, clip: float(
        FOOTAGE[day.episodes.index(clip.episode)][int(clip.start)] != check[0]
    )
    return day


def test_measured_checks_decide_with_no_judge_and_no_attempt(day):
    certificate = day.run("people", referee=False, checks=["dark", "idle"], group_by="folder")
    assert (certificate.status, certificate.attempts, certificate.cost.judge_answers) == ("done", [], 0)
    assert [(check.name, check.failing) for check in certificate.measured] == [("dark", 8), ("idle", 8)]
    dark = [row for row in day.decisions() if (row["check"], row["episode"]) == ("dark", day.episodes[2])]
    assert [(row["decided_by"], row["score"], row["final_answer"]) for row in dark[1:3]] == [
        ("measure", "1.0", "no"),
        ("measure", "0.0", "yes"),
    ]
    episodes = load_audit(day.folder).episodes
    assert episodes.passed.tolist() == [True, False, False, True, False, True, False]
    assert episodes.confirmed.tolist() == (~episodes.passed).tolist()
    assert episodes.reason[4] == "it is idle throughout"
    assert episodes.group.tolist()[:2] == ["bob", "ann"]
    good = certificate.groups[0]
    assert good.good_hours_low == good.good_hours == good.good_hours_high == pytest.approx(22 / 3600)
    assert verify_audit(day.folder).ok


def test_only_the_ends_are_trimmed(day):
    day.run("people", referee=False, checks=["dark", "idle"])
    keep = json.loads((day.folder / "keep.json").read_text())
    assert keep["episodes"] == load_audit(day.folder).passing_episodes
    assert [(day.episodes.index(span.pop("episode")), *span.values()) for span in keep["spans"]] == [
        (0, 0, 5, 0, 49),
        (1, 1, 4, 10, 39),
        (3, 2, 4, 20, 39),
        (5, 0, 5, 0, 49),
    ]


def test_a_stretch_is_a_run_of_failing_clips(day):
    day.run("people", referee=False, checks=["dark"], group_by="folder")
    assert [list(row.values()) for row in rows_of(day.folder / "stretches.csv")] == [
        [day.episodes[1], "ann", "video", "dark", "0.0", "1.0", "measure"],
        [day.episodes[1], "ann", "video", "dark", "4.0", "5.0", "measure"],
        [day.episodes[2], "bob", "video", "dark", "2.0", "3.0", "measure"],
        [day.episodes[6], "bob", "video", "dark", "0.0", "5.0", "measure"],
    ]


def test_a_measured_check_takes_no_confidence_and_its_threshold_opens_no_attempt(tmp_path):
    day = Day(tmp_path)
    alone = day.run(checks=["hands"], confirm_drops=False)
    both = day.run(checks=["hands", {"name": "dark", "threshold": 0.5}], confirm_drops=False)
    assert (both.statement, both.checks, len(both.attempts)) == (alone.statement, alone.checks, 1)
    assert verify_audit(day.folder).ok


def test_an_edited_measurement_is_found_under_fresh_hashes(day):
    day.run("people", referee=False, checks=["dark"])
    stored = day.folder / "measures.json"
    stored.write_text(stored.read_text().replace("1.0,1.0,0.0,0.0", "1.0,1.0,1.0,0.0"))
    seal_audit(day.folder)
    assert verify_audit(day.folder).unfounded


def test_an_episode_has_one_verdict_for_all_its_cameras(day):
    """The second camera is dark nowhere, but has lost the first episode."""
    given = day.given(
        "people", referee=False, checks=[{"name": "dark", "camera": name} for name in ("video", "side")]
    )
    side = ClipFolder(day.work / "side")
    side.write(
        (replace(clip, camera="side", id=f"side {clip.id}"), frames) for clip, frames in day.cuts["clip"][5:]
    )
    Summary("monday", left_out=[LeftOut(day.episodes[0], "its video is missing")]).write(side.summary_file)
    np.savez(day.work / "side.npz", dark=np.ones(30))
    measures = [given.measures[0], MeasureInput(clips=day.work / "side", values=day.work / "side.npz")]
    with AuditSession(given.model_copy(update={"measures": measures})) as audit:
        (warning,) = run_audit(audit).warnings
    assert warning.text.startswith("Footage of 1 episode gave no clips")
    loaded = load_audit(day.folder)
    assert loaded.passing_episodes == day.episodes[3:6]
    assert loaded.episodes.reason[:3].tolist() == [
        "its video is missing",
        "dark fails on video at 0.0-1.0 s, 4.0-5.0 s",
        "dark fails on video at 2.0-3.0 s",
    ]


@pytest.mark.parametrize(
    ("without_task", "passing", "good_seconds"), [("skip", 2, (4, 4)), ("fail", 1, (2, 4))]
)
def test_an_episode_with_no_task_is_skipped_or_failed(tmp_path, without_task, passing, good_seconds):
    day = Day(tmp_path, episodes=2, length=2)
    day.change_clips(task=lambda clip: "stack" if clip.episode == day.episodes[0] else None)
    day.truth = lambda *_: "yes"
    done = {"name": "done", "text": "Was this done: {task}?", "per": "episode", "without_task": without_task}
    (hours,) = day.run(checks=["hands", done]).groups
    assert load_audit(day.folder).passing_episodes == day.episodes[:passing]
    assert (3600 * hours.good_hours_low, 3600 * hours.good_hours_high) == pytest.approx(good_seconds)
    assert verify_audit(day.folder).ok


def test_a_spent_budget_is_the_first_thing_said_and_gives_no_single_figure(tmp_path):
    day = Day(tmp_path)
    certificate = day.run(budget=70, group_by="folder")
    (check,) = certificate.checks
    assert certificate.status == "out_of_budget"
    assert [row["good_hours"] for row in rows_of(day.folder / "groups.csv")] == ["", "", ""]
    lines = summary_lines(load_audit(day.folder))
    assert lines[1] == f"The budget ran out, and {600 - check.accepted - 70} clips have no answer."
    assert any(line.startswith("Clip by clip, roughly ") for line in lines)
    assert verify_audit(day.folder).ok


def test_the_summary_says_what_passes_and_only_what_was_found(day):
    day.run("people", referee=False, checks=["dark", "idle", "frozen"])
    assert summary_lines(load_audit(day.folder))[1:7] == [
        "3 of 7 episodes pass (15.0 seconds).",
        "With failing ends trimmed off (`export.trim`), that is 4.",
        "Clip by clip, 22.0 seconds of 35.0 seconds are good.",
        "dark: 8 of 35 clips.",
        "idle: 8 of 35 clips, at the ends of episodes.",
        "Nothing found by: frozen.",
    ]


def test_a_split_keeps_each_long_good_stretch_and_none_across_a_clip_that_was_lost(day):
    day.cuts["clip"].pop(5 * 5 + 2)
    day.left_out = [LeftOut(day.episodes[5], "a frame is damaged", 2, 3, 1)]
    certificate = day.run("people", referee=False, checks=["dark", "idle"], extras={"split": 2})
    spans = [(day.episodes.index(s.episode), s.start, s.end) for s in load_audit(day.folder).keep.spans]
    assert spans == [(0, 0, 5), (1, 1, 4), (2, 0, 2), (2, 3, 5), (3, 2, 4), (5, 0, 2), (5, 3, 5)]
    assert certificate.groups[0].hours == pytest.approx(35 / 3600)
    assert verify_audit(day.folder).ok


def test_a_fault_fails_its_episode_whatever_the_share_and_a_habit_is_said_first(day):
    faults = [
        Fault(episode=name, check="broken", reason="timestamp is off", mend="retimes")
        for name in day.episodes[2:]
    ]
    faults.append(
        Fault(episode=day.episodes[0], check="jumps", reason="action leaps at 1.0 s", start=1, end=1.1)
    )
    inspection = Inspection(contents=dict(zip(day.episodes, "abcdefg", strict=True)), faults=faults)
    (day.root / "inspection.json").write_text(inspection.model_dump_json())
    extras = {"inspection": day.root / "inspection.json", "min_share": 0.5}
    certificate = day.run("people", referee=False, checks=["dark", "jumps"], extras=extras)
    audit = load_audit(day.folder)
    assert audit.passing_episodes == audit.keep.episodes == day.episodes[1:2]
    assert audit.episodes.reason[0] == "jumps: action leaps at 1.0 s"
    assert certificate.groups[0].good_hours == pytest.approx(22 / 3600)
    assert summary_lines(audit)[1].startswith("broken fails 5 of 7 episodes. The likely cause is a habit")
    assert verify_audit(day.folder).ok
