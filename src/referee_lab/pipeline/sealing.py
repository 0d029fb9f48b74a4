"""Keeping the seal true: it covers every file of ours in the results, and says which are outdated."""

import logging
from collections.abc import Collection

from referee_lab.config import Study
from referee_lab.pipeline.fingerprint import listing
from referee_lab.pipeline.params import PACKAGE_IMPORTS, code_hash
from referee_lab.pipeline.records import JobRecord, Records, upstream_jobs
from referee_lab.provenance.ownership import Ownership
from referee_lab.provenance.public_config import public_config
from referee_lab.provenance.seal_record import SEALING, Lineage, SealRecord, in_brief
from referee_lab.storage.checksums import SUMS
from referee_lab.storage.files import digest, read_json
from referee_lab.storage.paths import frames_folder

log = logging.getLogger(__name__)


def _outdated(records: Records, current: Collection[str]) -> list[str]:
    return [job for job in Ownership(records.paths).jobs() if job != SEALING and job not in current]


def _sealed_state(study: Study, records: Records, current: Collection[str]) -> dict[str, str]:
    return {"config": digest(public_config(study)), "outdated": digest(_outdated(records, current))}


def lineage(records: Records, current: Collection[str]) -> Lineage:
    """Return what the jobs' records say of the results, for their seal."""
    shards = records.paths.shard_hashes
    return Lineage(
        read=upstream_jobs(records.all()),
        outdated=_outdated(records, current),
        shards=read_json(shards) if "environments" in current else {},
        code=code_hash(*PACKAGE_IMPORTS),
    )


def seal_holds(study: Study, records: Records, current: Collection[str]) -> bool:
    """Return whether the seal still tells the truth. A folder that holds nothing of ours needs none."""
    if not Ownership(records.paths).jobs():
        return not (study.results / SUMS).exists()
    record = records.read(SEALING)
    if not record or record.settings != _sealed_state(study, records, current):
        return False
    return records.outputs_are_intact(record)


def renew_seal(study: Study, records: Records, current: Collection[str]) -> None:
    """Seal the results as they are now, and record that."""
    from referee_lab.provenance.seal import seal_results

    if not Ownership(records.paths).jobs():
        return
    hashes = seal_results(study, lineage(records, current))
    record = JobRecord(
        settings=_sealed_state(study, records, current),
        outputs={
            records.name_of(study.results / n): known for n, known in hashes.items() if not frames_folder(n)
        },
        folders={records.name_of(study.results): listing(study.results)},
    )
    records.write(SEALING, record)


def close_run(study: Study, records: Records, current: Collection[str]) -> None:
    """Leave the results sealed, whatever the run's targets were, and name what is outdated or not ours."""
    if not seal_holds(study, records, current):
        renew_seal(study, records, current)
        seal_holds(study, records, current)  # So that the next run knows the hashes of the new files.
    records.hashes.save()
    sealed = SealRecord.find(study.results)
    if sealed and sealed.outdated:
        log.warning(
            "Outdated in %s, and kept until their targets run again: %s. They are not archived or exported.",
            study.results,
            in_brief(sealed.outdated),
        )
    if sealed and sealed.not_ours:
        log.warning(
            "Not ours, so left alone and not sealed in %s: %s.", study.results, in_brief(sealed.not_ours)
        )
