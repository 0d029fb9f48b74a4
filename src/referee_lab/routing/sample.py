"""A pair's labelled clips with all that a built-in router may know of them, and how its models did."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from referee_lab.family.linear import folds
from referee_lab.family.scores import GoldClips, Predictor
from referee_lab.footage.clips.clip import Clip
from referee_lab.questions.runs import Run
from referee_lab.routing.escalation import Outcomes
from referee_lab.routing.pair_summary import ProbeAlone
from referee_lab.routing.routers import KINDS, Fitted, available, fit_probe, out_of_fold
from referee_lab.routing.signals import NO_ANSWER, Signals, doubt_without_route_call, referee_signals
from referee_lab.stats import Floats, Integers, p_better


@dataclass(frozen=True)
class LabelledClips:
    """One question's labelled clips, which its referees share. Each field has an entry for every clip."""

    ids: Sequence[str]
    episodes: Sequence[int | str]
    answers: Sequence[str]
    episode_clips: Integers
    image: Floats
    """Brightness and sharpness."""
    embedding: NDArray[np.float32] | None = None

    @classmethod
    def of(cls, clips: Iterable[Clip], embedding: NDArray[np.float32] | None = None) -> "LabelledClips":
        table = [
            (c.id, c.episode, str(c.answer), c.episode_clips, (c.brightness, c.sharpness)) for c in clips
        ]
        ids, episodes, answers, sizes, image = zip(*table, strict=True)
        return cls(ids, episodes, answers, np.array(sizes), np.array(image), embedding)


@dataclass(frozen=True)
class Replies:
    """The referee's repeats. The others are empty unless the config asks for them."""

    repeats: Sequence[Run]
    at_temperature_zero: Sequence[Run] = ()
    extra_samples: Sequence[Run] = ()
    stronger: Sequence[Run] = ()


class RouterSample:
    """The signals of one pair's labelled clips, on which the built-in routers are fitted and scored."""

    def __init__(
        self, labelled: LabelledClips, answers: Sequence[str], replies: Replies, clips: GoldClips
    ) -> None:
        self.labelled, self.replies, self._clips = labelled, replies, clips
        self.truth = np.array([answers.index(answer) for answer in labelled.answers])
        if replies.at_temperature_zero:
            said = referee_signals(labelled.ids, answers, replies.at_temperature_zero, replies.extra_samples)
            self.signals = Signals(len(answers), labelled.image, *said, labelled.embedding)
        else:
            doubt = doubt_without_route_call(labelled.ids, replies.repeats)
            self.signals = Signals(len(answers), labelled.image, doubt=doubt)
        failed = {run.id for run in replies.at_temperature_zero if run.error is not None}
        # The clips with gold whose signals are whole: where they stand among those, and among all.
        self._with_gold = np.flatnonzero([clip not in failed for clip in clips.ids])
        self._rows = clips.rows_in(labelled.ids)[self._with_gold]

    def _fitting_data(self) -> tuple[Signals, NDArray[np.bool_], Integers, Integers]:
        hard, episodes = self._clips.hard[self._with_gold], self._clips.episodes[self._with_gold]
        return self.signals.take(self._rows), hard, self.truth[self._rows], episodes

    def predictors(self) -> Iterator[Predictor]:
        """Score the clips by `constant`, `random` and each built-in router, out of fold by episode."""
        count = len(self._clips)
        yield Predictor.by_chance("constant", "reference", np.full(count, self._clips.hard.mean()))
        yield Predictor.by_chance("random", "reference", np.random.default_rng(0).random(count).round(6))
        signals, hard, truth, episodes = self._fitting_data()
        places = np.full(count, -1)
        places[self._with_gold] = np.arange(len(hard))
        for kind in available(signals):
            if kind.name == "constant":
                continue
            if len(np.unique(episodes)) > 1:
                scores, chances = out_of_fold(kind, signals, hard, truth, episodes)
            elif not kind.learned:  # No fold can calibrate it, but its signal ranks the clips.
                scores, chances = self.fitted_on_gold(kind.name).score(signals), np.full(len(hard), np.nan)
            else:
                continue
            yield Predictor.by_chance(kind.name, "router", chances.round(9), scores).take(places)

    def fitted_on_gold(self, name: str) -> Fitted:
        """Fit a built-in router on all the clips on whose folds it was scored."""
        return Fitted.fit(KINDS[name], *self._fitting_data())

    def outcomes(self) -> Outcomes:
        """Return how the referee did on each clip, and the stronger model if it answered at all."""
        clips, stronger = (
            self._clips,
            {r.id: bool(r.correct) for r in self.replies.stronger if r.error is None},
        )
        kept = np.array([not stronger or clips.ids[row] in stronger for row in self._with_gold], bool)
        rows, among_all = self._with_gold[kept], self._rows[kept]
        ids = [clips.ids[row] for row in rows]
        if self.signals.answer is None:
            right, calls = np.array([clips.gold[row].correct for row in rows]), clips.gold[0].repeats
            unanswered = np.zeros(len(rows), bool)
        else:
            answer = self.signals.answer[among_all]
            right, calls, unanswered = (answer == self.truth[among_all]).astype(int), 1, answer == NO_ANSWER
        return Outcomes(
            rows=rows,
            ids=ids,
            episodes=clips.episodes[rows],
            right=right,
            calls=calls,
            unanswered=unanswered,
            stronger_right=np.array([stronger[clip] for clip in ids], bool) if stronger else None,
            at_temperature_zero=self.signals.answer is not None,
        )

    def probe_alone(self) -> ProbeAlone | None:
        """Score the probe's own answers to the question, if the study has a probe."""
        signals, _, truth, episodes = self._fitting_data()
        if signals.embedding is None or len(np.unique(episodes)) < 2:
            return None
        hits = np.zeros(len(truth), bool)
        for train, held in folds(episodes):
            probe, _ = fit_probe(signals.take(train), truth[train], episodes[train])
            hits[held] = probe(signals.embedding[held]).argmax(axis=1) == truth[held]
        commonest = truth == np.bincount(truth).argmax()
        return ProbeAlone(
            accuracy=float(hits.mean()),
            referee_accuracy=float(np.mean(signals.answer == truth)),
            p_beats_referee=p_better(hits, signals.answer == truth, episodes),
            commonest_answer_accuracy=float(commonest.mean()),
            p_beats_commonest=p_better(hits, commonest, episodes),
        )
