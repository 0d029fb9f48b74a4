"""The evidence in the report of a real audit: frames, stretches that play, and plots of the rows."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.support.recordings import CAMERAS, FPS, takes, write_recordings
from tests.support.studies import StudyFolder

PLAYS_AT = """() => {
  const { paused, played, currentTime } = document.querySelector("video");
  return !paused && played.length && currentTime;
}"""


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """Episode 1 is dark twice, episode 2 has a leap, and overrides.csv drops episode 3."""
    study = StudyFolder(tmp_path_factory.mktemp("evidence") / "a study", "")
    episodes = takes(0, 5, lengths=(6 * FPS, 6 * FPS + 1))
    frames = episodes[1].frames[CAMERAS[0]]
    for first in (0, 4 * FPS):  # Neither reaches the middle of its clip of two seconds.
        frames[first : first + FPS // 2] = [frame // 40 for frame in frames[first : first + FPS // 2]]
    episodes[2].columns["action"][17, 1] = 65535
    write_recordings(study.folder / "robot", episodes, per_file=5)
    (study.folder / "overrides.csv").write_text("episode,keep,reason\n3,no,<b>wrong cup</b>\n")
    study.config = {"dataset": {"source": "robot", "camera": "top"}, "audit": {"checks": ["dark", "jumps"]}}
    return study.folder, study.build("audit")


@pytest.fixture
def report(audited, page):
    page.set_viewport_size({"width": 1366, "height": 625})
    page.goto((audited[0] / "audits/main/report.html").as_uri())
    return page


def test_the_first_screen_has_the_list_the_line_and_the_consoles_sentences(audited, report):
    sentences = report.locator(
        "#train > p:not(:has(span)), #train span, #found li, #command code"
    ).all_inner_texts()
    folder, console = audited
    # The page is passed around, so it leaves out the folder that the console's line starts from.
    console = console.replace("`", "").replace(f"'--dataset.root={folder}/robot'", "--dataset.root=robot")
    assert [text for text in sentences if text not in console] == []
    assert "overrides.csv keeps 0 and drops 1." in sentences
    assert "--dataset.episodes='[0,4]'" in report.inner_text("#command code")
    assert report.text_content("#kept .listed") == "0, 4"
    assert report.locator("#next").bounding_box()["y"] < 600
    assert "overrides.csv drops it: <b>wrong cup</b>" in report.inner_text("#timelines")


def test_one_click_shows_the_dark_frame_and_a_key_enlarges_it(report):
    report.locator("#found").get_by_role("link", name="dark").click()
    (card,) = report.locator(".episode:visible").all()
    assert "1,yes" in card.inner_text()
    for image in card.locator("img").all():
        frame = Image.open(io.BytesIO(base64.b64decode(image.get_attribute("src").partition(",")[2])))
        assert np.max(frame) < 20
    card.locator(".frame").first.press("Enter")
    assert report.locator("#enlarged img").is_visible()


def test_a_stretch_plays_from_the_page_and_the_next_from_its_place_in_the_footage(report):
    for stretch, (start, end) in (("0:00 to 0:02", (0, 2.1)), ("0:04 to 0:06", (9.5, 12.3))):
        report.get_by_role("link", name=stretch).press("Enter")
        assert start <= report.wait_for_function(PLAYS_AT).json_value() <= end
        report.keyboard.press("Escape")


def test_a_report_that_was_handed_on_alone_says_where_a_stretch_is(audited, page, tmp_path):
    page.goto(shutil.copy(audited[0] / "audits/main/report.html", tmp_path / "report.html").as_uri())
    page.get_by_role("link", name="0:04 to 0:06").click()
    page.get_by_text("at 9.5 s in a player").wait_for()


def test_a_fault_in_the_rows_is_plotted_and_back_restores_the_filter(report):
    report.locator("#found").get_by_role("link", name="jumps").click()
    plot = report.locator(".episode:visible .plot > svg")
    assert "action[1] over the episode" in plot.get_attribute("aria-label")
    assert "6.55e+04" in plot.text_content()
    report.get_by_role("link", name="History of the audits").click()
    assert "1 of 5 episodes" in report.inner_text("[aria-label='Failures by day']")
    assert not {"judge", "draw"} & set(report.inner_text("main").lower().replace(",", " ").split())
    report.go_back()
    assert report.input_value("[name=check]") == "jumps"
    assert report.locator(".episode:visible h3").all_inner_texts() == ["Episode 2"]
