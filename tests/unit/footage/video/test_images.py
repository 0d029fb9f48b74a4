import io
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from referee_lab.footage.datasets.episodes import Episode
from referee_lab.footage.video.images import still_picture
from referee_lab.footage.video.readers import PyAVReader
from tests.support.videos import set_display_matrix, write_video

TURN = Image.Transpose
# Two rows of three flat colours, so that each way of turning it gives another picture.
COLOURS = np.uint8(
    [[[170, 40, 40], [40, 150, 40], [40, 40, 170]], [[20, 20, 20], [120] * 3, [170, 130, 100]]]
)
CHART = COLOURS.repeat(32, 0).repeat(32, 1)


def first_picture(path):
    return next(PyAVReader(lambda: path.open("rb")).frames(Episode("a", ""), [0], None)).astype(float)


@pytest.mark.parametrize(
    ("matrix", "turn"),
    [
        ((0, 1, -1, 0), TURN.ROTATE_270),
        ((-1, 0, 0, -1), TURN.ROTATE_180),
        ((0, -1, 1, 0), TURN.ROTATE_90),
        ((-1, 0, 0, 1), TURN.FLIP_LEFT_RIGHT),
        ((1, 0, 0, -1), TURN.FLIP_TOP_BOTTOM),
        ((0, 1, 1, 0), TURN.TRANSPOSE),
        ((0, -1, -1, 0), TURN.TRANSVERSE),
    ],
)
def test_a_display_matrix_turns_and_mirrors_the_picture(tmp_path, matrix, turn):
    """A phone held upright writes the first matrix, which players apply as a clockwise quarter turn."""
    set_display_matrix(path := write_video(tmp_path / "a.mp4", [CHART]), *matrix)
    assert np.abs(first_picture(path) - np.asarray(Image.fromarray(CHART).transpose(turn))).mean() < 3


@pytest.mark.parametrize(("ratio", "width"), [("2", 192), ("2/3", 64), ("1281/1280", 96)])
def test_pixels_that_are_not_square_are_stretched(tmp_path, ratio, width):
    path = write_video(tmp_path / "a.mkv", [CHART], context={"sample_aspect_ratio": Fraction(ratio)})
    assert first_picture(path).shape == (64, width, 3)


@pytest.mark.parametrize(
    ("matrix", "levels", "pixels"),
    [
        ("bt709", "tv", "yuv420p"),
        ("bt709", "pc", "yuv420p"),
        ("bt709", "tv", "yuv420p10le"),
        ("smpte170m", "tv", "yuv420p"),
        ("smpte170m", "pc", "yuvj420p"),
        ("smpte240m", "tv", "yuv444p"),
    ],
)
def test_a_videos_colour_matrix_and_range_are_heeded(tmp_path, matrix, levels, pixels):
    Image.fromarray(CHART).save(tmp_path / "chart.png")
    scale = f"scale=out_color_matrix={matrix}:out_range={levels},format={pixels}"
    tags = ["-colorspace", matrix, "-color_range", levels, "-crf", "4"]
    subprocess.run(
        ["ffmpeg", "-v", "error", "-i", "chart.png", "-vf", scale, *tags, "a.mp4"], cwd=tmp_path, check=True
    )
    assert np.abs(first_picture(tmp_path / "a.mp4")[16::32, 16::32] - COLOURS).max() <= 4


def test_video_that_is_coded_as_rgb_keeps_its_colours(tmp_path):
    path = write_video(tmp_path / "a.mkv", [CHART], "libx264rgb", context={"pix_fmt": "rgb24"}, crf=0)
    assert np.array_equal(first_picture(path), CHART)


def as_pq(nits):
    power = (nits / 10_000) ** (2610 / 16384)
    return ((3424 / 4096 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def as_hlg(nits):
    luminance = (nits @ [0.2627, 0.678, 0.0593] / 1000)[..., None]
    scene = nits / 1000 * luminance ** (1 / 1.2 - 1)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize(("transfer", "encode"), [(16, as_pq), (18, as_hlg)])
def test_hdr_video_of_a_colour_chart_shows_the_charts_colours(tmp_path, transfer, encode):
    """The chart is put into HDR as BT.2408 says, with white at 203 nits, and one patch made a highlight."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]])
    nits = 203 * (CHART / 255) ** 2.4 @ to_bt2020.T
    nits[32:, :32] = 900
    tags = {"pix_fmt": "yuv420p10le", "colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = write_video(
        tmp_path / "a.mp4", [np.uint16(encode(nits) * 65535)] * 4, "libx265", context=tags, crf=4
    )
    patches = first_picture(path)[16::32, 16::32].reshape(6, 3)
    assert np.abs(np.delete(patches - COLOURS.reshape(6, 3), 3, axis=0)).max() < 8
    assert 240 < patches[3].min() < 255


@pytest.mark.parametrize(("kind", "form"), [(np.uint16, "PNG"), (np.int32, "TIFF"), (np.float32, "TIFF")])
def test_a_depth_image_is_scaled_to_its_own_range(kind, form):
    Image.fromarray(np.array([[500, 1000, 3000]], kind)).save(file := io.BytesIO(), form)
    assert still_picture(file.getvalue()).tolist() == [[[0] * 3, [51] * 3, [255] * 3]]
