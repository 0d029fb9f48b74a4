"""A study's first screen in plain sentences: the decision, the evals' finding, and what to beware of."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from referee_lab.family.baselines import Baseline, best_constant, percent
from referee_lab.family.evals import HARD
from referee_lab.family.gold import Gold
from referee_lab.family.learned import accuracy_from_the_truth
from referee_lab.family.significance import shown_to_trail, winners
from referee_lab.family.validation.family import Family
from referee_lab.family.validation.run import ValidationCheck, failed
from referee_lab.family.validation.warnings import Soundness
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS
from referee_lab.questions.runs import read_runs
from referee_lab.report.study.models_used import ModelsUsed
from referee_lab.routing.compare import coverage_of
from referee_lab.routing.comparison import Comparison, Context
from referee_lab.routing.router_file import RouterFile
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import Results

_ERROR_CHARS = 200


@dataclass(frozen=True)
class Lead:
    mood: Literal["done", "unsure", "broken"]
    status: str
    sentence: str
    next_step: str


def lead_of(
    family: Family,
    checks: Sequence[ValidationCheck],
    baselines: Sequence[Baseline],
    run: Callable[[str], str],
    routes: bool,
) -> Lead:
    """Say how often the referee is right, and whether a candidate can tell where it is not.

    Args:
        run: Gives the command that runs some of this study's targets.
        routes: Whether the study has a certified router to apply.
    """
    if broken := failed(checks):
        sentence = f"Do not use these results: the family fails {', '.join(broken)}."
        step = f"If its files were changed, `{run('all --forcerun environments')}` writes them again."
        return Lead("broken", "Broken", sentence, step)
    referee = family.study["referee"]["model"]
    if len(labels := set(family.question.answers.values())) == 1:
        sentence = (
            f'Every clip is labelled "{labels.pop()}", so this study cannot show whether {referee} can be '
            "trusted: a model that never looks could get them all right."
        )
        step = f"`{run('label')}` writes a page on which to label clips that have another answer."
        return Lead("unsure", "One class only", sentence, step)
    right = Soundness(family).referee_accuracy
    commonest, share = best_constant(family.question.answers.values())
    interval = "" if right.low is None else f" (95% interval {percent(right.low)} to {percent(right.high)})"
    sentence = (
        f"{referee} is right on {percent(right.value)} of its calls{interval}, where always answering "
        f'"{commonest}" gets {percent(share)}.'
    )
    step = f"`{run('archive')}` packs the study into one file."
    if routes:
        step = f"`{run('route')}` applies the router to footage with no labels."
    if winners(baselines):
        return Lead("done", "A candidate beats the constant answer", sentence, step)
    is_tested = any(row.scored for row in baselines)
    return Lead(
        "unsure",
        "No candidate beats the constant answer" if is_tested else "No candidate was scored",
        sentence,
        step,
    )


def certification(referee: str, router: RouterFile) -> str:
    """Say whether the referee's answers can be kept under the promise that the config asks for."""
    if not router.promise:
        return f"Not certified: the answers of {referee} come with no promise."
    return (
        f"Certified: the answers of {referee} can be kept for about {coverage_of(router):.0%} of clips like "
        "these. The rest must be escalated."
    )


def what_escalating_buys(comparison: Comparison, stronger: str | None) -> str | None:
    """Say in words what the cascade's plot shows."""
    context = comparison.context
    if not (context and context.stronger and comparison.operating_point):
        return None
    alone = (
        f"The referee alone is right on {percent(context.referee_accuracy)} of the clips, and {stronger} "
        f"alone on {percent(context.stronger.accuracy)}."
    )
    halfway = [
        (router.row.cpt50, router.row.router) for router in comparison.routers if router.row.cpt50 is not None
    ]
    if context.stronger.accuracy <= context.referee_accuracy or not halfway:
        return f"{alone} Escalating buys nothing."
    share, name = min(halfway)
    doubted = f'the {share:.0%} of clips that the router "{name}" doubts most'
    return f"{alone} Escalating {doubted} closes half of that gap."


def separation(baselines: Sequence[Baseline]) -> str | None:
    """Say which candidates the clips can tell apart."""
    tested = [row for row in baselines if row.p_below_best is not None]
    if not tested:
        return None
    if trailing := shown_to_trail(tested):
        return f"A paired test puts {', '.join(trailing)} below the best candidate."
    clips = min(row.scored for row in tested)
    return f"{clips:,} clips do not separate the candidates: any order among them may be chance."


def knowing_the_truth(family: Family, baselines: Sequence[Baseline]) -> str | None:
    """Compare the learned candidates with the rule that knows each clip's true answer and nothing else."""
    if not family.train or not family.router.rows:
        return None
    train, dev = (
        [(split.question.answers[clip], gold) for clip, gold in split.router.answers.items()]
        for split in (family.train, family)
    )
    accuracy = accuracy_from_the_truth(train, dev)
    said = f"A rule that knows each clip's true answer, and nothing else, gets {percent(accuracy)}."
    for row in baselines:
        if row.trained and (row.accuracy or 0) <= accuracy:
            said += (
                f" {row.model} does no better, so it has at best learned the question, and not the referee."
            )
    return said


def verdict(referee: str, gold: Sequence[Gold], baselines: Sequence[Baseline]) -> str:
    """Say how many clips are hard, and whether a candidate can tell where the referee goes wrong."""
    hard = sum(row.gold == HARD for row in gold)
    opening = f"{referee} finds {hard:,} of {len(gold):,} clips hard ({percent(hard / len(gold))})."
    if hard in (0, len(gold)):
        return f"{opening} With one class only, there is nothing for a candidate or a router to predict."
    if not (scored := [row for row in baselines if row.scored]):
        return f"{opening} No candidate was scored on predicting which."
    ahead = [row for row in scored if row.model in winners(scored)]
    best = max(ahead or scored, key=lambda row: row.accuracy or 0)
    where = f" on the {best.scored:,} clips that it answered" if best.errors else ""
    constant = f'always answering "{best.constant_answer}" ({percent(best.constant_accuracy)}{where})'
    accuracy = percent(best.accuracy)
    if ahead:
        return f"{opening} {best.model} predicts which with {accuracy} accuracy, which beats {constant}."
    return f"{opening} At predicting which, the best candidate ({accuracy}) is not shown to beat {constant}."


def cautions(results: Results[Path], models: ModelsUsed, context: Context | None) -> Iterator[str]:
    """Yield what to beware of: models that did not run or answer, failed calls, and missing logprobs."""
    without_logprobs = []
    for query in models.queries:
        speaker, asked = (
            f"{query.model} ({models.part(query)})",
            read_json(results.asked(query.task, query.model)),
        )
        if asked["not_run"]:
            yield f"{speaker} could not run: {asked['not_run']}"
        yield from (f"{speaker}: {doubt}" for doubt in asked.get("doubts", []))
        errors, calls, answers, weighed = Counter[str](), 0, 0, 0
        for run in read_runs(results.runs(query.task, query.model)):
            calls, answers, weighed = calls + 1, answers + bool(run.answer), weighed + bool(run.probabilities)
            if run.error is not None:
                errors[run.error] += 1
        if errors:
            yield _failed_calls(speaker, query.task, errors, calls)
        if calls > errors.total() and not answers:
            yield f"{speaker} never gave an answer that could be read, so every reply counts as wrong."
        if 2 * weighed < answers and query.task not in (LABELS, ESCALATION, AGREEMENT):
            without_logprobs.append(query.model)
    for model in dict.fromkeys(without_logprobs):
        loss = (
            "no router can rely on its confidence"
            if model == models.referee.model
            else "it cannot rank clips"
        )
        yield f"Most or all answers of {model} had no logprobs, so {loss}. Use a server that returns them."
    if context and context.stronger and context.stronger.accuracy <= context.referee_accuracy:
        yield (
            f"{models.stronger} is no better than the referee: it is right on "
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
    loss = ", so nothing is known of what escalating gains" if task == ESCALATION else ""
    return f"Every call to {speaker} failed{loss}. The commonest cause: {cause}."
