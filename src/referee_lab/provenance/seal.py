"""The files of the seal: the config and rules that ran, and what describes and hashes all the rest."""

import glob
import shutil
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from referee_lab.family.study_record import RESULTS_FORMAT, read_study_record
from referee_lab.models.cache import ReplyCache
from referee_lab.models.gpus import hardware
from referee_lab.provenance.crate import CRATE, WORKFLOW, History, Step, build_crate
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.seal_record import README, RECORD, SEAL_FILES, SEALING, Lineage, SealRecord
from referee_lab.storage.cache import Store
from referee_lab.storage.checksums import SUMS, every_file, write_sums
from referee_lab.storage.files import file_sha256, read_json, write_json, write_text
from referee_lab.storage.paths import Paths, frames_folder, workflow_root


def _shortened(names: Iterable[str]) -> list[str]:
    """Let an eval's folder of frames stand for all the files in it."""
    return sorted({frames_folder(name) or name for name in names})


def _patterns(names: Iterable[str]) -> list[str]:
    return [glob.escape(name) + ("*" if name.endswith("/") else "") for name in _shortened(names)]


def written_files(paths: Paths) -> dict[str, dict[str, str]]:
    """Return, by rule, our files that are in the results, with the hashes that they were written with."""
    ownership, present = Ownership(paths), set(every_file(paths.results.root))
    return {
        rule: {name: known for name, known in ownership.written(rule).items() if name in present}
        for rule in ownership.jobs()
        if rule != SEALING
    }


def seal_results(paths: Paths, cache: Path, config: Mapping[str, Any], lineage: Lineage) -> SealRecord:
    """Seal the results folder. `config` is the study's, as it is handed on."""
    written = written_files(paths)
    not_ours = set(every_file(paths.results.root)).difference(SEAL_FILES, *written.values())
    not_ours -= Ownership(paths).written(SEALING).keys()
    record = write_seal(paths.staged(SEALING), paths.results.root, cache, config, written, lineage, not_ours)
    Ownership(paths).publish(SEALING, paths.staged(SEALING))
    return record


def write_seal(
    folder: Path,
    results: Path,
    cache: Path,
    config: Mapping[str, Any] | None,
    written: Mapping[str, Mapping[str, str]],
    lineage: Lineage,
    not_ours: Collection[str] = (),
) -> SealRecord:
    """Write the seal's own files into `folder`.

    Args:
        config: The study's, as it is handed on. With None, the config and the rules are those that the
            results were last sealed with.
        written: The hashes of each rule's files.
    """
    shutil.rmtree(folder, ignore_errors=True)
    write_text(folder / "README.md", README)
    write_json(folder / "config.json", config or read_json(results / "config.json"))
    source = workflow_root() if config else results
    write_text(folder / WORKFLOW, (source / ("Snakefile" if config else WORKFLOW)).read_text())
    for pattern in ("workflow/rules/*.smk", "workflow/scripts/*.py"):
        for file in source.glob(pattern):
            write_text(folder / file.relative_to(source), file.read_text())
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
        f"runs{name.removeprefix('asked')}l": read_json(results / name)
        for name in hashes
        if name.startswith("asked/") and name not in old
    }
    history = History(
        study=read_study_record(results / "study.json"),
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
            runs: (model, ReplyCache(cache, model["identity"]).origins()) for runs, model in asked.items()
        },
        outdated=old,
        # The date on which these very bytes were first sealed, so that rebuilding them changes nothing.
        date=Store(cache, "seals").keep_first(
            file_sha256(folder / SUMS), datetime.now(UTC).isoformat("T", "seconds")
        ),
        hardware=hardware(),
        code=lineage.code,
    )
    write_json(folder / CRATE, build_crate(hashes, history))
    hashes[CRATE] = file_sha256(folder / CRATE)
    write_sums(folder, hashes)
    return record
