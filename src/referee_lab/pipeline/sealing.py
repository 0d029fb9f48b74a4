"""Keeping the seal true: it covers every file of ours in the results, and says which are outdated."""

import logging
import shutil
from pathlib import Path

from referee_lab.config import Study
from referee_lab.pipeline.receipts import Receipt, code_version, from_work, settings_key
from referee_lab.pipeline.review import Review
from referee_lab.pipeline.stamps import listing, stamp_output
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.seal_record import RECORD, SEALING, SealRecord, in_brief
from referee_lab.storage.checksums import SUMS, every_file
from referee_lab.storage.files import digest, file_sha256, read_json, write_json
from referee_lab.storage.paths import FRAMES, Paths

log = logging.getLogger(__name__)
SEAL = "seal"
SEAL_FILES = (SUMS, RECORD, "ro-crate-metadata.json", "config.json", "README.md", "workflow/Snakefile")
_SHARDS = "shards.json"


def _outdated(ownership: Ownership, review: Review) -> list[str]:
    return [stage for stage in ownership.stages() if stage != SEALING and stage not in review.current]


def _key(study: Study, ownership: Ownership, review: Review) -> str:
    return digest(settings_key(study), _outdated(ownership, review))


def _receipt_file(paths: Paths) -> Path:
    return paths.receipts / f"{SEALING}.json"


def seal_holds(study: Study, review: Review) -> bool:
    """A folder that holds nothing of ours needs no seal."""
    paths = Paths(study.results)
    if not (ownership := Ownership(paths)).stages():
        return not (study.results / SUMS).exists()
    receipt = Receipt.read(_receipt_file(paths))
    return bool(
        receipt
        and receipt.key == _key(study, ownership, review)
        and receipt.holds(paths, [], review.inspector)
    )


def note_shards(folder: Path, shards: dict[str, str]) -> None:
    """A stage that used source videos leaves their hashes in its working folder, for the seal."""
    write_json(folder / _SHARDS, shards)


def write_seal_files(folder: Path, study: Study, review: Review, only_current: bool) -> dict[str, str]:
    """Returns the hashes of the stages' files that it covers."""
    from referee_lab.provenance.seal import write_seal

    paths = Paths(study.results)
    ownership, present = Ownership(paths), set(every_file(study.results))
    outdated, written, shards = _outdated(ownership, review), {}, dict[str, str]()
    for stage in ownership.stages():
        # Frames were hashed when they were published. There are too many to read again at every seal.
        written[stage] = {
            name: known if FRAMES in name or stage not in outdated else file_sha256(study.results / name)
            for name, known in ownership.written(stage).items()
            if name in present
        }
        present.difference_update(written[stage])
        if stage in outdated:
            ownership.note(stage, written[stage])
        elif (paths.stage(stage) / _SHARDS).exists():
            shards |= read_json(paths.stage(stage) / _SHARDS)
    for stage in [SEALING, *outdated * only_current]:
        written.pop(stage, None)
    present = set(present)  # A set keeps the room of all that it once held.
    shutil.rmtree(folder, ignore_errors=True)
    write_seal(
        folder,
        study,
        written,
        read={name: [before.stage.name for before in task.after] for name, task in review.tasks.items()},
        outdated=() if only_current else outdated,
        not_ours=() if only_current else present.difference(SEAL_FILES),
        shards=shards,
        code=code_version(),
    )
    return {name: known for names in written.values() for name, known in names.items()}


def renew_seal(study: Study, review: Review) -> None:
    paths = Paths(study.results)
    if not (ownership := Ownership(paths)).stages():
        return
    hashes = write_seal_files(paths.staged(SEALING), study, review, only_current=False)
    hashes |= ownership.publish(SEALING, paths.staged(SEALING))
    files = {study.results / name: known for name, known in hashes.items() if FRAMES not in name}
    stamps = {from_work(paths, file): stamp_output(file, known) for file, known in files.items()}
    folders = {from_work(paths, study.results.resolve()): listing(study.results)}
    Receipt(_key(study, ownership, review), False, {}, {}, stamps, folders).write(_receipt_file(paths))


def remark_on_the_seal(results: Path) -> None:
    record = SealRecord.find(results)
    if record and record.outdated:
        log.warning(
            "Outdated in %s, and kept until their targets run again: %s. They are not archived or exported.",
            results,
            in_brief(record.outdated),
        )
    if record and record.not_ours:
        log.warning("Not ours, so left alone and not sealed in %s: %s.", results, in_brief(record.not_ours))
