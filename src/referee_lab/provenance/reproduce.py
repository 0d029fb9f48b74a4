"""From a sealed study to a config and label files that make it again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee_lab.config import Study, is_hub_id, local_folder
from referee_lab.errors import UserError
from referee_lab.family.manifest import ManifestRow
from referee_lab.family.splits import DEV, TRAIN
from referee_lab.footage.clips.clip import ClipFolder
from referee_lab.models.identity import model_entry
from referee_lab.provenance.crate import CRATE
from referee_lab.provenance.sealed_study import SealedStudy
from referee_lab.storage.files import file_sha256, read_json

LABEL_COLUMNS = ("episode", "camera", "start", "end", "answer")
_NOT_IN_AN_ARCHIVE = ("audit", "export", "max_cost")
"""These name files or prices of their author's."""
SOURCE_FLAGS = {DEV: "--source", TRAIN: "--train-source"}


@dataclass(frozen=True)
class Reproduction:
    config: dict[str, Any]
    labels: dict[str, list[ManifestRow]]
    """The rows of each label file, by its name."""


def reproduction(study: SealedStudy, sources: Mapping[str, str | None]) -> Reproduction:
    """Return what makes the study again. `sources` says where each split's footage is here, if it moved."""
    record, config = (
        study.record,
        {key: study.config[key] for key in study.config.keys() - _NOT_IN_AN_ARCHIVE},
    )
    config["models"] = config["models"] | {
        name: model_entry(identity) for name, identity in record["models"].items() if name in config["models"]
    }
    if config.get("route"):
        config["route"] = config["route"] | {"dataset": None, "router": None}
    sections, labels = {DEV: config}, defaultdict[str, list[ManifestRow]](list)
    if train := config.get("train"):
        sections[TRAIN] = config["train"] = dict(train)
    for split, section in sections.items():
        stated = record if split == DEV else record["train"]
        if section.get("dataset"):
            here = sources[split] or (sources[DEV] if stated["footage"] == record["footage"] else None)
            section["dataset"] = _dataset(section["dataset"], stated["footage"]["revision"], here, split)
        kind, _, name = stated["label_source"].partition(":")
        if kind == "file":
            # A train file of the same name may have been another, about other footage.
            is_apart = split == TRAIN and section.get("labels") == study.config["labels"]
            section["labels"] = file = f"{'train-' if is_apart else ''}{Path(name).stem}.csv"
            labels[file] += study.manifest("question", split)
    stated_keys = {
        key: _without_empty(config[key]) for key in Study.model_fields if config.get(key) is not None
    }
    return Reproduction(stated_keys, dict(labels))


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


def require_same_clips(study: SealedStudy, split: str, cut: ClipFolder, source: str) -> None:
    """Refuse footage that does not give every clip of a split with the same keyframes."""
    here = {clip.id: clip for clip in cut}
    rows = list(study.manifest("question", split))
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
