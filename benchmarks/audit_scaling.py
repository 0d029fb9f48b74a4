"""Whole audits of 10,000 and 100,000 clips, against a server that answers at once."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import unlabelled
from benchmarks.measuring import Usage, verdict
from benchmarks.studies import fresh, serving, snakemake, stage_usage

_CHECKS = [{"name": f"check-{number}", "text": f"Is thing {number} in view?"} for number in range(3)]


def _audit(scratch: Path, clips: int) -> tuple[Path, Usage]:
    folder = fresh(scratch / f"audit-{clips}")
    with serving(0) as server:
        config = unlabelled(scratch / f"pool-{clips}", "droid-wrist-100", clips) | server.models()
        config["audit"] = {"judge": {"model": "cand"}, "checks": _CHECKS}
        return folder, snakemake(folder, config, "audit")


def audit_tenfold(scratch: Path) -> Iterator[str]:
    """The `audit` target with three checks and a model as judge, from an empty cache: one 88x50 keyframe."""
    (small_folder, small), (large_folder, large) = _audit(scratch, 10_000), _audit(scratch, 100_000)
    yield from stage_usage(small_folder, large_folder)
    yield f"10,000 clips: {small}"
    yield f"100,000 clips: {large}"
    ratio, page = (
        large.seconds / small.seconds,
        (large_folder / "audits/main/report.html").stat().st_size / 1e6,
    )
    yield verdict(f"{ratio:.1f} times as long, against 11", ratio <= 11)
    yield verdict(f"{large.peak_mb:,.0f} MB in the largest process, against 1,000", large.peak_mb <= 1000)
    yield verdict(f"a report of {page:.1f} MB, against 20", page <= 20)
