"""Which model is asked what, and how often."""

from collections.abc import Iterable
from dataclasses import replace

from referee_lab.config import Candidate, OpenAIModel, Referee, Study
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


def prompt_for_candidates(study: Study, own: str | None = None) -> Prompt:
    referee = backend_of(study, referee_of(study).model)
    return candidate_prompt(own or study.candidate_prompt, study.question, referee)


def candidate_queries(study: Study) -> list[Query]:
    """Return what each prompted candidate is asked."""
    task, prompted = router_task(study.question), (entry for entry in study.all_candidates if not entry.learn)
    return [
        Query(
            task, _candidates_backend(study, entry), prompt_for_candidates(study, entry.prompt), GOLD_ANSWERS
        )
        for entry in prompted
    ]


def _candidates_backend(study: Study, candidate: Candidate) -> Backend:
    """Return the candidate's model under the candidate's name, with the same identity in the cache."""
    backend = backend_of(study, candidate.asked_model)
    model = backend.model
    if isinstance(model, OpenAIModel):
        model = model.model_copy(update={"name": backend.known_as})
    return backend_for(candidate.name, model, study.cache)


def for_training(asked: Iterable[Query]) -> list[Query]:
    """Return the same queries, with their own folders of runs/."""
    return [replace(query, task=f"train_{query.task}") for query in asked]


def labelling_queries(study: Study) -> list[Query]:
    return asked_once(study, LABELS, study.labeller)


def escalation_queries(study: Study) -> list[Query]:
    return asked_once(study, ESCALATION, study.escalate_to)
