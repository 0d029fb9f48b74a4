"""A whole study folder of results format 2, with its cache, a route and a waiting audit, goes on."""

import shutil
from pathlib import Path

import yaml

from referee_lab.audit.verify import verify_audit
from referee_lab.provenance.verify import verify
from tests.support.audits import rows_of
from tests.support.studies import StudyFolder, jsonl

SAME_BYTES = ("runs/", "decisions.csv", "failed_episodes.csv")
SAME_COLUMNS = ("gold.csv", "baselines.csv", "left_out.csv")


def test_it_gives_the_same_results_with_no_call_and_its_audit_keeps_its_draw(tmp_path, server):
    shutil.unpack_archive(Path(__file__).parent / "folder-2/study.zip", tmp_path)
    study = StudyFolder(tmp_path, None, **yaml.safe_load((tmp_path / "study.yaml").read_text()))
    for model in study.config["models"].values():
        model["url"] = server.url
    audit, meter = tmp_path / "audits/main", tmp_path / ".results.work/spent/audit-main.json"

    def state():
        return {
            "files": {name: known for name, known in study.hashes().items() if name.startswith(SAME_BYTES)},
            "content id": study.json("study.json")["content_id"],
            "tables": {
                name: [[row[column] for column in its] for row in study.table(name)]
                for name, its in columns.items()
            },
            "threshold": study.json("router.json")["threshold"],
            "wanted": [(row["episode"], row["start"]) for row in rows_of(audit / "wanted.csv")],
            "answers": jsonl(audit / "judged.jsonl"),
            "spent": meter.read_text(),
        }

    columns = {name: (study.results / name).read_text().splitlines()[0].split(",") for name in SAME_COLUMNS}
    before = state()
    study.build("all", "verdicts")
    assert state() == before
    assert not server.calls
    assert study.json("seal.json")["outdated"] + study.json("seal.json")["not_ours"] == []
    assert verify(study.results).ok
    assert verify_audit(audit).ok
