import errno
import os
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from referee_lab.storage import packed
from referee_lab.storage.cache import PackedStore, Store
from tests.support.studies import ROOT

WRITER = """
import sys
from pathlib import Path
from referee_lab.storage.cache import PackedStore
store = PackedStore(Path(sys.argv[1]), "s")
for n in range(int(sys.argv[2]), int(sys.argv[3])):
    store.put(str(n), b"%09d" % n * 50)
    print(n, flush=True)
"""


def payload(number):
    return b"%09d" % number * 50


def fill(cache, numbers):
    store = PackedStore(cache, "s")
    for number in numbers:
        store.put(str(number), payload(number))


def missing(cache, numbers):
    store = PackedStore(cache, "s")
    found = {number: store.get(str(number)) for number in numbers}
    assert all(entry in (None, payload(number)) for number, entry in found.items())
    return [number for number, entry in found.items() if entry is None]


def writer(cache, start, stop):
    command = [sys.executable, "-c", WRITER, cache, str(start), str(stop)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_many_entries_take_few_files_and_a_few_of_them_are_found_by_reading_little(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "_SEGMENT_BYTES", 4_000_000)
    fill(tmp_path, range(20_000))
    files = list(tmp_path.glob("v2/s/*"))
    assert len(files) == 6  # 10 MB make three segments, each with its index.
    read_before = psutil.Process().io_counters().read_chars
    assert missing(tmp_path, [*range(0, 20_000, 450), -1]) == [-1]
    assert psutil.Process().io_counters().read_chars - read_before < 100_000
    assert missing(tmp_path, range(20_001)) == [20_000]


def test_writers_at_once_and_one_that_is_killed_lose_nothing_that_they_had_stored(tmp_path):
    doomed, *others = writer(tmp_path, 10_000, 10**9), writer(tmp_path, 0, 900), writer(tmp_path, 600, 1500)
    stored = [int(doomed.stdout.readline()) for _ in range(500)]
    assert not missing(tmp_path, stored)
    doomed.kill()
    stored += map(int, doomed.stdout.read().split("\n")[:-1])
    for process in (doomed, *others):
        process.communicate()
    assert not missing(tmp_path, [*range(1500), *stored])


def test_a_full_disk_loses_only_the_entry_that_did_not_fit(tmp_path):
    store, limits = PackedStore(tmp_path, "s"), resource.getrlimit(resource.RLIMIT_FSIZE)
    store.put("0", payload(0))
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (700, limits[1]))
    try:
        with pytest.raises(OSError, match=os.strerror(errno.EFBIG)):
            store.put("1", payload(1))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    store.put("2", payload(2))
    assert missing(tmp_path, range(3)) == [1]


@settings(max_examples=30)
@given(st.sampled_from([20, 200]), st.floats(0, 1), st.binary(min_size=1, max_size=20), st.booleans())
def test_damage_costs_only_the_entries_that_it_touches(tmp_path_factory, count, place, noise, loses_index):
    fill(cache := tmp_path_factory.mktemp("cache"), range(count))
    [segment] = cache.glob("v2/s/*.records")
    with segment.open("r+b") as file:
        file.seek(int(place * segment.stat().st_size))
        file.write(noise)
    for index in cache.glob("v2/s/*.index") if loses_index else ():
        index.unlink()
    lost = missing(cache, range(count))
    assert len(lost) <= 2
    fill(cache, lost)
    assert not missing(cache, range(count))


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: data[:-5] + b"wrong", lambda _: b""])
def test_a_damaged_index_is_made_again(tmp_path, damage):
    fill(tmp_path, range(300))
    [index] = tmp_path.glob("v2/s/*.index")
    index.write_bytes(damage(sound := index.read_bytes()))
    missing(tmp_path, range(300))
    assert not missing(tmp_path, range(300))
    assert index.read_bytes() == sound


def test_the_first_entry_stands_and_format_1_is_the_oldest(tmp_path):
    Store(tmp_path, "s").put("ab", b"format 1")
    for text in (b"first", b"second"):
        store = PackedStore(tmp_path, "s")
        store.put("ab", text)
        store.put("cd", text)
    assert store.versions("ab") == [b"format 1", b"first", b"second"]
    assert store.get("cd") == b"first"


def test_a_shelf_that_is_deleted_under_a_job_fills_again(tmp_path):
    store = PackedStore(tmp_path, "s")
    store.put("0", payload(0))
    shutil.rmtree(tmp_path / "v2")
    store.put("1", payload(1))
    assert (store.get("0"), missing(tmp_path, range(2))) == (None, [0])


def test_the_sample_of_format_2_opens_whole(tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/cache-2/cache.zip", tmp_path)
    assert not missing(tmp_path, range(210))
