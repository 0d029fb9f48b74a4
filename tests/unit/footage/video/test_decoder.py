import multiprocessing
import os
import random
import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from referee_lab.errors import UserError
from referee_lab.footage.clips.selections import EveryClip, RandomSample
from referee_lab.footage.video import decoder as decoder_module
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.timeline import spread, tiles
from tests.support.sampling import catalogue_of, cutting, drawn, pictures
from tests.support.studies import shared_data
from tests.support.videos import CAMERA, number_on, numbered, shard_path, write_dataset, write_video


def shown(frames):
    return [number_on(picture) for picture in pictures(frames)]


@pytest.mark.parametrize("library", ["decord", "pyav"])
@pytest.mark.parametrize(("codec", "options"), [("libsvtav1", {"g": 2}), ("libx264", {"g": 25, "bf": 3})])
def test_frames_are_exact_in_any_order(tmp_path, library, codec, options):
    catalogue = catalogue_of(
        write_dataset(tmp_path / "d", [[37, 51, 20], [64]], codec, 15, **options), tmp_path
    )
    rng = random.Random(0)
    with Decoder(catalogue.source, library) as decoder:
        for episode, first in zip(catalogue.episodes(CAMERA), [0, 37, 88, 108], strict=True):
            wanted = [episode.length - 1, 0, 1, 2, 2, *rng.sample(range(episode.length), 12)]
            assert [number_on(frame) for frame in decoder.frames(episode, wanted)] == [
                first + i for i in wanted
            ]


@pytest.mark.parametrize("name", ["droid-17", "droid-wrist-100"])
def test_both_decoders_give_the_same_pixels_of_real_footage(tmp_path, name):
    catalogue = catalogue_of(shared_data(name), tmp_path)
    with Decoder(catalogue.source, "decord") as decord, Decoder(catalogue.source, "pyav") as pyav:
        for episode in catalogue.episodes(catalogue.camera("wrist_left"))[::4]:
            wanted = spread(range(episode.length), 4)
            assert np.array_equal(decord.frames(episode, wanted), pyav.frames(episode, wanted))


@pytest.mark.parametrize("library", ["decord", "pyav"])
def test_a_damaged_file_or_row_costs_only_its_own_episodes(tmp_path, library):
    def edit(rows):
        rows[4]["length"] = None
        rows[5]["length"] = 30
        rows[7] |= {"length": 90, f"videos/{CAMERA}/to_timestamp": 11.0}

    root = write_dataset(tmp_path / "d", [[20], [20], [20, 20], [20, 20], [20, 20]], edit=edit)
    shard_path(root, 0).unlink()
    shard_path(root, 1).write_bytes(b"not a video" * 500)
    with cutting(root, tmp_path, decoder=library, count=50) as (cutter, listing):
        assert {clip.episode for clip, _ in RandomSample().draw(cutter, listing)} == {2, 3, 6}
    reasons = {row.episode: row.reason for row in cutter.losses.rows()}
    expected = {
        0: "is missing",
        1: "cannot be decoded",
        4: "no length",
        5: "only 20 frames",
        7: "ends at frame 40",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[episode] in reason for episode, reason in reasons.items())
    assert str(tmp_path) not in str(reasons)


@pytest.mark.parametrize("library", ["decord", "pyav"])
@pytest.mark.parametrize("codec", ["libsvtav1", "libx264"])
def test_damage_inside_a_shard_never_yields_another_frame(tmp_path, library, codec):
    root = write_dataset(tmp_path / "d", [[20] * 8], codec, g=2)
    data = bytearray(shard_path(root, 0).read_bytes())
    middle = (data.index(b"mdat") + data.rindex(b"moov")) // 2
    data[middle : middle + len(data) // 8] = bytes(len(data) // 8)
    shard_path(root, 0).write_bytes(data)
    with cutting(root, tmp_path, decoder=library, timeout=5, count=8) as (cutter, listing):
        cuts = list(RandomSample().draw(cutter, listing))
    assert cutter.losses.rows()
    assert len(cuts) >= 4
    assert all(shown(frames) == [20 * clip.episode + i for i in clip.frame_indices] for clip, frames in cuts)


def doom(monkeypatch, fate, workers):
    """Send a signal to the first so many workers, as each starts."""
    start, doomed = decoder_module.start_decoder, iter(range(workers))

    def start_doomed(connection, library):
        process = start(connection, library)
        if next(doomed, None) is not None:
            os.kill(process.pid, fate)
        return process

    monkeypatch.setattr(decoder_module, "start_decoder", start_doomed)


@pytest.mark.parametrize(("fate", "reason"), [(signal.SIGSTOP, "hung"), (signal.SIGSEGV, "crashed")])
@pytest.mark.parametrize(("workers", "lost"), [(1, 0), (2, 1)])
def test_a_hang_or_crash_costs_an_episode_only_if_it_recurs(
    tmp_path, monkeypatch, fate, reason, workers, lost
):
    root = write_dataset(tmp_path / "d", [[20, 20, 20, 20]])
    doom(monkeypatch, fate, workers)
    with cutting(root, tmp_path, timeout=0.5, count=4) as (cutter, listing):
        assert len(list(RandomSample().draw(cutter, listing))) == 4 - lost
    assert [reason in row.reason for row in cutter.losses.rows()] == [True] * lost


def test_a_decoder_that_the_system_kills_stops_the_job_and_fails_no_episode(tmp_path, monkeypatch):
    root = write_dataset(tmp_path / "d", [[20, 20]])
    doom(monkeypatch, signal.SIGKILL, 2)
    with cutting(root, tmp_path) as (cutter, listing), pytest.raises(UserError, match="memory runs out"):
        list(RandomSample().draw(cutter, listing))


@pytest.mark.parametrize(("cpu_needed", "answers"), [(0.3, True), (30, False)])
def test_only_the_decoders_own_time_counts_towards_a_hang(cpu_needed, answers):
    # It gets a tenth of a core, so that 0.3 s of work take three times the timeout.
    program = (
        "import os, sys, time\n"
        "while (used := time.process_time()) < float(sys.argv[1]):\n"
        "    while time.process_time() < used + 0.02: pass\n"
        "    time.sleep(0.18 if used < 0.3 else 0)\n"
        "os.write(int(sys.argv[2]), b'!')"
    )
    ours, theirs = multiprocessing.Pipe()
    command = [sys.executable, "-S", "-c", program, str(cpu_needed), str(theirs.fileno())]
    with subprocess.Popen(command, pass_fds=[theirs.fileno()]) as worker:
        assert decoder_module.answers_in_time(ours, worker.pid, timeout=0.9) == answers
        worker.kill()


@pytest.mark.parametrize(
    ("name", "codec"), [("é 10:15.MOV", "libx264"), ("a/b.mkv", "libx264"), ("c.webm", "libvpx")]
)
def test_variable_rate_video_is_cut_by_time(tmp_path, name, codec):
    milliseconds = [*range(0, 2000, 50), *range(2000, 4000, 200)]
    write_video(tmp_path / "v" / name, [numbered(n) for n in range(50)], codec, milliseconds=milliseconds)
    with cutting(tmp_path / "v", tmp_path, keyframes=2) as (cutter, listing):
        cuts = list(EveryClip().draw(cutter, listing))
    assert [(c.episode, c.start, shown(frames)) for c, frames in cuts] == [
        (name, 0, [0, 39]),
        (name, 2, [40, 49]),
    ]


def test_a_long_video_is_routed_in_order_and_a_clip_at_a_time(tmp_path):
    write_video(tmp_path / "v/long.mp4", [numbered(n) for n in range(600)], g=10)
    with cutting(tmp_path / "v", tmp_path, keyframes=1, count=7) as (cutter, listing):
        cuts = EveryClip().draw(cutter, listing)
        first = next(cuts)
        assert sum(file.stat().st_size for file in tmp_path.glob("v2/packs/*")) == sum(first[0].sizes)
        assert [shown(frames) for _, frames in [first, *cuts]] == [[n] for n in range(10, 600, 20)]
        sampled = sorted(clip.start for clip, _ in RandomSample().draw(cutter, listing))
        assert [clip.start for clip, _ in EveryClip(7).draw(cutter, listing)] == sampled


def test_large_frames_are_scaled_and_huge_ones_refused(tmp_path):
    write_video(tmp_path / "v/large.mp4", [numbered(7, 1920, 1080)] * 2)
    write_video(tmp_path / "v/huge.mp4", [numbered(7, 8400, 16)] * 2)
    with cutting(tmp_path / "v", tmp_path, max_side=480) as (cutter, listing):
        [(_, frames)] = RandomSample().draw(cutter, listing)
    assert pictures(frames)[0].size == (480, 270)
    assert "over the limit of 8192" in cutter.losses.rows()[0].reason


@pytest.mark.parametrize(
    ("name", "camera", "readable", "missing"),
    [
        ("lerobot-others/v2.0-h264", None, 5, 0),
        ("lerobot-others/v2.1-av1-partial", "video.ego_view", 1, 3),
        ("lerobot-others/v2.1-images", None, 2, 0),
        ("lerobot-others/v3.0-tiny", None, 2, 0),
        ("droid-17", "exterior_2_left", 17, 0),
        ("droid-exterior", None, 100, 0),
    ],
)
def test_every_real_format_is_read(tmp_path, name, camera, readable, missing):
    folder = drawn(shared_data(name), tmp_path, EveryClip(1), dataset={"camera": camera}, keyframes=1)
    assert (len(folder), len(folder.summary.left_out)) == (readable, missing)


def test_an_unknown_camera_is_answered_with_the_known_ones(tmp_path):
    with pytest.raises(UserError, match=r'no camera "wrist".*observation.images.wrist_left'):
        catalogue_of(shared_data("droid-17"), tmp_path).camera("wrist")


@given(st.lists(st.floats(0.005, 3), min_size=1, max_size=200), st.floats(0.1, 5))
def test_tiles_cover_every_frame_once(durations, seconds):
    spans = tiles(np.cumsum([0, *durations]), seconds)
    assert [frame for span in spans for frame in span] == list(range(len(durations)))
