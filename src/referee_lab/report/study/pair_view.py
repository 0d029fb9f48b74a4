"""One question and referee, as the report shows them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from referee_lab.family.pairs import Pair
from referee_lab.family.scoring import Baseline, Ceilings
from referee_lab.family.significance import corrected_p_values
from referee_lab.family.study_record import PairRecord
from referee_lab.family.validation.folders import DAMAGE, EvalPair
from referee_lab.family.validation.run import ValidationCheck
from referee_lab.questions.runs import Run, read_runs
from referee_lab.report.study.charts import Chart, noise_ceiling_of
from referee_lab.report.study.findings import Findings, NextStep
from referee_lab.report.study.gallery import Gallery
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.report.study.plots import inline_plot
from referee_lab.report.study.remarks import probe_verdict, separation
from referee_lab.routing.pair_summary import PairSummary
from referee_lab.storage.paths import Results


class Trouble(NamedTuple):
    """Why a pair has no findings, and what mends that."""

    status: str
    sentence: str
    next_step: NextStep


@dataclass(frozen=True)
class PairView:
    """A pair has either `findings` or `trouble`. One whose referee was not run has nothing else."""

    pair: Pair
    findings: Findings | None = None
    trouble: Trouble | None = None
    study: PairRecord | None = None
    summary: PairSummary | None = None
    ceilings: Ceilings | None = None
    baselines: Sequence[Baseline] = ()
    checks: Sequence[ValidationCheck] = ()
    warnings: Sequence[str] = ()
    charts: dict[str, Chart] = field(default_factory=dict)
    gallery: Gallery | None = None
    router: str | None = None
    """What router.json does, for the pair that `route` uses."""
    certification: str | None = None

    @property
    def next_step(self) -> NextStep:
        found = self.trouble or self.findings
        assert found
        return found.next_step

    @property
    def plots(self) -> dict[str, Markup]:
        return {name: inline_plot(chart) for name, chart in self.charts.items()}

    @property
    def statuses(self) -> Counter[str]:
        return Counter(check["status"] for check in self.checks)

    @property
    def corrected(self) -> dict[str, float]:
        return corrected_p_values(self.baselines)

    @property
    def separation(self) -> str | None:
        return separation(self.baselines)

    @property
    def probe_verdict(self) -> str | None:
        return probe_verdict(self.summary) if self.summary else None

    @property
    def noise(self) -> float | None:
        return noise_ceiling_of(self.ceilings) if self.ceilings else None

    def describe(self) -> str:
        """Write the first screen for the console."""
        if self.findings:
            return "\n".join(filter(None, [self.findings.describe(), self.probe_verdict]))
        assert self.trouble
        return self.trouble.sentence


def replies_by_speaker(
    results: Results[Path], evals: EvalPair, models: ModelsUsed
) -> Iterator[tuple[str, Iterable[Run]]]:
    """Yield each model's replies about a pair's scored clips, under a name for its part."""
    with suppress(*DAMAGE):
        yield f"referee {models.referee.model}", evals.referee
        yield from ((f"candidate {model}", runs) for model, runs in evals.router.replies.items())
    for query in models.further:
        yield f"{models.part(query)} {query.model}", read_runs(results.runs(query.task, query.model))
