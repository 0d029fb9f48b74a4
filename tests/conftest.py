import os
import shutil

import pytest
from hypothesis import settings

from tests.support.model_server import ModelServer
from tests.support.studies import StudyFolder, needs, once

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")
# The tests start a thousand processes, and each would compile its imports anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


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


@pytest.fixture
def page():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        needs("no chromium is on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opened, problems = browser.new_page(), []
        opened.on("pageerror", lambda error: problems.append(str(error)))
        opened.on(
            "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or problems.append(r.url)
        )
        yield opened
        browser.close()
    assert not problems
