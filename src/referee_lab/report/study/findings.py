"""What a study shows about one question and referee. The page and the console both say just this.

Each finding is yes, no or cannot tell, from a test. A yes and a no need clear evidence on opposite sides,
so one changed clip can turn either only into cannot tell.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from referee_lab.family.auroc import CHANCE
from referee_lab.family.baselines import percent
from referee_lab.family.scores import CANDIDATE
from referee_lab.family.scoring import CANNOT_TELL, NO, YES
from referee_lab.family.significance import p_value
from referee_lab.routing.escalation import Escalation
from referee_lab.routing.pair_summary import PairSummary, RefereeScore, RouterRow
from referee_lab.routing.router_table import APPLICABLE
from referee_lab.stats import SIGNIFICANCE

_ONE_SIDED = SIGNIFICANCE / 2
_CLEAR_OF_YES = 0.8
"""A no lies at most this far along the way from chance to what would count as a yes."""
_NEGLIGIBLE_GAIN = 0.02
_ENOUGH_CLIPS, _ENOUGH_EPISODES = 400, 8


@dataclass(frozen=True)
class Finding:
    """An answer to one of the first screen's questions."""

    outcome: str
    sentence: str
    router: str | None = None
    """The router that the sentence recommends, if any."""
    figure: float | None = None
    """The AUROC that the sentence gives, if any."""
    is_by_checking: bool = False
    """Whether that is for the errors at temperature 0, by a router that sees the referee's answer."""


class NextStep(NamedTuple):
    """What to do next. Of several pairs' steps, that with the least `urgency` mends the weakest."""

    urgency: int
    text: str


@dataclass(frozen=True)
class Setup:
    """What the config and router.json say, as far as the findings depend on it."""

    max_error: float
    stronger: str | None = None
    has_training: bool = False
    promise: str | None = None
    caveat: str | None = None
    """Why routed footage may not give what the study's clips gave."""
    route_keys: str = ""
    """What `route` needs besides `share` to use this pair, such as ", referee: NAME"."""


@dataclass(frozen=True)
class Findings:
    referee: str
    trust: Finding
    prediction: Finding
    escalation: Finding
    next_step: NextStep

    @classmethod
    def of(cls, summary: PairSummary, setup: Setup) -> "Findings":
        referee = summary.pair[1]
        trust = _trust(referee, summary.referee, setup.max_error)
        prediction = _prediction(referee, summary)
        escalation = _escalation(referee, summary, setup, prediction.outcome)
        return cls(
            referee, trust, prediction, escalation, _next_step(summary, setup, trust, prediction, escalation)
        )

    @property
    def by_question(self) -> dict[str, Finding]:
        return {
            f"Can {self.referee} be trusted?": self.trust,
            "Does anything predict its mistakes?": self.prediction,
            "Would escalating help?": self.escalation,
        }

    def describe(self) -> str:
        """Write the three questions and their answers for the console."""
        answers = self.by_question.items()
        return "\n".join(f"{asked} {its.outcome.capitalize()}.\n  {its.sentence}" for asked, its in answers)


def _interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f" (95% interval {percent(low)} to {percent(high)})"


def router_in_words(router: str) -> str:
    return f'"{router.removeprefix(CANDIDATE)}"'


def _trust(referee: str, score: RefereeScore, max_error: float) -> Finding:
    if score.constant_accuracy == 1:
        return Finding(
            CANNOT_TELL,
            f'Every clip is labelled "{score.constant_answer}", '
            "so a model that never looks could get them all right.",
        )
    right = f"right on {percent(score.accuracy)} of its answers"
    right += _interval(score.accuracy_low, score.accuracy_high)
    constant = f'always answering "{score.constant_answer}"'
    constant_gets = f"{constant} gets {percent(score.constant_accuracy)}"
    target = f"{(1 - max_error) * 100:g}%"
    is_short = score.accuracy_high is not None and score.accuracy_high < 1 - max_error
    if score.p_below_constant < _ONE_SIDED:
        return Finding(NO, f"{referee} is worse than a constant answer: it is {right}, and {constant_gets}.")
    if score.accuracy <= score.constant_accuracy:
        standing = "worse than" if score.accuracy < score.constant_accuracy else "no better than"
        sentence = (
            f"{referee} does {standing} a constant answer on these clips: it is {right}, and {constant_gets}."
        )
        return Finding(NO if is_short else CANNOT_TELL, sentence)
    sentence = f"{referee} is {right}, where {constant_gets}."
    if is_short:
        return Finding(NO, f"{sentence} Trust would take {target}.")
    if (score.accuracy_low or 0) < 1 - max_error:
        return Finding(
            CANNOT_TELL, f"{sentence} Trust takes {target}, and these clips show neither more nor less."
        )
    if score.p_above_constant >= _ONE_SIDED:
        return Finding(CANNOT_TELL, f"{sentence} Too few clips have another answer to show that it looks.")
    return Finding(YES, f"{sentence} That is above the {target} that trust takes.")


def _is_clear_of_yes(value: float | None, low: float | None) -> bool:
    return value is None or low is None or value - CHANCE <= _CLEAR_OF_YES * (value - low)


def best_predictor(summary: PairSummary) -> RouterRow | None:
    """Return the ranked router that best tells the referee's mistakes among clips of one true answer."""
    rows = [its.row for its in summary.routers if its.is_ranked and its.row.auroc_within is not None]
    return max(rows, key=lambda row: (row.predicts_referee == YES, row.auroc_within), default=None)


def _scores(value: float | None, low: float | None, high: float | None) -> str:
    return f"scores {value:.2f} (95% interval {low:.2f} to {high:.2f})"


def _prediction(referee: str, summary: PairSummary) -> Finding:
    """Say whether a router knows more of the mistakes than the true answer tells, or checks the answers."""
    if not summary.referee.hard:
        return Finding(CANNOT_TELL, f"{referee} made no mistake on these clips, so there is none to predict.")
    if not (best := best_predictor(summary)):
        return Finding(
            CANNOT_TELL,
            f"That takes clips with the same true answer, from several episodes, of which {referee} "
            "gets some right and some wrong. The study has too few.",
        )
    within = _scores(best.auroc_within, best.auroc_within_low, best.auroc_within_high)
    within += f" at telling which of two clips with the same true answer {referee} gets wrong."
    name, guessing = router_in_words(best.router), "Guessing scores 0.5."
    if best.predicts_referee == YES:
        return Finding(YES, f"The router {name} {within} {guessing}", best.router, best.auroc_within)

    contenders = [its for its in summary.routers if its.is_ranked]
    checkers = [its for its in contenders if its.row.decides == "after" and its.row.auroc_errors is not None]
    if working := [its.row for its in checkers if its.beats_chance]:
        row = max(working, key=lambda its: its.auroc_errors or 0)
        sentence = (
            f"Once {referee} has answered, the router {router_in_words(row.router)} "
            f"{_scores(row.auroc_errors, row.auroc_errors_low, row.auroc_errors_high)} at telling its wrong "
            f"answers from its right ones. {guessing} "
            "Among clips with the same true answer, no router is shown to beat chance."
        )
        return Finding(YES, sentence, row.router, row.auroc_errors, is_by_checking=True)

    is_no = all(
        its.row.predicts_referee == NO and _is_clear_of_yes(its.row.auroc_within, its.row.auroc_within_low)
        for its in contenders
    ) and all(_is_clear_of_yes(its.row.auroc_errors, its.row.auroc_errors_low) for its in checkers)
    outcome = NO if is_no else CANNOT_TELL
    scope = ", beyond what the true answer tells" if any(its.beats_chance for its in contenders) else ""
    which = f"The best of {len(contenders)} tried" if contenders[1:] else "The only one tried"
    sentence = f"{_no_router(outcome)}{scope}. {which}, {name}, {within} {guessing}"
    if (best.auroc_within_low or 0) > CHANCE:
        sentence += f" One of several may lead by luck. Corrected, {p_value(best.p_predicts_referee)}."
    return Finding(outcome, sentence, figure=best.auroc_within)


def _escalation(referee: str, summary: PairSummary, setup: Setup, prediction: str) -> Finding:
    if not (found := summary.escalation):
        return Finding(CANNOT_TELL, "No clip has every reply that this takes.")
    alone = percent(found.referee_accuracy)
    gets = f"{referee} alone gets {alone}" + (" at temperature 0" if summary.at_temperature_zero else "")
    if found.stronger_accuracy is not None:
        gets += f", and {setup.stronger} alone {percent(found.stronger_accuracy)}"
    curves_gain = any(y > its.cascade[0][1] for its in summary.routers for _, y in its.cascade)
    if not curves_gain and found.gain_high < _NEGLIGIBLE_GAIN:
        return Finding(NO, f"Escalating buys nothing, by any router and at any share. {gets}.")
    if found.referee_accuracy == 1:
        return Finding(CANNOT_TELL, f"These clips hold no wrong answer to mend. {gets}.")
    has_router = found.beats_chance or summary.is_in_use
    buys = f"{_what_it_buys(found, setup.stronger)} {gets}."
    if not found.beats_chance:
        buys += " That router is not shown to beat chance."
    # Someone who is always right can only gain, and so needs no test.
    is_sure = found.beats_chance and found.stronger_accuracy is None
    if has_router and (found.p_gain < SIGNIFICANCE or is_sure):
        sentence = " ".join(filter(None, [buys, setup.promise, setup.caveat]))
        return Finding(YES, sentence, found.router if found.beats_chance else None)
    if summary.stronger_is_better and found.stronger_accuracy is not None and not summary.is_in_use:
        picking = "" if has_router else f" {_no_router(prediction)} at picking which to send."
        return Finding(YES, f"Escalating every clip helps: {gets}.{picking}")
    if has_router:
        gains = found.accuracy > found.referee_accuracy
        return Finding(
            CANNOT_TELL, f"{buys} {'Too few clips show that gain' if gains else 'That is no gain here'}."
        )
    stronger = "" if found.stronger_accuracy is None else f", and {setup.stronger} is not shown to be better"
    return Finding(CANNOT_TELL, f"{_no_router(prediction)} at picking the wrong answers{stronger}. {gets}.")


def _no_router(prediction: str) -> str:
    return "No router beats chance" if prediction == NO else "No router is shown to beat chance"


def _what_it_buys(found: Escalation, stronger: str | None) -> str:
    taker = "a person who is always right" if found.stronger_accuracy is None else stronger
    return (
        f"Sending the {found.share:.0%} of clips that {router_in_words(found.router)} doubts most "
        f"to {taker} gives "
        f"{percent(found.accuracy)} right answers{_interval(found.accuracy_low, found.accuracy_high)}."
    )


def _next_step(
    summary: PairSummary, setup: Setup, trust: Finding, prediction: Finding, escalation: Finding
) -> NextStep:
    score, found, referee = summary.referee, summary.escalation, summary.pair[1]
    routers = {its.row.router: its for its in summary.routers}
    if score.constant_accuracy == 1:
        return NextStep(
            0, "`referee-lab run label` writes a page on which to label clips that have another answer."
        )
    if score.accuracy <= score.constant_accuracy:
        return NextStep(
            1,
            f"reword `question`, or try another `referee.model`: a constant does as well as {referee}.",
        )
    if summary.is_in_use and (setup.promise or escalation.router):
        return NextStep(8, "`referee-lab run route` applies the router to footage with no labels.")
    if trust.outcome == YES:
        return NextStep(
            9, f"`referee-lab run audit` has {referee} check your footage, once the config has an `audit`."
        )
    if found and escalation.router:
        if routers[found.router].kind not in APPLICABLE:
            name = router_in_words(found.router)
            return NextStep(
                6, f"write {name} as a candidate's `function`, which `route.share` can apply to new footage."
            )
        share = f"route: {{share: {found.share:.2g}{setup.route_keys}}}"
        return NextStep(7, f"add `{share}` to the config. `referee-lab run route` then applies the router.")
    if found and _stronger_is_the_weakest(found, escalation):
        return NextStep(2, "set `escalate_to` to a better model, or remove it to have people answer instead.")
    if score.episodes < _ENOUGH_EPISODES:
        return NextStep(
            3, "add footage: clips of one episode are alike, so these episodes are too few to tell."
        )
    if score.hard and "confidence" not in routers:
        return NextStep(4, f"serve {referee} with logprobs, so that its own confidence can be the router.")
    if prediction.outcome != NO and (score.clips < _ENOUGH_CLIPS or not score.hard):
        clips = max(_ENOUGH_CLIPS, math.ceil(score.clips / 50) * 100)
        return NextStep(
            3, f"set `clips: {{count: {clips}}}` and run again. Only the new clips are asked about."
        )
    if not setup.has_training:
        return NextStep(
            5,
            "add `train: {count: 1000}` and the candidate `{name: learned, learn: true}` to learn a router.",
        )
    return NextStep(5, "raise `train.count`, or add a router of your own as a candidate's `function`.")


def _stronger_is_the_weakest(found: Escalation, escalation: Finding) -> bool:
    """Tell whether there are wrong answers to mend, which the stronger model does not."""
    if found.stronger_accuracy is None or not found.stronger_accuracy <= found.referee_accuracy < 1:
        return False
    return found.beats_chance or escalation.outcome == NO
