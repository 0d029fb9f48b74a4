"""What the client costs, and how busy it keeps a server."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks.datasets import labelled
from benchmarks.measuring import PROGRAMS, Usage, measure, medians, verdict
from benchmarks.studies import forget_replies, fresh, serving, snakemake
from tests.support.studies import tool_environment
from tests.support.verifiers import installed, offline, vf_eval_command

CALLS, BUSY_CLIPS = 1000, 5000
ASK_AGAIN = [
    sys.executable,
    "-m",
    "referee_lab",
    "run",
    "referee",
    "--forcerun",
    "referee",
    "--configfile",
    "study.json",
]


def cpu_per_call(scratch: Path, rounds: int = 3) -> Iterator[str]:
    """`referee-lab run` making 1,000 calls of four 320x180 JPEGs to a 50 ms server, 64 at a time."""
    folder = fresh(scratch / "calls")
    with serving(0.05) as server, ExitStack() as stack:
        config = labelled(scratch / "calls-footage", "droid-17", CALLS) | server.models()
        config["referee"]["repeats"] = 1
        snakemake(folder, config, "environments")
        package = folder / "results/environments/hands_visible"
        assets, environment = package / "assets/dev", offline(folder)
        stack.enter_context(installed(package, tool_environment("verifiers-0.4")))
        server.take()

        def counted(*command: object) -> Callable[[], Usage]:
            def run() -> Usage:
                forget_replies(folder)
                usage = measure(command, folder, environment)
                if (served := server.take()["calls"]) != CALLS:
                    raise SystemExit(f"{command} made {served} calls:\n{usage.output[-2000:]}")
                return usage

            return run

        verifiers = vf_eval_command(
            tool_environment("verifiers-0.4"), "0.4", "hands-visible", "ref", server.url, CALLS, "out", 64
        )
        inspect = tool_environment("inspect-ai") / "bin/python"
        usage = medians(
            {
                "ours": counted(*ASK_AGAIN),
                "aiohttp": counted(sys.executable, PROGRAMS / "bare_aiohttp.py", assets, server.url),
                "verifiers 0.4": counted(*verifiers),
                "inspect-ai": counted(inspect, PROGRAMS / "inspect_eval.py", assets, server.url),
            },
            rounds,
        )
    yield from (f"{name}: {used}" for name, used in usage.items())
    share = usage["ours"].cpu / usage["verifiers 0.4"].cpu
    yield verdict(f"{share:.3f} of verifiers' CPU, against 0.2", share <= 0.2)


def server_kept_busy(scratch: Path) -> Iterator[str]:
    """5,000 clips on a server with 64 slots and 200 ms calls, from the first call to the last."""
    folder, footage = fresh(scratch / "busy"), labelled(scratch / "busy-footage", "droid-17", BUSY_CLIPS)
    with serving(0.2) as server:
        for concurrency in (64, 96):
            forget_replies(folder)
            snakemake(folder, footage | server.models(concurrency), "referee", "--forcerun", "referee")
            served = server.take()
            yield verdict(
                f"concurrency {concurrency}: {served['calls']:,} calls used {served['used']:.1%} of the "
                f"slots' time, against 95%. 64 or more were there {served['full']:.1%} of the time",
                served["used"] >= 0.95,
            )


BENCHMARKS = {"calls": cpu_per_call, "busy": server_kept_busy}
