"""The cache's shelves alone, at the size of a large study."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.measuring import verdict
from benchmarks.studies import fresh
from referee_lab.footage.clips.packs import PackWriter
from referee_lab.storage.cache import PackedStore

_CLIPS, _JOBS, _SMALL_STUDY = 100_000, 32, 45
_REPEATS, _REPLY_BYTES, _CUT_BYTES = 2, 900, 800
_KEYFRAMES, _KEYFRAME_BYTES = 4, 2000


def files_and_reads(scratch: Path) -> Iterator[str]:
    """Made-up cuts, small keyframes and replies of 100,000 clips, as 32 jobs of each kind store them."""
    cache, began = fresh(scratch / "cache"), time.process_time()
    cut, reply, frames = (
        os.urandom(_CUT_BYTES),
        os.urandom(_REPLY_BYTES),
        [bytes(_KEYFRAME_BYTES)] * _KEYFRAMES,
    )
    for job in range(_JOBS):
        cuts, replies = PackedStore(cache, "cuts"), PackedStore(cache, "replies")
        packs = PackWriter(PackedStore(cache, "packs").folder)
        for clip in range(job, _CLIPS, _JOBS):
            packs.append(frames)
            cuts.put(str(clip), cut)
            for repeat in range(_REPEATS):
                replies.put(f"{clip} {repeat}", reply)
    del cuts, replies  # A job indexes its files as it ends.
    files = [file for file in cache.rglob("*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    yield f"writing {size / 1e6:,.0f} MB: {time.process_time() - began:.1f} CPU s"
    yield verdict(f"{len(files)} files, against {_CLIPS // 100:,}", len(files) <= _CLIPS // 100)
    for clips in (_SMALL_STUDY, _CLIPS):
        began, read = time.process_time(), psutil.Process().io_counters().read_chars
        replies = PackedStore(cache, "replies")
        found = sum(bool(replies.get(f"{clip} {n}")) for clip in range(clips) for n in range(_REPEATS))
        read = psutil.Process().io_counters().read_chars - read
        yield f"finding {found:,} replies: {time.process_time() - began:.2f} CPU s, {read / 1e6:.2f} MB read"


BENCHMARKS = {"cache": files_and_reads}
