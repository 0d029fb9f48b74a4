"""A study's report.html: one page that needs no network."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from referee_lab.family.baselines import Baseline, ceilings
from referee_lab.family.design import Omission
from referee_lab.family.gold import read_gold
from referee_lab.family.validation.family import DAMAGE, Family
from referee_lab.family.validation.run import Validation, failed
from referee_lab.questions.runs import Run, read_runs
from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.study.cost import study_cost
from referee_lab.report.study.gallery import gallery
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.report.study.plots import RouterPlots, accuracy_plot
from referee_lab.report.study.wording import (
    cautions,
    certification,
    knowing_the_truth,
    lead_of,
    separation,
    verdict,
    what_escalating_buys,
)
from referee_lab.routing.compare import probe_verdict
from referee_lab.routing.comparison import CANDIDATE, Comparison, RouterRow
from referee_lab.routing.router_file import RouterFile
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results
from referee_lab.storage.records import read_records


class Report(NamedTuple):
    html: str
    lead: str
    """Its first sentences, for the console."""


def _replies(
    results: Results[Path], family: Family, models: ModelsUsed
) -> Iterator[tuple[str, Iterable[Run]]]:
    with suppress(*DAMAGE):
        yield f"referee {models.referee.model}", family.referee
        yield from ((f"candidate {model}", runs) for model, runs in family.router.replies.items())
    for query in models.further:
        yield f"{models.part(query)} {query.model}", read_runs(results.runs(query.task, query.model))


def _with_one_accuracy(comparison: Comparison, baselines: Sequence[Baseline]) -> list[RouterRow]:
    """Blank a candidate's accuracy as a router where others' failed calls left that fewer clips."""
    scored = {CANDIDATE + row.model: row.scored for row in baselines}
    rows = (compared.row for compared in comparison.routers)
    return [
        row if scored.get(row.router, row.clips) == row.clips else replace(row, accuracy=None, auroc=None)
        for row in rows
    ]


def report_page(
    results: Results[Path], family: Family, validation: Validation, comparison: Comparison, models: ModelsUsed
) -> Report:
    """Render the report, also for a family that fails its validation."""
    gold, baselines = read_gold(results / "gold.csv"), list(read_records(results / "baselines.csv", Baseline))
    router, checks = RouterFile.model_validate(read_json(results / "router.json")), validation["checks"]
    routes = models.wants_a_promise and bool(router.promise)
    lead = lead_of(family, checks, baselines, models.run_command, routes)
    shown, summary = (
        gallery(family, _replies(results, family, models)),
        verdict(models.referee.model, gold, baselines),
    )
    if len(set(family.question.answers.values())) == 1:  # Then no model can be shown better than another.
        comparison = replace(comparison, context=None)
    shared, routers = ceilings(gold), _with_one_accuracy(comparison, baselines)
    # With one class, or with repeats that never differ, the estimate says nothing.
    noise = None if 1 in (shared.constant_accuracy, shared.noise_ceiling) else shared.noise_ceiling
    html = TEMPLATES.get_template("report.html").render(
        study=family.study,
        lead=lead,
        verdict=summary,
        separation=separation(baselines),
        truth_rule=None if failed(checks) else knowing_the_truth(family, baselines),
        certification=certification(models.referee.model, router) if models.wants_a_promise else None,
        promise=router.promise,
        escalating=what_escalating_buys(comparison, models.stronger),
        warnings=list(cautions(results, models, comparison.context)),
        cost=study_cost(results, models, router, shown.clips),
        stronger=models.stronger,
        checks=checks,
        statuses=Counter(check["status"] for check in checks),
        baselines=baselines,
        baselines_plot=accuracy_plot(
            ((row.model, row) for row in baselines), shared.constant_accuracy, noise
        ),
        gold_agreement=shared.gold_agreement,
        noise=noise,
        router=router.model_copy(update={"promise": None}).describe(),
        routers=routers,
        routers_plot=accuracy_plot(((row.router, row) for row in routers), routers[0].accuracy, noise),
        plots=RouterPlots(comparison, router),
        probe_verdict=probe_verdict(comparison.context),
        gallery=shown,
        left_out=list(read_records(results / "left_out.csv", Omission)),
    )
    return Report(html, f"{lead.sentence} {summary}")
