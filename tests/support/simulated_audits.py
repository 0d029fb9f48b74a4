"""Whole audits in memory, on arrays, with the session's own rounds and entries: for many seeds at a time."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from referee_lab.audit.confirm_drops import next_rounds
from referee_lab.audit.inputs import Annotator
from referee_lab.audit.items import Items
from referee_lab.audit.judges.judge_file import Answer
from referee_lab.audit.recorder import Recorder, Round
from referee_lab.audit.results.decisions import Decider
from referee_lab.audit.results.verdicts import EpisodeVerdicts
from referee_lab.audit.state import State
from referee_lab.audit.store.attempts import Scored
from referee_lab.audit.store.clip_lists import ClipLists, Timeline
from referee_lab.config import Audit, Question

WORDS = ["yes", "no"]
GOOD, BAD = 0, 1
QUESTION = Question(name="fine", text="Is it fine?")


@dataclass(frozen=True)
class Footage:
    """Each array has an entry per clip, and answers are GOOD or BAD. `counts` has each episode's clips."""

    truth: np.ndarray
    answers: np.ndarray
    scores: np.ndarray
    counts: list

    def good_episodes(self, final):
        return np.add.reduceat(final != GOOD, np.cumsum([0, *self.counts[:-1]])) == 0


def normal_referee(truth, rng, separation, counts=None):
    """The referee's belief in a defect is normal, with means that lie `separation` apart."""
    belief = rng.normal(np.where(truth == BAD, separation / 2, -separation / 2))
    return Footage(truth, np.where(belief > 0, BAD, GOOD), -np.abs(belief), counts or [len(truth)])


def slipping(truth, rate, rng):
    """What a judge would say at a first, second, third and control look, with independent slips."""
    return dict(
        zip(
            ["first", "second", "third", "control"], truth ^ (rng.random((4, len(truth))) < rate), strict=True
        )
    )


def protocol_answers(looks, referee):
    """The answer that second looks would end with on every clip, were it drawn."""
    majority = (looks["first"] + looks["second"] + looks["third"]) // 2
    return np.where(looks["first"] == referee, referee, majority)


class SimulatedAudit:
    def __init__(self, footage, seed, looks=None, judge="people", min_share=1.0, **settings):
        """`looks` is what the judge says at each kind of look. Without it, the judge tells the truth."""
        self.footage, self.entries = footage, []
        self._looks = looks or dict.fromkeys(["first", "second", "third", "control"], footage.truth)
        self._judge = Annotator(name=judge, identity=judge)
        stated = Audit(judge=judge if judge == "people" else {"file": "judge.csv"}, **settings)
        self.settings = stated.completed(QUESTION, ["yes"])
        episodes = np.repeat(np.arange(len(footage.counts)), footage.counts).tolist()
        starts = [float(start) for count in footage.counts for start in range(count)]
        ends, keys = [start + 1 for start in starts], [f"{n:024x}" for n in range(len(starts))]
        items = Items(keys, episodes, ["video"] * len(keys), starts, ends, keys)
        names, frames = list(range(len(footage.counts))), list(map(int, starts))
        timeline = Timeline(names, footage.counts, [""] * len(names), starts, ends, frames, frames)
        subject = SimpleNamespace(settings=self.settings, min_share=min_share, outside=[], without_task=[])
        self._decider = Decider(ClipLists(timeline, {"fine": items}, []), subject)
        self._pools = {"fine": SimpleNamespace(check=self.settings.checks[0], items=items)}
        scored = {"fine": Scored(keys, footage.answers, footage.scores)}
        self.state = State(self.settings, judge, scored, [], 0, [seed])

    def rounds(self):
        """Give the check's state before each round, and at the end."""
        while True:
            (self.check,) = next_rounds(self.state, self._decider)
            yield self.check
            if not len(wanted := self.check.wanted):
                return
            asking = Round(
                {"fine": wanted}, {"fine": self.check.tally.look_counts[wanted]}, self.check.confirms
            )
            recorder, entries = Recorder(self._pools, self.state, asking, len(self.entries)), []
            for position in wanted.tolist():
                purpose = recorder.purpose(Answer("fine", position, ""))
                word = WORDS[self._looks["first" if purpose == "confirm" else purpose][position]]
                entries.append(recorder.entry(Answer("fine", position, word), self._judge, "Ann", purpose))
            self.entries += entries
            self.state.add(entries)

    def run(self):
        for _ in self.rounds():
            pass
        return self

    def raise_budget(self, budget):
        self.state.settings = self.settings.model_copy(update={"budget": budget})
        return self

    @property
    def share(self):
        """The judge's answers, every look counted, over the clips."""
        return len(self.entries) / len(self.footage.truth)

    @property
    def decided(self):
        return self._decider.decide([self.check], {})[0]

    @property
    def verdicts(self):
        return EpisodeVerdicts(self._decider.lists.timeline, [self.decided], self._decider.subject)
