"""What a model is asked about a clip."""

from referee_lab.config import Question
from referee_lab.config.question import TASK_FIELD
from referee_lab.models.calls import Prompt


def _choices(answers: list[str]) -> str:
    return f"{', '.join(answers[:-1])} or {answers[-1]}"


def with_task(text: str, task: str | None) -> str:
    """Fill an episode's instruction into a text, if there is one."""
    return text if task is None else text.replace(TASK_FIELD, task)


def question_prompt(question: Question, task: str | None = None) -> Prompt:
    """Word a question as a prompt. `task` is the episode's instruction, for a question that names it."""
    shown = "one whole recording" if question.per == "episode" else "one short video clip"
    before = f"These images are keyframes of {shown}, in time order. {question.guidance}".strip()
    after = f"{question.text} Answer {_choices(question.answers)}."
    return Prompt(with_task(before, task), with_task(after, task))
