"""Which model is asked what, and how often."""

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


def asked_once(study: Study, task: str, model: str | None) -> list[Query]:
    """Return the study's question at temperature 0, if there is a model for it."""
    prompt, answers = question_prompt(study.question), tuple(study.question.answers)
    return [Query(task, backend_of(study, model), prompt, answers)] if model else []


def sampled(study: Study, task: str, repeats: range) -> Query:
    """Return the study's question for the referee, at its temperature."""
    referee, question = referee_of(study), study.question
    backend = backend_of(study, referee.model)
    return Query(
        task, backend, question_prompt(question), tuple(question.answers), referee.temperature, repeats
    )


def gold_query(study: Study) -> Query:
    return sampled(study, question_task(study.question), range(referee_of(study).repeats))


def router_queries(study: Study) -> list[Query]:
    """Return the referee's further calls, which routers use and gold does not see."""
    queries = asked_once(study, ROUTE_CALL, referee_of(study).model if study.asks_route_call else None)
    if "agreement" in study.routers:
        queries.append(sampled(study, AGREEMENT, extra_repeats(study.agreement.samples)))
    return queries


def prompt_for_candidates(study: Study) -> Prompt:
    return candidate_prompt(
        study.candidate_prompt, study.question, backend_of(study, referee_of(study).model)
    )


def candidate_queries(study: Study) -> list[Query]:
    task, prompt = router_task(study.question), prompt_for_candidates(study)
    return [Query(task, backend_of(study, name), prompt, GOLD_ANSWERS) for name in study.candidates]


def labelling_queries(study: Study) -> list[Query]:
    return asked_once(study, LABELS, study.labeller)


def escalation_queries(study: Study) -> list[Query]:
    return asked_once(study, ESCALATION, study.escalate_to)
