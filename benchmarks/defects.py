"""Counts the planted defects that the measured checks find, and the sound episodes that they fail."""

import resource
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks import measuring
from benchmarks.measuring import verdict
from benchmarks.planting import DEFECTS, RIG_DEFECTS, Sample, planted, planted_rig
from benchmarks.studies import fresh
from referee_lab import load_audit
from referee_lab.config import Dataset
from referee_lab.config.checks import MEASUREMENTS
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.quality.measure import measure
from tests.support.sampling import drawn

# The two share no episode: droid-wrist-100 begins with droid-17's last six.
TUNING = [
    Sample("droid-exterior", None, slice(50, 100), "libx264"),
    Sample("droid-wrist-100", None, slice(50, 100), "libx264"),
    Sample("egohands-400", None, slice(2, 4), "libx264"),
]
HELD_OUT = [
    Sample("droid-17", "wrist_left", slice(17), "libsvtav1"),
    Sample("droid-17", "exterior_1_left", slice(17), "libsvtav1"),
    Sample("droid-17", "exterior_2_left", slice(17), "libx264"),
    Sample("droid-exterior", None, slice(50), "libx264"),
    Sample("droid-wrist-100", None, slice(6, 50), "libx264"),
    Sample("egohands-400", None, slice(2), "libx264"),
]


def _cpu() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _flags(
    root: Path, scratch: Path, cpu: Counter[str], camera: str | None = None, **options: Any
) -> tuple[ClipFolder, dict[str, NDArray[np.bool_]]]:
    """Cut and measure with the defaults and an empty cache, and add the CPU time of each to `cpu`."""
    folder, began = fresh(scratch / "defects"), _cpu()
    clips = drawn(root, folder, dataset={"camera": camera}, **options)
    cut = _cpu()
    values = measure(DEFECTS, clips, Dataset(source=str(root)), folder / ".cache")
    cpu.update({"cutting": cut - began, "measuring": _cpu() - cut})
    return clips, {name: values[name] < MEASUREMENTS[name].threshold for name in DEFECTS}


def _report(samples: Sequence[Sample], scratch: Path) -> Iterator[str]:
    found, planted_count, cpu = Counter[str](), Counter[str](), Counter[str]()
    failing: dict[tuple[str, object], set[str]] = {}
    for sample in samples:
        root, truth = planted(sample, scratch)
        clips, flags = _flags(root, scratch, Counter())
        for place, clip in enumerate(clips):
            defect, first = truth[str(clip.episode)]
            if clip.first_frame == first:
                planted_count[defect] += 1
                found[defect] += int(flags[defect][place])

        catalogue, own_cpu = sample.catalogue(scratch), Counter[str]()
        others = {*catalogue.episodes(catalogue.camera(sample.camera))} - {*sample.listed(scratch)}
        without = {"without": tuple(str(episode.episode) for episode in others)}
        clips, flags = _flags(catalogue.source.root or root, scratch, own_cpu, sample.camera, footage=without)
        for place, clip in enumerate(clips):
            names = failing.setdefault((sample.dataset, clip.episode), set())
            names.update(name for name in DEFECTS if flags[name][place])
        cpu.update(own_cpu)
        yield f"{sample}: measuring takes {own_cpu['measuring'] / own_cpu['cutting']:.2f} of cutting's CPU"
    yield "found: " + ", ".join(f"{name} {found[name]} of {planted_count[name]}" for name in DEFECTS)
    yield verdict(
        f"{found.total() / planted_count.total():.1%} of planted clips found, against 90%",
        found.total() >= 0.9 * planted_count.total(),
    )
    failed = {episode: sorted(names) for episode, names in failing.items() if names}
    yield f"untouched episodes that fail, by any camera: {failed}"
    yield verdict(f"{len(failed)} of {len(failing)} fail, against 3%", len(failed) <= 0.03 * len(failing))
    share = cpu["measuring"] / cpu["cutting"]
    yield verdict(f"the checks add {share:.2f} to the CPU of cutting, against 0.2", share <= 0.2)


def planted_defects(scratch: Path) -> Iterator[str]:
    """Dark, frozen, blurred and blown-out clips planted in real footage on which no threshold was set."""
    return _report(HELD_OUT, scratch)


def planted_defects_in_tuning(scratch: Path) -> Iterator[str]:
    """The same on the footage on which the thresholds were set. Change them by this one alone."""
    return _report(TUNING, scratch)


def whole_rig(scratch: Path) -> Iterator[str]:
    """droid-17 with six defects planted in its three cameras, from one command to a trimmed export."""
    folder, flags = fresh(scratch / "rig"), ["--export", "clean", "--trim"]
    usage = measuring.measure(
        [sys.executable, "-m", "referee_lab", "audit", planted_rig(scratch), *flags], folder
    )
    yield from usage.output.splitlines()
    yield str(usage)
    stretches = load_audit(folder / "audits/main").stretches
    found = {(int(row.episode), row.camera.rpartition(".")[2], row.check) for row in stretches.itertuples()}
    wanted = {(defect.episode, defect.camera, defect.defect) for defect in RIG_DEFECTS}
    yield f"also found in pictures: {sorted(row for row in found - wanted if row[2] in DEFECTS)}"
    yield verdict(f"{len(wanted & found)} of the {len(wanted)} planted defects are found", wanted <= found)


BENCHMARKS = {"defects": planted_defects, "defects-tuning": planted_defects_in_tuning, "rig": whole_rig}
