"""One test for each row of the rerun table in docs/reruns.md. Each counts the server's samples."""

import os
import re
import resource
import shutil
import subprocess
import sys
from collections import Counter

import pytest

from referee_lab.provenance.verify import verify
from tests.support.studies import ROOT, wait_until
from tests.support.videos import numbered, write_video


def asked(server):
    return Counter(call.model for call, _ in server.take())


def test_nothing_changed_runs_nothing(finished):
    assert "Nothing to be done" in finished.run()


def test_a_candidate_costs_its_own_calls_and_leaves_nothing_behind_when_removed(again, server):
    before = again.hashes()
    again.config["candidates"] = ["cand", "big"]
    again.build("candidates")
    assert asked(server) == {"big": 20}
    again.config["candidates"] = ["cand"]
    again.build()
    assert not asked(server)
    assert again.hashes() == before


def test_a_changed_model_or_prompt_costs_its_calls_even_without_snakemakes_records(again, server):
    shutil.rmtree(again.folder / ".snakemake")
    again.config["models"]["ref"]["revision"] = "2"
    again.build("candidates")
    assert asked(server) == {"ref": 40}
    again.config["models"]["cand"]["name"] = "renamed"
    again.build("candidates")
    assert asked(server) == {"renamed": 20}
    again.config |= {"question": {"text": "Is a claw visible?"}, "labels": "constructed"}
    again.build("candidates")
    assert asked(server) == {"ref": 40, "renamed": 20}


def test_a_third_repeat_costs_only_itself(again, server):
    again.config["referee"]["repeats"] = 3
    again.build("baselines")
    assert asked(server) == {"ref": 20}
    assert {row["repeats"] for row in again.table("gold.csv")} == {"3"}


def test_twice_the_clips_cost_the_new_ones_however_they_are_batched(again, server):
    before = again.runs()
    again.config["clips"]["count"], again.config["batches"] = 40, 3
    again.config["models"]["ref"] |= {"jobs": 2, "concurrency": 4}
    server.delay = 0.05
    again.build("referee")
    assert asked(server) == {"ref": 40}
    assert server.most_in_flight <= 4
    assert again.runs()[:40] == before


def test_deleted_results_in_a_moved_folder_come_back_byte_for_byte_with_no_server(finished, tmp_path):
    moved = finished.copy(tmp_path / "moved", "http://127.0.0.1:1/v1")
    for name in ("results", ".snakemake", ".results.work"):
        shutil.rmtree(moved.folder / name)
    moved.build()
    assert moved.hashes() == finished.hashes()


@pytest.mark.parametrize(("name", "rule"), [("gold.csv", "gold"), ("routers.csv", "routers")])
def test_an_edited_result_is_never_sealed_and_the_refusal_names_the_cure(again, finished, server, name, rule):
    date = (again.results / name).stat().st_mtime
    with (again.results / name).open("a") as table:
        table.write("\n")
    os.utime(again.results / name, (date, date))
    again.build("keyframes")
    assert not verify(again.results).ok
    assert re.search(f"{name} was changed .*`--forcerun {rule}`", again.build(fails=True))
    again.build("all", "--forcerun", rule)
    assert again.hashes() == finished.hashes()
    assert not asked(server)


def test_a_changed_parser_rescores_without_a_call_and_released_archives_still_verify(again, server, tmp_path):
    for name in ("src", "workflow"):
        shutil.copytree(ROOT / name, tmp_path / "edited" / name)
    shutil.copy(ROOT / "Snakefile", tmp_path / "edited")
    with (tmp_path / "edited/src/referee_lab/models/answers.py").open("a") as parser:
        parser.write("\ndef locate_answer(*arguments):\n    return None\n")
    again.environment["PYTHONPATH"] = str(tmp_path / "edited/src")
    again.run("gold")
    assert {row["gold"] for row in again.table("gold.csv")} == {"hard"}
    assert not asked(server)
    command = [sys.executable, "-m", "referee_lab", "verify", ROOT / "tests/formats/v1/archive.zip"]
    subprocess.run(command, env=os.environ | again.environment, check=True)


def test_a_video_or_label_changed_under_an_old_date_redoes_what_depends_on_it(study, server):
    def save(name, write):
        write(study.folder / name)
        os.utime(study.folder / name, (0, 0))

    for number in range(3):
        save(f"videos/{number}.mp4", lambda path, n=number: write_video(path, [numbered(n)] * 5))
    save("l.csv", lambda path: path.write_text("episode,answer\n0.mp4,no\n1.mp4,no\n2.mp4,no\n"))
    study.config |= {"dataset": {"source": "videos"}, "labels": "l.csv"}
    server.script = lambda call, seed: "No"
    study.build("gold")
    server.take()
    save("videos/1.mp4", lambda path: write_video(path, [numbered(9)] * 5))
    study.build("gold")
    assert asked(server) == {"ref": 2}
    save("l.csv", lambda path: path.write_text("episode,answer\n0.mp4,y \n1.mp4,no\n2.mp4,no\n"))
    study.build("gold")
    assert not asked(server)
    assert sorted(row["gold"] for row in study.table("gold.csv")) == [
        "easy",
        "easy",
        "hard",
    ]


def test_a_live_run_is_protected_and_a_killed_one_loses_only_the_calls_in_flight(study, server):
    release = server.stall_after(10)
    study.config["models"]["ref"]["concurrency"] = 2
    study.build("keyframes")
    first = study.start("gold")
    wait_until(lambda: len(server.samples) >= 10 and server.in_flight == 2)
    assert "another run is writing" in study.build("gold", fails=True)
    first.kill()
    first.communicate()
    release.set()
    study.build("gold")
    assert 24 <= len(server.take()) <= 24 + 2 * 2
    assert len(study.table("gold.csv")) == 12


def test_a_write_that_fails_midway_is_a_plain_error_and_loses_only_the_clip_in_flight(study, server):
    study.config["models"]["ref"]["concurrency"] = 1
    server.script = lambda call, seed: "Yes. " + "Long. " * 2000
    study.build("keyframes")
    limited = study.start(
        "gold", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    )
    output = limited.communicate()[0]
    assert limited.returncode
    assert "run the same command again" in output
    assert "Traceback" not in output
    study.build("gold")
    assert len(server.take()) in (24, 24 + 2)
    assert len(study.table("gold.csv")) == 12
