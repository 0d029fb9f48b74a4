import os

import pytest
from hypothesis import settings

from referee_lab.footage.video import decoder
from tests.support.decoders import fork_decoder
from tests.support.model_server import ModelServer
from tests.support.studies import StudyFolder, once

pytest_plugins = ["tests.support.browsers"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# The tests start a thousand processes, and each would compile its imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
decoder.start_decoder = fork_decoder


def pytest_collection_modifyitems(items):
    """These wait for much of their time, which at the end would leave the cores idle."""
    items.sort(key=lambda item: item.path.stem not in ("test_slurm", "test_transformers_engine"))


@pytest.fixture(autouse=True)
def ordinary_priority():
    """Under root, SVT-AV1 leaves its caller with real-time priority, which would starve the other workers."""
    if hasattr(os, "sched_setscheduler"):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def study(tmp_path, server):
    return StudyFolder(tmp_path / "study", server.url)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A whole default study, run once. Tests only read it."""

    def run(folder):
        with ModelServer() as running:
            done = StudyFolder(folder, running.url, clips={"count": 20, "keyframes": 2})
            done.output, done.samples = done.run(), running.take()
        return done

    return once(tmp_path_factory, "finished", run)


@pytest.fixture
def again(finished, tmp_path, server):
    """A copy of the finished study, with its cache, that a test may change and run."""
    return finished.copy(tmp_path / "again", server.url)
