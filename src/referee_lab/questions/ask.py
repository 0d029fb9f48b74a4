"""Asking a model about a folder of clips: each batch scores its share, and one job puts them in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from referee_lab.footage.clips.clip import Clip, ClipFolder
from referee_lab.models.backends import Backend
from referee_lab.models.backends.openai.ollama import doubt_about
from referee_lab.models.cache import ReplyCache, request_key, sample
from referee_lab.models.calls import Identity, ModelUnavailableError, Reply
from referee_lab.models.client import Ask, Client
from referee_lab.progress import progress
from referee_lab.questions.queries import Query
from referee_lab.questions.reading import Reading, read_reply
from referee_lab.questions.runs import Asked, Exchange, scored_line
from referee_lab.storage.files import read_json, replacing, write_json
from referee_lab.storage.paths import Results


@dataclass(frozen=True)
class QueryGroup:
    """Queries of one model and one prompt, so that a single request can serve them all."""

    queries: Sequence[Query]
    folder: ClipFolder
    truth: Mapping[str, str] | None = None
    """If given, only these clips are asked about. Otherwise a clip carries its own answer, if any."""

    def clips(self, batch: int = 0, batches: int = 1) -> Iterator[Clip]:
        wanted = (
            clip
            for clip in self.folder
            if (self.truth is None or clip.id in self.truth)
            and (clip.task or not self.queries[0].names_the_task)
        )
        return itertools.islice(wanted, batch, None, batches)

    def ask(self, clip: Clip) -> Ask:
        draws = [(query.temperature, repeat) for query in self.queries for repeat in query.repeats]
        return Ask(self.queries[0].prompt_for(clip), clip.sha256, partial(self.folder.frames, clip), draws)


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


def _lines_beside(part: Path, query: Query) -> Path:
    return part.with_name(f"{part.name}.{query.task}.jsonl")


def ask_batch(
    connect: Callable[[], Client],
    groups: Sequence[QueryGroup],
    batch: int,
    batches: int,
    part: Path,
    while_loaded: Sequence[QueryGroup] = (),
) -> None:
    """Ask one batch's share of the clips. The counts go to `part`, and the scored replies beside it.

    `while_loaded` are a later job's groups, which are asked now if weights had to be loaded.
    """
    counts_by_task = {query.task: CallCounts() for asked in groups for query in asked.queries}

    def later() -> Iterator[Ask]:
        for asked in while_loaded:
            with progress(f"{asked.queries[0].model}, for a later stage", None) as bar:
                for clip in asked.clips(batch, batches):
                    bar.update()
                    yield asked.ask(clip)

    try:
        with connect() as client:
            for asked in groups:
                _ask_round(client, asked, batch, batches, part, counts_by_task)
            client.ask_all((), lambda _: None, batches, later)
        outcome, stopped_by = (
            CallCounts(identity=client.identity, turned_away=client.turned_away),
            client.stopped_by,
        )
    except ModelUnavailableError as error:
        outcome, stopped_by = CallCounts(), error
    if stopped_by:
        outcome.unavailable, outcome.public_unavailable = str(stopped_by), stopped_by.public
    write_json(part, {task: asdict(counts + outcome) for task, counts in counts_by_task.items()})


def _ask_round(
    client: Client,
    asked: QueryGroup,
    batch: int,
    batches: int,
    part: Path,
    counts_by_task: Mapping[str, CallCounts],
) -> None:
    waiting, total = deque[tuple[Clip, Ask]](), len(range(batch, len(asked.truth or asked.folder), batches))

    def asks() -> Iterator[Ask]:
        for clip in asked.clips(batch, batches):
            waiting.append((clip, asked.ask(clip)))
            yield waiting[-1][1]

    with ExitStack() as stack:
        files = [stack.enter_context(replacing(_lines_beside(part, query))) for query in asked.queries]
        bar = stack.enter_context(progress(asked.queries[0].model, total))

        def deliver(replies: list[Reply]) -> None:
            clip, ask = waiting.popleft()
            request, remaining = request_key(ask.prompt, ask.frame_hashes), iter(replies)
            truth = asked.truth[clip.id] if asked.truth else clip.answer
            for query, file in zip(asked.queries, files, strict=True):
                mine = list(itertools.islice(remaining, len(query.repeats)))
                counts_by_task[query.task].count(clip, mine)
                for repeat, reply in zip(query.repeats, mine, strict=True):
                    exchange = Exchange(clip.id, repeat, query.temperature, request, reply)
                    file.write(scored_line(exchange, query.answers, truth))
            bar.update()

        client.ask_all(asks(), deliver, batches)


def gather_runs(query: Query, parts: Sequence[Path], out: Results[Path]) -> CallCounts:
    """Write a query's runs in the order of the clips, and what it asked. `parts` are its model's batches."""
    counts_by_task = [CallCounts(**read_json(part)[query.task]) for part in parts]
    counts = sum(counts_by_task, CallCounts())
    ran = all(part.identity for part in counts_by_task) and (counts.replies or not counts.unavailable)
    with replacing(out.runs(query.task, query.model)) as runs, ExitStack() as stack:
        files = [stack.enter_context(_lines_beside(part, query).open()) for part in parts if ran]
        for file in itertools.islice(itertools.cycle(files), counts.clips):
            runs.writelines(itertools.islice(file, len(query.repeats)))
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
