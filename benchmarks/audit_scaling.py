"""Whole audits of 10,000 and 100,000 clips, against a server that answers at once, and a large report."""

import io
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import Usage, verdict
from benchmarks.studies import fresh, serving, snakemake, stage_usage
from referee_lab.audit.session import AuditSession
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.report.audit.evidence import PLOT_BYTES, VIDEO_BYTES
from referee_lab.report.audit.page import publish_audit
from tests.support.audits import Day
from tests.support.studies import shared_data

_CHECKS = [{"name": f"check-{n}", "text": f"Is thing {n} in view?", "passing": "yes"} for n in range(3)]
_FPS, _CLIPS_PER_EPISODE = 10, 100


def _distinct_frames(root: Path, frames: int) -> Path:
    """Write a folder of videos from droid-wrist-100, looped, with fresh noise so that no frame repeats."""
    if not root.exists():
        source = min(shared_data("droid-wrist-100").rglob("*.mp4"))
        picture = ["-vf", f"setpts=N/{_FPS}/TB,noise=alls=12:allf=t", "-r", _FPS, "-frames:v", frames]
        encoder = ["-c:v", "libx264", "-preset", "ultrafast", "-g", _FPS]
        episodes = ["-f", "segment", "-segment_time", _CLIPS_PER_EPISODE / _FPS, "-reset_timestamps", 1]
        command = ["ffmpeg", "-v", "error", "-stream_loop", -1, "-i", source, *picture, *encoder, *episodes]
        subprocess.run([*map(str, command), str(fresh(root) / "%04d.mp4")], check=True)
    return root


def _audit(scratch: Path, clips: int) -> tuple[Path, Usage]:
    folder, videos = fresh(scratch / f"audit-{clips}"), _distinct_frames(scratch / f"distinct-{clips}", clips)
    with serving(0) as server:
        config = {
            "dataset": {"source": str(videos)},
            "clips": {"seconds": 1 / _FPS, "keyframes": 1},
            "audit": {"judge": {"model": "cand"}, "checks": _CHECKS},
        }
        usage = snakemake(folder, config | server.models(), "audit")
    cut = ClipFolder(folder / ".results.work/footage/audit-main-clip")
    if (distinct := len({clip.sha256[0] for clip in cut})) != clips:
        raise SystemExit(f"{videos} gave {distinct:,} distinct frames, and not {clips:,}.")
    return folder, usage


def audit_tenfold(scratch: Path) -> Iterator[str]:
    """The `audit` target with three checks and a model as judge, from an empty cache: one 88x50 keyframe."""
    (small_folder, small), (large_folder, large) = _audit(scratch, 10_000), _audit(scratch, 100_000)
    yield from stage_usage(small_folder, large_folder)
    yield f"10,000 clips: {small}"
    yield f"100,000 clips: {large}"
    page = (large_folder / "audits/main/report.html").stat().st_size / 1e6
    for name, ratio in (("time", large.seconds / small.seconds), ("CPU", large.cpu / small.cpu)):
        yield verdict(f"{ratio:.1f} times the {name}, against 11", ratio <= 11)
    yield verdict(f"{large.peak_mb:,.0f} MB in the largest process, against 1,000", large.peak_mb <= 1000)
    yield verdict(f"a report of {page:.1f} MB, against 20", page <= 20)


def report_size(scratch: Path) -> Iterator[str]:
    """The report of 10,000 episodes that all fail four checks, with small frames of noise."""
    noise = np.random.default_rng(0).integers(256, size=(90, 160, 3), dtype=np.uint8)
    Image.fromarray(noise).save(picture := io.BytesIO(), "JPEG")
    day = Day(fresh(scratch / "report-size"), episodes=10_000, length=4, frame=lambda *_: picture.getvalue())
    day.measured = lambda check, clip: clip.start % 2
    with AuditSession(day.given("people", checks=["dark", "blank", "frozen", "blurred"])) as session:
        started = time.process_time()
        publish_audit(session)
    size = session.folder.report.stat().st_size / 1e6
    yield f"{size:.1f} MB, written with the tables in {time.process_time() - started:.0f} CPU s"
    yield f"embedded videos and plots add at most {(VIDEO_BYTES + PLOT_BYTES) / 1e6:.0f} MB"


BENCHMARKS = {"audit-scaling": audit_tenfold, "report-size": report_size}
