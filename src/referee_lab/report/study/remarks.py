"""The sentences of a study's report that stand below its findings, and its warnings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from referee_lab.family.scoring import NOT_RUN, Baseline
from referee_lab.family.significance import p_value, shown_to_trail
from referee_lab.messages.plurals import counted
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, Query
from referee_lab.questions.runs import read_runs
from referee_lab.report.study.models_used import ModelsUsed, kind_of
from referee_lab.routing.pair_summary import PairSummary
from referee_lab.routing.router_file import RouterFile
from referee_lab.stats import SIGNIFICANCE
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results

_ERROR_CHARS = 200


def certification(referee: str, router: RouterFile) -> str:
    """Say whether the referee's answers can be kept under the promise that the config asks for."""
    if not router.promise:
        return f"Not certified: the answers of {referee} come with no promise."
    return (
        f"Certified: the answers of {referee} can be kept for about {router.share_accepted:.0%} of clips "
        "like these. The rest must be escalated."
    )


def probe_verdict(summary: PairSummary) -> str | None:
    """Say in a sentence how the probe by itself outscores the referee, if it does."""
    if not (probe := summary.probe) or probe.accuracy <= probe.referee_accuracy:
        return None
    scores = f"{probe.accuracy:.1%} out of fold, against {probe.referee_accuracy:.1%} at temperature 0"
    # Where one answer dominates, a probe that ignores the frames can still beat the referee.
    if probe.p_beats_commonest >= SIGNIFICANCE:
        return (
            f"The probe by itself outscores the referee ({scores}), but is not shown to beat giving every "
            f"clip the commonest answer ({probe.commonest_answer_accuracy:.1%}). Do not use it alone."
        )
    if probe.p_beats_referee >= SIGNIFICANCE:
        return None
    return (
        f"The probe by itself answers the question better than the referee: {scores} "
        f"({p_value(probe.p_beats_referee)}). On such footage it is the cheapest first stage of a cascade."
    )


def separation(baselines: Sequence[Baseline]) -> str | None:
    """Say which candidates the clips can tell apart."""
    tested = [row for row in baselines if row.p_below_best is not None]
    if not tested:
        return None
    if trailing := shown_to_trail(tested):
        return f"A paired test puts {', '.join(trailing)} below the best candidate."
    clips = min(row.scored for row in tested)
    return f"A paired test on {counted(clips, 'clip')} cannot order the candidates."


@dataclass
class _Tally:
    calls: int = 0
    answers: int = 0
    with_logprobs: int = 0
    errors: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, results: Results[Path], query: Query) -> "_Tally":
        tally = cls()
        for run in read_runs(results.runs(query.task, query.model)):
            tally.calls += 1
            tally.answers += bool(run.answer)
            tally.with_logprobs += bool(run.probabilities)
            if run.error is not None:
                tally.errors[run.error] += 1
        return tally


def cautions(results: Results[Path], models: ModelsUsed, baselines: Sequence[Baseline]) -> Iterator[str]:
    """Yield what to beware of: what did not run or answer, failed calls, and missing logprobs."""
    without_logprobs = []
    for query in models.queries:
        speaker, tally = f"{query.model} ({models.part(query)})", _Tally.of(results, query)
        asked = read_json(results.asked(query.task, query.model))
        if asked["not_run"]:
            yield f"{speaker} could not run: {asked['not_run']}"
        yield from (f"{speaker}: {doubt}" for doubt in asked.get("doubts", []))
        if tally.errors:
            yield _failed_calls(speaker, kind_of(query), tally.errors, tally.calls)
        if tally.calls > tally.errors.total() and not tally.answers:
            yield f"{speaker} never gave an answer that could be read, so every reply counts as wrong."
        if 2 * tally.with_logprobs < tally.answers and kind_of(query) not in (LABELS, ESCALATION, AGREEMENT):
            without_logprobs.append(query.model)
    for model in dict.fromkeys(without_logprobs):
        is_referee = model == models.referee.model
        loss = "no router can rely on its confidence" if is_referee else "only its answers rank the clips"
        yield f"Most or all answers of {model} had no logprobs, so {loss}. Use a server that returns them."
    for row in baselines:
        if row.kind != "prompted" and row.status == NOT_RUN:
            yield f"{row.model} was not run: {row.reason}"
        elif row.scored and not row.is_ranked:
            clips = counted(row.scored + row.errors, "clip")
            yield f"{row.model} scored {row.scored:,} of {clips}, so it is not ranked with the others."


def _failed_calls(speaker: str, kind: str, errors: Counter[str], calls: int) -> str:
    cause = errors.most_common(1)[0][0][:_ERROR_CHARS].rstrip(". ")
    if errors.total() < calls:
        return (
            f"{errors.total():,} of the {calls:,} calls to {speaker} failed, and count as neither right nor "
            f"wrong. The commonest cause: {cause}."
        )
    loss = ", so nothing is known of what escalating gains" if kind == ESCALATION else ""
    return f"Every call to {speaker} failed{loss}. The commonest cause: {cause}."
