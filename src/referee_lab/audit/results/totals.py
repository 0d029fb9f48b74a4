"""From each check's decisions to episodes.csv and groups.csv. A clip is good if it passes every check."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from referee_lab.audit.method.good_hours import Evidence, GroupHours, good_hours
from referee_lab.audit.results.decisions import Decided, FailedSpan, episode_in, failures
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.storage.files import read_csv

GROUP_COLUMNS = ["group", "clips", "hours", "good_hours", "good_hours_low", "good_hours_high"]
_STRETCHES_NAMED = 3
_NOT_ASKED = -1


class EpisodeResult(NamedTuple):
    episode: int | str
    clips: int
    passing: int
    open: int
    passed: bool
    reason: str


def read_episode_results(path: Path) -> Iterator[EpisodeResult]:
    for row in read_csv(path):
        counts = int(row["clips"]), int(row["passing"]), int(row["open"])
        yield EpisodeResult(episode_in(row["episode"]), *counts, row["passed"] == "True", row["reason"])


class Totals:
    def __init__(self, checks: Sequence[Decided], subject: AuditMetadata) -> None:
        self._checks, self._subject = checks, subject
        finest = max(checks, key=lambda one: (one.state.check.per == "clip", len(one.items)))
        self._clips = finest.items
        self._places = [self._places_in(one) for one in checks]

    def _places_in(self, check: Decided) -> NDArray[np.intp]:
        """For each clip, the check's item that covers it. There is none where the episode has no task."""
        ours, theirs = self._clips, check.items
        per_clip = check.state.check.per == "clip"
        items = zip(theirs.episodes, theirs.starts, strict=True) if per_clip else theirs.episodes
        clips = zip(ours.episodes, ours.starts, strict=True) if per_clip else ours.episodes
        places = {item: place for place, item in enumerate(items)}
        return np.array([places.get(clip, _NOT_ASKED) for clip in clips], np.intp)

    def episodes(self) -> list[EpisodeResult]:
        good, undecided = np.ones(len(self._clips), bool), np.zeros(len(self._clips), bool)
        for check, places in zip(self._checks, self._places, strict=True):
            final = np.where(places == _NOT_ASKED, -1, check.final[places])
            good &= (final >= 0) & check.state.attempt.passing[final]
            undecided |= final < 0
        names = self._clips.episodes
        clips = Counter(names)
        passing, still_open = (Counter(itertools.compress(names, mask)) for mask in (good, undecided))
        reasons, barred = self._failed_checks(), self._barred()
        results = []
        for episode in dict.fromkeys([*clips, *barred]):
            enough = passing[episode] >= self._subject.min_share * clips[episode] - 1e-9
            waiting = [f"{still_open[episode]} of its clips have no final answer"] * (episode in still_open)
            reason = "; ".join([*reasons[episode], *(barred.get(episode) or waiting)])
            counts = clips[episode], passing[episode], still_open[episode]
            results.append(EpisodeResult(episode, *counts, enough and episode not in barred, reason))
        return results

    def _barred(self) -> dict[int | str, list[str]]:
        """Episodes that cannot pass, since some of what a check needs is missing."""
        barred = defaultdict(list)
        for part in self._subject.outside:
            barred[part.episode].append(part.reason)
        for episode in self._subject.without_task:
            barred[episode].append("it has no task")
        return {episode: list(dict.fromkeys(reasons)) for episode, reasons in barred.items()}

    def _failed_checks(self) -> dict[int | str, list[str]]:
        reasons = defaultdict(list)
        for one in self._checks:
            found = failures(one.rows(), [one.state.check])
            for episode, stretches in itertools.groupby(found, lambda failure: failure.episode):
                reasons[episode].append(f"{one.state.check.name} fails at {_spans(list(stretches))}")
        return reasons

    def groups(self) -> list[GroupHours]:
        seconds = np.subtract(self._clips.ends, self._clips.starts)
        named = self._subject.groups
        groups = np.array([named[str(episode)] for episode in self._clips.episodes]) if named else None
        covered = np.all([places != _NOT_ASKED for places in self._places], axis=0)
        evidence = [
            Evidence(one.state.attempt, one.state.tally.verdicts, one.state.standing, places[covered])
            for one, places in zip(self._checks, self._places, strict=True)
        ]
        members = None if groups is None else groups[covered].tolist()
        confidence = self._subject.settings.confidence
        rows = {row.group: row for row in good_hours(seconds[covered], members, evidence, confidence)}
        # Of a clip that a check could not be asked about, nothing is known: it only raises the high end.
        unknown = defaultdict(list)
        for clip in np.flatnonzero(~covered):
            for group in ["all", *([] if groups is None else [str(groups[clip])])]:
                unknown[group].append(float(seconds[clip]) / 3600)
        for group, hours in unknown.items():
            row = rows.get(group) or GroupHours(group, 0, 0.0, 0.0, 0.0, 0.0, 0, False)
            rows[group] = replace(
                row,
                clips=row.clips + len(hours),
                hours=row.hours + sum(hours),
                good_hours_high=row.good_hours_high + sum(hours),
            )
        return [rows.pop("all"), *(rows[group] for group in sorted(rows))]


def _spans(stretches: Sequence[FailedSpan]) -> str:
    named = ", ".join(f"{one.start:.1f}-{one.end:.1f} s" for one in stretches[:_STRETCHES_NAMED])
    more = len(stretches) - _STRETCHES_NAMED
    return f"{named} and {more} more" if more > 0 else named
