"""Decides which episodes are kept: by their verdicts, the checks on whole episodes, and the overrides."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from referee_lab.config.checks import BROKEN
from referee_lab.footage.keeping import OVERRIDES
from referee_lab.footage.keeping.overrides import Override
from referee_lab.footage.keeping.verdicts import KeptSpan, Verdict
from referee_lab.footage.quality.faults import Fault
from referee_lab.footage.video.timeline import ROUNDING


class Keep(BaseModel):
    """The content of keep.json."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    episodes: list[int | str]
    """Those that pass whole."""
    spans: list[KeptSpan]
    """What passes once failing ends are cut off or, with `export.split`, every long good stretch."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """Says what becomes of one episode."""

    episode: int | str
    verdict: Verdict | None
    """None while nothing has decided its clips."""
    is_whole: bool
    spans: Sequence[KeptSpan]
    reason: str
    needs_mending: bool = False
    """Whether it is kept only by an export, since lerobot would misread it in the source."""
    is_overridden: bool = False


@dataclass(frozen=True)
class FailedEpisode:
    """A row of failed_episodes.csv."""

    episode: int | str
    clips: int | None
    passing: int | None
    undecided: int | None
    reason: str


@dataclass(frozen=True)
class Listing:
    """Holds the outcome of every episode."""

    outcomes: Sequence[Outcome]

    def keep(self) -> Keep:
        """List what can be trained on in the source itself."""
        sound = [outcome for outcome in self.outcomes if not outcome.needs_mending]
        return Keep(
            episodes=[outcome.episode for outcome in sound if outcome.is_whole],
            spans=[span for outcome in sound for span in outcome.spans],
        )

    def exported(self, in_spans: bool) -> Iterator[tuple[int | str, range | None]]:
        """Yield each episode that an export holds, with its frames, or None for all of them."""
        for outcome in self.outcomes:
            if in_spans and outcome.spans:
                yield from ((outcome.episode, range(s.first_frame, s.last_frame + 1)) for s in outcome.spans)
            elif outcome.is_whole and (not in_spans or outcome.is_overridden):
                yield outcome.episode, None

    def failed(self, in_spans: bool) -> Iterator[FailedEpisode]:
        """Yield each episode of which an export holds nothing."""
        kept = {episode for episode, _ in self.exported(in_spans)}
        for outcome in (outcome for outcome in self.outcomes if outcome.episode not in kept):
            verdict, reason = outcome.verdict, outcome.reason or "no stretch of it is long enough"
            if verdict and verdict.clips:
                yield FailedEpisode(outcome.episode, verdict.clips, verdict.good, verdict.undecided, reason)
            else:
                yield FailedEpisode(outcome.episode, None, None, None, reason)


def list_episodes(
    verdicts: Mapping[int | str, Verdict | None],
    faults: Mapping[int | str, Sequence[Fault]],
    split: float | None = None,
    overrides: Mapping[str, Override] | None = None,
) -> Listing:
    """Decide each episode.

    Args:
        verdicts: By episode, in their order. A verdict may be from when the episode had another name.
        split: The least seconds of a kept stretch. With None, an episode is only trimmed.
    """
    outcomes = []
    for episode, verdict in verdicts.items():
        own = faults.get(episode, ())
        outcome = _by_checks(episode, verdict, own, split)
        if override := (overrides or {}).get(str(episode)):
            outcome = _overridden(outcome, override, own)
        outcomes.append(outcome)
    return Listing(outcomes)


def _by_checks(
    episode: int | str, verdict: Verdict | None, faults: Sequence[Fault], split: float | None
) -> Outcome:
    reasons = [fault.describe() for fault in faults]
    is_barred = any(fault.mend is None for fault in faults)
    if verdict is None:
        return Outcome(
            episode, None, False, [], "; ".join(reasons if is_barred else ["it is not decided yet"])
        )
    # What kept a broken episode from being decoded has been said.
    if verdict.reason and (verdict.is_complete or not _is_broken(faults)):
        reasons.append(verdict.reason)
    spans = [verdict.trimmed] if verdict.trimmed else []
    if split:
        spans = [span for span in verdict.stretches if span.end - span.start >= split - 2 * ROUNDING]
    spans = [] if is_barred else [replace(span, episode=episode) for span in spans]
    needs_mending = any(fault.mend for fault in faults)
    return Outcome(
        episode, verdict, verdict.passes and not is_barred, spans, "; ".join(reasons), needs_mending
    )


def _is_broken(faults: Sequence[Fault]) -> bool:
    return any(fault.check == BROKEN and fault.mend is None for fault in faults)


def _overridden(outcome: Outcome, override: Override, faults: Sequence[Fault]) -> Outcome:
    verdict, spans = outcome.verdict, outcome.spans
    if override.keep and (_is_broken(faults) or (verdict and not verdict.is_complete)):
        override.warn(f"episode {outcome.episode} is broken, so it cannot be kept: {outcome.reason}.")
        return outcome
    if not override.keep:
        spans = []
    elif not outcome.is_whole or not spans:
        spans = [replace(verdict.whole, episode=outcome.episode)] if verdict and verdict.whole else []
    said = f"{OVERRIDES} {'keeps' if override.keep else 'drops'} it" + (
        override.reason and f": {override.reason}"
    )
    reason = "; ".join(filter(None, [said, outcome.reason]))
    return replace(outcome, is_whole=override.keep, spans=spans, reason=reason, is_overridden=True)


def episodes_that_pass(passing: int, total: int) -> str:
    """Write a count as in "5 of 6 episodes pass"."""
    noun = "episode" if total == 1 else "episodes"
    return f"{passing:,} of {total:,} {noun} {'passes' if 1 in (passing, total) else 'pass'}"
