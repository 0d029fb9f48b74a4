import io

import av
import pytest

from referee_lab.config import Dataset
from referee_lab.errors import UserError
from referee_lab.footage.clips.preview import MEDIA_TYPES, Player
from referee_lab.footage.clips.selections import Constructed, WholeEpisodes
from tests.support.sampling import drawn
from tests.support.studies import SAMPLE, shared_data
from tests.support.videos import number_in_grid, number_on, write_dataset, write_numbered


def played(root, scratch, clip, container="webm"):
    with Player(Dataset(source=str(root)), scratch) as player:
        return player.video(clip, container)


def frames_of(video):
    return list(av.open(io.BytesIO(video)).decode())


@pytest.mark.parametrize("container", MEDIA_TYPES)
def test_a_clip_plays_its_own_frames_at_their_own_times(tmp_path, container):
    root = write_dataset(tmp_path / "d", [[30, 40]], "libx265")
    clip = list(drawn(root, tmp_path))[-1]
    video = played(root, tmp_path, clip, container)
    assert played(root, tmp_path, clip, container) == video
    frames = frames_of(video)
    assert [number_on(frame.to_image()) for frame in frames] == list(range(50, 70))
    assert [frame.time for frame in frames] == pytest.approx([n / 10 for n in range(20)])


def test_a_video_whose_sound_starts_first_plays_the_clips_own_frames(tmp_path):
    root = shared_data("../faults/cameras")
    clip = next(clip for clip in drawn(root, tmp_path) if clip.episode == "sound-first.mp4")
    frames = frames_of(played(root, tmp_path, clip))
    assert [number_in_grid(frame.to_image()) for frame in frames] == list(range(20))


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
