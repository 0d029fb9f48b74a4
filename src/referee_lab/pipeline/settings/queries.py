"""Which model is asked what, and how often."""

from collections.abc import Iterable
from dataclasses import replace

from referee_lab.config import DEV, Candidate, OpenAIModel, Question, Referee, Study
from referee_lab.config.labels import labeller_of
from referee_lab.family.evals import GOLD_ANSWERS, candidate_prompt
from referee_lab.family.pairs import Pair, training_task
from referee_lab.models.backends import Backend, backend_for
from referee_lab.models.calls import Prompt
from referee_lab.pipeline.settings.footage import sample_footage
from referee_lab.questions.prompts import question_prompt
from referee_lab.questions.queries import AGREEMENT, ESCALATION, LABELS, ROUTE_CALL, Query, extra_repeats


def referee_of(study: Study) -> Referee:
    """Return the `referee` section of a study that has pairs."""
    assert study.referee
    return study.referee


def backend_of(study: Study, name: str) -> Backend:
    """Return the backend of an entry under `models`."""
    return backend_for(name, study.models[name], study.cache)


def question_query(question: Question, task: str, backend: Backend, footage: str) -> Query:
    """Return the question for one model, asked once at temperature 0."""
    prompt, answers = question_prompt(question), tuple(question.answers)
    return Query(task, backend, prompt, answers, names_the_task=question.needs_task, footage=footage)


def asked_once(study: Study, pair: Pair, task: str, model: str | None, footage: str = "") -> list[Query]:
    """Return the pair's question at temperature 0, if there is a model for it. It is about dev by default."""
    about = footage or sample_footage(pair.question)
    return [question_query(pair.question, task, backend_of(study, model), about)] if model else []


def sampled(study: Study, pair: Pair, task: str, repeats: range) -> Query:
    """Return the pair's question for its referee, at the referee's temperature."""
    [once] = asked_once(study, pair, task, pair.referee)
    return replace(once, temperature=referee_of(study).temperature, repeats=repeats)


def _in_split(query: Query, pair: Pair, split: str) -> Query:
    task = query.task if split == DEV else training_task(query.task)
    return replace(query, task=task, footage=sample_footage(pair.question, split))


def gold_query(study: Study, pair: Pair, split: str = DEV) -> Query:
    """Return the referee's repeats, which make gold."""
    return _in_split(sampled(study, pair, pair.question_task, range(referee_of(study).repeats)), pair, split)


def router_queries(study: Study, pair: Pair) -> list[Query]:
    """Return the referee's further calls, which routers use and gold does not see."""
    queries = asked_once(study, pair, pair.task(ROUTE_CALL), pair.referee if study.asks_route_call else None)
    if "agreement" in study.routers:
        queries.append(sampled(study, pair, pair.task(AGREEMENT), extra_repeats(study.agreement.samples)))
    return queries


def referee_queries(study: Study, pair: Pair) -> list[Query]:
    """Return all that the pair's referee is asked."""
    return [*(gold_query(study, pair, split) for split in study.splits), *router_queries(study, pair)]


def prompt_for_candidates(study: Study, pair: Pair, own: str | None = None) -> Prompt:
    """Fill in a candidate's own prompt, or else the study's."""
    return candidate_prompt(own or study.candidate_prompt, pair.question, backend_of(study, pair.referee))


def candidate_queries(study: Study, pair: Pair) -> list[Query]:
    """Return what each prompted candidate is asked."""
    return [
        Query(
            pair.router_task,
            _candidates_backend(study, candidate),
            prompt_for_candidates(study, pair, candidate.prompt),
            GOLD_ANSWERS,
            names_the_task=pair.question.needs_task,
            footage=sample_footage(pair.question),
            entry=backend_of(study, candidate.asked_model),
        )
        for candidate in study.prompted_candidates
    ]


def _candidates_backend(study: Study, candidate: Candidate) -> Backend:
    """Return the candidate's model under the candidate's name, with the same identity in the cache."""
    backend = backend_of(study, candidate.asked_model)
    model = backend.model
    if isinstance(model, OpenAIModel):
        model = model.model_copy(update={"name": backend.known_as})
    return backend_for(candidate.name, model, study.cache)


def labelling_queries(study: Study, pair: Pair, split: str = DEV) -> list[Query]:
    """Return the question for the model that labels one split, if a model does."""
    labeller = labeller_of(study.labels_of(pair.question.name, split))
    return [_in_split(query, pair, split) for query in asked_once(study, pair, pair.task(LABELS), labeller)]


def escalation_queries(study: Study, pair: Pair) -> list[Query]:
    """Return the question for the stronger model. Where that is the pair's own referee, there is none."""
    stronger = None if study.escalate_to == pair.referee else study.escalate_to
    return asked_once(study, pair, pair.task(ESCALATION), stronger)


def distinct(queries: Iterable[Query]) -> list[Query]:
    """Keep one of each query that a question's pairs share."""
    return list({query.files: query for query in queries}.values())
