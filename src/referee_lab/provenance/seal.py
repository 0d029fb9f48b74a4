"""The files of the seal: the config and rules that ran, and what describes and hashes all the rest."""

import glob
import shutil
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from referee_lab.config import Study, public_name
from referee_lab.family.study_record import RESULTS_FORMAT
from referee_lab.models.backends import backend_for
from referee_lab.models.cache import ReplyCache
from referee_lab.models.gpus import hardware
from referee_lab.provenance.crate import CRATE, WORKFLOW, History, Step, build_crate
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.seal_record import README, RECORD, SEAL_FILES, SEALING, Lineage, SealRecord
from referee_lab.storage.cache import Store
from referee_lab.storage.checksums import SUMS, every_file, write_sums
from referee_lab.storage.files import file_sha256, read_json, write_json, write_text
from referee_lab.storage.paths import Paths, frames_folder, workflow_root


def public_config(study: Study) -> dict[str, Any]:
    """The config without what belongs to one machine: folders, addresses and commands."""
    config = study.model_dump(mode="json", exclude={"results", "cache", "archives", "audits", "models"})

    def shorten(section: Any, key: str) -> None:
        if section and isinstance(section.get(key), str):
            section[key] = Path(section[key]).name

    shorten(config, "labels")
    shorten(config["route"], "router")
    shorten(config["export"], "path")
    shorten(config["export"], "reviewed")
    for part in ("judge", "group_by"):
        if isinstance(named := (config["audit"] or {}).get(part), dict):
            shorten(named, "file")
    for dataset in filter(None, [config["dataset"], (config["route"] or {}).get("dataset")]):
        source = dataset["source"]
        dataset["source"] = Path(source).name if source.startswith(("/", "~")) else public_name(source)
    config["probe"]["encoder"] = public_name(study.probe.encoder)
    backends = [backend_for(name, study.models[name], study.cache) for name in study.used_models]
    return config | {"models": {backend.name: backend.settings() for backend in backends}}


def _shortened(names: Iterable[str]) -> list[str]:
    """An eval's folder of frames stands for all the files in it."""
    return sorted({frames_folder(name) or name for name in names})


def _patterns(names: Iterable[str]) -> list[str]:
    return [glob.escape(name) + ("*" if name.endswith("/") else "") for name in _shortened(names)]


def written_files(paths: Paths, lineage: Lineage) -> dict[str, dict[str, str]]:
    """Return, by rule, the hashes of our files that are now in the results."""
    ownership, present = Ownership(paths), set(every_file(paths.results.root))
    written = {}
    for rule in sorted(set(ownership.jobs()) - {SEALING}):
        written[rule] = {name: known for name, known in ownership.written(rule).items() if name in present}
        if rule in lineage.outdated:
            # These may have been edited. Frames are too many to read again at every seal.
            names = (name for name in written[rule] if not frames_folder(name))
            written[rule] |= {name: file_sha256(paths.results / name) for name in names}
            ownership.note(rule, written[rule])
    return written


def seal_results(study: Study, lineage: Lineage) -> dict[str, str]:
    """Seal the results folder, and return the hash of every file that the seal covers."""
    paths = Paths(study.results)
    written = written_files(paths, lineage)
    not_ours = set(every_file(study.results)).difference(SEAL_FILES, *written.values())
    not_ours -= Ownership(paths).written(SEALING).keys()
    write_seal(paths.staged(SEALING), study, written, lineage, not_ours)
    hashes = Ownership(paths).publish(SEALING, paths.staged(SEALING))
    return hashes | {name: known for files in written.values() for name, known in files.items()}


def write_seal(
    folder: Path,
    study: Study,
    written: Mapping[str, Mapping[str, str]],
    lineage: Lineage,
    not_ours: Collection[str] = (),
) -> None:
    """Write the seal's own files into `folder`. `written` has the hashes of each rule's files."""
    shutil.rmtree(folder, ignore_errors=True)
    write_text(folder / "README.md", README)
    write_json(folder / "config.json", public_config(study))
    write_text(folder / WORKFLOW, (workflow_root() / "Snakefile").read_text())
    for pattern in ("workflow/rules/*.smk", "workflow/scripts/*.py"):
        for file in workflow_root().glob(pattern):
            write_text(folder / file.relative_to(workflow_root()), file.read_text())
    patterns = {rule: _patterns(names) for rule, names in written.items() if names}
    old = _shortened(name for rule in lineage.outdated for name in written.get(rule, ()))
    record = SealRecord(
        format=RESULTS_FORMAT,
        written_by=patterns | {SEALING: _patterns([*every_file(folder), RECORD, CRATE, SUMS])},
        outdated=old,
        not_ours=sorted(not_ours),
    )
    write_json(folder / RECORD, record.model_dump())
    hashes = {name: file_sha256(folder / name) for name in every_file(folder)}
    for names in written.values():
        hashes |= names
    write_sums(folder, hashes)
    asked = {
        f"runs{name.removeprefix('asked')}l": read_json(study.results / name)
        for name in hashes
        if name.startswith("asked/") and name not in old
    }
    history = History(
        study=read_json(study.results / "study.json")
        if "study.json" in hashes and "study.json" not in old
        else None,
        steps=[
            Step(
                rule,
                [name for before in lineage.read.get(rule, []) for name in patterns.get(before, [])],
                wrote,
            )
            for rule, wrote in patterns.items()
        ],
        shards=lineage.shards,
        asked={
            runs: (one, ReplyCache(study.cache, one["identity"]).origins()) for runs, one in asked.items()
        },
        outdated=old,
        # The date on which these very bytes were first sealed, so that rebuilding them changes nothing.
        date=Store(study.cache, "seals").keep_first(
            file_sha256(folder / SUMS), datetime.now(UTC).isoformat("T", "seconds")
        ),
        hardware=hardware(),
        code=lineage.code,
    )
    write_json(folder / CRATE, build_crate(hashes, history))
    hashes[CRATE] = file_sha256(folder / CRATE)
    write_sums(folder, hashes)
