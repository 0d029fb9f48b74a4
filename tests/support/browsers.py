"""Chromium, started once for each module that needs it."""

import shutil

import pytest

from tests.support.studies import needs


def visit(page, file):
    """Open a labelling page, which shows its desk once the browser's storage is ready."""
    page.goto(file.as_uri())
    page.wait_for_selector("#desk:not([hidden]), #conflicts:not([hidden])")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        needs("no chromium is on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """Opens tabs of one browser profile. A script's error or a foreign request fails the test."""
    context, problems = browser.new_context(), []
    ours = ("http://127.0.0.1:", "file:", "data:", "blob:")
    context.on("request", lambda request: request.url.startswith(ours) or problems.append(request.url))
    context.on("weberror", lambda error: problems.append(str(error.error)))
    yield context.new_page
    context.close()
    assert not problems


@pytest.fixture
def page(tab):
    """For a page that is one file, and so asks no server for anything."""
    opened, requests = tab(), []
    opened.on("request", lambda request: requests.append(request.url))
    yield opened
    assert not [url for url in requests if url.startswith("http")]
