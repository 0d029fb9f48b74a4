"""The stages that call models: a batch job collects raw replies, and one job scores them into runs/."""

import itertools
import json
import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from referee_lab.config import OpenAIModel, file_name
from referee_lab.errors import UserError
from referee_lab.family.gold import read_gold
from referee_lab.family.questions import Pass, passes
from referee_lab.family.runs import score
from referee_lab.files import Row, read_jsonl, replacing, write_json, write_jsonl
from referee_lab.footage.clips import Clip
from referee_lab.models.cache import REPLY_FIELDS, request_key
from referee_lab.models.calls import ModelUnavailableError, Reply
from referee_lab.models.client import Ask, Client
from referee_lab.models.identity import is_resolved, settings
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import DISPENSABLE
from referee_lab.progress import progress

log = logging.getLogger(__name__)


def planned_passes(job: Job) -> list[Pass]:
    if job.stage != "route_referee":
        return passes(job.study, job.stage)
    from referee_lab.pipeline.routing import checked_router

    return passes(job.study, job.stage, checked_router(job.study).extra_samples)


def _batch_clips(job: Job) -> Iterator[Clip]:
    clips = iter(job.clips)
    if job.stage == "candidates":
        gold = read_gold(job.results / "gold.csv")
        clips = (clip for clip in clips if clip.id in gold)
    return itertools.islice(clips, job.batch, None, job.batches)


def _asks(job: Job, mine: Sequence[Pass], seen: Callable[[Clip], object]) -> Iterator[Ask]:
    """A model's passes within a stage share a prompt, so one ask covers them all."""
    draws, folder = [(one.temperature, repeat) for one in mine for repeat in one.repeats], job.clips
    for clip in _batch_clips(job) if mine else []:
        seen(clip)
        yield Ask(mine[0].prompt, clip.sha256, partial(folder.frames, clip), draws)


def _client(job: Job, name: str, server_log: Path) -> Client:
    model = job.study.models[name]
    if not is_resolved(model, job.study.cache):
        from referee_lab.models.readiness import check_ready

        check_ready(model, job.study.cache)  # A missing GPU is a better reason than a Hub error.
    return Client(name, model, job.study.cache, job.study.clips.keyframes, server_log)


def ask_batch(job: Job, in_file_name: str, output: Path, server_log: Path) -> None:
    """Writes a line of replies for each clip, and then a line that says how it went."""
    mine = [one for one in planned_passes(job) if file_name(one.model) == in_file_name]
    name, waiting = mine[0].model, deque[Clip]()
    total = len(range(job.batch, len(job.clips), job.batches))
    with replacing(output) as file, progress(f"{job.stage}: {name}", total) as bar:

        def deliver(replies: list[Reply]) -> None:
            clip = waiting.popleft()
            line = [
                clip.id,
                request_key(mine[0].prompt, clip.sha256),
                [[getattr(r, f) for f in REPLY_FIELDS] for r in replies],
            ]
            file.write(json.dumps(line) + "\n")
            bar.update()

        def also_as_candidate() -> Iterator[Ask]:
            later = [
                one for one in passes(job.study, "candidates") if one.model == name and job.stage == "referee"
            ]
            if later:
                bar.reset()
                bar.set_description(f"candidates: {name}")
            return _asks(job, later, lambda _: bar.update())

        try:
            client = _client(job, name, server_log)
        except ModelUnavailableError as error:
            file.write(json.dumps({"identity": None, "unavailable": str(error)}) + "\n")
            return
        client.ask_all(_asks(job, mine, waiting.append), deliver, job.batches, also_as_candidate)
        file.write(json.dumps({"identity": client.identity, "unavailable": client.unavailable}) + "\n")
    log.info("%s: %d new replies.", name, client.calls)


def without_machine_paths(text: str | None) -> str | None:
    for folder, short in ((Path.cwd(), "."), (Path.home(), "~")):
        if text and len(folder.parts) > 1:
            text = text.replace(str(folder), short)
    return text


def _merged(parts: Sequence[Path], outcomes: list[Row]) -> Iterator[Any]:
    """The batches' lines, back in the order of the clips."""
    for lines in itertools.zip_longest(*map(read_jsonl, parts)):
        for line in lines:
            if isinstance(line, dict):
                outcomes.append(line)
            elif line is not None:
                yield line


def _gather_pass(
    job: Job, one: Pass, skip: int, parts: Sequence[Path], truth: Mapping[str, str | None]
) -> Row:
    """Writes the pass's runs. Its replies come after `skip` others on each line."""
    outcomes: list[Row] = []
    served_by, failed_clips, counts = set(), set(), {"replies": 0, "failed": 0}

    def rows() -> Iterator[Row]:
        for clip, request, replies in _merged(parts, outcomes):
            for repeat, values in zip(one.repeats, replies[skip:], strict=False):
                raw = dict(zip(REPLY_FIELDS, values, strict=True))
                raw["error"] = without_machine_paths(raw["error"])
                counts["failed" if raw["error"] else "replies"] += 1
                served_by.add(raw["served_by"])
                failed_clips.update([clip] if raw["error"] else [])
                asked = {"id": clip, "repeat": repeat, "temperature": one.temperature, "request": request}
                yield score(asked | raw, one.answers, truth.get(clip))

    runs, model = job.results.runs(one.task, one.model), job.study.models[one.model]
    write_jsonl(runs, rows())
    unavailable = next(filter(None, (outcome["unavailable"] for outcome in outcomes)), None)
    not_run = without_machine_paths(unavailable) if not counts["replies"] else None
    if not_run:
        write_jsonl(runs, [])
    elif unavailable and not all(outcome["identity"] for outcome in outcomes):
        raise UserError(f"{one.model} could not run in one of its jobs: {unavailable}")
    record = {
        "task": one.task,
        "model": one.model,
        "identity": outcomes[0]["identity"] or settings(one.model, model),
        "stated_revision": None if isinstance(model, OpenAIModel) else model.revision,
        "served_by": sorted(filter(None, served_by)),
        "prompt": one.prompt,
        "answers": one.answers,
        "temperature": one.temperature,
        "not_run": not_run,
    }
    write_json(job.results.asked(one.task, one.model), record)
    return {"not_run": not_run, "unavailable": unavailable, "failed_clips": len(failed_clips), **counts}


def gather_runs(job: Job, parts: Sequence[Path]) -> None:
    essential = job.stage not in DISPENSABLE
    truth = (
        read_gold(job.results / "gold.csv")
        if job.stage == "candidates"
        else {c.id: c.answer for c in job.clips}
    )
    earlier: dict[str, int] = {}
    for one in planned_passes(job):
        mine = [part for part in parts if part.parent.name == file_name(one.model)]
        outcome = _gather_pass(job, one, earlier.get(one.model, 0), mine, truth)
        earlier[one.model] = earlier.get(one.model, 0) + len(one.repeats)
        if outcome["not_run"] and essential:
            raise UserError(f"{one.model} cannot run: {outcome['unavailable']}")
        # Too many losses fail the next stage, and the same command must then ask again.
        job.retry |= bool(outcome["unavailable"])
        job.retry |= essential and outcome["failed_clips"] > min(
            job.study.referee.max_lost * len(truth), len(truth) - 1
        )
        if outcome["unavailable"]:
            log.warning(
                "%s was not run in full: %s The next run tries it again.", one.model, outcome["unavailable"]
            )
        elif outcome["failed"]:
            log.warning(
                "%s: %d calls failed. Add `--forcerun %s` to retry just those.",
                one.model,
                outcome["failed"],
                job.stage,
            )
