import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.selections import Constructed
from tests.support.hub_server import COMMIT, HubServer
from tests.support.sampling import drawn
from tests.support.studies import ROOT, shared_data

WRIST = "videos/observation.images.wrist_left/chunk-000/"
DROID = {"source": "lerobot/droid_1.0.1", "camera": "observation.images.wrist_left"}
# The Hub's client reads its address when it is imported, so each drawing has a process of its own.
DRAW = """
import json, logging, pathlib, sys
from referee_lab.config import Dataset
from referee_lab.errors import exit_on_user_error
from referee_lab.footage.clips import preview
from referee_lab.footage.clips import selections
from tests.support.sampling import drawn

logging.basicConfig(level=logging.INFO)
scratch, dataset = pathlib.Path(sys.argv[1]), json.loads(sys.argv[3])
with exit_on_user_error():
    source, footage = dataset.pop("source"), dataset.pop("footage", {})
    selection = getattr(selections, sys.argv[2])()
    folder = drawn(source, scratch, selection, dataset=dataset, footage=footage, count=2)
    with preview.Player(Dataset(source=source), scratch / ".cache") as player:
        (scratch / "first.webm").write_bytes(player.video(next(iter(folder))))
print(folder.table.parent)
"""


@pytest.fixture
def hub():
    repos = {DROID["source"]: shared_data("droid-17"), "org/old": shared_data("lerobot-others/v2.1-images")}
    with HubServer(repos) as running:
        yield running


@pytest.fixture
def draw(hub, tmp_path):
    """Returns the folder of clips, or None on a refusal, and what was logged."""

    def run(selection="Constructed", **dataset):
        command = [sys.executable, "-c", DRAW, tmp_path, selection, json.dumps(DROID | dataset)]
        environment = os.environ | hub.environment | {"HF_HOME": str(tmp_path / "hf")}
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr
        return None if done.returncode else ClipFolder(Path(done.stdout.strip())), done.stderr

    return run


def test_one_shard_is_fetched_through_rate_limits_and_never_again(hub, draw):
    seen = set()
    hub.refuse = lambda *request: 429 if request not in seen and not seen.add(request) else None
    folder, log = draw()
    assert "2.0 MB to download" in log
    assert [name for name in hub.sent if not name.startswith("meta/")] == [WRIST + "file-000.mp4"]
    assert (folder.summary.dataset, folder.summary.revision) == (DROID["source"], COMMIT)

    hub.commit, hub.requests = "f" * 40, []
    assert draw()[0].summary.revision == COMMIT
    assert not hub.requests


def test_an_interrupted_download_resumes(hub, draw, tmp_path):
    draw()
    [whole] = (tmp_path / ".cache").rglob("*.mp4")
    whole.with_suffix(".partial").write_bytes(whole.read_bytes()[:1_500_000])
    size = whole.stat().st_size
    whole.unlink()
    hub.sent.clear()
    draw()
    assert hub.sent == {WRIST + "file-000.mp4": size - 1_500_000}


def test_ranges_give_the_frames_of_local_shards_for_fewer_bytes(hub, draw, tmp_path):
    by_range, _ = draw(shards="all")
    assert sum(hub.sent.values()) < 3_000_000
    assert WRIST + "file-003.mp4" not in hub.sent
    assert (tmp_path / "first.webm").read_bytes().startswith(b"\x1aE\xdf\xa3")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    local = {"camera": DROID["camera"], "decoder": "decord"}
    assert list(drawn(shared_data("droid-17"), elsewhere, Constructed(), dataset=local, count=2)) == list(
        by_range
    )


@pytest.mark.parametrize(
    ("change", "episodes"),
    [({}, 17), ({"shards": 1}, 7), ({"footage": {"first_shard_by_default": True}}, 7)],
)
def test_a_pool_covers_every_video_file_unless_told_otherwise_and_says_its_size(draw, change, episodes):
    folder, log = draw("WholeEpisodes", **change)
    assert len(folder) == episodes
    assert "MB to download" in log


def test_an_older_dataset_with_images_is_read_from_the_hub(draw):
    assert len(draw("RandomSample", source="org/old", camera=None)[0]) == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera": "top"}, 'no camera "top"'),
        ({"source": "org/typo"}, "Check the spelling"),
        ({"revision": "v9"}, "no such revision"),
    ],
)
def test_mistakes_are_found_before_any_video_is_fetched(hub, draw, change, message):
    folder, log = draw(**change)
    assert folder is None
    assert message in log
    assert not any(name.startswith("videos") for name in hub.sent)
