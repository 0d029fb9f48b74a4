import csv

from referee_lab.labelling.label_page import answer_keys
from tests.support.studies import jsonl
from tests.support.videos import numbered, write_video


def test_labels_from_the_page_survive_a_reload_and_become_the_study(study, page):
    for number, name in enumerate(['=a, "b".mp4', "é.mp4", "<script>.mp4"]):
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
    page.goto((study.results / "label.html").as_uri())
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 4
    for key in ("y", "y", "u", "n"):
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#status").startswith("2 of 5 labelled")
    for key in ("u", "n", "ArrowRight", "Y", "n", "y"):
        page.keyboard.press(key)
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(study.folder / "labels.csv")
    with (study.folder / "labels.csv").open() as file:
        assert [row["answer"] for row in csv.DictReader(file)] == ["yes", "no", "", "yes", "no"]

    study.build("keyframes")
    shown, labelled = (study.folder / ".results.work" / stage for stage in ("label_keyframes", "keyframes"))
    answers = dict(
        zip((c["id"] for c in jsonl(shown / "clips.jsonl")), ["yes", "no", None, "yes", "no"], strict=True)
    )
    assert {c["id"]: c["answer"] for c in jsonl(labelled / "clips.jsonl")} == {
        c: a for c, a in answers.items() if a
    }


def test_answers_that_share_a_letter_or_take_undos_get_digits():
    assert answer_keys(["open", "closed"]) == ["o", "c"]
    assert answer_keys(["up", "down"]) == answer_keys(["left", "lost"]) == ["1", "2"]
