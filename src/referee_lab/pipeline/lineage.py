"""Reads from the jobs' records what made the results, and which of them no longer fit the config."""

import os
from collections.abc import Mapping
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.pipeline.code_hash import whole_code_hash
from referee_lab.pipeline.records import Records, edited_output
from referee_lab.pipeline.settings_files import SettingsFile
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.seal_record import SEALING, Lineage
from referee_lab.storage.checksums import every_file
from referee_lab.storage.files import digest, read_json
from referee_lab.storage.paths import Paths, frames_folder

LAST_STEP = "report"
"""The study is this rule's files, and all that they were made from."""


def _without_code(settings: Mapping[str, Any]) -> list[Any]:
    """An edit to the code reruns a rule, but leaves its old outputs true to the config."""
    return [settings.get("values"), settings.get("files")]


class RecordedResults:
    """The results as the records describe them. It decides what may be sealed, and schedules nothing."""

    def __init__(self, records: Records) -> None:
        self._records, self._paths, self._jobs = records, records.paths, records.all()
        self._ownership = Ownership(self._paths)
        writer = {name: job for job, record in self._jobs.items() for name in record.outputs}
        self._read = {
            job: sorted({writer[name] for name in record.inputs if name in writer} - {job})
            for job, record in self._jobs.items()
        }

    @cached_property
    def causes(self) -> dict[str, str]:
        """For each job whose outputs are outdated, the earliest job that made them so."""
        causes = {job: job for job in self._ownership.jobs() if job not in self._jobs and job != SEALING}
        for job in TopologicalSorter(self._read).static_order():
            record, wanted = self._jobs[job], SettingsFile(self._paths, job).read()
            if earlier := [causes[before] for before in self._read[job] if before in causes]:
                causes[job] = earlier[0]
            elif (
                _without_code(record.settings) != _without_code(wanted)
                or any(path.exists() for path in self._records.changed(record.inputs))
                or not all(path.exists() for path in self._published(job))
            ):
                causes[job] = job
        return causes

    def _published(self, job: str) -> list[Path]:
        paths = map(self._records.path_of, self._jobs[job].outputs if job in self._jobs else [])
        return [path for path in paths if path.is_relative_to(os.path.normpath(self._paths.results.root))]

    @property
    def outdated(self) -> list[str]:
        return [job for job in self._ownership.jobs() if job in self.causes]

    def state(self) -> str:
        """Return a hash that changes with whatever a new seal would say differently."""
        published = (path for job in self._ownership.jobs() for path in self._published(job))
        return digest(self._records.hash_files(published), self.outdated)

    def require_sealable(self) -> None:
        """Refuse an output that was edited, and a study that its records show to be out of date."""
        results = self._paths.results
        present = set(every_file(results.root))
        for job in (job for job in self._ownership.jobs() if job != SEALING):
            for name, written in self._ownership.written(job).items():
                if name not in present:
                    is_intact = job in self.causes and job != self.causes.get(LAST_STEP)
                elif frames_folder(name):  # Too many to read again. An edited one fails the seal's check.
                    is_intact = True
                else:
                    is_intact = self._records.hashes.sha256(results / name) == written
                if not is_intact:
                    raise edited_output(results / name, job)
        if cause := self.causes.get(LAST_STEP):
            rule, names = cause.partition(".")[0], self._ownership.written(cause)
            raise UserError(
                f"{results / min(names) if names else f'what `{rule}` wrote'} was made for other settings or "
                f"inputs, as happens after `--touch`. Add `--forcerun {rule}` to make it again."
            )

    def lineage(self) -> Lineage:
        return Lineage(self._read, self.outdated, read_json(self._paths.shard_hashes), whole_code_hash())


def require_current_evals(folder: Path) -> None:
    """Refuse evals that a later run has overtaken: they may disagree with newer files, and not be corrupt."""
    results = folder.parent if folder.name == "environments" else folder
    records = Records(Paths(results), Study.model_fields["cache"].default)
    made = records.read("environments")
    written = {name: known for record in records.all().values() for name, known in record.outputs.items()}
    if made and any(written.get(name, known) != known for name, known in made.inputs.items()):
        raise UserError(
            f"the evals in {results} are outdated: the config or the footage has changed since they were "
            "made. Run `referee-lab run` to make them again."
        )
