"""What a Snakemake user expects of any workflow."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from collections import Counter

import jsonschema
import pytest
import yaml

from referee_lab.provenance.verify import verify
from tests.support.own_footage import snapshot
from tests.support.studies import ROOT

OWN_RULE = """
rule count_hard:
    input: "{results}/gold.csv"
    output: "hard.txt"
    shell: "grep -c hard {{input}} > {{output}} || true"
"""
MODULE = f'module lab:\n    snakefile: "{ROOT}/Snakefile"\n    config: config\n'
IMPORTS = {
    "include": f'include: "{ROOT}/Snakefile"\n',
    "module": MODULE + "use rule * from lab as lab_*\n",
    "prefix": MODULE + '    prefix: "lab"\nuse rule * from lab as lab_*\n',
}


def change_the_referee(study, server):
    """Give it other weights, which are wrong about every clip."""
    study.config["models"]["ref"]["revision"] = "2"
    server.script = lambda call, seed: "Hard" if call.is_candidate else "Who knows?"


def gold(study):
    return Counter(row["gold"] for row in study.table("gold.csv"))


def planned(output):
    return set(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))


def test_a_file_as_the_target_follows_a_change_of_model(again, server):
    change_the_referee(again, server)
    again.build("results/gold.csv")
    assert gold(again) == {"hard": 20}
    assert again.ran == ["referee", "gold"]
    assert "the `seal` target renews" in verify(again.results).describe(again.results)
    assert "Nothing to be done" in again.build("results/gold.csv")


def test_a_plain_rule_may_write_into_the_results_and_may_be_removed(again):
    again.snakefile = again.folder / "Snakefile"
    rule = 'rule note:\n    input: "in.txt"\n    output: "results/note.txt"\n    shell: "cp {input} {output}"'
    again.snakefile.write_text(IMPORTS["include"] + rule)
    for text in ("one", "two"):
        (again.folder / "in.txt").write_text(text)
        again.build("results/note.txt")
        assert (again.results / "note.txt").read_text() == text
    assert verify(again.results).not_covered == ["note.txt"]
    records = again.folder / ".results.work/records"
    shutil.copy(records / "gold.json", records / "a_rule_that_is_gone.json")
    again.config["precision"] = 0.1
    again.build("all")
    assert again.json("seal.json")["not_ours"] == ["note.txt"]


@pytest.mark.parametrize("way", IMPORTS)
def test_a_users_own_rule_is_up_to_date_after_any_change(study, server, way):
    results = "lab/results" if way == "prefix" else "results"
    study.folder.mkdir()
    study.snakefile = study.folder / "Snakefile"
    study.snakefile.write_text(IMPORTS[way] + OWN_RULE.format(results=results))
    study.build("hard.txt")
    assert int((study.folder / "hard.txt").read_text()) < 12
    change_the_referee(study, server)
    shutil.rmtree(study.folder / ".snakemake")
    study.build("hard.txt")
    assert (study.folder / "hard.txt").read_text() == "12\n"
    assert "Nothing to be done" in study.build("hard.txt")
    if way == "prefix":
        study.build("lab_archive")
        assert verify(next(study.folder.glob("lab/archives/*.zip"))).content_id


def test_a_dry_run_gives_true_reasons_twice_and_changes_no_result(again):
    again.config["precision"] = 0.2
    (again.folder / "study.yaml").write_text(yaml.safe_dump(again.config))

    def files():
        return {name: known for name, known in snapshot(again.folder).items() if not name.startswith(".")}

    before = files()
    first, second = (again.build("--dry-run", "--quiet", "host") for _ in range(2))
    assert planned(first) == {"baselines", "routers", "environments", "validate", "report", "seal", "all"}
    assert all("baselines has changed: precision from 0.05 to 0.2" in output for output in (first, second))
    jobs_files = re.compile(r"(?:in|out)put: .*")
    assert sorted(jobs_files.findall(first)) == sorted(jobs_files.findall(second))
    assert files() == before
    again.config["precision"] = 0.05
    assert "Nothing to be done" in again.build()


@pytest.mark.parametrize(
    ("target", "message"),
    [("audit", "there is no audit in the config"), ("results/decisions.csv", "`route` needs a target")],
)
def test_a_dry_run_fails_on_a_target_that_cannot_run(study, target, message):
    assert message in study.build(target, "--dry-run", fails=True)


def test_the_summary_says_which_files_a_change_reaches(again):
    again.config["candidates"] = []
    rows = [line.split("\t") for line in again.build("--summary").splitlines()]
    plans = {row[0]: row[-1] for row in rows if len(row) > 2}
    assert (plans["results/gold.csv"], plans["results/baselines.csv"]) == ("no update", "update pending")


def test_touch_settles_dates_but_never_passes_old_gold_off_as_a_new_models(again, server):
    for script in ("clips.jsonl", "footage.json"):
        os.utime(again.folder / ".results.work/footage/dev-hands-visible" / script)
    again.build("--touch", "--forcerun", "gold")
    assert "Nothing to be done" in again.build()

    change_the_referee(again, server)
    again.build("--touch")
    assert not server.calls
    assert "`--forcerun referee`" in again.build("archive", fails=True)
    again.build("archive", "--forcerun", "referee")
    assert gold(again) == {"hard": 20}
    with zipfile.ZipFile(again.folder / f"archives/{again.json('study.json')['content_id']}.zip") as archive:
        assert archive.read("gold.csv") == (again.results / "gold.csv").read_bytes()


def test_touching_the_later_steps_does_not_hide_new_replies(again, server):
    change_the_referee(again, server)
    again.build("referee")
    again.build("--touch")
    assert "`--forcerun gold`" in again.build("archive", fails=True)


def test_targets_may_come_in_any_order_on_the_first_run(study):
    assert {"fetch", "gold"} <= planned(study.build("fetch", "gold", "label", "--dry-run"))


def test_forcerun_until_and_no_hooks(study, server):
    study.build("--until", "gold", "--no-hooks")
    assert study.ran == ["fetch", "keyframes", "referee", "gold"]
    study.build("--no-hooks")
    assert verify(study.results).content_id
    server.take()
    study.build("baselines", "--forcerun", "gold")
    assert study.ran == ["gold", "candidates", "baselines"]
    assert not server.calls


def test_without_hooks_a_users_file_is_still_never_replaced(study):
    study.results.mkdir(parents=True)
    (study.results / "gold.csv").write_text("mine")
    assert "holds gold.csv" in study.build("gold", "--no-hooks", fails=True)
    assert (study.results / "gold.csv").read_text() == "mine"


def test_an_output_edited_by_hand_reaches_no_later_rule(again, finished):
    runs = again.results / "runs/hands_visible/ref.jsonl"
    runs.write_text(runs.read_text().replace('"correct": false', '"correct": true'))
    assert "ref.jsonl was changed after `referee` wrote it" in again.build(fails=True)
    assert again.table("gold.csv") == finished.table("gold.csv")


def test_snakemakes_report_holds_our_report_and_tables(again):
    again.build("--report", "all.zip")
    with zipfile.ZipFile(again.folder / "all.zip") as archive:
        names = {name.rpartition("/")[2] for name in archive.namelist() if "/raw/" in name}
    assert {"report.html", "gold.csv", "baselines.csv", "routers.csv"} <= names


def test_an_edit_to_the_code_reruns_the_rules_that_use_it(again, tmp_path):
    source = shutil.copytree(ROOT / "src", tmp_path / "src") / "referee_lab"
    again.environment["PYTHONPATH"] = str(source.parent)
    for name in ("workflow", "Snakefile"):
        (tmp_path / name).symlink_to(ROOT / name)

    def planned_after_editing(*names):
        for name in names:
            with (source / name).open("a") as file:
                file.write("\n")
        return planned(again.run("--dry-run"))

    assert planned_after_editing("footage/export/videos.py", "report/templates/style.css") == {
        "validate", "report", "seal", "all",
    }  # fmt: skip
    assert "fetch" in planned_after_editing("pipeline/job.py")


def test_the_schema_is_the_models_and_takes_the_shipped_configs():
    generated = subprocess.check_output([sys.executable, "-m", "referee_lab.config.schema"], text=True)
    assert (ROOT / "workflow/schemas/config.schema.json").read_text() == generated, "run `make schema`"
    schema = json.loads(generated)
    for file in [*(ROOT / "config").glob("*.yaml"), ROOT / ".test/config/config.yaml"]:
        config = yaml.safe_load(file.read_text())
        jsonschema.validate(config, schema)
    with pytest.raises(jsonschema.ValidationError, match="cuont"):
        jsonschema.validate(config | {"clips": {"cuont": 4}}, schema)


def test_the_catalogs_test_folder_plans(study):
    shutil.copytree(ROOT / ".test", study.folder)
    study.config = yaml.safe_load((study.folder / "config/config.yaml").read_text())
    assert {"gold", "seal"} <= planned(study.build("--dry-run"))
