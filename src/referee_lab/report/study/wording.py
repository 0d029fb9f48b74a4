"""A study's first screen in plain sentences: the decision, the evals' finding, and what to beware of."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from referee_lab.family.baselines import Baseline, best_constant, percent
from referee_lab.family.evals import HARD
from referee_lab.family.gold import Gold
from referee_lab.family.significance import winners
from referee_lab.family.validation.family import Family
from referee_lab.family.validation.run import ValidationCheck, failed
from referee_lab.family.validation.warnings import Soundness
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS
from referee_lab.questions.runs import read_runs
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.routing.compare import coverage_of
from referee_lab.routing.comparison import Context
from referee_lab.routing.router_file import RouterFile
from referee_lab.storage.paths import Results

_ERROR_CHARS = 200


@dataclass(frozen=True)
class Lead:
    mood: Literal["done", "unsure", "broken"]
    status: str
    sentence: str
    promise: str | None
    next_step: str


def lead_of(family: Family, checks: Sequence[ValidationCheck], router: RouterFile) -> Lead:
    """Whether the referee's answers can be trusted."""
    if broken := failed(checks):
        sentence = f"Do not use these results: the family fails {', '.join(broken)}."
        step = "If its files were changed, `--forcerun environments` writes them again."
        return Lead("broken", "Broken", sentence, None, step)
    referee = family.study["referee"]["model"]
    if len(labels := set(family.question.answers.values())) == 1:
        sentence = (
            f'Every clip is labelled "{labels.pop()}", so this study cannot show whether {referee} can be '
            "trusted: a model that never looks could get them all right."
        )
        return Lead("unsure", "One class only", sentence, None, "Add clips that have another answer.")
    if router.promise:
        sentence = (
            f"The answers of {referee} can be kept for about {coverage_of(router):.0%} of clips like these. "
            "The rest must be escalated."
        )
        step = "The `route` target applies this router to new footage. For footage in hand, use `audit`."
        return Lead("done", "Certified", sentence, router.promise, step)
    right = Soundness(family).referee_accuracy
    commonest, share = best_constant(family.question.answers.values())
    interval = "" if right.low is None else f" (95% interval {percent(right.low)} to {percent(right.high)})"
    sentence = (
        f"The answers of {referee} come with no promise. It is right on {percent(right.value)} of its "
        f'calls{interval}, where always answering "{commonest}" gets {percent(share)}.'
    )
    step = "The `audit` target decides the footage in hand under a promise, however poor the referee is."
    return Lead("unsure", "Not certified", sentence, None, step)


def verdict(referee: str, gold: Sequence[Gold], baselines: Sequence[Baseline]) -> str:
    """Whether a candidate can tell where the referee goes wrong."""
    hard = sum(row.gold == HARD for row in gold)
    opening = f"{referee} finds {hard:,} of {len(gold):,} clips hard ({percent(hard / len(gold))})."
    if hard in (0, len(gold)):
        return f"{opening} With one class only, there is nothing for a candidate or a router to predict."
    if not (scored := [row for row in baselines if row.scored]):
        return f"{opening} No candidate was scored on predicting which."
    ahead = [row for row in scored if row.model in winners(scored)]
    best = max(ahead or scored, key=lambda row: row.accuracy or 0)
    where = f" on the {best.scored:,} clips that it answered" * bool(best.errors)
    constant = f'always answering "{best.constant_answer}" ({percent(best.constant_accuracy)}{where})'
    accuracy = percent(best.accuracy)
    if ahead:
        return f"{opening} {best.model} predicts which with {accuracy} accuracy, which beats {constant}."
    return f"{opening} At predicting which, the best candidate ({accuracy}) is not shown to beat {constant}."


def cautions(results: Results[Path], cast: ModelsUsed, context: Context | None) -> Iterator[str]:
    without_logprobs = []
    for one in cast.passes:
        errors, calls, answers, weighed = Counter[str](), 0, 0, 0
        for run in read_runs(results.runs(one.task, one.model)):
            calls, answers, weighed = calls + 1, answers + bool(run.answer), weighed + bool(run.probabilities)
            if run.error is not None:
                errors[run.error] += 1
        if errors:
            yield _failed_calls(f"{one.model} ({cast.part(one)})", one.task, errors, calls)
        if 2 * weighed < answers and one.task not in (LABELS, ESCALATION, AGREEMENT):
            without_logprobs.append(one.model)
    for model in dict.fromkeys(without_logprobs):
        loss = (
            "no router can rely on its confidence" if model == cast.referee.model else "it cannot rank clips"
        )
        yield f"Most or all answers of {model} had no logprobs, so {loss}. Use a server that returns them."
    if context and context.stronger and context.stronger.accuracy <= context.referee_accuracy:
        yield (
            f"{cast.stronger} is no better than the referee: it is right on "
            f"{percent(context.stronger.accuracy)} of the clips, against {percent(context.referee_accuracy)} "
            "at temperature 0. Set `escalate_to` to a better model, or have people review the rest."
        )


def _failed_calls(speaker: str, task: str, errors: Counter[str], calls: int) -> str:
    cause = errors.most_common(1)[0][0][:_ERROR_CHARS].rstrip(". ")
    if errors.total() < calls:
        return (
            f"{errors.total():,} of the {calls:,} calls to {speaker} failed, and count as neither right nor "
            f"wrong. The commonest cause: {cause}."
        )
    loss = ", so nothing is known of what escalating gains" * (task == ESCALATION)
    return f"Every call to {speaker} failed{loss}. The commonest cause: {cause}."
