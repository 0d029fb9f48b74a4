"""Sealing the results: clear out what an earlier config left, then describe and hash all the rest."""

import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from referee_lab.config import Study, public_name
from referee_lab.errors import UserError
from referee_lab.files import Row, code_digest, digest, file_sha256, read_json, write_json, write_text
from referee_lab.models.cache import ReplyCache
from referee_lab.models.gpus import hardware
from referee_lab.models.identity import settings
from referee_lab.paths import Results, workflow_root
from referee_lab.provenance.checksums import SUMS, every_file, write_sums
from referee_lab.provenance.crate import CRATE, WORKFLOW, build_crate
from referee_lab.provenance.verify import frame_problems
from referee_lab.store import Store

README = """\
# Results

A run of the pipeline writes its study here. Open `report.html` first. `study.json` gives the content id.

`referee-lab verify` checks this folder, or an archive of it, against `SHA256SUMS` and the raw replies.
"""


def public_config(study: Study) -> Row:
    """The config without what belongs to one machine: folders, addresses and commands."""
    config = study.model_dump(mode="json", exclude={"results", "cache", "archives", "models"})

    def shorten(section: Any, key: str) -> None:
        if section and isinstance(section.get(key), str):
            section[key] = Path(section[key]).name

    shorten(config, "labels")
    shorten(config["route"], "router")
    shorten(config["export"], "path")
    shorten(config["export"], "reviewed")
    for dataset in filter(None, [config["dataset"], (config["route"] or {}).get("dataset")]):
        source = dataset["source"]
        dataset["source"] = Path(source).name if source.startswith(("/", "~")) else public_name(source)
    config["probe"]["encoder"] = public_name(study.probe.encoder)
    return config | {"models": {name: settings(name, study.models[name]) for name in study.used_models}}


def _tidy(root: Path, keep: Collection[str], stale: Collection[str]) -> None:
    for name in every_file(root):
        ours = name.startswith(("runs/", "asked/")) and name.endswith((".jsonl", ".json"))
        litter = name.endswith(".partial") or "/__pycache__/" in name
        if litter or name in stale or (ours and name not in keep):
            (root / name).unlink()
    for parent, folders, files in os.walk(root, topdown=False):
        if not files and parent != str(root) and not any(Path(parent, f).exists() for f in folders):
            with suppress(OSError):
                Path(parent).rmdir()


def seal(
    study: Study, asked: Collection[tuple[str, str]], stale: Collection[str], shards: Mapping[str, str]
) -> str:
    """`asked` holds the task and model of the runs that belong to this study. Returns its content id."""
    root = study.results
    names = Results(Path())
    records = {
        str(names.runs(*key)): str(names.asked(*key)) for key in asked if (root / names.asked(*key)).is_file()
    }
    _tidy(root, [*records, *records.values()], stale)
    write_text(root / "README.md", README)
    write_json(root / "config.json", public_config(study))
    shutil.rmtree(root / "workflow", ignore_errors=True)
    write_text(root / WORKFLOW, (workflow_root() / "Snakefile").read_text())
    for rules in (workflow_root() / "workflow" / "rules").glob("*.smk"):
        write_text(root / "workflow" / "rules" / rules.name, rules.read_text())

    hashes = {name: file_sha256(root / name) for name in every_file(root) if name not in (SUMS, CRATE)}
    record = read_json(root / "study.json")
    if problem := next(frame_problems(Results(root), record, hashes), None):
        raise UserError(f"{root}: {problem}. Add `--forcerun environments` to write the frames again.")
    models = {runs: read_json(root / file) for runs, file in records.items()}
    for model in models.values():
        model["origins"] = ReplyCache(study.cache, model["identity"]).origins()
    # The date on which these very bytes were first sealed, so that rebuilding them changes nothing.
    date = Store(study.cache, "seals").keep_first(
        digest(hashes), datetime.now(UTC).isoformat(timespec="seconds")
    )
    machine = {"date": date, "hardware": hardware(), "code": code_digest(Path(__file__).parents[1])}
    write_json(root / CRATE, build_crate(record, hashes, shards, models, machine))
    write_sums(root, hashes | {CRATE: file_sha256(root / CRATE)})
    return str(record["content_id"])
