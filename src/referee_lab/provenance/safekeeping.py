"""Archives sealed results before a job replaces them, so that there is something to compare with."""

import fnmatch
import re
from pathlib import Path

from referee_lab.messages import events
from referee_lab.provenance.seal_record import SEALING, SealRecord
from referee_lab.storage.checksums import SUMS, read_sums
from referee_lab.storage.files import file_sha256, read_json
from referee_lab.storage.paths import Paths, frames_folder

_FINDINGS = re.compile(r"(runs|asked)/(?!unlabelled_).*|learned/.*|(gold|baselines|scores)\.csv")
_WHOLE_STUDY = ("study.json", "config.json", "gold.csv", "baselines.csv")


def keep_sealed_results(paths: Paths, cache: Path, archives: Path, changing: list[str]) -> None:
    """Archive the study as it was sealed, if its replies, gold or baselines are among `changing`."""
    results = paths.results
    if not any(map(_FINDINGS.fullmatch, changing)) or not (results / SUMS).is_file():
        return
    if not (record := SealRecord.find(results.root)):
        return
    outdated = tuple(record.outdated)
    sealed = {
        name: known for name, known in read_sums(results / SUMS).items() if not name.startswith(outdated)
    }

    def is_intact(name: str) -> bool:
        if name not in sealed or not (results / name).is_file():
            return False
        return bool(frames_folder(name)) or file_sha256(results / name) == sealed[name]

    if not all(map(is_intact, _WHOLE_STUDY)):
        return
    content_id = read_json(results / "study.json")["content_id"]
    if any(archives.glob(f"{content_id}*.zip")):
        return

    from referee_lab.provenance.archive import pack, shelve
    from referee_lab.provenance.crate import sealed_lineage
    from referee_lab.provenance.verify import verify

    written = {}
    for rule, patterns in record.written_by.items():
        if rule != SEALING:
            matches = re.compile("|".join(map(fnmatch.translate, patterns))).match
            written[rule] = {
                name: known for name, known in sealed.items() if matches(name) and is_intact(name)
            }
    packed = pack(paths, cache, None, written, sealed_lineage(results.root))
    if verify(packed).ok:
        archive = shelve(packed, archives, content_id)
        events.notice(
            f"The earlier results are in {archive}. `referee-lab compare` takes that and {results.root}."
        )
    packed.unlink(missing_ok=True)
