"""`referee-lab run`: its arguments, its lines, and how it stops."""

import json
import signal
import subprocess
import sys

import psutil
import pytest

from referee_lab.cli.console import targets_first
from referee_lab.provenance.verify import verify
from tests.support.model_server import Refusal
from tests.support.studies import ROOT, wait_until


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("--configfile config/demo.yaml truth", "truth --configfile config/demo.yaml"),
        ("--config a=b route --resources gpu=2 export", "route export --config a=b --resources gpu=2"),
        ("gold --forcerun referee candidates", "gold --forcerun referee candidates"),
    ],
)
def test_a_target_may_follow_any_option(monkeypatch, typed, meant):
    monkeypatch.chdir(ROOT)
    assert targets_first(typed.split()) == meant.split()


def test_the_command_shows_a_line_a_stage_and_the_seal_waits_for_the_other_targets(own, server):
    def command(*arguments):
        (own.folder / "x.yaml").write_text(json.dumps(own.config))
        tool = [sys.executable, "-m", "referee_lab", "run", "--configfile", "x.yaml", *arguments]
        done = subprocess.run(tool, cwd=own.folder, capture_output=True, text=True, check=False)
        return done.returncode, (done.stdout + done.stderr).splitlines()

    status, lines = command("all", "route", "truth")
    assert status == 0
    assert len(lines) <= 60
    assert lines[-1].startswith("Next: ")
    assert {"truth", "referee", "gold", "route", "seal"} <= {line.partition(" ")[0] for line in lines}
    assert "rule gold" in next(own.folder.glob("logs/run-*.log")).read_text()
    assert "decisions.csv" in (own.results / "SHA256SUMS").read_text()
    assert verify(own.results).ok

    assert command() == (0, ["Everything is up to date."])
    own.config["referee"]["repeats"], server.script = 3, lambda call, seed: Refusal(401, "wrong key")
    status, lines = command("route")
    assert status == 1
    [error] = lines
    assert "wrong key" in error
    assert verify(own.results).ok


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_killing_the_command_stops_its_calls_and_its_processes(own, server, stop):
    own.config["models"]["ref"]["concurrency"], own.config["referee"]["repeats"] = 1, 50
    own.config["models"]["ref"]["send_n"], server.delay = False, 0.1
    own.build("keyframes")
    tool = [sys.executable, "-m", "referee_lab", "run", "gold", "--configfile", "study.yaml"]
    command = subprocess.Popen(tool, cwd=own.folder, stderr=subprocess.PIPE, text=True)
    wait_until(lambda: len(server.samples) >= 2)
    started = psutil.Process(command.pid).children(recursive=True)
    command.send_signal(stop)
    said = command.communicate()[1]
    wait_until(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in started))
    assert len(server.samples) < 50
    plain_line = "Stopped. Every reply so far is kept, and the same command goes on.\n"
    assert said == (plain_line if stop == signal.SIGTERM else "")
