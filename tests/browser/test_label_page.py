import csv
import json
import threading
from contextlib import contextmanager

import psutil
import pytest

from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.labelling.cards import answer_keys
from referee_lab.labelling.offline import label_page
from referee_lab.storage.files import digest
from tests.support.app import jpeg
from tests.support.audits import QUESTION, Day, rows_of
from tests.support.browsers import visit
from tests.support.studies import jsonl
from tests.support.videos import numbered, write_video


def test_labels_from_the_page_survive_a_reload_and_become_the_study(study, tab):
    page = tab()
    for number, name in enumerate(['=a, "b".mp4', "é.mp4", " <script>.mp4"]):
        write_video(study.folder / "videos" / name, [numbered(100 * number + n) for n in range(120)], fps=30)
    study.config |= {
        "dataset": {"source": "videos"},
        "labels": "labels.csv",
        "question": "hands",
        "clips": {"count": 5, "seconds": 1.1},
    }
    too_soon = study.build(fails=True)
    assert "labels.csv: there is no such label file" in too_soon and "run label" in too_soon
    assert not study.ran
    assert "save its download as labels.csv" in study.build("label")
    visit(page, study.results / "label.html")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
    for key in ("y", "y", "u", "n"):
        page.keyboard.press(key)
    visit(page, study.results / "label.html")
    assert page.inner_text("#status").startswith("2 of 5 labelled")
    for key in ("u", "n", "ArrowRight", "Y", "n", "y"):
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(study.folder / "labels.csv")
    with (study.folder / "labels.csv").open() as file:
        assert [row["answer"] for row in csv.DictReader(file)] == ["yes", "no", "", "yes", "no"]

    study.build("keyframes")
    shown, labelled = (study.folder / ".results.work/footage" / name for name in ("label", "study"))
    answers = dict(
        zip((c["id"] for c in jsonl(shown / "clips.jsonl")), ["yes", "no", None, "yes", "no"], strict=True)
    )
    assert {c["id"]: c["answer"] for c in jsonl(labelled / "clips.jsonl")} == {
        c: a for c, a in answers.items() if a
    }


def test_answers_that_share_a_letter_or_take_undos_get_digits():
    assert answer_keys(["open", "closed"]) == ["o", "c"]
    assert answer_keys(["up", "down"]) == answer_keys(["left", "lost"]) == ["1", "2"]


class Pages:
    """Pages made of some of six clips, of which the nth starts at n seconds."""

    def __init__(self, root, page):
        self.root, self.page = root, page
        self.folder = ClipFolder(Day(root, episodes=1, length=6, frame=jpeg).given().checks["lit"].clips)
        self.clips = list(self.folder)

    def open(self, study, numbers, keys="", earlier=None):
        (path := self.root / study / "review.html").parent.mkdir(exist_ok=True)
        clips = [self.clips[number] for number in numbers]
        path.write_text(label_page("Review", "reviewed.csv", QUESTION, clips, self.folder, earlier))
        visit(self.page, path)
        for key in keys:
            self.page.keyboard.press(key)

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        download.value.save_as(self.root / "reviewed.csv")
        return {int(float(row["start"])): row["answer"] for row in rows_of(self.root / "reviewed.csv")}


@pytest.fixture
def pages(tmp_path, tab):
    return Pages(tmp_path, tab())


def test_a_page_made_again_keeps_every_answer_and_another_study_has_none_of_them(pages):
    pages.open("one", [0, 1, 2], "y?nuuun")
    assert pages.download() == {0: "no", 1: "", 2: "no"}
    pages.open("one", [1, 3], "yuuy")
    assert pages.download() == {0: "no", 1: "yes", 2: "no", 3: "yes"}
    assert rows_of(pages.root / "reviewed.csv")[0]["video_hash"] == pages.clips[0].source_hash[:16]
    pages.page.once("dialog", lambda dialog: dialog.accept())
    pages.page.click("#forget")
    assert pages.download() == {1: "yes", 3: "yes"}
    pages.open("two", [0, 1])
    assert pages.download() == {0: "", 1: ""}


@contextmanager
def stuttering(browser):
    """The browser's main process runs for a tenth of the time."""
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    [main] = [psutil.Process(process["id"]) for process in processes if process["type"] == "browser"]
    over = threading.Event()

    def stutter():
        while not over.wait(0.005):
            main.suspend()
            over.wait(0.04)
            main.resume()

    (thread := threading.Thread(target=stutter)).start()
    try:
        yield
    finally:
        over.set()
        thread.join()


def test_answers_are_kept_although_the_browser_was_busy_when_the_page_opened(pages, browser):
    for _ in range(4):
        pages.page = browser.new_page()
        pages.page.wait_for_timeout(300)
        with stuttering(browser):
            pages.open("one", [0, 1])
        pages.page.keyboard.press("y")
        pages.open("one", [0, 1])
        assert pages.page.inner_text("#status").startswith("1 of 2 labelled")
        pages.page.close()


def test_a_download_holds_the_rows_of_the_file_that_it_will_replace(pages):
    pages.open("one", [0, 1], "yn")
    pages.download()
    pages.open("another browser", [1, 2], "y", earlier=pages.root / "reviewed.csv")
    assert pages.download() == {0: "yes", 1: "no", 2: "yes"}


def test_answers_that_the_first_version_kept_are_taken_over(pages):
    pages.open("one", [0, 1])
    key = "referee-lab-1-" + digest(QUESTION.model_dump(), "reviewed.csv")[:16]
    kept = json.dumps([[digest(pages.clips[1].id, pages.clips[1].source_hash)[:16], "no"]])
    pages.page.evaluate("([key, kept]) => localStorage.setItem(key, kept)", [key, kept])
    pages.open("one", [0, 1])
    assert pages.download() == {0: "", 1: "no"}
