"""The answers and scores that an attempt will freeze: a referee model's, or those of one that is learned."""

import secrets
from collections.abc import Mapping, Sequence

from referee_lab.audit.earlier import Earlier
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples, MoreAnswers, TrainingSet
from referee_lab.audit.learning.prefetch import Prefetcher
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.state import State
from referee_lab.audit.steps.examples import examples_from
from referee_lab.audit.store.attempts import AttemptRecord, Scored, passing_of, promises_of
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.folder import FORMAT
from referee_lab.audit.store.ledger import Entry, now
from referee_lab.config.audit import NO_PROMISE, Check
from referee_lab.errors import UserError
from referee_lab.storage.files import digest, sha256

_FOOTAGE, _QUESTIONS, _REFEREE = "the footage", "the questions", "the referee"
_SEED_BITS = 53  # Any JSON reader holds so many exactly.


def _terms(check: Check) -> tuple[object, ...]:
    """Return what a question promises. Its passing answers matter only to a promise on missed defects."""
    if check.max_missed == NO_PROMISE:
        return check.max_error, None, None
    return check.max_error, check.max_missed, check.passing


class Scorer:
    """Gives each question its referee's answers and scores, and trains that referee if it is learned."""

    def __init__(
        self, subject: AuditMetadata, pools: Mapping[str, CheckPool], earlier: Sequence[Earlier]
    ) -> None:
        self._subject, self._pools, self._earlier = subject, pools, earlier
        self._examples: dict[str, Examples | None] = {}
        self._prefetcher = Prefetcher()

    def recipe(self) -> dict[str, str]:
        """Digest all that an attempt is opened for, under the names by which a change is reported."""
        subject, settings = self._subject, self._subject.settings
        questions = settings.questions
        readings = {
            name: pool.readings and sha256(pool.readings.answers.tobytes() + pool.readings.scores.tobytes())
            for name, pool in self._pools.items()
        }
        recipe = {
            _FOOTAGE: digest(sorted({digest(pool.items.contents) for pool in self._pools.values()})),
            _QUESTIONS: digest(question_keys(questions), {check.name: check.answers for check in questions}),
            _REFEREE: digest(readings, settings.learn and (subject.encoder, settings.after)),
            "the judge": subject.judge.identity,
            "the promises": digest({check.name: _terms(check) for check in questions}, settings.confidence),
            "having a budget": digest(settings.budget is not None),
        }
        if settings.second_looks:
            recipe["having second looks"] = digest(True)
        if settings.max_bad_episodes:
            recipe["the promise on kept episodes"] = digest(settings.max_bad_episodes)
        return recipe

    def step(self, state: State) -> dict[str, Scored | MoreAnswers]:
        """Return each question's scores, or the clips that its training wants next."""
        shares = state.split_budget(sorted(self._pools))
        return {name: self._score(pool, state, shares[name]) for name, pool in self._pools.items()}

    def _score(self, pool: CheckPool, state: State, budget_left: int | None) -> Scored | MoreAnswers:
        settings, name = self._subject.settings, pool.check.name
        if not settings.learn and pool.readings:
            return Scored(pool.items.contents, pool.readings.answers, pool.readings.scores)
        if not settings.learn or pool.components is None:
            raise UserError(f'audit: nothing scores the clips of "{name}". Set referee.model or audit.learn.')
        step = self._prefetcher.learn(name, pool.components, self._training_set(pool, state, budget_left))
        if isinstance(step, MoreAnswers):
            return step
        return Scored(pool.items.contents, step.answers, step.scores, step.referee)

    def prefetch(self, state: State, last: Mapping[str, int]) -> None:
        """Begin the next step for each answer to come. `last` has the one clip that a check waits for."""
        shares = state.split_budget(sorted(self._pools), owing=last)
        for name, pool in self._pools.items():
            for answer in range(len(pool.check.answers) if name in last else 1):
                training = self._training_set(pool, state, shares[name])
                if name in last:
                    training.judgements[last[name]] = answer
                if pool.components:
                    self._prefetcher.prepare(name, pool.components, training)

    def close(self) -> None:
        self._prefetcher.close()

    def _training_set(self, pool: CheckPool, state: State, budget_left: int | None) -> TrainingSet:
        settings, tally = self._subject.settings, state.tallies[name := pool.check.name]
        if name not in self._examples:
            self._examples[name] = examples_from(self._earlier, pool, tally.question)
        return TrainingSet(
            rows=pool.rows,
            judgements=tally.judgements,
            passing=passing_of(pool.check),
            readings=pool.readings,
            earlier=self._examples[name],
            promises=promises_of(pool.check, settings),
            budget_left=budget_left,
            seed=settings.seed or 0,  # Training certifies nothing, so it needs no fresh seed.
        )


def changes_since(last: AttemptRecord, recipe: Mapping[str, str], subject: AuditMetadata) -> list[str]:
    """Name what differs from the last attempt. With no difference, that attempt goes on."""
    changed = [part for part in {**recipe, **last.recipe} if last.recipe.get(part) != recipe.get(part)]
    referees = [
        (terms.referee and terms.referee.identity, terms.encoder, terms.settings.learn)
        for terms in (last, subject)
    ]
    if _REFEREE in changed and referees[0] == referees[1] and {_FOOTAGE, _QUESTIONS} & set(changed):
        changed.remove(_REFEREE)  # The same referee gives other answers when it is asked something else.
    if subject.settings.seed not in (None, last.settings.seed):
        changed.append("the seed")
    return changed


def next_attempt(
    before: Sequence[AttemptRecord],
    subject: AuditMetadata,
    recipe: dict[str, str],
    scored: Mapping[str, Scored],
    entries: Sequence[Entry],
) -> tuple[AttemptRecord, State]:
    """Draw a queue for these scores, with a random seed unless the user chose one."""
    settings, number = subject.settings, len(before) + 1
    seed = secrets.randbits(_SEED_BITS) if settings.seed is None else settings.seed
    mixed_with: list[int | str] = [settings.name, number]
    state = State(settings, subject.judge.identity, scored, entries, len(entries), [seed, *mixed_with])
    why = (
        f"a change of {' and of '.join(changes_since(before[-1], recipe, subject))}"
        if before
        else "the first"
    )
    record = AttemptRecord(
        format=FORMAT,
        number=number,
        at=now(),
        why=why,
        recipe=recipe,
        settings=settings,
        judge=subject.judge,
        referee=subject.referee,
        encoder=subject.encoder,
        clips={name: len(check.contents) for name, check in scored.items()},
        ledger_lines=len(entries),
        seed=seed,
        seed_mixed_with=mixed_with,
        queue_seed=state.queue_seed,
    )
    return record, state
