"""The walk-through "Measure a model and add your own router", with its real model on a few real clips."""

import re

import yaml

from tests.support.studies import shared_data
from tests.workflow.test_manual import blocks

PAGE = "docs/measure-a-model.md"


def test_a_real_model_on_real_footage_gets_a_report_and_a_router(study, page):
    first, added = map(yaml.safe_load, blocks(PAGE, "yaml"))
    study.config = first | added
    study.config["dataset"] = {"source": str(shared_data("droid-17")), "camera": "wrist_left"}
    study.config["clips"]["count"] = 6
    study.folder.mkdir()
    (study.folder / "my_router.py").write_text(*blocks(PAGE, "python"))
    output = study.build()
    assert [(row["model"], row["scored"]) for row in study.table("baselines.csv")] == [("mine", "6")]
    assert study.json("router.json")["share"] == 0.25
    page.goto((study.results / "report.html").as_uri())
    questions = re.findall(r"^(\w.*\?) ", blocks(PAGE, "console")[-1], re.MULTILINE)
    for asked, finding in zip(questions, page.locator(".findings > div").all(), strict=True):
        assert f"{asked} {finding.locator('strong').inner_text()}" in output
    assert page.inner_text("#trust dd") in output
    # Six clips are too few to show that a router works.
    assert "Cannot tell" in page.inner_text("#prediction")
