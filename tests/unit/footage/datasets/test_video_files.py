import pytest

from referee_lab.footage.datasets.video_files import clutter


@pytest.mark.parametrize(
    ("recording", "extra"),
    [
        ("DCIM/100GOPRO/GX010007.MP4", "DCIM/100GOPRO/GL010007.LRV"),
        ("GH010007.MP4", "GL010007.LRV"),
        ("DJI_0001.MP4", "DJI_0001.LRF"),
        ("VID_20240101_120000_00_001.mp4", "LRV_20240101_120000_01_001.mp4"),
        ("PRIVATE/M4ROOT/CLIP/C0001.MP4", "PRIVATE/M4ROOT/SUB/C0001S03.MP4"),
        ("day/A001.mov", "day/Proxy/A001.mp4"),
        ("a.mp4", "share/#recycle/b.mp4"),
        ("a.mp4", "System Volume Information/b.mp4"),
        ("a.mp4", "__MACOSX/a.mp4"),
    ],
)
def test_deleted_files_and_small_copies_are_clutter(recording, extra):
    assert clutter([recording, extra]) == [extra]


def test_a_small_copy_with_no_recording_and_a_name_that_is_only_alike_are_not():
    assert clutter(["GL010007.LRV", "b.lrv", "proxy/c.mp4", "recycling/d.mp4", "d.mp4", "d.mov"]) == []
