"""The manual's links, pictures and examples, on data that ships."""

import json
import re
import shlex
import shutil

import yaml

from referee_lab.cli.main import main
from referee_lab.pipeline.loading import load_study
from tests.support import rulegraph
from tests.support.studies import ROOT, SAMPLE, needs

PAGES = [
    *(ROOT / name for name in ("README.md", "CHANGELOG.md", "config/README.md")),
    *sorted((ROOT / "docs").rglob("*.md")),
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_every_config_example_loads():
    models = {name: {"backend": "transformers", "weights": name, "cost": 0} for name in ("small", "strong")}
    rest = {"dataset": {"source": str(SAMPLE)}, "referee": {"model": "small"}, "models": models}
    examples = [yaml.safe_load(block) for page in PAGES for block in blocks(page, "yaml")]
    assert examples
    for example in examples:
        load_study(rest | example | {"models": models | example.get("models", {})})


def test_the_manuals_picture_and_table_are_the_rule_graph():
    if not shutil.which("tred"):
        needs("graphviz is absent")
    edges = rulegraph.planned_edges()
    assert rulegraph.drawn_edges() == edges, "run `make rulegraph`"
    table = (ROOT / "docs/eval.md").read_text().partition("| Rule | Does |")[2].partition("\n\n")[0]
    rules = {name.split()[0] for edge in edges for name in edge}
    assert set(re.findall(r"`(\w+)`", table)) == rules - {"all"}


def test_the_example_of_a_module_builds_on_gold(again):
    (again.folder / "escalation-router").symlink_to(ROOT)
    (again.folder / "config").mkdir()
    (again.folder / "config/config.yaml").write_text(yaml.safe_dump(again.config))
    again.snakefile = again.folder / "Snakefile"
    again.snakefile.write_text(*blocks("docs/reruns.md", "snakemake"))
    again.build()
    listed = [line.split(",")[0] for line in (again.folder / "hard.csv").read_text().splitlines()]
    assert listed == [row["id"] for row in again.table("gold.csv") if row["gold"] == "hard"]


def test_the_examples_of_an_audit_export_and_load_what_passes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    [command] = blocks("docs/footage.md", "console")
    assert main(shlex.split(command)[2:]) == 0
    names = {}
    exec(*blocks("docs/audit.md", "python"), names)
    exported = json.loads((tmp_path / "clean/meta/info.json").read_text())
    assert exported["total_episodes"] == len(names["audit"].keep.spans) == 28
    assert main(["status", "audits/main", "--min-good", "0.8"]) == 0
    assert main(["verify", "audits/main"]) == 0
