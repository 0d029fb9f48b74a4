"""`referee-lab run`: Snakemake with its output in a log, and a line for each job on the console."""

import itertools
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import psutil
from tqdm import tqdm

from referee_lab.errors import UserError
from referee_lab.messages import events
from referee_lab.pipeline.lifetime import owned_by_this_process
from referee_lab.storage.paths import workflow_root

_WARNINGS_SHOWN = 8
_LAST_LINES = 25
_SECONDS_BETWEEN_LINES = 120
# The last four print something for another program to read.
_PASSED_THROUGH = {"--verbose", "--dag", "--rulegraph", "--filegraph", "--summary"}
_CONFIG_FLAGS = ("--configfile", "--configfiles")
_ASSIGNING_FLAGS = (
    "--config", "-C", "--resources", "--res", "--default-resources", "--set-threads", "--set-resources",
)  # fmt: skip

_HELP = """\
usage: referee-lab run [TARGET ...] [--configfile FILE] [--verbose] [Snakemake's options]

targets:
  all           the default: the study through its seal, and the audit if the config has one
  fetch, keyframes, truth, referee, gold, candidates, baselines, environments,
  escalate, routers, validate, report, seal
                the study's steps. Each runs what it needs, and so does a file such as results/gold.csv
  archive       pack the study into one file
  estimate      count and price the calls, and make none
  label         write a page on which to label clips
  audit         certify the footage in hand
  referees      say which model would be the audit's cheapest referee
  route         apply the router to footage with no labels
  verdicts      list the episodes that fail
  export        write the episodes that pass as a LeRobot dataset
  check_frames  compare the keyframes with lerobot's

options:
  --configfile FILE  the study (config/config.yaml)
  --dry-run          say what would run, and why
  --forcerun RULE    run a rule again, which retries its failed calls
  --verbose          show Snakemake's own output, which otherwise goes to logs/

`snakemake --help` lists the other options."""


def targets_first(arguments: Sequence[str]) -> list[str]:
    """Move the targets to the front. Snakemake would take one after `--configfile x` for a config file."""
    targets, others, flag, values = list[str](), list[str](), "", 0
    for word in arguments:
        flag, values = (word, 0) if word.startswith("-") else (flag, values + 1)
        is_config = flag in _CONFIG_FLAGS and (values == 1 or word.endswith((".yaml", ".yml", ".json")))
        if values and is_config and not Path(word).is_file():
            raise UserError(f"{word}: there is no such config file. Its path starts at {Path.cwd()}.")
        stray = (flag in _CONFIG_FLAGS and not is_config) or (flag in _ASSIGNING_FLAGS and "=" not in word)
        (targets if values and stray else others).append(word)
    return [*targets, *others]


def with_same_config(advice: str, command: Sequence[str]) -> str:
    """Add the run's own --configfile to each command in the advice that reads the study."""
    flag = next((place for place, word in enumerate(command) if word in _CONFIG_FLAGS), None)
    if flag is None:
        return advice
    files = itertools.takewhile(lambda word: not word.startswith("-"), command[flag + 1 :])
    same = shlex.join(["--configfile", *files])
    return re.sub(r"(`referee-lab (?:run|label)\b[^`]*)`", lambda found: f"{found[1]} {same}`", advice)


def step_name(job: str) -> str:
    """Name a job as the manual does, without its wildcards or the words that only tell rules apart."""
    rule = job.partition(".")[0].removesuffix("_for")
    return {"audit_input": "check", "audit_features": "features", "audit_measure": "measure"}.get(rule, rule)


class Display:
    """Shows a run's events on the console, and keeps those that belong at its end."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self.planned = self.stopped = False
        self.errors: list[str] = []
        self.findings: list[events.Event] = []
        self.next_step: events.Event | None = None
        self._warnings: list[str] = []
        self._summaries: dict[str, str] = {}
        self._began: dict[str, float] = {}
        self._counts: dict[tuple[str, str], dict[int, tuple[int, int]]] = {}
        self._bar: tqdm[Any] | None = None
        self._last_line = time.monotonic()

    def say(self, text: str) -> None:
        if self._bar is not None:
            self._bar.close()
        self._bar, self._last_line = None, time.monotonic()
        print(text, flush=True)

    def show(self, event: events.Event) -> None:
        match event.kind:
            case "planned":
                self.planned = True
            case "notice":
                self.say(event.text)
            case "started":
                self._began.setdefault(event.job, time.monotonic())
            case "summary":
                self._summaries[event.job] = event.text
            case "progress":
                self._progress(event)
            case "done" if not event.job.startswith("fetch_for."):  # Each is followed by its keyframes.
                seconds = time.monotonic() - self._began.get(event.job, time.monotonic())
                took, summary = tqdm.format_interval(seconds), self._summaries.get(event.job, "")
                self.say(f"{step_name(event.job):<14}{took:>8}  {summary}".rstrip())
            case "warning":
                self._warn(event.text)
            case "error" if event.text not in self.errors:
                self.errors.append(event.text)
            case "finding":
                self.findings.append(event)
            case "next" if event.job != "report" or not self.next_step:  # Its findings are shown first.
                self.next_step = event

    def _warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.append(text)
            if len(self._warnings) <= _WARNINGS_SHOWN:
                self.say(f"Warning: {text}")
            elif len(self._warnings) == _WARNINGS_SHOWN + 1:
                self.say(f"Further warnings are in {self._log}.")

    def _progress(self, event: events.Event) -> None:
        """Show progress. The batches of one rule add up to one bar."""
        jobs = self._counts.setdefault((event.job, event.text), {})
        jobs[event.process] = event.done, event.total
        count, total = map(sum, zip(*jobs.values(), strict=True))
        name = f"{step_name(event.job)}: {event.text}"
        if not sys.stdout.isatty():
            if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                self.say(f"{name}: {count:,}{f' of {total:,}' if total else ''}")
            return
        if self._bar is not None and self._bar.desc != name:
            self._bar.close()
            self._bar = None
        if self._bar is None:
            self._bar = tqdm(desc=name, initial=count, unit="", unit_scale=True, leave=False, file=sys.stdout)
        self._bar.total = total or None
        self._bar.update(count - self._bar.n)


def _follow(file: IO[str], process: "subprocess.Popen[bytes]") -> Iterator[events.Event]:
    line = ""
    while True:
        ended = process.poll() is not None
        while more := file.readline():
            if (line := line + more).endswith("\n"):
                with suppress(ValueError):  # Lines from two hosts can collide.
                    yield events.Event(*json.loads(line))
                line = ""
        if ended:
            return
        with suppress(KeyboardInterrupt):  # Snakemake got it too, and winds its jobs down.
            time.sleep(0.1)


def _stop(snakemake: "subprocess.Popen[bytes]", display: Display) -> None:
    """End the run now. Told to terminate, Snakemake would let its jobs finish, and pay for their calls."""
    display.stopped = True
    with suppress(psutil.Error):
        jobs = psutil.Process(snakemake.pid).children(recursive=True)
        snakemake.send_signal(signal.SIGINT)  # It then cancels the jobs that it sent to a cluster.
        for job in jobs:
            with suppress(psutil.Error):
                job.terminate()


def run(arguments: Sequence[str], with_next_step: bool = True) -> int:
    """Run the workflow with these arguments of Snakemake's, and return its exit status."""
    if {"-h", "--help"}.intersection(arguments):
        print(_HELP)
        return 0
    snakefile = str(workflow_root() / "Snakefile")
    command = [sys.executable, "-m", "snakemake", "--snakefile", snakefile]
    command += targets_first([word for word in arguments if word != "--verbose"])
    if _PASSED_THROUGH.intersection(arguments):
        return subprocess.call(command)
    log = Path("logs", f"run-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log")
    log.parent.mkdir(exist_ok=True)
    display = Display(log)
    # Beside the logs, which a cluster's nodes share.
    with (
        log.open("wb") as output,
        tempfile.NamedTemporaryFile("r", dir=log.parent, prefix=".events") as reported,
    ):
        environment = os.environ | {events.FILE_VARIABLE: str(Path(reported.name).resolve())}
        environment |= owned_by_this_process()
        with subprocess.Popen(command, stdout=output, stderr=output, env=environment) as process:
            signal.signal(signal.SIGTERM, lambda *_: _stop(process, display))
            for event in _follow(reported, process):
                display.show(event)
    if display.stopped:
        print("Stopped. Every reply so far is kept, and the same command goes on.", file=sys.stderr)
        return 128 + signal.SIGTERM
    if display.next_step:
        display.next_step = display.next_step._replace(text=with_same_config(display.next_step.text, command))
    _conclude(display, process.returncode, log.read_text(errors="replace"), log, with_next_step)
    if not display.planned:
        log.unlink()
        with suppress(OSError):
            log.parent.rmdir()
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


def _in_reading_order(findings: list[events.Event]) -> list[events.Event]:
    """Put the study's findings first, whichever job ended first. The report says all that `routers` does."""
    has_report = any(found.job == "report" for found in findings)
    shown = [found for found in findings if not (has_report and found.job == "routers")]
    return sorted(shown, key=lambda found: found.job not in ("baselines", "routers", "report"))


def _conclude(display: Display, status: int, output: str, log: Path, with_next_step: bool) -> None:
    if display.errors and status:
        print(*display.errors[:3], sep="\n", file=sys.stderr)
    elif not (display.planned or status) and "Nothing to be done" in output:
        display.say("Everything is up to date.")
    elif not display.planned:  # A dry run, a listing, or Snakemake's own refusal.
        display.say(output.rstrip())
    elif status:
        print(
            *output.splitlines()[-_LAST_LINES:], f"The whole output is in {log}.", sep="\n", file=sys.stderr
        )
    else:
        step = display.next_step
        for finding in _in_reading_order(display.findings):
            display.say(f"\n{finding.text}")
        if step and with_next_step:
            display.say(f"Next: {step.text}")
