"""Gives the Snakefile each job's settings, and keeps the jobs' settings files up to date."""

import json
import logging
import os
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.models.cost import Meter
from referee_lab.pipeline.code_hash import code_hash
from referee_lab.pipeline.lineage import RecordedResults
from referee_lab.pipeline.params import JobSettings, Workspace, as_json
from referee_lab.pipeline.records import Records
from referee_lab.pipeline.settings.rules import RULES
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.storage.differences import flattened
from referee_lab.storage.files import digest
from referee_lab.storage.paths import Paths, workflow_root

log = logging.getLogger(__name__)
_RUNNING = "REFEREE_LAB_RUNNING"
_CHANGES_SHOWN, _CHARACTERS_SHOWN = 3, 40


class Plan:
    """The settings of one run's jobs. Each is worked out once, when Snakemake first asks for it."""

    def __init__(self, study: Study) -> None:
        self.study, self.paths = study, Paths(study.results)
        self.records = Records(self.paths, study.cache)
        self.changed: list[JobSettings] = []
        """The jobs whose own settings call for a run. They are checked before anything is spent."""
        meter = Meter(self.paths.spent(study.audit.name if study.audit else None), study.max_cost)
        self._workspace = Workspace(self.paths, study.cache, study.archives_folder, meter)
        self.settings, self.settings_file = cache(self._settings), cache(self._settings_file)
        self.pick = cache(lambda pick, *wildcards: pick(study, *wildcards))
        """Returns `pick(study, *wildcards)`, which it works out once."""
        self._fingerprint = cache(self.records.hashes.fingerprint)

    def _settings(self, rule: str, *wildcards: str) -> JobSettings:
        declared, modules = RULES[rule], set[str]()
        watched = {name: self.pick(pick, *wildcards) for name, pick in declared.picks.items()}
        stated = {"values": as_json(watched, modules), "files": self._content(list(watched.values()))}
        stated["code"] = code_hash(
            (workflow_root() / "workflow/scripts" / s for s in declared.scripts), modules
        )
        settings = JobSettings(digest(stated)[:16])
        settings.rule, settings.wildcards = rule, list(wildcards)
        settings.values = watched | {name: self.pick(p, *wildcards) for name, p in declared.unwatched.items()}
        settings.stated, settings.workspace = stated, self._workspace
        return settings

    def _content(self, values: list[Any]) -> list[str]:
        """Hash the user's files that the settings name, and add what servers say of their weights."""
        parts = [part for value in values for part in (value if isinstance(value, list) else [value])]
        naming = [part for part in parts if callable(getattr(part, "files", None))]
        files = frozenset(file for part in naming for file in part.files())
        backends = [backend for part in parts for backend in getattr(part, "backends", {}).values()]
        served = filter(None, (backend.served_weights() for backend in backends))
        return [self._fingerprint(files), *served]

    def _settings_file(self, rule: str, *wildcards: str) -> Path:
        settings = self.settings(rule, *wildcards)
        file, record = SettingsFile(self.paths, settings.job), self.records.read(settings.job)
        if os.environ.get(_RUNNING) == str(self.paths.work.resolve()):
            return file.path
        if record and self.records.changed(record.also_wrote):
            file.ask_to_run_again()
        asked = file.write(self._for_the_seal(settings) if rule == "seal" else settings.stated)
        if record and record.settings != settings.stated:
            changes = list(_changes(record.settings, settings.stated))
            log.info(
                "%s has changed: %s.", settings.job, "; ".join(changes[:_CHANGES_SHOWN]) or "its settings"
            )
        if not RULES[rule].is_batch and (asked or not record or record.settings != settings.stated):
            self.changed.append(settings)
        self.records.hashes.save()
        return file.path

    def start(self) -> None:
        """Freeze the settings files, since a job on a cluster reads the Snakefile again."""
        os.environ[_RUNNING] = str(self.paths.work.resolve())

    def _for_the_seal(self, settings: JobSettings) -> dict[str, Any]:
        """Add the state of the results, since the seal also covers those of other targets."""
        self.note_wanted_settings()
        return settings.stated | {"results": RecordedResults(self.records).state()}

    def note_wanted_settings(self) -> None:
        """Bring up to date the settings file of every job that has run, in this run's plan or not."""
        for job, record in self.records.all().items():
            rule, file = job.partition(".")[0], SettingsFile(self.paths, job)
            try:
                file.write(self.settings(rule, *record.wildcards).stated if rule in RULES else {})
            except UserError:  # The config no longer has this job.
                file.write({})


def _changes(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    old, new = (dict(flattened(stated["values"])) for stated in (before, now))
    said = set()
    for key in new | old:
        if old.get(key) != new.get(key) and (name := key.rpartition(".")[2]) not in said:
            said.add(name)
            was, becomes = (json.dumps(side.get(key))[:_CHARACTERS_SHOWN] for side in (old, new))
            yield f"{name} from {was} to {becomes}"
    if before["files"] != now["files"]:
        yield "the content of its files or weights"
    if before["code"] != now["code"]:
        yield "its code"
