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
from referee_lab.family.validation.run import Validation
from referee_lab.questions.runs import Run, read_runs
from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.study.cost import study_cost
from referee_lab.report.study.gallery import gallery
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.report.study.plots import RouterPlots, accuracy_plot
from referee_lab.report.study.wording import cautions, lead_of, verdict
from referee_lab.routing.compare import probe_verdict
from referee_lab.routing.comparison import CANDIDATE, Comparison, RouterRow
from referee_lab.routing.router_file import RouterFile
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results
from referee_lab.storage.records import read_records


class Report(NamedTuple):
    html: str
    lead: str
    """Its first sentence, for the console."""


def _replies(results: Results[Path], family: Family, cast: ModelsUsed) -> Iterator[tuple[str, Iterable[Run]]]:
    with suppress(*DAMAGE):
        yield f"referee {cast.referee.model}", family.referee
        yield from ((f"candidate {model}", runs) for model, runs in family.router.replies.items())
    for one in cast.further:
        yield f"{cast.part(one)} {one.model}", read_runs(results.runs(one.task, one.model))


def _with_one_accuracy(comparison: Comparison, baselines: Sequence[Baseline]) -> list[RouterRow]:
    """Others' failed calls leave the routers fewer clips. A candidate's baseline then stands alone."""
    scored = {CANDIDATE + row.model: row.scored for row in baselines}
    rows = (one.row for one in comparison.routers)
    return [
        row if scored.get(row.router, row.clips) == row.clips else replace(row, accuracy=None, auroc=None)
        for row in rows
    ]


def report_page(
    results: Results[Path], family: Family, validation: Validation, comparison: Comparison, cast: ModelsUsed
) -> Report:
    """It works for a family that fails its validation too."""
    gold, baselines = read_gold(results / "gold.csv"), list(read_records(results / "baselines.csv", Baseline))
    router, checks = RouterFile.model_validate(read_json(results / "router.json")), validation["checks"]
    lead, shown = lead_of(family, checks, router), gallery(family, _replies(results, family, cast))
    shared, routers = ceilings(gold), _with_one_accuracy(comparison, baselines)
    # With one class, or with repeats that never differ, the estimate says nothing.
    noise = None if 1 in (shared.constant_accuracy, shared.noise_ceiling) else shared.noise_ceiling
    html = TEMPLATES.get_template("report.html").render(
        study=family.study,
        lead=lead,
        verdict=verdict(cast.referee.model, gold, baselines),
        warnings=list(cautions(results, cast, comparison.context)),
        cost=study_cost(results, cast, router, shown.clips),
        stronger=cast.stronger,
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
    return Report(html, lead.sentence)
