"""ro-crate-metadata.json: what made each file from what, as a Workflow Run Crate."""

import fnmatch
import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from referee_lab.config import is_hub_id
from referee_lab.family.study_record import StudyRecord
from referee_lab.models.cache import Origin
from referee_lab.models.calls import Identity
from referee_lab.models.gpus import Hardware
from referee_lab.provenance.seal_record import Lineage
from referee_lab.questions.runs import Asked
from referee_lab.storage.files import read_json
from referee_lab.storage.paths import frames_folder

CRATE = "ro-crate-metadata.json"
WORKFLOW = "workflow/Snakefile"
_PROFILES = {
    "https://w3id.org/ro/wfrun/process/0.5": "Process Run Crate",
    "https://w3id.org/ro/wfrun/workflow/0.5": "Workflow Run Crate",
    "https://w3id.org/workflowhub/workflow-ro-crate/1.0": "Workflow RO-Crate",
}
_PACKAGES = (
    "referee-lab", "snakemake", "huggingface_hub", "decord2", "av", "pillow", "numpy", "scipy",
    "scikit-learn", "pyarrow", "aiohttp", "rocrate",
)  # fmt: skip
_FRAMES = "environments/*/assets/*/frames/"


class Step(NamedTuple):
    """A rule, with the files that it read and wrote as shell patterns."""

    name: str
    read: Sequence[str]
    wrote: Sequence[str]


@dataclass(frozen=True)
class History:
    """What the crate says made the results."""

    study: StudyRecord
    steps: Sequence[Step]
    shards: Mapping[str, str]
    asked: Mapping[str, tuple[Asked, Sequence[Origin]]]
    """For each file of runs/, its model and the machines that it ran on."""
    outdated: Collection[str]
    date: str
    hardware: Hardware
    code: str


class _Builder:
    def __init__(self, hashes: Mapping[str, str]) -> None:
        self.crate = ROCrate(version="1.1")
        self.crate.metadata.extra_contexts.append("https://w3id.org/ro/terms/workflow-run/context")
        self.files: dict[str, Any] = {}
        for name, sha256 in hashes.items():
            folder = frames_folder(name)
            if folder and folder not in self.files:
                about = "Keyframes. The manifest beside them gives each one's hash and origin."
                self.files[folder] = self.crate.add_dataset(None, folder, properties={"description": about})
            elif not folder and name != WORKFLOW:
                self.files[name] = self.crate.add_file(None, name, properties={"sha256": sha256})

    def add(self, kind: str, identifier: str, **properties: object) -> Any:
        entity = self.crate.add(ContextEntity(self.crate, identifier, {"@type": kind}))
        for key, value in properties.items():
            if value not in (None, []):
                entity[key] = value
        return entity

    def values(self, owner: str, values: Mapping[str, object]) -> list[Any]:
        return [
            self.add(
                "PropertyValue",
                f"#{quote(owner)}/{quote(name)}",
                name=name,
                value=value if isinstance(value, str) else json.dumps(value),
            )
            for name, value in values.items()
        ]

    def matching(self, *patterns: str) -> list[Any]:
        return [
            entity
            for name, entity in self.files.items()
            if any(fnmatch.fnmatchcase(name, p) for p in patterns)
        ]

    def action(self, name: str, instrument: Any, read: list[Any], wrote: list[Any], **more: object) -> None:
        if wrote:
            action = self.add(
                "CreateAction",
                f"#{quote(name)}",
                name=name,
                instrument=instrument,
                object=read,
                result=wrote,
                **more,
            )
            self.crate.root_dataset.append_to("mentions", action)


def _installed_packages() -> dict[str, str]:
    versions = {}
    for name in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):  # decord2 is not built for every platform.
            versions[name] = metadata.version(name)
    return versions


def _home_page(package: str) -> str:
    """Return the first address that a package states. This one is described by the crate's own README."""
    stated = metadata.metadata(package)
    addresses = [*stated.get_all("Home-page", []), *stated.get_all("Project-URL", [])]
    return addresses[0].rpartition(", ")[2] if addresses else "README.md"


def _model_page(identity: Identity) -> str:
    """Return the page of weights on the Hub. Any other model is described by config.json alone."""
    weights = str(identity.get("weights") or "")
    return (
        f"https://huggingface.co/{weights}"
        if is_hub_id(weights) and "files" not in identity
        else "config.json"
    )


def sealed_lineage(results: Path) -> Lineage:
    """Read back, from a results folder's crate, what made its files."""
    graph = {entity["@id"]: entity for entity in read_json(results / CRATE)["@graph"]}
    steps = {entity["name"]: entity for entity in graph.values() if entity["@type"] == "CreateAction"}

    def files(step: Mapping[str, Any], key: str) -> set[str]:
        named = step.get(key, [])
        return {file["@id"] for file in (named if isinstance(named, list) else [named])}

    read = {
        name: [
            other
            for other, step in steps.items()
            if (made := files(step, "result")) and made <= files(steps[name], "object")
        ]
        for name in steps
    }
    shards = [entity for name, entity in graph.items() if name.startswith("#shard/")]
    hashes = {shard["name"]: shard.get("sha256") or shard["identifier"] for shard in shards}
    return Lineage(read, (), hashes, graph[WORKFLOW]["version"].rpartition("+code.")[2])


def build_crate(hashes: Mapping[str, str], history: History) -> object:
    """Describe the files with these hashes, and what made each."""
    builder, study = _Builder(hashes), history.study
    crate = builder.crate
    referees = ", ".join(dict.fromkeys(pair["referee"]["model"] for pair in study["pairs"]))
    crate.name = f"referee-lab study {study['content_id']}"
    crate.description = f"The mistakes of {referees} on {study['footage']['dataset']}."
    crate.datePublished, crate.license = history.date, "See ATTRIBUTION.md in each folder of environments/."
    crate.root_dataset["identifier"] = study["content_id"]
    for name in history.outdated:
        if name in builder.files:
            builder.files[name]["creativeWorkStatus"] = "outdated"
    crate.root_dataset["conformsTo"] = [
        builder.add("CreativeWork", address, name=name, version=address.rpartition("/")[2])
        for address, name in _PROFILES.items()
    ]
    workflow = crate.add_workflow(
        None, WORKFLOW, main=True, lang="snakemake", lang_version=metadata.version("snakemake")
    )
    workflow["name"], workflow["sha256"] = "escalation-router", hashes[WORKFLOW]
    workflow["version"] = f"{metadata.version('referee-lab')}+code.{history.code[:16]}"
    workflow["softwareRequirements"] = [
        builder.add(
            "SoftwareApplication", f"#package/{name}", name=name, version=version, url=_home_page(name)
        )
        for name, version in _installed_packages().items()
    ]
    parts = [
        builder.add(
            "MediaObject",
            f"#shard/{quote(name)}",
            name=name,
            **{"sha256" if len(known) == 64 else "identifier": known},
        )
        for name, known in sorted(history.shards.items())
    ]
    named = {"name": study["footage"]["dataset"], "version": study["footage"]["revision"]}
    dataset = builder.add("CreativeWork", "#footage", hasPart=parts, **named)
    config = builder.matching("config.json")
    hardware = builder.values("hardware", history.hardware)
    builder.action(
        "study",
        workflow,
        [dataset, *config],
        builder.matching("*.csv", "*.html", "router.json", "validation.json", "environments/*", "runs/*"),
        endTime=history.date,
        additionalProperty=hardware,
    )
    code = builder.crate.get("#package/referee-lab")
    builder.action("keyframes", code, [dataset, *config], builder.matching(_FRAMES))
    for runs, (record, origins) in history.asked.items():
        identity = record["identity"]
        model = builder.add(
            "SoftwareApplication",
            f"#model/{quote(record['model'])}",
            name=identity.get("weights") or identity["name"],
            version=identity["revision"] or "not stated",
            url=_model_page(identity),
            additionalProperty=builder.values(f"model/{record['model']}", identity),
        )
        sampling = {key: record.get(key) for key in ("prompt", "temperature", "served_by", "not_run")}
        wrote = builder.matching(runs, "asked" + runs.removeprefix("runs").removesuffix("l"))
        builder.action(
            f"ask/{record['task']}/{record['model']}",
            model,
            builder.matching(_FRAMES)[:1],
            wrote,
            additionalProperty=builder.values(runs, sampling | {"origins": origins}),
        )
    for step in history.steps:
        builder.action(step.name, code, builder.matching(*step.read) + config, builder.matching(*step.wrote))
    return crate.metadata.generate()
