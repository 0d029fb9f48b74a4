from collections import Counter

from referee_lab.report.study.gallery import MAX_GALLERY_CLIPS
from tests.support.model_server import by_darkness
from tests.support.videos import numbered, write_video

HOSTILE = '</samp></script><img src=x onerror="document.title=1"> & <b>'


def test_the_report_opens_with_its_findings_and_filters_by_keyboard(finished, page):
    page.goto((finished.results / "report.html").as_uri())
    hard = {row["id"] for row in finished.table("gold.csv") if row["gold"] == "hard"}
    assert f"{len(hard)} of 20 clips from" in page.inner_text("main")
    assert page.inner_text("#trust dt").startswith("Can ref be trusted?")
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
    seconds = range(MAX_GALLERY_CLIPS + 2)
    write_video(study.folder / "videos/a.mp4", [numbered(second) for second in seconds], fps=1)
    rows = [f"a.mp4,{second},{second + 1},{['yes', 'no'][second % 2]}" for second in seconds]
    (study.folder / "labels.csv").write_text("\n".join(["episode,start,end,answer", *rows]))
    study.config |= {"dataset": {"source": "videos"}, "labels": "labels.csv", "candidates": ["=cand<i>"]}
    study.config["clips"] = {"keyframes": 1}
    study.config["models"]["=cand<i>"] = study.config["models"]["cand"]
    study.build("report")
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((study.results / "report.html").as_uri())
    assert page.locator(".card").count() == MAX_GALLERY_CLIPS
    assert "capped at 300 of the 302" in page.inner_text("main")
    assert page.locator(".card samp").nth(2).inner_text() == HOSTILE
    assert page.locator("b, i, img[src=x]").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert study.table("baselines.csv")[0]["model"] == "'=cand<i>"
    gold = Counter(row["gold"] for row in study.table("gold.csv"))
    for name, count in gold.items():
        page.select_option("[name=gold]", name)
        shown = page.locator(".card:visible").count()
        assert shown
        rest = f"; {shown} of them are shown" * (shown < count)
        assert page.inner_text("#shown") == f"{count} of 302 clips{rest}"
