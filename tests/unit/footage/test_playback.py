import base64
import io

import av
import pytest

from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.selections import Constructed, WholeEpisodes
from referee_lab.footage.video.preview import MEDIA_TYPE, Player
from tests.support.sampling import drawn
from tests.support.studies import SAMPLE, shared_data
from tests.support.videos import number_on, set_display_matrix, write_dataset, write_numbered

PLAY = """async (address) => {
    const video = Object.assign(document.createElement("video"), {src: address, muted: true});
    await video.play();
    await new Promise((done) => { video.onended = done; });
    return [video.videoWidth, video.videoHeight, video.duration];
}"""


def played(root, scratch, clip):
    with Player(Dataset(source=str(root)), scratch) as player:
        return player.video(clip)


def frames_of(video):
    return list(av.open(io.BytesIO(video)).decode())


def test_a_clip_plays_its_own_frames_at_their_own_times(tmp_path):
    root = write_dataset(tmp_path / "d", [[30, 40]], "libx265")
    frames = frames_of(played(root, tmp_path, list(drawn(root, tmp_path))[-1]))
    assert [number_on(frame.to_image()) for frame in frames] == list(range(50, 70))
    assert [frame.time for frame in frames] == pytest.approx([n / 10 for n in range(20)])


def test_a_browser_plays_a_phones_video_upright_to_its_end(tmp_path, page):
    set_display_matrix(write_numbered(tmp_path / "v/a.mov", 60, "libx265", fps=30), 0, 1, -1, 0)
    [clip] = drawn(tmp_path / "v", tmp_path)
    video = base64.b64encode(played(tmp_path / "v", tmp_path, clip)).decode()
    assert page.evaluate(PLAY, f"data:{MEDIA_TYPE};base64,{video}") == pytest.approx([96, 192, 2])


def test_a_constructed_clip_plays_its_window_alone(tmp_path):
    [clip] = drawn(SAMPLE, tmp_path, Constructed(), count=1)
    frame, (left, top, right, bottom) = frames_of(played(SAMPLE, tmp_path, clip))[0], clip.crop
    assert (frame.width, frame.height) == (right - left, bottom - top)


def test_images_in_a_table_play(tmp_path):
    root = shared_data("lerobot-others/v2.1-images")
    clip = next(iter(drawn(root, tmp_path, WholeEpisodes())))
    assert av.open(io.BytesIO(played(root, tmp_path, clip))).duration / 1e6 == pytest.approx(
        clip.end, abs=0.01
    )


def test_a_video_that_was_replaced_is_not_played(tmp_path):
    path = write_numbered(tmp_path / "v/a.mp4", 20)
    [clip] = drawn(path.parent, tmp_path)
    write_numbered(path, 21)
    with pytest.raises(UserError, match=r"a\.mp4 has changed"):
        played(path.parent, tmp_path, clip)
