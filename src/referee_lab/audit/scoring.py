"""The answers and scores that an attempt will freeze: a referee model's, or those of one that is learned."""

from collections.abc import Mapping, Sequence

from referee_lab.audit.inputs import AuditInput
from referee_lab.audit.items import question_keys
from referee_lab.audit.learning.active import Examples, MoreAnswers, TrainingSet
from referee_lab.audit.learning.prefetch import Foresight
from referee_lab.audit.learning.transfer import Earlier, examples_from
from referee_lab.audit.pool import CheckPool
from referee_lab.audit.state import State
from referee_lab.audit.store.attempts import AttemptRecord, Scored, passing_of, promises_of
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.ledger import now
from referee_lab.errors import UserError
from referee_lab.storage.files import digest, sha256


class Scorer:
    def __init__(
        self, given: AuditInput, material: Mapping[str, CheckPool], earlier: Sequence[Earlier]
    ) -> None:
        self._given, self._material, self._earlier = given, material, earlier
        self._examples: dict[str, Examples | None] = {}
        self._foresight = Foresight()

    def recipe(self) -> dict[str, str]:
        """All that an attempt is opened for, under the names by which a change is reported."""
        given, settings = self._given, self._given.settings
        readings = {
            name: one.readings and sha256(one.readings.answers.tobytes() + one.readings.scores.tobytes())
            for name, one in self._material.items()
        }
        terms = {c.name: (c.max_error, c.max_missed, c.max_missed and c.passing) for c in settings.checks}
        return {
            "the footage": digest(sorted({digest(one.items.contents) for one in self._material.values()})),
            "the questions": digest(
                question_keys(settings.checks), {c.name: c.answers for c in settings.checks}
            ),
            "the referee": digest(readings, settings.learn and (given.encoder, settings.after)),
            "the judge": given.judge.identity,
            "the promises": digest(terms, settings.confidence),
            "having a budget": digest(settings.budget is not None),
            "the seed": digest(settings.seed),
        }

    def step(self, state: State) -> dict[str, Scored | MoreAnswers]:
        shares = state.shares(sorted(self._material))
        return {name: self._score(one, state, shares[name]) for name, one in self._material.items()}

    def _score(self, one: CheckPool, state: State, budget_left: int | None) -> Scored | MoreAnswers:
        settings, name = self._given.settings, one.check.name
        if not settings.learn and one.readings:
            return Scored(one.items.contents, one.readings.answers, one.readings.scores)
        if not settings.learn or one.components is None:
            raise UserError(f'audit: nothing scores the clips of "{name}". Set referee.model or audit.learn.')
        step = self._foresight.learn(name, one.components, self._lesson(one, state, budget_left))
        if isinstance(step, MoreAnswers):
            return step
        return Scored(one.items.contents, step.answers, step.scores, step.referee)

    def foresee(self, state: State, last: Mapping[str, int]) -> None:
        """Begin the next step for each answer to come. `last` has the one clip that a check waits for."""
        shares = state.shares(sorted(self._material), owing=last)
        for name, one in self._material.items():
            for answer in range(len(one.check.answers) if name in last else 1):
                lesson = self._lesson(one, state, shares[name])
                if name in last:
                    lesson.verdicts[last[name]] = answer
                if one.components:
                    self._foresight.prepare(name, one.components, lesson)

    def close(self) -> None:
        self._foresight.close()

    def _lesson(self, one: CheckPool, state: State, budget_left: int | None) -> TrainingSet:
        settings, tally = self._given.settings, state.tallies[name := one.check.name]
        if name not in self._examples:
            self._examples[name] = examples_from(self._earlier, one, tally.question)
        return TrainingSet(
            rows=one.rows,
            verdicts=tally.verdicts.copy(),
            passing=passing_of(one.check),
            readings=one.readings,
            earlier=self._examples[name],
            promises=promises_of(one.check, settings),
            budget_left=budget_left,
            seed=settings.seed,
        )


def next_opening(
    before: Sequence[AttemptRecord],
    subject: AuditMetadata,
    recipe: dict[str, str],
    scored: Mapping[str, Scored],
    ledger_lines: int,
    queue_seed: str,
) -> AttemptRecord:
    changed = [part for last in before[-1:] for part in recipe if last.recipe.get(part) != recipe[part]]
    return AttemptRecord(
        number=len(before) + 1,
        at=now(),
        why=f"a change of {' and of '.join(changed)}" if before else "the first",
        recipe=recipe,
        settings=subject.settings,
        judge=subject.judge,
        referee=subject.referee,
        encoder=subject.encoder,
        clips={name: len(one.contents) for name, one in scored.items()},
        ledger_lines=ledger_lines,
        queue_seed=queue_seed,
    )
