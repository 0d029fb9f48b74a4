"""What the router eval asks of a candidate, and its two answers."""

import re

from referee_lab.config import Question
from referee_lab.config.candidates import KEYFRAMES_FIELD
from referee_lab.models.backends import Backend
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt

EASY, HARD = GOLD_ANSWERS = ("easy", "hard")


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
