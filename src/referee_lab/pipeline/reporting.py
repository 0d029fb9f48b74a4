"""The validate and report stages."""

import logging

from referee_lab.errors import UserError
from referee_lab.family.folders import Family
from referee_lab.family.questions import passes
from referee_lab.family.validation import describe, failed, validate
from referee_lab.files import Row, read_json, write_json, write_text
from referee_lab.pipeline.job import Job
from referee_lab.report.page import report_page

log = logging.getLogger(__name__)


def report_for(job: Job, validation: Row, family: Family | None = None) -> str:
    further = [*passes(job.study, "truth"), *passes(job.study, "referee")[1:], *passes(job.study, "escalate")]
    curves = read_json(job.paths.stage("routers") / "curves.json")
    return report_page(job.results, family or Family.open(job.results.root), validation, curves, further)


def validate_results(job: Job) -> None:
    family = Family.open(job.results.root)
    validation = validate(family)
    log.info("%s", describe(validation["checks"]))
    if broken := failed(validation["checks"]):
        write_json(job.folder / "failed" / "validation.json", validation)
        write_text(job.folder / "failed" / "report.html", report_for(job, validation, family))
        raise UserError(
            f"the family fails {', '.join(broken)}: see {job.results / 'report.html'}. "
            "If its files were changed, `--forcerun environments` writes them again."
        )
    write_json(job.results / "validation.json", validation)
