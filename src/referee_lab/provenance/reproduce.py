"""From a sealed study to a config and label files that make it again."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee_lab.config import DEV, TRAIN, Study, file_name, is_hub_id, local_folder
from referee_lab.errors import UserError
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.identity import model_entry
from referee_lab.provenance.crate import CRATE
from referee_lab.provenance.sealed_study import SealedPair, SealedStudy
from referee_lab.storage.files import file_sha256, read_json

LABEL_COLUMNS = ("episode", "camera", "start", "end", "answer", "check")
_NOT_IN_AN_ARCHIVE = ("audit", "export", "max_cost")
"""These name files or prices of their author's."""
SOURCE_FLAGS = {DEV: "--source", TRAIN: "--train-source"}


@dataclass(frozen=True)
class Reproduction:
    """The config and files that make a sealed study again."""

    config: dict[str, Any]
    labels: dict[str, list[dict[str, Any]]]
    """The rows of each label file, by its name."""
    scores: dict[str, str]
    """The file that each of these candidates reads its scores from."""


def reproduction(study: SealedStudy, sources: Mapping[str, str | None]) -> Reproduction:
    """Return what makes the study again. `sources` says where each split's footage is here, if it moved."""
    record = study.record
    config = copy.deepcopy(
        {key: value for key, value in study.config.items() if key not in _NOT_IN_AN_ARCHIVE}
    )
    config["models"] |= {
        name: model_entry(identity) for name, identity in record["models"].items() if name in config["models"]
    }
    if config.get("route"):
        config["route"] |= {"dataset": None, "router": None}
    first = record["pairs"][0]
    config["dataset"] = _dataset(config["dataset"], record["footage"]["revision"], sources[DEV], DEV)
    if "train" in first and config["train"].get("dataset"):
        footage = first["train"]["footage"]
        here = sources[TRAIN] or (sources[DEV] if footage == record["footage"] else None)
        config["train"]["dataset"] = _dataset(config["train"]["dataset"], footage["revision"], here, TRAIN)
    labels, scores = _name_label_files(study, config), _name_score_files(config)
    stated = {key: _without_empty(config[key]) for key in Study.key_names() if config.get(key) is not None}
    return Reproduction(stated, labels, scores)


def _name_label_files(study: SealedStudy, config: dict[str, Any]) -> dict[str, list[dict[str, Any]]]:
    """Point the config at label files that hold the archive's labels, and return each file's rows."""
    files = defaultdict[str, list[dict[str, Any]]](list)
    entries = config["question"] if isinstance(config["question"], list) else [config["question"]]
    by_name = {entry["name"]: entry for entry in entries}
    train = config.get("train") or {}
    for question, pair in {pair.key[0]: pair for pair in study.pairs}.items():
        entry, dev_source = by_name[question], pair.record["label_source"]
        for split in pair.splits:
            kind, _, name = (dev_source if split == DEV else pair.record["train"]["label_source"]).partition(
                ":"
            )
            if kind != "file":
                continue
            # A train file of the same name may have been another, about other footage.
            is_apart = split == TRAIN and train.get("labels") and dev_source == f"file:{name}"
            file = f"{'train-' if is_apart else ''}{Path(name).stem}.csv"
            own = entry if entry.get("labels") else config
            (train if split == TRAIN and train.get("labels") else own)["labels"] = file
            files[file] += [{**row, "check": question} for row in pair.manifest("question", split)]
    return dict(files)


def _name_score_files(config: dict[str, Any]) -> dict[str, str]:
    """Have function and file candidates read their stored scores, so that no stranger's code runs."""
    files = {}
    for place, entry in enumerate(config["candidates"]):
        if isinstance(entry, dict) and (entry.get("function") or entry.get("file")):
            files[entry["name"]] = f"scores-{file_name(entry['name'])}.csv"
            config["candidates"][place] = {"name": entry["name"], "file": files[entry["name"]]}
    return files


def _dataset(
    dataset: Mapping[str, Any], revision: str | None, source: str | None, split: str
) -> dict[str, Any]:
    if source is None and revision and is_hub_id(dataset["source"]):
        return {**dataset, "revision": revision}
    if folder := local_folder(source or dataset["source"]):
        return {**dataset, "source": str(folder.resolve()), "revision": None}
    if source and is_hub_id(source):
        return {**dataset, "source": source, "revision": revision}
    raise UserError(
        f'the study\'s footage is the folder "{dataset["source"]}", and there is no '
        f"{source or 'such folder'} here. Give its path with {SOURCE_FLAGS[split]}."
    )


def _without_empty(value: Any) -> Any:
    """Drop the keys that were not set. What a model is sent stays whole."""
    if isinstance(value, list):
        return list(map(_without_empty, value))
    if not isinstance(value, dict):
        return value
    return {
        key: inner if key in ("extra_body", "image") else _without_empty(inner)
        for key, inner in value.items()
        if inner is not None
    }


def require_same_videos(study: SealedStudy, folder: Path) -> None:
    """Refuse local footage in which a video that the scored clips came from is missing or differs."""
    for name, known in _video_hashes(study):
        if not (folder / name).is_file():
            raise UserError(
                f"{folder / name} is missing, and the study's clips came from it. Check --source."
            )
        if file_sha256(folder / name) != known:
            raise UserError(f"{folder / name} differs from the study's. Get the footage from its author.")


def _video_hashes(study: SealedStudy) -> Iterator[tuple[str, str]]:
    for entity in read_json(study.results / CRATE)["@graph"]:
        if entity["@id"].startswith("#shard/") and "sha256" in entity:
            yield entity["name"], entity["sha256"]


def require_same_clips(pair: SealedPair, split: str, cut: ClipFolder, source: str) -> None:
    """Refuse footage that does not give every clip of a split with the same keyframes."""
    here = {clip.id: clip for clip in cut}
    rows = list(pair.manifest("question", split))
    for row in rows:
        if row["id"] not in here:
            strangers = {clip.source_file for clip in here.values()} - {
                here[known["id"]].source_file for known in rows if known["id"] in here
            }
            cause = (
                f"{min(strangers)} was not in its sample"
                if strangers
                else f"episode {row['episode']} differs"
            )
            raise UserError(f"{source} gives other clips than the study's: {cause}. Use the same footage.")
        if here[row["id"]].sha256 != row["sha256"]:
            raise UserError(
                f"{source}: {here[row['id']].source_file} gives other keyframes than the study's. Use the "
                f"same footage, and the versions of av, decord2 and pillow that its {CRATE} names."
            )
