"""Whole studies of 10,000 and 100,000 clips, against a server that answers at once."""

import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks.datasets import labelled
from benchmarks.measuring import Usage, measure, medians, verdict
from benchmarks.studies import EARLIER_RELEASE, earlier_release, fresh, serving, snakemake, stage_usage
from referee_lab.storage.files import read_json


@cache
def _study(scratch: Path, clips: int, checkout: Path | None = None) -> tuple[Path, Usage]:
    folder = fresh(scratch / f"study-{clips}-{checkout.name if checkout else 'now'}")
    with serving(0) as server:
        config = labelled(scratch / f"footage-{clips}", "droid-wrist-100", clips) | server.models()
        config["dataset"]["decoder"] = "pyav"  # With decord, cutting this H.264 would drown the other stages.
        return folder, snakemake(folder, config | {"candidates": ["cand"], "route": {}}, checkout=checkout)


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
    yield verdict(
        f"{large.seconds / small.seconds:.1f} times as long, against 11", large.seconds <= 11 * small.seconds
    )
    yield verdict(f"{large.peak_mb:,.0f} MB in the largest process, against 1,000", large.peak_mb <= 1000)


BENCHMARKS = {"rerun": idle_rerun, "scaling": tenfold}
