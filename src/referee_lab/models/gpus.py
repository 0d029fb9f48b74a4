"""This machine's GPUs: what they are, and whose turn it is."""

import fcntl
import logging
import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import psutil

from referee_lab.storage.files import digest

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gpu:
    """One GPU. `memory` is in bytes, and `unified` says that it is the machine's own."""

    device: str
    """As CUDA_VISIBLE_DEVICES names it."""
    name: str
    memory: int
    unified: bool


def _query(fields: str) -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True, check=False)
    return listing.stdout.splitlines() if listing.returncode == 0 else []


def visible_gpus() -> list[Gpu]:
    """List the GPUs that nvidia-smi reports and CUDA_VISIBLE_DEVICES allows."""
    found: dict[str, Gpu] = {}
    for line in _query("index,uuid,name,memory.total"):
        if len(cells := [cell.strip() for cell in line.split(",")]) != 4:
            continue
        index, uuid, name, megabytes = cells
        # A GB10 has no memory of its own, and reports "[N/A]".
        unified = not megabytes.isdigit()
        memory = psutil.virtual_memory().total if unified else int(megabytes) * 2**20
        found[index] = found[uuid] = Gpu(index, name, memory, unified)
    gpus = list(dict.fromkeys(found.values()))
    if (allowed := os.environ.get("CUDA_VISIBLE_DEVICES")) is None or not gpus:
        return gpus
    # A MIG slice is named by an id that the listing lacks.
    devices = [
        device for device in allowed.split(",") if device in found or device.startswith(("MIG", "GPU"))
    ]
    return [found.get(d) or Gpu(d, gpus[0].name, gpus[0].memory, gpus[0].unified) for d in devices]


def free_memory() -> dict[str, int]:
    """Return the free bytes of each GPU that tells them, by its `device`."""
    rows = (re.fullmatch(r"(\d+), *(\d+)", line.strip()) for line in _query("index,memory.free"))
    return {row[1]: int(row[2]) * 2**20 for row in rows if row}


def is_leased(gpu: Gpu) -> bool:
    """Tell whether another job of this user holds the GPU."""
    with ExitStack() as stack:
        return _try_lock(gpu, stack) is None


@contextmanager
def lease(count: int, among: Sequence[Gpu] = ()) -> Iterator[tuple[list[Gpu], list[int]]]:
    """Wait for GPUs that no other job of this user holds. A lease lasts while its descriptors are open."""
    gpus = (among or visible_gpus()) if count else []
    waiting = False
    while True:
        with ExitStack() as stack:
            held: dict[Gpu, int] = {}
            for gpu in gpus:
                if len(held) < count and (descriptor := _try_lock(gpu, stack)) is not None:
                    held[gpu] = descriptor
            if len(held) >= min(count, len(gpus)):
                yield list(held), list(held.values())
                return
        if not waiting:
            log.info("Waiting for a GPU that another job holds.")
        waiting = True
        time.sleep(1)


def _try_lock(gpu: Gpu, stack: ExitStack) -> int | None:
    """Lock a GPU's file and return the descriptor. It is a bare flock, so that a server can inherit it."""
    # Slurm numbers each job's own GPUs from 0, and keeps jobs apart itself.
    name = digest(os.getuid(), os.environ.get("SLURM_JOB_ID"), gpu.device)[:16]
    file = (Path(tempfile.gettempdir()) / f"referee-lab-gpu-{name}.lock").open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return stack.enter_context(file).fileno()


def gpu_version(field: str) -> float | None:
    """Return the lowest `driver_version` or `compute_cap` among the GPUs, if nvidia-smi tells it."""
    found = (re.match(r"\d+\.\d+", line) for line in _query(field))
    return min((float(version[0]) for version in found if version), default=None)


def fastest_dtype(device: str) -> str:
    """Return bfloat16 where the hardware computes in it, and otherwise float32, which beats emulating it."""
    if device == "cuda":
        return "bfloat16" if (gpu_version("compute_cap") or 8) >= 8 else "float32"
    return "bfloat16" if cpu_has("bf16", "avx512_bf16", "amx_bf16") else "float32"


def cpu_has(*words: str) -> bool:
    """Tell whether Linux describes the processor by any of these words: a vendor or an instruction set."""
    info = Path("/proc/cpuinfo")
    return info.exists() and not set(words).isdisjoint(info.read_text().split())


class Hardware(TypedDict):
    """A machine, as the results describe it."""

    system: str
    cpus: int | None
    memory_gib: int
    gpus: list[str]


def hardware() -> Hardware:
    """Describe this machine."""
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpus": os.cpu_count(),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
        "gpus": [gpu.name for gpu in visible_gpus()],
    }
