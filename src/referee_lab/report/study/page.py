"""A study's report: report.html, its plots as files, and its words for the console."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from referee_lab.family.design import Omission
from referee_lab.family.gold import gold_by_pair
from referee_lab.family.pairs import Pair
from referee_lab.family.scoring import RANKED_SHARE, Baseline, ceilings
from referee_lab.family.study_record import read_study_record
from referee_lab.family.transfer import TRANSFER, TransferRow
from referee_lab.family.validation.folders import EvalPair, open_pairs
from referee_lab.family.validation.run import ValidationCheck, failed
from referee_lab.report.rendering import TEMPLATES
from referee_lab.report.study.charts import pair_charts
from referee_lab.report.study.cost import study_cost
from referee_lab.report.study.figures import figure
from referee_lab.report.study.findings import Findings, NextStep, Setup
from referee_lab.report.study.gallery import MAX_GALLERY_CLIPS, gallery
from referee_lab.report.study.grid import Grid
from referee_lab.report.study.models_used import ModelsUsed, ReportSettings
from referee_lab.report.study.pair_view import PairView, Trouble, replies_by_speaker
from referee_lab.report.study.plots import inline_plot
from referee_lab.report.study.remarks import cautions, certification
from referee_lab.routing.pair_summary import load_summaries
from referee_lab.routing.router_file import RouterFile
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results
from referee_lab.storage.records import read_by_pair, read_records

_FEWEST_GALLERY_CLIPS = 6


class Report(NamedTuple):
    html: str
    figures: dict[str, str]
    """The text of each SVG file, by its path in the results."""
    findings: str
    next_step: str


class _Tables:
    """The results' tables, from which each pair's view is made."""

    def __init__(
        self,
        results: Results[Path],
        settings: ReportSettings,
        summaries: Path,
        checks: Sequence[ValidationCheck],
    ) -> None:
        self._results, self._settings = results, settings
        self._gold, self._summaries = gold_by_pair(results / "gold.csv"), load_summaries(summaries)
        self._baselines = read_by_pair(results / "baselines.csv", Baseline)
        self.router = RouterFile.model_validate(read_json(results / "router.json"))
        self._checks = defaultdict(list)
        for check in checks:
            self._checks[check["question"], check["referee"]].append(check)

    def view(self, evals: EvalPair, models: ModelsUsed) -> PairView:
        key, settings = evals.key, self._settings
        baselines, summary = self._baselines.get(key, []), self._summaries[key]
        shown = max(_FEWEST_GALLERY_CLIPS, MAX_GALLERY_CLIPS // len(settings.pairs))
        view = PairView(
            pair=models.pair,
            study=evals.study,
            ceilings=(shared := ceilings(self._gold[key])),
            checks=self._checks[key],
            warnings=list(cautions(self._results, models, baselines)),
            gallery=gallery(evals, partial(replies_by_speaker, self._results, evals, models), shown),
        )
        if broken := failed(self._checks[key]):
            sentence = f"Do not use these results: the evals fail {', '.join(broken)}."
            step = "if their files were changed, `referee-lab run all --forcerun environments` mends them."
            return replace(view, trouble=Trouble("Broken", sentence, NextStep(-2, step)))
        if key == settings.routed:
            promised = None if self.router.share else certification(key[1], self.router)
            view = replace(view, router=self.router.describe(), certification=promised)
        setup = Setup(
            max_error=settings.max_error,
            stronger=settings.stronger,
            has_training=bool(models.training),
            promise=self.router.promise if key == settings.routed else None,
            caveat=self.router.note if key == settings.routed and self.router.share else None,
            route_keys=_route_keys(models.pair),
        )
        charts = pair_charts(summary, shared, settings.stronger)
        return replace(
            view, findings=Findings.of(summary, setup), summary=summary, baselines=baselines, charts=charts
        )


def _route_keys(pair: Pair) -> str:
    question = f", question: {pair.question.name}" if pair.among_questions else ""
    return question + (f', referee: "{pair.referee}"' if pair.among_referees else "")


def _without_evals(pair: Pair, reason: str | None) -> PairView:
    if reason is None:
        step = NextStep(-2, "`referee-lab run all --forcerun environments` writes them again.")
        return PairView(pair, trouble=Trouble("Broken", "Its evals are missing.", step))
    step = NextStep(-1, "mend what keeps it from running, and run the same command again.")
    return PairView(pair, trouble=Trouble("Not run", f"{pair.referee} could not run: {reason}", step))


def _figures(views: Sequence[PairView], grid: Grid | None) -> Iterator[tuple[str, str]]:
    if grid and (overview := grid.chart()):
        yield "figures/family.svg", figure(overview)
    for view in views:
        folder = f"figures/{view.pair.router_task}" if grid else "figures"
        yield from ((f"{folder}/{name}.svg", figure(chart)) for name, chart in view.charts.items())


def study_report(
    results: Results[Path], settings: ReportSettings, summaries: Path, checks: Sequence[ValidationCheck]
) -> Report:
    """Render the report, also for evals that fail their checks. `summaries` is what `routers` wrote."""
    study, tables = read_study_record(results / "study.json"), _Tables(results, settings, summaries, checks)
    models = {its.pair.key: its for its in settings.pairs}
    found = {evals.key: tables.view(evals, models[evals.key]) for evals in open_pairs(results.root)}
    reasons = {(lost["question"], lost["referee"]): lost["reason"] for lost in study["not_run"]}
    views = [found.get(key) or _without_evals(its.pair, reasons.get(key)) for key, its in models.items()]
    grid = Grid(views) if len(views) > 1 else None
    clips = {view.pair.question.name: view.gallery.clips for view in views if view.gallery}
    has_transfer = bool(grid and settings.pairs[0].training and len(grid.referees) > 1)
    html = TEMPLATES.get_template("study/page.html").render(
        dataset=study["footage"]["dataset"],
        views=views,
        grid=grid,
        family_plot=inline_plot(grid.chart() if grid else None),
        with_config=settings.with_config,
        stronger=settings.stronger,
        max_error=settings.max_error,
        ranked_share=RANKED_SHARE,
        transfer=list(read_records(results / TRANSFER, TransferRow)) if has_transfer else [],
        cost=study_cost(results, settings, tables.router, sum(clips.values())),
        left_out=list(read_records(results / "left_out.csv", Omission)),
    )
    if grid:
        return Report(html, dict(_figures(views, grid)), grid.describe(), grid.next_step)
    return Report(html, dict(_figures(views, grid)), views[0].describe(), views[0].next_step.text)
