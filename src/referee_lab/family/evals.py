"""The two evals that follow from a question: their names, and what a candidate is asked."""

import keyword
import re
import sys

from referee_lab.config import HANDS_VISIBLE, Question
from referee_lab.config.candidates import KEYFRAMES_FIELD
from referee_lab.models.backends import Backend
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED

EASY, HARD = GOLD_ANSWERS = ("easy", "hard")
_TAKEN = {LABELS, ROUTE_CALL, AGREEMENT, ESCALATION, "verifiers", "datasets", *sys.stdlib_module_names}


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


def candidate_prompt(template: str, question: Question, referee: Backend) -> Prompt:
    """Fill in a candidate's prompt.

    It has no field for the number of repeats, so that adding one costs no candidate a call.
    """
    known_as = referee.known_as
    fields = {
        "{referee}": referee.name if known_as == referee.name else f"{referee.name} ({known_as})",
        "{question}": f"{question.guidance} {question_prompt(question).after}".strip(),
    }
    before, _, after = template.rpartition(KEYFRAMES_FIELD)
    texts = (
        before.strip() or question_prompt(question.model_copy(update={"guidance": ""})).before,
        after.strip(),
    )
    return Prompt(*(re.sub(r"\{\w+\}", lambda field: fields[field[0]], text) for text in texts))
