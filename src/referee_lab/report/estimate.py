"""Counting and pricing the calls that a run would make, with no call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from referee_lab.config import Audit
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.questions.ask import QueryGroup, uncached_calls
from referee_lab.questions.queries import Query


@dataclass(frozen=True)
class PlannedCalls:
    """Each set of clips goes by its name."""

    certain: Sequence[Query]
    purposes: Mapping[str, str]
    """What each set of clips is for, in words."""
    escalated: tuple[str, Backend] | None
    """The clips that `route` may escalate, and to whom."""
    audit: Audit | None = None
    audited: Mapping[str, str] = field(default_factory=dict)
    """The clips of each of the audit's checks."""
    judge: Backend | None = None

    @property
    def asks_a_model(self) -> bool:
        return bool(self.certain or self.judge)


def estimate_lines(planned: PlannedCalls, folders: Mapping[str, ClipFolder]) -> Iterator[str]:
    """Say how many clips there are, and how many calls each model and the judge would get."""
    for name, purpose in planned.purposes.items():
        yield f"{len(folders[name]):,} clips for {purpose}."
    for model, backend in {query.answered_by.name: query.answered_by for query in planned.certain}.items():
        its = [query for query in planned.certain if query.answered_by.name == model]
        groups = [QueryGroup([query], folders[query.footage]) for query in its]
        missing = uncached_calls(backend, groups)
        yield f"{model}: {missing:,} calls are not yet cached{_priced(backend, missing)}."
    if planned.escalated:
        name, strong = planned.escalated
        most = len(folders[name])
        yield f"{strong.name}, for what `route` escalates: 0 to {most:,} calls{_priced(strong, 0, most)}."
    if planned.audit and planned.audit.questions:
        clips = {check: folders[name] for check, name in planned.audited.items()}
        yield _judges_share(clips, planned.audit, planned.judge)


def _priced(backend: Backend | None, *counts: int) -> str:
    if backend is None or (price := backend.model.cost) is None:
        return ""
    return f", which cost {' to '.join(f'{count * price:,.6g}' for count in counts)}"


def _judges_share(folders: Mapping[str, ClipFolder], audit: Audit, judge: Backend | None) -> str:
    from referee_lab.audit.items import clips_for
    from referee_lab.audit.method.minimum_sample import fewest_to_decide
    from referee_lab.audit.store.attempts import passing_of, promises_of

    least = every = 0
    for check in audit.questions:
        clips = sum(1 for _ in clips_for(check, folders[check.name]))
        least += fewest_to_decide(clips, passing_of(check), promises_of(check, audit))
        every += clips
    low, high = (min(count, audit.budget or count) for count in (least, every))
    extras = {
        "training": audit.learn,
        "confirming drops": audit.confirm_drops,
        "second looks": audit.second_looks,
        "watching the kept episodes": audit.max_bad_episodes,
    }
    left_out = ", ".join(name for name, applies in extras.items() if applies)
    return (
        f"The judge{f', {judge.name}' if judge else ''}: {low:,} to {high:,} answers in all "
        f"({low / every:.0%} to {high / every:.0%}){_priced(judge, low, high)}. The low end is for a "
        f"referee that is never wrong{f', and leaves out {left_out}' if left_out else ''}."
    )
