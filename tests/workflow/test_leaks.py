"""What is handed on holds nothing private: a marker is planted in every input that may be."""

import json
import zipfile

from tests.support.model_server import Refusal, by_darkness
from tests.support.own_footage import LABELS

MARKER = "zq7private"


def test_no_archive_eval_or_audit_holds_an_address_a_path_a_key_a_note_or_a_servers_words(own, server):
    private = own.folder / MARKER
    private.mkdir()
    (own.folder / "videos").rename(private / "videos")
    header, *rows = LABELS.splitlines()
    noted = [f"{header},note,labelled_by", *(f"{row},{MARKER},{MARKER}" for row in rows)]
    (private / "labels.csv").write_text("\n".join(noted))
    own.environment["MODEL_KEY"] = f"sk-{MARKER}-0123456789"
    models = own.config["models"]
    models["ref"]["api_key_env"] = "MODEL_KEY"
    models["off"] = {"backend": "openai", "url": f"http://127.0.0.1:1/{MARKER}/v1", "retries": 0}
    models["local"] = {"backend": "transformers", "weights": str(private / "no-weights")}
    own.config |= {
        "dataset": {"source": str(private / "videos")},
        "labels": str(private / "labels.csv"),
        "cache": str(private / "cache"),
        "candidates": ["cand", "off", "local"],
        "route": {"max_error": 0.5},
        "audit": {"judge": {"file": str(private / "labels.csv")}},
    }
    refusal = Refusal(400, json.dumps({"error": {"message": f"account {MARKER} may not do that"}}))
    server.script = lambda call, seed: refusal if call.is_candidate else by_darkness(call, seed)

    assert MARKER in own.build("label", "route", "audit", "archive")
    assert MARKER in (own.results / "label.html").read_text()
    with zipfile.ZipFile(next(own.folder.glob("archives/*.zip"))) as archive:
        shared = {name: archive.read(name) for name in archive.namelist()}
    audits = (path for path in (own.folder / "audits").rglob("*") if path.is_file())
    shared |= {str(path.relative_to(own.folder)): path.read_bytes() for path in audits}
    assert {"report.html", "decisions.csv", "audits/main/audit.json"} <= shared.keys()
    assert "review.html" not in shared
    assert [name for name, content in shared.items() if MARKER.encode() in content] == []
