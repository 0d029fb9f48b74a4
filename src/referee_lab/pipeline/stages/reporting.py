"""The stages that check the family and show it."""

import logging
from collections import Counter
from typing import TYPE_CHECKING

from referee_lab import events
from referee_lab.config import Study
from referee_lab.errors import UserError
from referee_lab.pipeline.stage import Before, Job, stage
from referee_lab.pipeline.stages import family
from referee_lab.pipeline.stages import settings as pick
from referee_lab.pipeline.stages.routers import COMPARISON, escalate, routers
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.storage.files import read_json, write_json, write_text

if TYPE_CHECKING:
    from referee_lab.family.validation.family import Family
    from referee_lab.family.validation.run import Validation
    from referee_lab.report.study.page import Report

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


def _cast(study: Study) -> ModelsUsed:
    further = [*pick.labelling_passes(study), *pick.passes_for_routers(study), *pick.escalation_passes(study)]
    referee, candidates = pick.repeats_for_gold(study), pick.candidate_passes(study)
    prices = {one.model: study.models[one.model].cost for one in (referee, *candidates, *further)}
    return ModelsUsed(referee, candidates, further, prices, study.escalate_to or study.labeller)


def _page(job: Job, cast: ModelsUsed, evals: "Family", validation: "Validation") -> "Report":
    from referee_lab.report.study.page import report_page
    from referee_lab.routing.comparison import Comparison

    comparison = Comparison.load(job.folder_of(routers) / COMPARISON)
    return report_page(job.results, evals, validation, comparison, cast)


@stage(_cast, after=_SHOWN, writes=["validation.json"])
def validate(job: Job, cast: ModelsUsed) -> None:
    from referee_lab.family.validation import run as validation
    from referee_lab.family.validation.family import Family

    evals = Family.open(job.results.root)
    outcome = validation.validate(evals)
    log.info("%s", validation.describe(outcome["checks"]))
    if broken := validation.failed(outcome["checks"]):
        write_json(job.paths.explanation / validate.name / "validation.json", outcome)
        write_text(job.paths.explanation / report.name / "report.html", _page(job, cast, evals, outcome).html)
        raise UserError(
            f"the family fails {', '.join(broken)}: see {job.results / 'report.html'}. "
            "If its files were changed, `--forcerun environments` writes them again."
        )
    write_json(job.out / "validation.json", outcome)
    counts = Counter(check["status"] for check in outcome["checks"])
    events.summary(f"{counts['pass']} checks pass, {counts['warn']} warn")


@stage(_cast, after=[*_SHOWN, validate], writes=["report.html"])
def report(job: Job, cast: ModelsUsed) -> None:
    from referee_lab.family.validation.family import Family

    validation = read_json(job.results / "validation.json")
    page = _page(job, cast, Family.open(job.results.root), validation)
    write_text(job.out / "report.html", page.html)
    events.finding(f"{page.lead}\nThe report is {job.results / 'report.html'}.")
