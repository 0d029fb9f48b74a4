import base64

import pytest

from referee_lab.config import Dataset
from referee_lab.footage.clips.preview import MEDIA_TYPES, Player
from tests.support.sampling import drawn
from tests.support.videos import set_display_matrix, write_numbered

PLAY = """async (address) => {
    const video = Object.assign(document.createElement("video"), {src: address, muted: true});
    await video.play();
    await new Promise((done) => { video.onended = done; });
    return [video.videoWidth, video.videoHeight, video.duration];
}"""


@pytest.mark.parametrize("container", MEDIA_TYPES)
def test_a_browser_plays_a_phones_video_upright_to_its_end(tmp_path, page, container):
    set_display_matrix(write_numbered(tmp_path / "v/a.mov", 30, "libx265", fps=30), 0, 1, -1, 0)
    [clip] = drawn(tmp_path / "v", tmp_path)
    with Player(Dataset(source=str(tmp_path / "v")), tmp_path) as player:
        video = base64.b64encode(player.video(clip, container)).decode()
    played = page.evaluate(PLAY, f"data:{MEDIA_TYPES[container]};base64,{video}")
    assert played == pytest.approx([96, 192, 1], abs=0.01)
