"""Format 2's verdict on each episode: episodes.csv, keep.json and groups.csv."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict

import numpy as np

from referee_lab.audit.formats.v1.tables import EPISODES as FIRST_COLUMNS
from referee_lab.audit.formats.v1.tables import Row
from referee_lab.audit.formats.v2.decisions import JUDGE, NOT_COVERED, REFEREE, Decided
from referee_lab.audit.formats.v2.draw import ReplayedQuestion
from referee_lab.audit.formats.v2.stored import StoredMeasure, StoredSubject, StoredTimeline
from referee_lab.audit.method.good_hours import Evidence, GroupHours, supported_good_hours
from referee_lab.audit.method.ranking import Flags, Positions

EPISODES = [*FIRST_COLUMNS, "group", "judged", "doubt", "confirmed"]
_STRETCHES_NAMED = 3
Spans = tuple[Positions, Positions]
"""The first clip of a run in each episode, and the one after its last."""


def _count(spans: Spans, flags: Flags) -> Positions:
    before = np.append(0, np.cumsum(flags))
    return np.asarray(before[spans[1]] - before[spans[0]])


def _trimmed_to(spans: Spans, flags: Flags) -> Spans:
    flagged = np.append(np.flatnonzero(flags), 0)
    first, stop = np.searchsorted(flagged[:-1], spans[0]), np.searchsorted(flagged[:-1], spans[1])
    first, stop = np.where(first < stop, [flagged[first], flagged[stop - 1] + 1], spans[0])
    return first, stop


class Episodes:
    def __init__(self, timeline: StoredTimeline, checks: Sequence[Decided], subject: StoredSubject) -> None:
        self._timeline, self._checks, self._subject = timeline, checks, subject
        edges = np.append(0, np.cumsum(timeline.counts))
        self._whole = whole = edges[:-1], edges[1:]
        self._episode_of = np.repeat(np.arange(len(timeline.counts)), timeline.counts)
        self._barred: dict[int | str, list[str]] = defaultdict(list)
        for gap in subject.outside:
            self._barred[gap.episode].append(gap.reason)
        if any(check.needs_task and check.without_task == "fail" for check in subject.settings.questions):
            for episode in subject.without_task:
                self._barred[episode].append("it has no task")
        barred = np.array([episode in self._barred for episode in timeline.episodes])

        judging = [check for check in checks if not check.only_trims]
        idle = self._in_any(check.on_timeline(check.fails) for check in checks if check.only_trims)
        self._idle_throughout = _count(whole, idle) == timeline.counts
        never_moves = self._idle_throughout[self._episode_of]
        self._undecided = self._in_any(~c.on_timeline(c.final >= 0) & ~c.skipped for c in judging)
        self._good = ~(self._in_any(c.on_timeline(c.fails) for c in judging) | self._undecided | never_moves)
        self._surely_bad = never_moves | self._in_any(
            check.on_timeline(check.fails & (check.deciders <= JUDGE)) for check in judging
        )
        self._trimmed = _trimmed_to(whole, self._good & ~idle)
        self._passes = self._enough(whole, self._good) & ~barred
        self._passes_trimmed = self._enough(self._trimmed, self._good) & ~barred
        self._confirmed = barred | ~self._enough(whole, ~self._surely_bad)
        self._widest = _trimmed_to(whole, ~self._surely_bad & ~idle)
        self._trim_hides_the_cause = self._enough(self._trimmed, ~self._surely_bad)
        could_pass = self._enough(self._widest, ~self._surely_bad) | self._trim_hides_the_cause
        self._unconfirmed = ~self._passes & ~self._confirmed
        self._unconfirmed_trimmed = ~self._passes_trimmed & ~barred & could_pass

    def _in_any(self, flags: Iterable[Flags]) -> Flags:
        return np.asarray(np.logical_or.reduce([np.zeros(len(self._episode_of), bool), *flags]))

    def _enough(self, spans: Spans, good: Flags) -> Flags:
        sizes = spans[1] - spans[0]
        fewest_good = -((1e-9 - self._subject.min_share * sizes) // 1)
        return np.asarray((sizes > 0) & (_count(spans, good) >= fewest_good))

    def has_drop_to_confirm(self) -> bool:
        """Tell whether the judge could still settle a drop, by seeing a clip that the referee failed."""
        of, left = self._episode_of, self._trimmed[1] > self._trimmed[0]
        first = np.where(left, self._trimmed[0], self._widest[0] + 1)[of]
        stop = np.where(left, self._trimmed[1], self._widest[1] - 1)[of]
        helps = (first <= np.arange(len(of))) & (np.arange(len(of)) < stop)
        any_will_do = self._unconfirmed | (self._unconfirmed_trimmed & ~self._trim_hides_the_cause)
        worth_asking = (any_will_do[of] | (self._unconfirmed_trimmed[of] & helps)) & ~self._surely_bad
        suspects = self._in_any(c.on_timeline(c.fails & (c.deciders == REFEREE)) for c in self._checks)
        return bool((worth_asking & suspects).any())

    def counts(self) -> Row:
        return {
            "total": len({*self._timeline.episodes, *self._barred}),
            "passing": int(self._passes.sum()),
            "unconfirmed_drops": int(self._unconfirmed.sum()),
            "passing_after_trim": int(self._passes_trimmed.sum()),
            "unconfirmed_after_trim": int(self._unconfirmed_trimmed.sum()),
        }

    def keep(self) -> Row:
        timeline = self._timeline
        runs = zip(timeline.episodes, self._trimmed[0], self._trimmed[1] - 1, strict=True)
        spans = [
            {
                "episode": episode,
                "start": timeline.starts[first],
                "end": timeline.ends[last],
                "first_frame": timeline.first_frames[first],
                "last_frame": timeline.last_frames[last],
            }
            for episode, first, last in itertools.compress(runs, self._passes_trimmed)
        ]
        return {"episodes": list(itertools.compress(timeline.episodes, self._passes)), "spans": spans}

    def rows(self) -> Iterator[Row]:
        timeline, groups, reasons = self._timeline, self._subject.groups or {}, self._failed_checks()
        seen = self._in_any(check.on_timeline(check.seen) for check in self._checks)
        passing, waiting, judged = (
            _count(self._whole, f).tolist() for f in (self._good, self._undecided, seen)
        )
        doubts = np.zeros(len(self._episode_of))
        for check in self._checks:
            own = np.where(check.deciders > JUDGE, np.nan_to_num(check.scores, nan=1.0), 0.0)
            doubts = np.maximum(doubts, np.where(check.places == NOT_COVERED, 0.0, own[check.places]))
        most_doubt = np.maximum.reduceat(doubts, self._whole[0]).tolist()
        for i, episode in enumerate(timeline.episodes):
            if self._idle_throughout[i]:
                reasons[episode].append("it is idle throughout")
            if episode in self._barred:
                reasons[episode] += dict.fromkeys(self._barred[episode])
            elif waiting[i]:
                reasons[episode].append(f"{waiting[i]} of its clips have no final answer")
            verdict = bool(self._passes[i]), "; ".join(reasons[episode]), groups.get(str(episode))
            certainty = judged[i], most_doubt[i], bool(self._confirmed[i])
            cells = episode, timeline.counts[i], passing[i], waiting[i], *verdict, *certainty
            yield dict(zip(EPISODES, cells, strict=True))
        listed = set(timeline.episodes)
        for episode, why in self._barred.items():
            if episode not in listed:
                verdict = False, "; ".join(dict.fromkeys(why)), groups.get(str(episode))
                yield dict(zip(EPISODES, (episode, 0, 0, 0, *verdict, 0, 0.0, True), strict=True))

    def _failed_checks(self) -> dict[int | str, list[str]]:
        reasons = defaultdict(list)
        for decided in (decided for decided in self._checks if not decided.only_trims):
            check = decided.check
            on_camera = f" on {check.camera}" if isinstance(check, StoredMeasure) and check.camera else ""
            for episode, rows in itertools.groupby(decided.stretches(None), lambda row: row["episode"]):
                spans = [f"{row['start']:.1f}-{row['end']:.1f} s" for row in rows]
                more = f" and {len(spans) - _STRETCHES_NAMED} more" if len(spans) > _STRETCHES_NAMED else ""
                times = ", ".join(spans[:_STRETCHES_NAMED])
                reasons[episode].append(f"{check.name} fails{on_camera} at {times}{more}")
        return reasons

    def group_rows(self, questions: Sequence[ReplayedQuestion]) -> list[Row]:
        """Add up the hours that measurements fail, that the draw estimates, and that are unknown."""
        timeline, subject = self._timeline, self._subject
        seconds = np.subtract(timeline.ends, timeline.starts)
        named = [subject.groups[str(episode)] for episode in timeline.episodes] if subject.groups else []
        names, numbers = np.unique(np.array(named, object), return_inverse=True)
        group_of = numbers[self._episode_of] if named else None

        def exactly(clips: Flags, low: float, high: float) -> Iterator[GroupHours]:
            totals = [("all", int(clips.sum()), float(seconds[clips].sum()))]
            if group_of is not None:
                sums = (np.bincount(group_of[clips], w, len(names)).tolist() for w in (None, seconds[clips]))
                totals += [total for total in zip(names, *sums, strict=True) if total[1]]
            for group, count, length in totals:
                hours = length / 3600
                yield GroupHours(group, count, hours, low * hours, low * hours, high * hours, 0, False)

        judging = [check for check in self._checks if not check.only_trims]
        measured = (c.on_timeline(c.fails) for c in judging if isinstance(c.check, StoredMeasure))
        failed = self._idle_throughout[self._episode_of] | self._in_any(measured)
        unknown = self._in_any((c.places == NOT_COVERED) & ~c.skipped for c in judging) & ~failed
        skipped = self._in_any(check.skipped for check in judging)
        rows = [*exactly(failed, 0, 0), *exactly(unknown, 0, 1)]
        parts = [part for kind in (~skipped, skipped) if (part := ~failed & ~unknown & kind).any()]
        by_name = {replayed.check.name: replayed for replayed in questions}
        for part in parts:
            evidence = [
                Evidence(replayed.attempt, replayed.verdicts, replayed.bounds, check.places[part])
                for check in self._checks
                if (replayed := by_name.get(check.check.name)) and not check.skipped[part].any()
            ]
            if evidence:
                confidence = 1 - (1 - subject.settings.confidence) / len(parts)
                members = None if group_of is None else names[group_of[part]].tolist()
                rows += supported_good_hours(seconds[part], members, evidence, confidence)
            else:
                rows += exactly(part, 1, 1)
        by_group = defaultdict(list)
        for row in rows:
            by_group[row.group].append(asdict(row))
        return [_total(by_group.pop("all")), *(_total(by_group[group]) for group in sorted(by_group))]


def _total(parts: Sequence[Row]) -> Row:
    total = {"group": parts[0]["group"], "bears_errors": any(part["bears_errors"] for part in parts)}
    for key in ("clips", "drawn", "hours", "good_hours", "good_hours_low", "good_hours_high"):
        values = [part[key] for part in parts]
        total[key] = None if None in values else round(sum(values), 14)
    return total
