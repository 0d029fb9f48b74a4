"""The app and the page that needs no server in Firefox, which Playwright cannot drive as Debian ships it."""

import shutil

import pytest

from referee_lab.audit.store.ledger import read_ledger
from tests.support.app import app_for, audit_of_hevc
from tests.support.studies import wait_until

pytestmark = pytest.mark.skipif(not shutil.which("geckodriver"), reason="no geckodriver is on the PATH")


@pytest.fixture
def firefox():
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as driver:
        yield driver


def test_firefox_plays_clips_takes_answers_and_keeps_them(study, firefox):
    from selenium.webdriver import ActionChains, Keys

    def holds(expression):
        wait_until(lambda: firefox.execute_script(f"return {expression}"), 30)

    def press(keys):
        for key in keys:
            holds("desk.ariaBusy !== 'true'")
            ActionChains(firefox).send_keys(key).perform()

    given = audit_of_hevc(study.folder)
    with app_for(given) as address:
        firefox.get(address)
        firefox.find_element("id", "name").send_keys("Ann", Keys.ENTER)
        holds("video.currentTime > 0 && desk.ariaBusy === 'false'")
        ActionChains(firefox).double_click(firefox.find_element("css selector", "[data-answer=no]")).perform()
        press(Keys.ENTER + "?uuy")
        holds("desk.ariaBusy === 'false'")
        firefox.find_element("id", "stop").click()
        holds("ending.innerText.includes('Every answer is saved')")
    entries = read_ledger(given.audits / "main/judged.jsonl")
    assert [entry.answer for entry in entries] == ["no", "?", "yes"]
    assert entries[0].id == entries[2].id

    study.config |= {"dataset": {"source": "videos"}, "clips": {"seconds": 1, "keyframes": 2, "count": 3}}
    study.build("label")
    firefox.get((study.results / "label.html").as_uri())
    holds("!desk.hidden")
    press("yn")
    holds("desk.ariaBusy === 'false'")
    firefox.refresh()
    holds("!desk.hidden")
    assert firefox.find_element("id", "status").text.startswith("2 of 3 labelled")
