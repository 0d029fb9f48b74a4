"""groups.csv: the hours that pass every check, overall and by group."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from referee_lab.audit.method.good_hours import Evidence, GroupHours, supported_good_hours
from referee_lab.audit.method.ranking import Flags
from referee_lab.audit.results.decisions import Decided
from referee_lab.audit.results.verdicts import EpisodeVerdicts
from referee_lab.audit.state import CheckState
from referee_lab.audit.store.certificate import AuditMetadata
from referee_lab.audit.store.clip_lists import NOT_COVERED, Timeline
from referee_lab.config.checks import MeasuredCheck

GROUP_COLUMNS = ["group", "clips", "hours", "good_hours", "good_hours_low", "good_hours_high"]
_DECIMALS = 14


def group_hours(
    timeline: Timeline,
    checks: Sequence[Decided],
    states: Sequence[CheckState],
    verdicts: EpisodeVerdicts,
    subject: AuditMetadata,
) -> list[GroupHours]:
    """Add up the footage that measurements fail, that the draw estimates, and that is unknown."""
    seconds = np.subtract(timeline.ends, timeline.starts)
    by_episode = [subject.groups[str(episode)] for episode in timeline.episodes] if subject.groups else []
    names, numbers = np.unique(np.array(by_episode, object), return_inverse=True)
    group_of = numbers[verdicts.episode_of] if by_episode else None

    def exactly(clips: Flags, low: float, high: float) -> Iterator[GroupHours]:
        """Give rows for clips of which between these shares are good."""
        totals = [("all", int(clips.sum()), float(seconds[clips].sum()))]
        if group_of is not None:
            counts, lengths = (
                np.bincount(group_of[clips], w, len(names)).tolist() for w in (None, seconds[clips])
            )
            totals += [total for total in zip(names, counts, lengths, strict=True) if total[1]]
        for group, count, length in totals:
            hours = length / 3600
            yield GroupHours(group, count, hours, low * hours, low * hours, high * hours, 0, False)

    failed = (verdicts.idle_throughout | verdicts.has_fault)[verdicts.episode_of]
    unknown, skipped = np.zeros((2, len(timeline)), bool)
    for check in (check for check in checks if check.decides_clips):
        if isinstance(check.check, MeasuredCheck):
            failed |= check.on_timeline(check.fails)
        unknown |= (check.places == NOT_COVERED) & ~check.skipped
        skipped |= check.skipped
    rows = [*exactly(failed, 0, 0), *exactly(unknown & ~failed, 0, 1), *_unread(timeline, subject)]

    # Fewer questions apply to the episodes that have no task, so those are estimated apart.
    parts = [part for part in (~failed & ~unknown & ~skipped, ~failed & ~unknown & skipped) if part.any()]
    by_name = {state.check.name: state for state in states}
    for part in parts:
        evidence = [
            Evidence(state.attempt, state.judgements, state.standing, check.places[part])
            for check in checks
            if (state := by_name.get(check.check.name)) and not check.skipped[part].any()
        ]
        if evidence:
            confidence = 1 - (1 - subject.settings.confidence) / len(parts)
            members = None if group_of is None else names[group_of[part]].tolist()
            rows += supported_good_hours(seconds[part], members, evidence, confidence)
        else:
            rows += exactly(part, 1, 1)

    by_group = defaultdict(list)
    for row in rows:
        by_group[row.group].append(row)
    return [_total(by_group.pop("all")), *(_total(by_group[group]) for group in sorted(by_group))]


def _unread(timeline: Timeline, subject: AuditMetadata) -> Iterator[GroupHours]:
    """Give rows for the footage that no camera's clips cover. None of it is good."""
    spans = defaultdict(list)
    lacking = {gap.episode for gap in subject.outside}
    clips = zip(timeline.episode_of_each_clip(), timeline.starts, timeline.ends, strict=True)
    for episode, start, end in (clip for clip in clips if clip[0] in lacking):
        spans[episode].append((start, end))
    for gap in subject.outside:
        start, end = gap.start or 0, (gap.start or 0) + (gap.seconds or 0)
        covered = sum(max(0, min(end, stop) - max(start, first)) for first, stop in spans[gap.episode])
        hours = max(0, end - start - covered) / 3600
        for group in ("all", *([subject.groups[str(gap.episode)]] if subject.groups else [])):
            yield GroupHours(group, 0, hours, 0, 0, 0, 0, False)


def _total(parts: Sequence[GroupHours]) -> GroupHours:
    def added(hours: Iterable[float]) -> float:
        """Round the sum, so that the order of adding cannot put a low end above its high end."""
        return round(sum(hours), _DECIMALS)

    estimates = [part.good_hours for part in parts if part.good_hours is not None]
    return GroupHours(
        group=parts[0].group,
        clips=sum(part.clips for part in parts),
        hours=added(part.hours for part in parts),
        good_hours=added(estimates) if len(estimates) == len(parts) else None,
        good_hours_low=added(part.good_hours_low for part in parts),
        good_hours_high=added(part.good_hours_high for part in parts),
        drawn=sum(part.drawn for part in parts),
        bears_errors=any(part.bears_errors for part in parts),
    )
