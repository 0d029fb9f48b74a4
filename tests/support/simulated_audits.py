"""Whole audits through `AuditSession`, on made-up footage whose truth is known: for many seeds at a time."""

import itertools
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from referee_lab.audit.readings import Readings, save_readings
from referee_lab.audit.session import AuditSession
from referee_lab.audit.wanted import Answer
from referee_lab.config import Audit
from tests.support.audits import QUESTION, Day

WORDS = ["yes", "no"]
GOOD, BAD = 0, 1
_SCRATCH = tempfile.TemporaryDirectory(prefix="simulated-audits-")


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
    """What a judge would say at a first, a second and a third look, with independent slips."""
    return truth ^ (rng.random((3, len(truth))) < rate)


def protocol_answers(looks, referee):
    """The answer that second looks would end with on every clip, were it put to the judge."""
    return np.where(looks[0] == referee, referee, looks.sum(axis=0) // 2)


@cache
def _input_for(counts):
    day = Day(Path(tempfile.mkdtemp(dir=_SCRATCH.name)), episodes=len(counts), length=max(counts))
    kept = [start < count for count in counts for start in range(max(counts))]
    day.cuts["clip"] = list(itertools.compress(day.cuts["clip"], kept))
    return day.given()


class SimulatedAudit:
    def __init__(self, footage, seed, looks=None, judge="people", min_share=1.0, **settings):
        """`looks` is what the judge says at each look. Without it, the judge tells the truth."""
        self.footage, self._looks = footage, np.tile(footage.truth, (3, 1)) if looks is None else looks
        given, root = _input_for(tuple(footage.counts)), Path(tempfile.mkdtemp(dir=_SCRATCH.name))
        doubt = expit(footage.scores)[:, None] / 2
        chances = np.where(footage.answers[:, None] == [GOOD, BAD], 1 - doubt, doubt)
        save_readings(root / "readings.npz", {"lit": Readings(footage.answers.astype(np.intp), chances)})
        judge = given.settings.judge if judge == "file" else judge
        changes = {
            "settings": Audit(judge=judge, seed=seed, **settings).completed(QUESTION, ["yes"]),
            "audits": root / "audits",
            "checks": {"lit": given.checks["lit"].model_copy(update={"readings": root / "readings.npz"})},
            "min_share": min_share,
        }
        self._root, self.given = root, given.model_copy(update=changes)

    def __del__(self):
        shutil.rmtree(self._root, ignore_errors=True)

    def rounds(self):
        """Give the results before each round, and at the end."""
        with AuditSession(self.given) as session:
            while True:
                self.results = session.results()
                (self.check,), self.entries = self.results.states, session.state.entries
                yield self.results
                if not self.results.is_waiting:
                    return
                session.record(list(self._answers(session)), "Ann")

    def _answers(self, session):
        """Answer a round at once, but leave a watched episode at a failing clip, as the app does."""
        seen, is_watching = self.check.tally.look_counts, session.progress().purpose == "watch"
        positions, failed = (wanted.positions["lit"] for wanted in session.wanted()), set()
        for position in positions:
            said, episode = (
                self._looks[seen[position], position],
                session.pools["lit"].items.episodes[position],
            )
            if seen[position] or episode not in failed:
                yield Answer("lit", position, WORDS[said])
            if is_watching and said == BAD and not seen[position]:
                failed.add(episode)

    def run(self):
        for _ in self.rounds():
            pass
        return self

    def raise_budget(self, budget):
        settings = self.given.settings.model_copy(update={"budget": budget})
        self.given = self.given.model_copy(update={"settings": settings})
        return self

    def asked_for(self, purpose):
        """The positions of the clips that were asked for this purpose."""
        return [self.check.tally.position(entry) for entry in self.entries if entry.purpose == purpose]

    @property
    def share(self):
        """The judge's answers, every look counted, over the clips."""
        return len(self.entries) / len(self.footage.truth)

    @property
    def final(self):
        return self.results.decided[0].final

    @property
    def verdicts(self):
        return self.results.episode_table.verdicts

    def breaks_its_statement(self):
        """Whether any clause is false of the final answers of all the clips, with the protocol as judge."""
        certificate, final, footage = self.results.certificate, self.final, self.footage
        (result,), judges = certificate.checks, self._looks[0]
        if self.given.settings.second_looks:
            judges = protocol_answers(self._looks, footage.answers)
        wrong, accepted = (final >= 0) & (final != judges), self.check.standing.accepted
        missed, defects = (wrong & accepted & (judges == BAD)).sum(), (judges == BAD).sum()
        most_missed = max(defects / 3, 0.02 * result.clips) if result.default_missed else result.clips
        if result.max_missed:
            most_missed = result.missed_bound * defects
        excess = [wrong.sum() - result.error_bound * (result.clips - result.unanswered), missed - most_missed]
        if kept := certificate.kept_episodes:
            bad = self.verdicts.passes & ~footage.good_episodes(np.where(accepted, judges, final))
            excess.append(bad.sum() - kept.bad_bound * kept.kept)
        return max(excess) > 1e-9
