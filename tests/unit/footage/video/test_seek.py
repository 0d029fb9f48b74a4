import logging
import random
import subprocess

import av
import pytest

from referee_lab.footage.clips.selections import RandomSample
from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.failures import UnusableEpisodeError
from referee_lab.footage.video.decoder import Decoder
from referee_lab.footage.video.readers import DecordReader, PyAVReader
from tests.support.sampling import catalogue_of, drawn, pictures
from tests.support.videos import (
    CAMERA,
    cut_out,
    damage_frame,
    number_on,
    shard_path,
    write_dataset,
    write_numbered,
)

B_FRAMES = "bframes=3:b-adapt=0:scenecut=0:keyint=15"
H264 = {"x264-params": B_FRAMES}
OPEN_H264 = {"x264-params": B_FRAMES + ":open-gop=1"}
HEVC = {"x265-params": B_FRAMES}
KINDS = [
    *((suffix, "libx264", OPEN_H264) for suffix in ("mp4", "mkv", "ts", "avi", "flv")),
    *((suffix, "libx265", HEVC) for suffix in ("mov", "mkv", "m2ts")),
    ("avi", "libx264", H264),
    ("MTS", "libx264", {"x264-params": B_FRAMES + ":interlaced=1"}),
    ("mp4", "libx264", {"x264-params": "keyint=15:intra-refresh=1:scenecut=0"}),
    ("mp4", "libx264", {"x264-params": "keyint=1000:scenecut=0"}),
    ("mp4", "libx265", {"x265-params": "bframes=7:b-adapt=0:keyint=24:temporal-layers=3"}),
    ("avi", "mpeg4", {"bf": 2, "g": 9}),
    ("mxf", "mpeg2video", {"bf": 2, "g": 9}),
    ("wmv", "wmv2", {"g": 9}),
    ("webm", "libvpx-vp9", {"g": 20, "cpu-used": 8}),
]


def shown(folder):
    return [[number_on(picture) for picture in pictures(folder.frames(clip))] for clip in folder]


@pytest.mark.parametrize(("suffix", "codec", "options"), KINDS)
def test_any_container_and_codec_gives_the_frame_asked_for_in_any_order(tmp_path, suffix, codec, options):
    path = write_numbered(tmp_path / f"a.{suffix}", 100, codec, fps=25, **options)
    reader, episode, rng = PyAVReader(lambda: path.open("rb")), Episode("a", ""), random.Random(0)
    assert reader.timeline(episode).times[[0, -1]] == pytest.approx([0, 4])
    wanted = [*rng.sample(range(100), 40), *range(100), *sorted(rng.sample(range(100), 25)), 99, 0, 0]
    assert [number_on(frame) for frame in reader.frames(episode, wanted, None)] == wanted


@pytest.mark.parametrize(
    ("codec", "options", "trusted"),
    [
        ("libx264", H264, True),
        ("libx264", H264 | {"context": {"pix_fmt": "yuv420p10le"}}, True),
        ("libx265", HEVC, False),
        ("libx264", OPEN_H264, False),
    ],
)
def test_decord_is_used_only_where_its_frame_is_the_right_one(tmp_path, codec, options, trusted):
    root, notes = write_dataset(tmp_path / "d", [[40, 60]], codec, **options), []
    path, episode = shard_path(root, 0), catalogue_of(root, tmp_path).episodes(CAMERA)[1]
    reader = DecordReader(path, PyAVReader(lambda: path.open("rb")), notes.append)
    wanted = random.Random(0).sample(range(60), 30)
    assert [number_on(frame) - 40 for frame in reader.frames(episode, wanted, None)] == wanted
    assert (not notes) == trusted


@pytest.mark.parametrize("damaged", [12, 13, 15, 16])
def test_in_av1_decord_never_gives_another_frame_for_one_that_is_damaged(tmp_path, damaged):
    root = write_dataset(tmp_path / "d", [[40]], "libsvtav1", g=2)
    damage_frame(shard_path(root, 0), damaged)
    catalogue, outcomes = catalogue_of(root, tmp_path), []
    for library in ("pyav", "decord"):
        with Decoder(catalogue.source, library, timeout=5) as decoder:
            try:
                outcomes.append(
                    list(map(number_on, decoder.frames(catalogue.episodes(CAMERA)[0], [10, 13, 16, 19])))
                )
            except UnusableEpisodeError as error:
                outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_the_log_says_once_that_decord_was_replaced(tmp_path, caplog):
    catalogue = catalogue_of(write_dataset(tmp_path / "d", [[100]], "libx265", **HEVC), tmp_path)
    with Decoder(catalogue.source, "decord") as decoder, caplog.at_level(logging.WARNING):
        decoder.frames(catalogue.episodes(CAMERA)[0], range(99, 0, -7))
    [message] = caplog.messages
    assert message.endswith("in hevc video, so PyAV decodes such files.")


@pytest.mark.parametrize(("codec", "options"), [("libx264", H264), ("libx264", OPEN_H264), ("libx265", HEVC)])
def test_a_damaged_frame_costs_the_clips_that_depend_on_it_listed_by_time(tmp_path, codec, options):
    if codec == "libx265" and av.library_versions["libavcodec"] < (62,):
        pytest.skip("before FFmpeg 8, the HEVC decoder does not mark a frame whose reference is lost")
    damage_frame(write_numbered(tmp_path / "v/a.mp4", 150, codec, **options), 64)
    folder = drawn(tmp_path / "v", tmp_path, seconds=1)
    [loss] = folder.summary.left_out
    assert (loss.episode, loss.start, loss.end, loss.seconds) == ("a.mp4", 6, 8, 2)
    assert shown(folder) == [[n, n + 3, n + 6, n + 9] for n in range(0, 150, 10) if n not in (60, 70)]
    assert len(drawn(tmp_path / "v", tmp_path, RandomSample(), seconds=1, count=99)) == 13


def test_the_lost_end_of_a_file_that_was_cut_short_is_listed(tmp_path):
    path = write_numbered(tmp_path / "v/a.mp4", 200, g=10, bf=0, muxer={"movflags": "faststart"})
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    folder = drawn(tmp_path / "v", tmp_path)
    [loss] = folder.summary.left_out
    assert loss.end == 20
    assert 0 < loss.start == 2 * len(folder)


def test_joined_recordings_whose_clock_starts_again_are_left_out(tmp_path):
    whole = write_numbered(tmp_path / "v/a.ts", 60)
    (tmp_path / "v/twice.ts").write_bytes(whole.read_bytes() * 2)
    [loss] = drawn(tmp_path / "v", tmp_path).summary.left_out
    assert loss.episode == "twice.ts"
    assert "clock starts again" in loss.reason


@pytest.mark.parametrize(("codec", "options"), [("libx264", H264), ("libx264", OPEN_H264), ("libx265", HEVC)])
@pytest.mark.parametrize("kept", [[(0, 25), (53, 80)], [(4, 20), (23, 40), (61, 70)]])
def test_a_video_edited_without_encoding_gives_the_frames_that_were_kept(tmp_path, codec, options, kept):
    cut_out(path := write_numbered(tmp_path / "a.mov", 80, codec, **options), kept)
    playing = [number for first, stop in kept for number in range(first, stop)]
    reader, episode = PyAVReader(lambda: path.open("rb")), Episode("a", "")
    assert reader.timeline(episode).times[-1] == pytest.approx(len(playing) / 10)
    wanted = [*range(len(playing)), *random.Random(0).sample(range(len(playing)), 20)]
    assert [number_on(frame) for frame in reader.frames(episode, wanted, None)] == [
        playing[n] for n in wanted
    ]


@pytest.mark.parametrize(("suffix", "codec", "options"), KINDS)
def test_a_sync_frame_is_the_frame_that_its_index_says(tmp_path, suffix, codec, options):
    write_numbered(tmp_path / f"v/a.{suffix}", 100, codec, fps=25, **options)
    folder = drawn(tmp_path / "v", tmp_path, seconds=1, sync_frames=True)
    assert shown(folder) == [clip.frame_indices for clip in folder]
    assert [clip.frame_indices[0] // 25 for clip in folder] == [0, 1, 2, 3]


@pytest.mark.parametrize("layout", ["plain", "shard"])
def test_a_clip_takes_a_sync_frame_near_its_middle_or_else_its_middle(tmp_path, layout):
    """Sync frames are 0, 15, 30 and so on, and the clips have 16 frames. Two from the middle is near."""
    if layout == "plain":
        write_numbered(tmp_path / "v/a.mp4", 176, **H264)
    else:
        write_dataset(tmp_path / "v", [[32, 144]], **H264)
    assert shown(drawn(tmp_path / "v", tmp_path, seconds=1.6, sync_frames=True)) == [
        [8], [24], [40], [56], [72], [90], [105], [120], [135], [150], [168],
    ]  # fmt: skip


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_times_are_a_players_where_the_sound_starts_first(tmp_path, suffix):
    picture = write_numbered(tmp_path / "picture.mp4", 40, bf=0)
    (tmp_path / "v").mkdir()
    inputs = ["-f", "lavfi", "-i", "sine=d=5", "-itsoffset", "0.7", "-i", picture]
    subprocess.run(["ffmpeg", "-v", "error", *inputs, "-c:v", "copy", tmp_path / f"v/a.{suffix}"], check=True)
    folder = drawn(tmp_path / "v", tmp_path, keyframes=2)
    assert [clip.start for clip in folder] == pytest.approx([0.7, 2.7], abs=0.03)
    assert shown(folder) == [[0, 19], [20, 39]]
