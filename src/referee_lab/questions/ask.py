"""Asking a model about a folder of clips: each batch scores its share, and one job puts them in order."""

import itertools
import logging
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from referee_lab.config import file_name
from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.messages.progress import progress
from referee_lab.models.backends import Backend
from referee_lab.models.backends.openai.ollama import doubt_about
from referee_lab.models.cache import ReplyCache, request_key, sample
from referee_lab.models.calls import Identity, ModelUnavailableError, Reply
from referee_lab.models.client import Ask, Client
from referee_lab.models.cost import CostLimitError
from referee_lab.questions.order import Turn, turns
from referee_lab.questions.queries import Query
from referee_lab.questions.reading import Reading, read_reply
from referee_lab.questions.runs import Asked, Exchange, scored_line
from referee_lab.storage.files import read_json, replacing, write_json
from referee_lab.storage.paths import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class QueryGroup:
    """Queries of one model and one prompt, so that a single request can serve them all."""

    queries: Sequence[Query]
    folder: ClipFolder
    truth: Mapping[str, str] | None = None
    """If given, only these clips are asked about. Otherwise a clip carries its own answer, if any."""

    def wants(self, clip: Clip) -> bool:
        """Tell whether the clip is asked about. A prompt that names the task needs a clip that has one."""
        has_truth = self.truth is None or clip.id in self.truth
        return has_truth and bool(clip.task or not self.queries[0].names_the_task)

    def clips(self) -> Iterator[Clip]:
        """Yield the clips that are asked about, in the folder's order."""
        return filter(self.wants, self.folder)

    def ask(self, clip: Clip, series: int = 0) -> Ask:
        """Return the request for all of the group's samples about one clip."""
        draws = [(query.temperature, repeat) for query in self.queries for repeat in query.repeats]
        frames = partial(self.folder.frames, clip)
        return Ask(self.queries[0].prompt_for(clip), clip.sha256, frames, draws, series)


def _turns(groups: Sequence[QueryGroup], batch: int, batches: int) -> Iterator[Turn]:
    return turns([(group.folder, group.wants) for group in groups], batch, batches)


@dataclass
class CallCounts:
    """How the calls of one query went."""

    clips: int = 0
    replies: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    """The error of each clip that had a failed call."""
    served_by: list[str] = field(default_factory=list)
    identity: Identity | None = None
    unavailable: str | None = None
    """Why the model stopped being asked, or never was."""
    turned_away: bool = False
    public_unavailable: str | None = None
    """The same, for files that are handed on."""
    doubts: list[str] = field(default_factory=list)

    def count(self, clip: Clip, replies: Sequence[Reply]) -> None:
        """Add one clip's replies."""
        self.clips += 1
        for reply in replies:
            if reply.error is None:
                self.replies += 1
            else:
                self.failed[clip.id] = reply.error
            if reply.served_by and (name := reply.public_served_by) not in self.served_by:
                self.served_by.append(name)
            if (doubt := doubt_about(reply)) and doubt not in self.doubts:
                self.doubts.append(doubt)

    def __add__(self, other: "CallCounts") -> "CallCounts":
        return CallCounts(
            self.clips + other.clips,
            self.replies + other.replies,
            self.failed | other.failed,
            sorted({*self.served_by, *other.served_by}),
            self.identity or other.identity,
            self.unavailable or other.unavailable,
            self.turned_away or other.turned_away,
            self.public_unavailable or other.public_unavailable,
            sorted({*self.doubts, *other.doubts}),
        )


def _name(query: Query) -> str:
    return f"{query.task}.{file_name(query.model)}"


def _lines_beside(part: Path, query: Query) -> Path:
    """Name the file of a batch's scored replies. Each line begins with its clip's row, and a tab."""
    return part.with_name(f"{part.name}.{_name(query)}.lines")


def ask_batch(
    connect: Callable[[], Client],
    groups: Sequence[QueryGroup],
    batch: int,
    batches: int,
    part: Path,
    while_loaded: Sequence[QueryGroup] = (),
) -> None:
    """Ask one batch's share of the clips. The counts go to `part`, and the scored replies beside it.

    `while_loaded` are a later job's groups. If weights have to be loaded, their replies are cached now.
    """
    counts = {_name(query): CallCounts() for group in groups for query in group.queries}
    try:
        with connect() as client:
            _ask_and_score(client, groups, while_loaded, batch, batches, part, counts)
            if client.holds_weights and while_loaded:
                _ask_ahead(client, while_loaded, batch, batches)
        log.info("%s: %d new calls", client.name, client.calls)
        outcome = CallCounts(identity=client.identity, turned_away=client.turned_away)
        stopped_by = client.stopped_by
    except ModelUnavailableError as error:
        outcome, stopped_by = CallCounts(), error
    if stopped_by:
        outcome.unavailable, outcome.public_unavailable = str(stopped_by), stopped_by.public
    write_json(part, {name: asdict(own + outcome) for name, own in counts.items()})


def _ask_and_score(
    client: Client,
    groups: Sequence[QueryGroup],
    while_loaded: Sequence[QueryGroup],
    batch: int,
    batches: int,
    part: Path,
    counts: Mapping[str, CallCounts],
) -> None:
    # Under a cap on the cost, this job's own calls come first.
    every = [*groups, *(while_loaded if client.loads_weights and not client.is_capped else ())]
    waiting = deque[tuple[Turn, Ask]]()

    def asks() -> Iterator[Ask]:
        for turn in _turns(every, batch, batches):
            if turn.question < len(groups) or client.holds_weights:
                waiting.append((turn, every[turn.question].ask(turn.clip, turn.question)))
                yield waiting[-1][1]

    with ExitStack() as stack:
        files = [
            [stack.enter_context(replacing(_lines_beside(part, query))) for query in group.queries]
            for group in groups
        ]
        total = sum(len(group.truth or group.folder) for group in groups)
        bar = stack.enter_context(progress(client.name, math.ceil(total / batches)))

        def deliver(replies: list[Reply]) -> None:
            (number, row, clip), ask = waiting.popleft()
            if number >= len(groups):
                return
            group, remaining = groups[number], iter(replies)
            request = request_key(ask.prompt, ask.frame_hashes)
            truth = group.truth[clip.id] if group.truth else clip.answer
            for query, file in zip(group.queries, files[number], strict=True):
                own = list(itertools.islice(remaining, len(query.repeats)))
                counts[_name(query)].count(clip, own)
                for repeat, reply in zip(query.repeats, own, strict=True):
                    exchange = Exchange(clip.id, repeat, query.temperature, request, reply)
                    file.write(f"{row}\t{scored_line(exchange, query.answers, truth)}")
            bar.update()

        client.ask_all(asks(), deliver, batches, len(every))


def _ask_ahead(client: Client, groups: Sequence[QueryGroup], batch: int, batches: int) -> None:
    """Cache those replies of a later job's groups that are still missing."""
    asks = (groups[turn.question].ask(turn.clip, turn.question) for turn in _turns(groups, batch, batches))
    # The job that needs these replies will meet the limit itself.
    with progress(f"{client.name}, for a later stage", None) as bar, suppress(CostLimitError):
        client.ask_all(asks, lambda _: bar.update(), batches, len(groups))


def _in_order(paths: Sequence[Path]) -> Iterator[bytes]:
    """Yield the batches' scored replies in the order of their clips, holding only where each lies."""
    with ExitStack() as stack:
        files, spots = [stack.enter_context(path.open("rb")) for path in paths], []
        for number, file in enumerate(files):
            offset = 0
            for line in file:
                row = line[: line.index(b"\t")]
                spots.append((int(row), number, offset + len(row) + 1))
                offset += len(line)
        for _, number, offset in sorted(spots):
            files[number].seek(offset)
            yield files[number].readline()


def gather_runs(query: Query, parts: Sequence[Path], out: Results[Path]) -> CallCounts:
    """Write a query's runs in the order of the clips, and what it asked. `parts` are its model's batches."""
    counts_by_part = [CallCounts(**read_json(part)[_name(query)]) for part in parts]
    counts = sum(counts_by_part, CallCounts())
    ran = all(part.identity for part in counts_by_part) and (counts.replies or not counts.unavailable)
    with replacing(out.runs(query.task, query.model), "wb") as runs:
        runs.writelines(_in_order([_lines_beside(part, query) for part in parts if ran]))
    asked = Asked(
        task=query.task,
        model=query.model,
        identity=counts.identity or query.backend.settings(),
        stated_revision=query.backend.stated_revision,
        served_by=counts.served_by,
        prompt=query.prompt,
        answers=query.answers,
        temperature=query.temperature,
        not_run=None if ran else counts.public_unavailable,
    )
    if counts.doubts:
        asked["doubts"] = counts.doubts
    write_json(out.asked(query.task, query.model), asked)
    return counts


def uncached_calls(backend: Backend, groups: Sequence[QueryGroup]) -> int:
    """Count the calls that are not cached, with no need of a server. One that groups share counts once."""
    cache = ReplyCache(backend.cache, backend.identity()) if backend.is_resolved() else None
    missing = set()
    for asked in groups:
        for ask in map(asked.ask, asked.clips()):
            request = request_key(ask.prompt, ask.frame_hashes)
            for draw in ask.draws:
                if cache is None or cache.get(request, sample(request, *draw)) is None:
                    missing.add(hash((request, draw)))
    return len(missing)


def readings_of(client: Client, asked: QueryGroup, clips: Sequence[Clip]) -> list[Reading]:
    """Ask once about each of a few clips, and read the replies."""
    readings: list[Reading] = []
    [query] = asked.queries
    client.ask_all(
        map(asked.ask, clips), lambda replies: readings.append(read_reply(replies[0], query.answers))
    )
    if client.unavailable:
        raise ModelUnavailableError(f"{query.model} cannot run: {client.unavailable}")
    return readings
