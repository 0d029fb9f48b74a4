"""What it costs to plan over, fetch and decode footage of DROID's size."""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import CAMERA, droid_sized, one_camera, recording, sample_episodes
from benchmarks.measuring import PROGRAMS, measure, verdict
from benchmarks.studies import fresh, serving, snakemake
from referee_lab.footage.video.timeline import spread
from referee_lab.storage.files import digest, read_jsonl, write_json
from tests.support.hub_server import HubServer
from tests.support.studies import tool_environment

_CLIPS_DECODED = 500
_RECORDING_SECONDS = 60


def bytes_fetched(scratch: Path) -> Iterator[str]:
    """45 constructed clips by byte ranges, through the real Hub client from a loopback server."""
    root, folder = droid_sized(scratch), fresh(scratch / "ranges")
    with HubServer({"sample/repeated": root}) as hub, serving(0) as server:
        # The shards are one file, and with one ETag the cache would fetch their index only once.
        hub.etag = lambda file: digest(str(file))
        config = {"dataset": {"source": "sample/repeated", "shards": "all"}} | server.models()
        environment = hub.environment | {"HF_HOME": str(folder / "hub")}
        usage = snakemake(folder, config, "keyframes", environment=environment)
    shards = {clip["source_file"] for clip in read_jsonl(folder / ".results.work/footage/study/clips.jsonl")}
    whole, fetched = sum((root / name).stat().st_size for name in shards), sum(hub.sent.values())
    tables = sum(size for name, size in hub.sent.items() if name.startswith("meta/"))
    yield f"ours: {fetched / 1e6:.0f} MB, {tables / 1e6:.0f} MB of it tables, in {len(hub.requests)} requests"
    yield f"the run: {usage}"
    yield f"the {len(shards)} shards that hold the clips: {whole / 1e6:,.0f} MB"
    yield verdict(f"{fetched / whole:.4f} of the shards, against 0.01", fetched <= whole / 100)


def cpu_per_keyframe(scratch: Path) -> Iterator[str]:
    """2,000 AV1 keyframes of 320x180, four to a 2 s clip, without the time to import."""
    folder, rng, wanted = fresh(scratch / "keyframes"), random.Random(0), []
    for episode in rng.choices(sample_episodes("droid-17", scratch), k=_CLIPS_DECODED):
        first = rng.randrange((episode.length or 0) - 10)
        wanted.append([episode.episode, spread(range(first, first + 10), 4)])
    write_json(folder / "wanted.json", wanted)
    lerobot, results = tool_environment("lerobot") / "bin/python", {}
    for name, python in [("auto", sys.executable), ("decord", sys.executable), ("lerobot", lerobot)]:
        command = [python, PROGRAMS / "decode.py", name, one_camera(scratch), CAMERA, "wanted.json"]
        results[name] = json.loads(measure(command, folder).output.splitlines()[-1])
        milliseconds = 1000 * results[name]["cpu"] / (4 * _CLIPS_DECODED)
        yield f"{results[name]['name']}: {milliseconds:.2f} CPU ms a keyframe"
    yield verdict(
        "all three give the same pixels", len({result["pixels"] for result in results.values()}) == 1
    )
    for name, target in [("auto", 0.5), ("decord", 1.5)]:
        share = results[name]["cpu"] / results["lerobot"]["cpu"]
        yield verdict(f"{name}: {share:.2f} of LeRobotDataset's CPU, against {target}", share <= target)


def long_recordings(scratch: Path) -> Iterator[str]:
    """Every 2 s clip of a minute of 1080p, from start-up to stored JPEGs, beside ffmpeg decoding it all."""
    for codec in ("libx264", "libx265"):
        root = recording(scratch, codec, _RECORDING_SECONDS)
        ffmpeg = measure(["ffmpeg", "-threads", "1", "-i", root / "long.mp4", "-f", "null", "-"], scratch)
        yield f"{codec}, ffmpeg on one thread: {ffmpeg}"
        for keyframes, target in [(1, 0.5), (4, 1)]:
            folder = fresh(scratch / "recordings")
            ours = measure([sys.executable, PROGRAMS / "cut.py", root, keyframes], folder)
            stored = {file.stat().st_ino: file.stat().st_size for file in folder.rglob("*") if file.is_file()}
            yield f"{codec}, keyframes: {keyframes}: {ours}, {sum(stored.values()) / 1e6:.1f} MB on disk"
            share = ours.cpu / ffmpeg.cpu
            yield verdict(f"{share:.2f} of ffmpeg's CPU, against {target}", share <= target)


def planning_memory(scratch: Path) -> Iterator[str]:
    """Listing 95,658 episodes of 311 columns, and drawing 45 clips from them."""
    root, folder = droid_sized(scratch), fresh(scratch / "planning")
    with serving(0) as server:
        ours = snakemake(folder, {"dataset": {"source": str(root)}} | server.models(), "keyframes")
    tables = root / "meta/episodes"
    pandas = measure(
        [sys.executable, "-c", "import pandas, sys; pandas.read_parquet(sys.argv[1])", tables], folder
    )
    yield f"the table: {sum(file.stat().st_size for file in tables.rglob('*.parquet')) / 1e6:.0f} MB on disk"
    yield f"ours, through the keyframes: {ours}"
    yield f"pandas, reading the table: {pandas}"
    yield verdict(f"{ours.peak_mb:.0f} MB in the largest process, against 500", ours.peak_mb < 500)


BENCHMARKS = {
    "ranges": bytes_fetched,
    "keyframes": cpu_per_keyframe,
    "recordings": long_recordings,
    "planning": planning_memory,
}
