"""Archiving sealed results before a run replaces them, so that there is something to compare with."""

import fnmatch
import re
import shutil
from collections.abc import Callable, Collection
from pathlib import Path

from referee_lab.config import Study
from referee_lab.provenance.seal_record import SEALING, SealRecord
from referee_lab.storage.checksums import SUMS, read_sums
from referee_lab.storage.files import digest, read_json
from referee_lab.storage.paths import Paths, frames_folder

_MADE_BY = {"gold.csv": "gold", "baselines.csv": "baselines"}


def archive_before_change(
    study: Study, unchanged: Collection[str], sha256: Callable[[Path], str | None]
) -> Path | None:
    """Archive the results as they were sealed, if gold or baselines are about to go. Return the new archive.

    Args:
        unchanged: The rules whose files still fit the config, and that the run leaves alone.
        sha256: Hashes a file. Results that were edited since the seal are not archived.
    """
    results, record = study.results, SealRecord.find(study.results)
    if not record or not (results / SUMS).is_file():
        return None
    outdated = tuple(record.outdated)
    at_risk = [name for name, rule in _MADE_BY.items() if rule not in unchanged and name not in outdated]
    if not any((results / name).exists() for name in at_risk):
        return None
    sealed = {
        name: known for name, known in read_sums(results / SUMS).items() if not name.startswith(outdated)
    }
    intact = {
        name: known
        for name, known in sealed.items()
        if ((results / name).is_file() if frames_folder(name) else sha256(results / name) == known)
    }
    if not intact.keys() & set(at_risk) or "config.json" not in intact:
        return None
    if "study.json" in intact:
        name = read_json(results / "study.json")["content_id"]
    else:
        name = f"unfinished-{digest([intact.get(table) for table in _MADE_BY])[:16]}"
    if any(study.archives_folder.glob(f"{name}*.zip")):
        return None
    return _archive_as_sealed(study, record, intact, name)


def _archive_as_sealed(study: Study, record: SealRecord, files: dict[str, str], name: str) -> Path | None:
    from referee_lab.provenance.archive import pack, shelve
    from referee_lab.provenance.crate import sealed_lineage
    from referee_lab.provenance.verify import verify

    written = {}
    for rule, patterns in record.written_by.items():
        if rule != SEALING:
            matches = re.compile("|".join(map(fnmatch.translate, patterns))).match
            written[rule] = {file: known for file, known in files.items() if matches(file)}
    scratch = Paths(study.results).work / "archive"
    packed = pack(study, written, sealed_lineage(study.results), scratch, sealed_in=study.results)
    if not verify(packed).ok:
        shutil.rmtree(scratch)
        return None
    return shelve(packed, study.archives_folder, name)
