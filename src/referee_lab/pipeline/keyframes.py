"""Cutting clips: batch jobs fill the cache in parallel, then one job draws the sample from it in order."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from referee_lab.errors import UserError
from referee_lab.files import read_json, read_jsonl, write_json
from referee_lab.footage.clips import ClipFolder, Cut
from referee_lab.footage.cutting import Cutter
from referee_lab.footage.decoder import Decoder
from referee_lab.footage.episodes import Episode, read_episodes
from referee_lab.footage.labels import Label
from referee_lab.footage.sampling import ALTERNATIVES, Sampler, chosen_labels, shuffled
from referee_lab.footage.sources import open_source
from referee_lab.pipeline.fetching import label_file
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import dataset_of, named, role_of
from referee_lab.progress import progress

log = logging.getLogger(__name__)


def _fetched(job: Job) -> Path:
    return job.paths.stage(named(role_of(job.stage), "fetch"))


def _constructs(job: Job) -> bool:
    return role_of(job.stage) == "study" and isinstance(job.study.labels, str)


def _labels(job: Job) -> list[Label]:
    rows = read_jsonl(_fetched(job) / "labels.jsonl")
    labels = (Label(episode=Episode(**row.pop("episode")), **row) for row in rows)
    return chosen_labels(labels, job.study.clips.count, job.study.clips.seed)


@contextmanager
def _sampler(job: Job) -> Iterator[Sampler]:
    dataset = dataset_of(job.study, role_of(job.stage))
    source = open_source(dataset, job.study.cache)
    with Decoder(source, dataset.decoder, dataset.decode_timeout) as decoder:
        yield Sampler(Cutter(source, decoder, job.study.clips, job.study.cache))


def _place(episode: Episode) -> tuple[str, int]:
    return episode.file, episode.first_frame


def cut_batch(job: Job, output: Path) -> None:
    """This batch's share of the clips that the sample will probably want, in the order of their files."""

    def share(count: int) -> slice:
        return slice(count * job.batch // job.batches, count * (job.batch + 1) // job.batches)

    episodes = read_episodes(_fetched(job) / "episodes.jsonl")
    with _sampler(job) as sampler, progress("clips", None) as bar:
        if path := label_file(job):
            labels = sorted(_labels(job), key=lambda label: _place(label.episode))
            for label in labels[share(len(labels))]:
                sampler.cut_label(label, path)
                bar.update()
        elif role_of(job.stage) == "route":
            for _ in sampler.every_clip(episodes[share(len(episodes))], job.study.routing.clips_per_episode):
                bar.update()
        else:
            wanted, cutter = job.study.clips.wanted, sampler.cutter
            order = shuffled(episodes, job.study.clips.seed)[:wanted]
            turns = {episode: math.ceil((wanted - rank) / len(order)) for rank, episode in enumerate(order)}
            for episode in sorted(order, key=_place)[share(len(order))]:
                for turn in range(turns[episode]):
                    if not sampler.attempt(
                        episode, turn, cutter.constructed if _constructs(job) else cutter.tile
                    ):
                        break
                    bar.update()
    write_json(output, sampler.undecodable)


def _sample(job: Job, sampler: Sampler) -> Iterator[Cut]:
    settings, episodes = job.study.clips, read_episodes(_fetched(job) / "episodes.jsonl")
    if path := label_file(job):
        return sampler.labelled(_labels(job), path)
    sampler.left_out |= {(e.episode, e.camera): e.problem for e in episodes if e.problem}
    if role_of(job.stage) == "route":
        return sampler.every_clip(episodes, job.study.routing.clips_per_episode)
    draw = sampler.constructed if _constructs(job) else sampler.uncropped
    return draw(shuffled(episodes, settings.seed), settings.wanted)


def gather_keyframes(job: Job, parts: Sequence[Path]) -> None:
    folder = ClipFolder(job.folder)
    with _sampler(job) as sampler:
        for part in parts:
            sampler.undecodable |= read_json(part)
        count = folder.write(_sample(job, sampler))
    source, left_out = read_json(_fetched(job) / "source.json"), sampler.left_out_rows()
    for row in left_out[:10]:
        log.warning("Episode %s is left out: %s.", row["episode"], row["reason"])
    if not count:
        cause = (
            Counter(row["reason"] for row in left_out).most_common(1)[0][0] if left_out else "it is too short"
        )
        fix = ALTERNATIVES if _constructs(job) else "Check dataset.camera, and that the videos play."
        raise UserError(f"{source['dataset']} gave no clip. The commonest cause: {cause}. {fix}")
    if role_of(job.stage) != "route" and not label_file(job) and count < job.study.clips.wanted:
        log.warning("The footage holds only %d of the %d clips wanted.", count, job.study.clips.wanted)
    log.info("%d clips. %d episodes were left out.", count, len(left_out))
    write_json(folder.summary_file, source | {"left_out": left_out})
