import csv

from referee_lab.report.gallery import MAX_GALLERY_CLIPS
from referee_lab.report.label_page import answer_keys
from tests.support.model_server import by_darkness
from tests.support.studies import jsonl
from tests.support.videos import numbered, write_video

HOSTILE = '</samp></script><img src=x onerror="document.title=1"> & <b>'


def test_the_report_opens_with_the_verdict_and_filters_by_keyboard(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    hard = {row["id"] for row in finished.table("gold.csv") if row["gold"] == "hard"}
    assert page.inner_text("#verdict").startswith(f"ref finds {len(hard)} of 20 clips hard")
    assert page.locator(".card samp").count() == 60
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 40
    page.focus("[name=gold]")
    page.keyboard.press("h")
    assert page.locator(".card:visible").count() == len(hard)
    page.keyboard.press("Tab")
    page.keyboard.press("y")
    hard &= {row["id"] for row in finished.manifest() if row["answer"] == "yes"}
    assert page.inner_text("#shown") == f"{len(hard)} of 20 clips"
    page.reload()
    page.select_option("[name=error]", label="candidate cand is wrong")
    assert page.locator(".card:visible").count() == sum(
        not r["correct"] for r in finished.runs("escalation_router", "cand")
    )


def test_a_large_report_is_capped_fits_a_phone_and_keeps_replies_as_text(study, server, page):
    server.script = lambda call, seed: HOSTILE if call.is_candidate else by_darkness(call, seed)
    study.config |= {"clips": {"count": MAX_GALLERY_CLIPS + 2, "keyframes": 1}, "candidates": ["=cand<i>"]}
    study.config["models"]["=cand<i>"] = study.config["models"]["cand"]
    study.build("report")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((study.results / "report.html").as_uri())
    assert page.locator(
        ".card"
    ).count() == MAX_GALLERY_CLIPS and "capped at 300 of the 302" in page.inner_text("main")
    assert page.locator(".card samp").nth(2).inner_text() == HOSTILE
    assert page.locator("b, i, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert study.table("baselines.csv")[0]["model"] == "'=cand<i>"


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
