"""The stages that check the family and show it."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.files import read_json, write_json, write_text
from referee_lab.pipeline.stage import Before, Job, stage
from referee_lab.pipeline.stages import family
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.routers import escalate, routers
from referee_lab.questions.passes import Pass

if TYPE_CHECKING:
    from referee_lab.family.folders import Family
    from referee_lab.family.validation import Validation

log = logging.getLogger(__name__)
_SHOWN: Before = [
    family.truth,
    family.referee,
    family.gold,
    family.baselines,
    family.environments,
    escalate,
    routers,
]


def _further_passes(study: Study) -> list[Pass]:
    """Those whose replies are in neither eval."""
    return [*pick.labelling_passes(study), *pick.passes_for_routers(study), *pick.escalation_passes(study)]


def _page(job: Job, further: Sequence[Pass], evals: "Family", validation: "Validation") -> str:
    from referee_lab.report.page import report_page

    curves = read_json(job.folder_of(routers) / "curves.json")
    return report_page(job.results, evals, validation, curves, further)


@stage(_further_passes, after=_SHOWN, writes=["validation.json"])
def validate(job: Job, further: list[Pass]) -> None:
    from referee_lab.family import validation
    from referee_lab.family.folders import Family

    evals = Family.open(job.results.root)
    outcome = validation.validate(evals)
    log.info("%s", validation.describe(outcome["checks"]))
    if broken := validation.failed(outcome["checks"]):
        write_json(job.paths.explanation / validate.name / "validation.json", outcome)
        write_text(job.paths.explanation / report.name / "report.html", _page(job, further, evals, outcome))
        raise UserError(
            f"the family fails {', '.join(broken)}: see {job.results / 'report.html'}. "
            "If its files were changed, `--forcerun environments` writes them again."
        )
    write_json(job.out / "validation.json", outcome)
    counts = Counter(check["status"] for check in outcome["checks"])
    events.summary(f"{counts['pass']} checks pass, {counts['warn']} warn")


@stage(_further_passes, after=[*_SHOWN, validate], writes=["report.html"])
def report(job: Job, further: list[Pass]) -> None:
    from referee_lab.family.folders import Family

    validation = read_json(job.results / "validation.json")
    write_text(job.out / "report.html", _page(job, further, Family.open(job.results.root), validation))
    events.finding(f"The report is {job.results / 'report.html'}.")
