"""What the settings of several stages are made of."""

from pathlib import Path

from referee_lab.config import Referee, Study
from referee_lab.errors import UserError
from referee_lab.family.evals import GOLD_ANSWERS, candidate_prompt, question_task, router_task
from referee_lab.models.backends import Backend, backend_for
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import question_prompt
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Query, extra_repeats


def referee_of(study: Study) -> Referee:
    if study.referee is None:
        raise UserError("this target needs a referee. Add referee: {model: NAME}, or run the `audit` target.")
    return study.referee


def backend_of(study: Study, name: str) -> Backend:
    return backend_for(name, study.models[name], study.cache)


def label_source(study: Study) -> str:
    if isinstance(study.labels, Path):
        return f"file:{study.labels.name}"
    return f"model:{study.labeller}" if study.labeller else "constructed"


def asked_once(study: Study, task: str, model: str | None) -> list[Query]:
    """The study's question at temperature 0, if there is a model for it."""
    prompt, answers = question_prompt(study.question), tuple(study.question.answers)
    return [Query(task, backend_of(study, model), prompt, answers)] if model else []


def sampled(study: Study, task: str, repeats: range) -> Query:
    referee, question = referee_of(study), study.question
    backend = backend_of(study, referee.model)
    return Query(
        task, backend, question_prompt(question), tuple(question.answers), referee.temperature, repeats
    )


def repeats_for_gold(study: Study) -> Query:
    return sampled(study, question_task(study.question), range(referee_of(study).repeats))


def passes_for_routers(study: Study) -> list[Query]:
    """The referee's further calls, which gold does not see."""
    passes = asked_once(study, ROUTE_CALL, referee_of(study).model if study.asks_route_call else None)
    if "agreement" in study.routers:
        passes.append(sampled(study, AGREEMENT, extra_repeats(study.agreement.samples)))
    return passes


def prompt_for_candidates(study: Study) -> Prompt:
    return candidate_prompt(
        study.candidate_prompt, study.question, backend_of(study, referee_of(study).model)
    )


def candidate_passes(study: Study) -> list[Query]:
    task, prompt = router_task(study.question), prompt_for_candidates(study)
    return [Query(task, backend_of(study, name), prompt, GOLD_ANSWERS) for name in study.candidates]


def labelling_passes(study: Study) -> list[Query]:
    return asked_once(study, LABELS, study.labeller)


def escalation_passes(study: Study) -> list[Query]:
    return asked_once(study, ESCALATION, study.escalate_to)
