"""The fetch stage: list the episodes, read the label file, and download what is wanted whole."""

import logging
from dataclasses import asdict
from pathlib import Path

from referee_lab.files import require_disk, write_json, write_jsonl
from referee_lab.footage.episodes import Catalogue, write_episodes
from referee_lab.footage.hub_source import HubSource
from referee_lab.footage.labels import read_labels
from referee_lab.footage.sources import open_source
from referee_lab.pipeline.job import Job
from referee_lab.pipeline.stages import dataset_of, role_of

log = logging.getLogger(__name__)
# A shard's index and one episode, in blocks of half a megabyte.
_RANGE_BYTES_PER_EPISODE = 3_000_000


def label_file(job: Job) -> Path | None:
    return job.study.labels if role_of(job.stage) == "study" and isinstance(job.study.labels, Path) else None


def fetch(job: Job) -> None:
    study, role = job.study, role_of(job.stage)
    dataset = dataset_of(study, role)
    source = open_source(dataset, study.cache)
    catalogue, shards = Catalogue.open(source), dataset.shards
    if path := label_file(job):
        labels = read_labels(path, catalogue, dataset.camera, study.question.answers)
        write_jsonl(job.folder / "labels.jsonl", map(asdict, labels))
        episodes = list(dict.fromkeys(label.episode for label in labels))
    else:
        if shards is None and source.commit and catalogue.version == "v3.0":
            shards = 1
            log.info("Drawing from the first video shard. Set dataset.shards to all to draw from every one.")
        episodes = catalogue.episodes(catalogue.camera(dataset.camera), None if shards == "all" else shards)
    files = list(dict.fromkeys(episode.file for episode in episodes if episode.file))
    log.info("%s: %d episodes in %d files.", source.name, len(episodes), len(files))
    if isinstance(source, HubSource):
        if isinstance(shards, int) or (role == "route" and not study.routing.clips_per_episode):
            source.download(files)
        else:
            count = len(episodes) if role == "route" or path else min(len(episodes), study.clips.wanted)
            log.info(
                "Reading byte ranges: about %.0f MB to download, less what is cached.",
                count * _RANGE_BYTES_PER_EPISODE / 1e6,
            )
            require_disk(study.cache, count * _RANGE_BYTES_PER_EPISODE)
    write_episodes(job.folder / "episodes.jsonl", episodes)
    write_json(
        job.folder / "source.json",
        {"dataset": source.name, "revision": source.commit, "attribution": dataset.attribution},
    )
