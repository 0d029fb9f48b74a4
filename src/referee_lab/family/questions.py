"""What each model is asked, and the names of the evals that follow from a question."""

import keyword
import sys
from dataclasses import dataclass

from referee_lab.config import HANDS_VISIBLE, OpenAIModel, Question, Study, public_name
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt

EASY, HARD = GOLD_ANSWERS = ("easy", "hard")
# The folders under runs/ that belong to no eval.
LABELS, ROUTE_CALL, AGREEMENT, ESCALATION = "truth", "route_call", "extra_samples", "strong_answers"
UNLABELLED = "unlabelled_"
_TAKEN = {LABELS, ROUTE_CALL, AGREEMENT, ESCALATION, "verifiers", "datasets", *sys.stdlib_module_names}
# Far from the repeats that make gold, however many of those a study comes to use.
FIRST_EXTRA_REPEAT = 1000


@dataclass(frozen=True)
class Pass:
    """One model answering one prompt for every clip."""

    task: str
    model: str
    prompt: Prompt
    answers: tuple[str, ...]
    temperature: float = 0.0
    repeats: range = range(1)


def question_task(question: Question) -> str:
    name = question.name.replace("-", "_")
    # It becomes a folder of runs/ and a module that verifiers imports.
    taken = name in _TAKEN or name.startswith(UNLABELLED) or keyword.iskeyword(name)
    return f"question_{name}" if taken else name


def router_task(question: Question) -> str:
    return (
        "escalation_router"
        if question.name == HANDS_VISIBLE
        else f"{question_task(question)}_escalation_router"
    )


def candidate_prompt(question: Question, referee: str) -> Prompt:
    """Leaves out the number of repeats, so that adding one costs no candidate a call."""
    asked = f"{question.guidance} {question_prompt(question).after}".strip()
    return Prompt(
        f"The vision-language model {referee} was shown the keyframes below, from one short video clip, "
        f'and was asked: "{asked}" Its answer was sampled repeatedly. The clip is easy if the model was '
        "right every time, and hard if it was ever wrong.",
        "Is this clip easy or hard for that model? Answer with one word: easy or hard.",
    )


def referee_description(study: Study) -> str:
    name = study.referee.model
    model = study.models[name]
    known_as = (model.name or name) if isinstance(model, OpenAIModel) else public_name(model.weights)
    return name if known_as == name else f"{name} ({known_as})"


def passes(study: Study, stage: str, extra_samples: int = 0) -> list[Pass]:
    """What a stage asks. `extra_samples` is how many the router that `route` applies relies on."""
    question, referee = study.question, study.referee
    prompt, answers = question_prompt(question), tuple(question.answers)

    def once(task: str, model: str | None) -> list[Pass]:
        return [Pass(task, model, prompt, answers)] if model else []

    def sampled(task: str, repeats: range) -> list[Pass]:
        return [Pass(task, referee.model, prompt, answers, referee.temperature, repeats)]

    def extra(task: str, count: int) -> list[Pass]:
        return sampled(task, range(FIRST_EXTRA_REPEAT, FIRST_EXTRA_REPEAT + count)) if count else []

    predicting = candidate_prompt(question, referee_description(study))
    return {
        "truth": once(LABELS, study.labeller),
        "referee": sampled(question_task(question), range(referee.repeats))
        + once(ROUTE_CALL, referee.model if study.asks_route_call else None)
        + extra(AGREEMENT, study.agreement.samples if "agreement" in study.routers else 0),
        "candidates": [
            Pass(router_task(question), name, predicting, GOLD_ANSWERS) for name in study.candidates
        ],
        "escalate": once(ESCALATION, study.escalate_to),
        "route_referee": once(UNLABELLED + ROUTE_CALL, referee.model)
        + extra(UNLABELLED + AGREEMENT, extra_samples),
        "route_escalate": once(UNLABELLED + ESCALATION, study.escalate_to),
    }[stage]
