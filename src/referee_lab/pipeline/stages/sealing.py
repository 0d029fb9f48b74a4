"""The stages that seal the results and pack them."""

import shutil

from referee_lab import events
from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.pipeline.review import Review
from referee_lab.pipeline.sealing import SEAL_FILES, renew_seal, write_seal_files
from referee_lab.pipeline.stage import Job, stage
from referee_lab.pipeline.stages.reporting import report
from referee_lab.storage.checksums import SUMS, every_file
from referee_lab.storage.files import read_json


def _whole(study: Study) -> Study:
    """The seal records the config, and has to know which stages are current."""
    return study


@stage(_whole, after=[report], writes=SEAL_FILES)
def seal(job: Job, study: Study) -> None:
    renew_seal(study, Review(study, remember=True))
    job.elsewhere.append(job.results / SUMS)
    if not study.audit:
        events.next_step("`referee-lab run archive` packs the study into one file.")


@stage(_whole, after=[seal])
def archive(job: Job, study: Study) -> None:
    from referee_lab.provenance.archive import shelve, write_archive
    from referee_lab.provenance.verify import verify

    if not (outcome := verify(study.results)).ok:
        raise UserError(outcome.describe(study.results))
    sealed, packed = job.folder / "seal", job.folder / "archive.zip"
    current = write_seal_files(sealed, study, Review(study, remember=True), only_current=True)
    files = {name: job.results / name for name in current} | {
        name: sealed / name for name in every_file(sealed)
    }
    write_archive(files, packed)
    shutil.rmtree(sealed)
    job.elsewhere.append(
        shelve(packed, study.archives_folder, read_json(job.results / "study.json")["content_id"])
    )
    events.finding(f"The archive is {job.elsewhere[0]}.")
    events.next_step(f"`referee-lab verify {job.elsewhere[0]}` checks it anywhere.")
