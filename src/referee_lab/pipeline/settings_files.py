"""Each job's settings file: the one input through which Snakemake sees what it would otherwise miss.

That is a setting that changed while its metadata was lost, footage changed under an old date, other weights
behind a name, edited code, and a job that wants another attempt.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from referee_lab.storage.files import read_json, write_text
from referee_lab.storage.paths import Paths


class SettingsFile:
    """One job's file. Its content changes only when the job must run again."""

    def __init__(self, paths: Paths, job: str) -> None:
        self.path: Path = paths.settings_file(job)
        self._retry = self.path.with_suffix(".retry")

    def read(self) -> dict[str, Any]:
        with suppress(OSError, ValueError):
            return dict(read_json(self.path))
        return {}

    def write(self, stated: Mapping[str, Any]) -> bool:
        """Rewrite the file if it holds something else, and return whether the job had asked to run again."""
        stored, asked = self.read(), self._retry.exists()
        # Snakemake compares checksums, so a new date alone would rerun nothing.
        attempt = stored["attempt"] if stored and not asked else os.urandom(8).hex()
        if (content := {**stated, "attempt": attempt}) != stored:
            write_text(self.path, json.dumps(content))
        self._retry.unlink(missing_ok=True)
        return asked

    def ask_to_run_again(self, wanted: bool = True) -> None:
        """Have the next run do the job again, or withdraw that."""
        if wanted:
            write_text(self._retry, "")
        else:
            self._retry.unlink(missing_ok=True)
