"""The family's pairs of a question and a referee, and the names of their evals and folders of replies."""

import keyword
import re
import sys
from dataclasses import dataclass

from referee_lab.config import HANDS_VISIBLE, Question, Study
from referee_lab.errors import UserError
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, UNLABELLED
from referee_lab.storage.records import PairKey

_FURTHER_TASKS = (LABELS, ROUTE_CALL, AGREEMENT, ESCALATION)
_TAKEN = {*_FURTHER_TASKS, "verifiers", "datasets", *sys.stdlib_module_names}


@dataclass(frozen=True)
class Pair:
    """One question and one referee. A task names a folder of runs/, and for an eval its module too."""

    question: Question
    referee: str
    among_questions: bool = False
    among_referees: bool = False

    @property
    def key(self) -> PairKey:
        return self.question.name, self.referee

    @property
    def question_task(self) -> str:
        name = self.question.name.replace("-", "_")
        taken = name in _TAKEN or name.startswith(UNLABELLED) or keyword.iskeyword(name)
        return f"question_{name}" if taken else name

    @property
    def router_task(self) -> str:
        question = [] if self.question.name == HANDS_VISIBLE else [self.question_task]
        referee = re.findall(r"[a-z0-9]+", self.referee.lower()) if self.among_referees else []
        return "_".join([*question, "escalation_router", *referee])

    def task(self, kind: str) -> str:
        """Name the folder of this question's replies that belong to no eval, such as ROUTE_CALL."""
        return f"{kind}.{self.question_task}" if self.among_questions else kind


def training_task(task: str) -> str:
    """Name the folder of runs/ that holds a task's replies about the training split."""
    return f"train_{task}"


def pairs_of(study: Study) -> list[Pair]:
    """List the study's pairs, question by question."""
    if not study.referee:
        raise UserError("this target needs a referee. Add referee: {model: NAME}, or run the `audit` target.")
    questions, referees = study.questions, study.referees
    return [
        Pair(question, referee, len(questions) > 1, len(referees) > 1)
        for question in questions
        for referee in referees
    ]


def routed_pair(study: Study) -> Pair:
    """Return the pair that `route` uses: the first, unless the config names another."""
    pairs = pairs_of(study)
    wanted = study.routing.question or study.question.name, study.routed_referee
    return next(pair for pair in pairs if pair.key == wanted)


def name_clash(study: Study) -> str | None:
    """Find two of the family's evals that would have one name, and say so."""
    owners: dict[str, str] = {}
    for pair in pairs_of(study) if study.referee else []:
        question = f'the question "{pair.question.name}"'
        tasks = {pair.question_task: question, pair.router_task: f'{question} with "{pair.referee}"'}
        if study.train:
            tasks[training_task(pair.question_task)] = f"the training split of {question}"
        for task, owner in tasks.items():
            if owners.setdefault(task, owner) != owner:
                return f"{owners[task]} and {owner} would both be stored as {task}. Rename one."
    return None
