import pytest

from tests.support.hub_server import COMMIT, HubServer
from tests.support.studies import jsonl, shared_data

WRIST = "videos/observation.images.wrist_left/chunk-000/"


@pytest.fixture
def hub(study, tmp_path):
    with HubServer(
        {"lerobot/droid_1.0.1": shared_data("droid-17"), "org/old": shared_data("lerobot-others/v2.1-images")}
    ) as running:
        study.environment |= running.environment | {"HF_HOME": str(tmp_path / "hf")}
        study.config["dataset"] = {"source": "lerobot/droid_1.0.1", "camera": "observation.images.wrist_left"}
        yield running


def clips(study):
    return jsonl(study.folder / ".results.work/keyframes/clips.jsonl")


def test_one_shard_is_fetched_through_rate_limits_and_never_again(hub, study):
    seen = set()
    hub.refuse = lambda *request: 429 if request not in seen and not seen.add(request) else None
    assert "2.0 MB to download" in study.run("environments")
    assert [name for name in hub.sent if not name.startswith("meta/")] == [WRIST + "file-000.mp4"]
    assert {row["revision"] for row in study.manifest()} == {COMMIT}
    assert "CC BY 4.0" in (study.results / "environments/hands_visible/ATTRIBUTION.md").read_text()

    hub.commit, hub.requests = "f" * 40, []
    study.run("keyframes", "--forceall")
    assert not hub.requests


def test_an_interrupted_download_resumes(hub, study):
    study.run("fetch")
    [whole] = (study.folder / ".cache").rglob("*.mp4")
    whole.with_suffix(".partial").write_bytes(whole.read_bytes()[:1_500_000])
    size = whole.stat().st_size
    whole.unlink()
    hub.sent.clear()
    study.run("fetch", "--forceall")
    assert hub.sent == {WRIST + "file-000.mp4": size - 1_500_000}


def test_ranges_give_the_frames_of_local_shards_for_fewer_bytes(hub, study):
    study.config["dataset"]["shards"] = "all"
    study.config["clips"]["count"] = 2
    study.run("keyframes")
    by_range = clips(study)
    assert sum(hub.sent.values()) < 3_000_000 and WRIST + "file-003.mp4" not in hub.sent
    study.config["dataset"] |= {"source": str(shared_data("droid-17")), "decoder": "decord"}
    study.config["cache"] = "other-cache"
    study.run("keyframes")
    assert clips(study) == by_range


def test_an_older_dataset_with_images_is_read_from_the_hub(hub, study):
    study.config["dataset"] = {"source": "org/old"}
    assert "2 clips" in study.run("label")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera": "top"}, 'no camera "top"'),
        ({"source": "org/typo"}, "Check the spelling"),
        ({"revision": "v9"}, "no such revision"),
    ],
)
def test_mistakes_are_found_before_any_video_is_fetched(hub, study, change, message):
    study.config["dataset"] |= change
    assert message in study.run("fetch", fails=True)
    assert not any(name.startswith("videos") for name in hub.sent)
