"""Whole studies of 10,000 and 100,000 clips, against a server that answers at once."""

import itertools
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import psutil

from benchmarks.datasets import labelled
from benchmarks.measuring import Usage, measure, medians, verdict
from benchmarks.studies import (
    EARLIER_RELEASE,
    Server,
    earlier_release,
    fresh,
    serving,
    snakemake,
    stage_usage,
)
from referee_lab.models.cache import ReplyCache, sample
from referee_lab.questions.runs import read_exchanges
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import workflow_root
from tests.support.slurm import WITHOUT_ACCOUNTING, cluster


def _config(scratch: Path, clips: int, server: Server) -> dict[str, Any]:
    config = labelled(scratch / f"footage-{clips}", "droid-wrist-100", clips) | server.models()
    config["dataset"]["decoder"] = "pyav"  # With decord, cutting this H.264 would drown the other stages.
    return config | {"candidates": ["cand"], "route": {}}


@cache
def _study(scratch: Path, clips: int, checkout: Path | None = None) -> tuple[Path, Usage]:
    folder = fresh(scratch / f"study-{clips}-{checkout.name if checkout else 'now'}")
    with serving(0) as server:
        return folder, snakemake(folder, _config(scratch, clips, server), checkout=checkout)


def idle_rerun(scratch: Path) -> Iterator[str]:
    """A study of 10,000 clips, and then a rerun with nothing to do, beside the earlier release."""
    earlier, empty = earlier_release(scratch), fresh(scratch / "empty")
    (folder, now), (earlier_folder, then) = _study(scratch, 10_000), _study(scratch, 10_000, earlier)
    yield verdict(f"the study: {now}. At {EARLIER_RELEASE}: {then}", now.seconds <= then.seconds)
    (empty / "Snakefile").write_text("rule all:\n    input: 'Snakefile'\n")
    usage = medians(
        {
            "ours": lambda: snakemake(folder, read_json(folder / "study.json")),
            EARLIER_RELEASE: lambda: snakemake(
                earlier_folder, read_json(earlier_folder / "study.json"), checkout=earlier
            ),
            "an empty Snakefile": lambda: measure(
                [sys.executable, "-m", "snakemake", "--cores", "all"], empty
            ),
        },
        rounds=5,
    )
    if "Nothing to be done" not in usage["ours"].output:
        raise SystemExit(f"the rerun had work to do:\n{usage['ours'].output}")
    yield from (f"{name}: {used}" for name, used in usage.items())
    ratio = usage["ours"].seconds / usage["an empty Snakefile"].seconds
    yield verdict(f"{ratio:.2f} times as long, against 2", ratio <= 2)
    ratio = usage["ours"].seconds / usage[EARLIER_RELEASE].seconds
    yield verdict(f"{ratio:.2f} times as long as at {EARLIER_RELEASE}, against 1", ratio <= 1)


def tenfold(scratch: Path) -> Iterator[str]:
    """Every stage through the seal, from an empty cache: four 88x50 keyframes and four replies a clip."""
    (small_folder, small), (large_folder, large) = _study(scratch, 10_000), _study(scratch, 100_000)
    yield from stage_usage(small_folder, large_folder)
    yield f"10,000 clips: {small}"
    yield f"100,000 clips: {large}"
    yield verdict(f"{large.cpu / small.cpu:.1f} times the CPU, against 11", large.cpu <= 11 * small.cpu)
    yield verdict(f"{large.peak_mb:,.0f} MB in the largest process, against 1,000", large.peak_mb <= 1000)
    files = [file for file in (large_folder / ".cache").rglob("*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    yield verdict(f"{len(files)} files in a cache of {size / 1e6:,.0f} MB, against 1,000", len(files) <= 1000)
    yield _small_study_in(large_folder)


def _small_study_in(folder: Path) -> str:
    """Look up 45 clips' replies in a large study's cache, and say how much of it that reads."""
    asked = folder / "results/asked/hands_visible/ref.json"
    calls = list(itertools.islice(read_exchanges(folder / "results/runs/hands_visible/ref.jsonl"), 90))
    identity, before = read_json(asked)["identity"], psutil.Process().io_counters().read_chars
    replies = ReplyCache(folder / ".cache/referee-lab", identity)
    found = [replies.get(call.request, sample(call.request, call.temperature, call.repeat)) for call in calls]
    read = psutil.Process().io_counters().read_chars - before
    return f"{sum(map(bool, found))} replies of 45 clips were found in it by reading {read / 1e3:,.0f} kB"


def through_slurm(scratch: Path) -> Iterator[str]:
    """The study of 10,000 clips through the Slurm profile, on a cluster of one node, beside a local run."""
    (local, _), folder = _study(scratch, 10_000), fresh(scratch / "study-slurm")
    with serving(0) as server, cluster() as environment:
        flags = ["--workflow-profile", str(workflow_root() / "workflow/profiles/slurm"), *WITHOUT_ACCOUNTING]
        usage = snakemake(folder, _config(scratch, 10_000, server), *flags, environment=environment)
    yield f"{usage.output.count('has been submitted')} jobs in {usage.seconds:.0f} s"
    ids = {read_json(study / "results/study.json")["content_id"] for study in (local, folder)}
    yield verdict("it has the local run's content id", len(ids) == 1)


BENCHMARKS = {"rerun": idle_rerun, "scaling": tenfold, "slurm": through_slurm}
