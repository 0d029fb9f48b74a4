"""Times `referee-lab audit` from a folder of video until people can answer."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.datasets import distinct_recording
from benchmarks.measuring import measure, verdict
from benchmarks.studies import EARLIER_RELEASE, earlier_release, fresh, using

_LONG_SECONDS, _SHORT_SECONDS = 600, 10
_ROUNDS = 2


def _cpu_until_the_app(videos: Path, folder: Path, *flags: str, checkout: Path | None = None) -> float:
    """Run the command in an empty folder, until the app is up, and return its processes' CPU seconds."""
    command = [sys.executable, "-m", "referee_lab", "audit", str(videos), "--question", "hands", *flags]
    with subprocess.Popen(
        [*command, "--no-browser"],
        cwd=fresh(folder),
        env=using(checkout),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        assert process.stdout
        said = ""
        for line in process.stdout:
            said += line
            if "http://127.0.0.1" in line:
                tree = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
                cpu = sum(sum(member.cpu_times()[:4]) for member in tree)
                os.killpg(process.pid, signal.SIGKILL)
                return float(cpu)
    raise SystemExit(f"the app never opened:\n{said}")


def until_the_first_clip(scratch: Path) -> Iterator[str]:
    """Ten minutes of 1080p H.264, from an empty cache, beside ffmpeg decoding every frame."""
    videos = distinct_recording(scratch, _LONG_SECONDS)
    ffmpeg = measure(["ffmpeg", "-threads", "1", "-i", videos / "long.mp4", "-f", "null", "-"], scratch)
    yield f"ffmpeg on one thread: {ffmpeg}"
    for flags, target in [((), 0.3), (("--keyframes", "4"), 1.3)]:
        cpu = _cpu_until_the_app(videos, scratch / "preparing", *flags)
        claim = f"{' '.join(flags) or 'by default'}: {cpu:.1f} CPU s, {cpu / ffmpeg.cpu:.2f} of ffmpeg's"
        yield verdict(f"{claim}, against {target}", cpu <= target * ffmpeg.cpu)


def start_up(scratch: Path) -> Iterator[str]:
    """The same command on ten seconds of video, beside the earlier release. The least of two runs each."""
    videos, earlier = distinct_recording(scratch, _SHORT_SECONDS), earlier_release(scratch)
    rounds = [
        [_cpu_until_the_app(videos, scratch / "start-up", checkout=checkout) for checkout in (None, earlier)]
        for _ in range(_ROUNDS)
    ]
    now, then = map(min, zip(*rounds, strict=True))
    yield verdict(
        f"{now:.1f} CPU s and {then:.1f} at {EARLIER_RELEASE}: {now / then:.2f}, against 0.6",
        now <= 0.6 * then,
    )


BENCHMARKS = {"preparing": until_the_first_clip, "start-up": start_up}
