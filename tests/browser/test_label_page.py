import csv
import json
import threading
from contextlib import contextmanager

import psutil
import pytest

from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.footage.clips.label_table import LabelTable
from referee_lab.footage.labels.questions import QuestionId
from referee_lab.footage.labels.read import REVIEW_FILE
from referee_lab.labelling.offline import label_page
from referee_lab.storage.files import digest
from tests.support.app import jpeg, press
from tests.support.audits import QUESTION, Day, rows_of, write_rows
from tests.support.browsers import visit
from tests.support.sampling import catalogue_of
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
    assert "labels.csv: there is no such label file" in too_soon
    assert "run label" in too_soon
    assert not study.ran
    assert "save its download as labels.csv" in study.build("label")
    visit(page, study.results / "label.html")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
    press(page, "yyun")
    visit(page, study.results / "label.html")
    assert page.inner_text("#status").startswith("2 of 5 labelled")
    press(page, ["u", "n", "ArrowRight", "Y", "n"])
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(study.folder / "labels.csv")
    with (study.folder / "labels.csv").open() as file:
        assert [row["answer"] for row in csv.DictReader(file)] == ["yes", "no", "", "yes", "no"]

    study.build("keyframes")
    shown, labelled = (
        study.folder / ".results.work/footage" / f"{name}-hands-visible" for name in ("label", "dev")
    )
    answers = dict(
        zip((c["id"] for c in jsonl(shown / "clips.jsonl")), ["yes", "no", None, "yes", "no"], strict=True)
    )
    assert {c["id"]: c["answer"] for c in jsonl(labelled / "clips.jsonl")} == {
        c: a for c, a in answers.items() if a
    }


class Pages:
    """Pages made of some of six clips, of which the nth starts at n seconds."""

    def __init__(self, root, page):
        self.root, self.page, self.file = root, page, root / "reviewed.csv"
        day = Day(root, episodes=1, length=6, frame=jpeg)
        day.change_clips(source_hash=lambda _: "e3b0c44298fc1c14")  # Of an empty file, which the video is.
        self.folder = ClipFolder(day.given().checks["lit"].clips)
        self.clips, self.catalogue = list(self.folder), catalogue_of(day.source, root)

    def open(self, study, numbers, keys="", with_file=False):
        (path := self.root / study / "review.html").parent.mkdir(exist_ok=True)
        clips = [self.clips[number] for number in numbers]
        file = self.file if with_file else self.root / "none.csv"
        filed = LabelTable.read(file, self.catalogue, None, QuestionId.of(QUESTION), self.clips, REVIEW_FILE)
        path.write_text(label_page("Review", "reviewed.csv", QUESTION, clips, self.folder, filed))
        visit(self.page, path)
        if keys:
            press(self.page, keys)

    def correct_in_the_file(self, second, answer):
        """As a spreadsheet does, which writes 1.0 as 1."""
        rows = [
            row | {edge: f"{float(row[edge]):g}" for edge in ("start", "end")} for row in rows_of(self.file)
        ]
        write_rows(
            self.file, [row | {"answer": answer} if row["start"] == str(second) else row for row in rows]
        )

    def download(self):
        with self.page.expect_download() as download:
            self.page.click("#download")
        download.value.save_as(self.file)
        rows = [row for row in rows_of(self.file) if row["start"]]
        assert len({float(row["start"]) for row in rows}) == len(rows)
        return {int(float(row["start"])): row["answer"] for row in rows}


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
        press(pages.page, "y")
        pages.open("one", [0, 1])
        assert pages.page.inner_text("#status").startswith("1 of 2 labelled")
        pages.page.close()


def test_a_download_holds_the_rows_of_the_file_that_it_will_replace(pages):
    pages.open("one", [0, 1], "yn")
    pages.download()
    pages.open("another browser", [1, 2], "y", with_file=True)
    assert pages.download() == {0: "yes", 1: "no", 2: "yes"}


def test_rows_whose_spans_are_in_other_columns_survive_the_page(pages):
    pages.file.write_text(
        'episode;start_ms;end_ms;answer;"a, b"\nmonday-000;0;1000;no;\nmonday-000;4500;5500;yes;x\n'
    )
    pages.open("one", [0, 1], "y", with_file=True)
    assert pages.download() == {1: "yes"}
    assert [(row["start_ms"], row["answer"], row["a, b"]) for row in rows_of(pages.file)] == [
        ("0", "no", ""),
        ("4500", "yes", "x"),
        ("", "yes", ""),
    ]


def test_a_correction_made_after_the_download_outlives_the_page_being_made_again(pages):
    pages.open("one", [0, 1, 2], "yy")
    pages.download()
    press(pages.page, "un")
    pages.open("one", [2], with_file=True)
    assert pages.download() == {0: "yes", 1: "no", 2: ""}


@pytest.mark.parametrize("answer", ["no", ""])
@pytest.mark.parametrize("on_the_page", [[0, 1, 2], [2]], ids=["label", "review"])
def test_a_correction_made_in_the_file_outlives_the_browsers_older_answer(pages, on_the_page, answer):
    pages.open("one", [0, 1, 2], "yy")
    pages.download()
    pages.correct_in_the_file(1, answer)
    pages.open("one", on_the_page, with_file=True)
    assert pages.download() == {0: "yes", 1: answer, 2: ""}


@pytest.mark.parametrize(("choice", "kept"), [("This browser: no", "no"), ("The file: yes", "yes")])
def test_where_either_answer_may_be_the_newer_the_page_asks(pages, choice, kept):
    pages.open("one", [0], "y")
    pages.download()
    press(pages.page, "un")
    pages.download()
    pages.correct_in_the_file(0, "yes")
    pages.open("one", [0], with_file=True)
    assert pages.page.is_disabled("#download")
    pages.page.get_by_role("button", name=choice).click()
    pages.open("one", [0], with_file=True)
    assert pages.download() == {0: kept}


def test_a_review_of_no_clips_has_nothing_to_download(pages):
    pages.open("one", [])
    assert pages.page.is_hidden("#download")
    assert "nothing to download" in pages.page.inner_text("main")


def test_answers_that_the_first_version_kept_are_taken_over(pages):
    pages.open("one", [0, 1])
    key = "referee-lab-1-" + digest(QUESTION.model_dump(), "reviewed.csv")[:16]
    kept = json.dumps([[digest(pages.clips[1].id, pages.clips[1].source_hash)[:16], "no"]])
    pages.page.evaluate("([key, kept]) => localStorage.setItem(key, kept)", [key, kept])
    pages.open("one", [0, 1])
    assert pages.download() == {0: "", 1: "no"}
