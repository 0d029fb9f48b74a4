"""ro-crate-metadata.json: what made each file from what, as a Workflow Run Crate."""

import fnmatch
import json
from collections.abc import Mapping
from importlib import metadata
from typing import Any
from urllib.parse import quote

from rocrate.model import ContextEntity
from rocrate.rocrate import ROCrate

from referee_lab.files import Row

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
_FRAMES = "environments/*/assets/dev/frames/"
# Each step after the models' own: the files it read, and those it wrote. {q} and {r} are the two evals.
_STEPS = {
    "gold": (["runs/{q}/*"], ["gold.csv"]),
    "baselines": (["gold.csv", "runs/{r}/*"], ["baselines.csv"]),
    "environments": (
        ["gold.csv", "baselines.csv", "runs/{q}/*", "runs/{r}/*"],
        ["environments/*", "study.json", "left_out.csv"],
    ),
    "routers": (["gold.csv", "runs/*", _FRAMES], ["routers.csv", "router.json"]),
    "validate": (["environments/*"], ["validation.json"]),
    "report": (["environments/*", "validation.json", "baselines.csv", "router*"], ["report.html"]),
    "route": (["router.json", "runs/unlabelled_*"], ["decisions.csv", "review.html", "route.json"]),
    "verdicts": (["decisions.csv"], ["failed_episodes.csv"]),
    "label": ([], ["label.html"]),
}


class _Builder:
    def __init__(self, hashes: Mapping[str, str]) -> None:
        self.crate = ROCrate(version="1.1")
        self.crate.metadata.extra_contexts.append("https://w3id.org/ro/terms/workflow-run/context")
        self.files: dict[str, Any] = {}
        for name, sha256 in hashes.items():
            folder, inside, _ = name.partition("/assets/dev/frames/")
            if inside and folder + inside not in self.files:
                about = "Keyframes. The manifest beside them gives each one's hash and origin."
                self.files[folder + inside] = self.crate.add_dataset(
                    None, folder + inside, properties={"description": about}
                )
            elif not inside and name != WORKFLOW:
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


def build_crate(
    study: Row, hashes: Mapping[str, str], shards: Mapping[str, str], asked: Mapping[str, Row], machine: Row
) -> Row:
    """`asked` maps each file of runs/ to its model. `machine` has the date, hardware and code's hash."""
    builder, footage = _Builder(hashes), study["footage"]
    crate = builder.crate
    crate.name = f"referee-lab study {study['content_id']}"
    crate.description = f"Where {study['referee']['model']} fails on {footage['dataset']}."
    crate.datePublished, crate.license = (
        machine["date"],
        "See ATTRIBUTION.md in each folder of environments/.",
    )
    crate.root_dataset["identifier"] = study["content_id"]
    crate.root_dataset["conformsTo"] = [
        builder.add("CreativeWork", address, name=name, version=address.rpartition("/")[2])
        for address, name in _PROFILES.items()
    ]
    workflow = crate.add_workflow(
        None, WORKFLOW, main=True, lang="snakemake", lang_version=metadata.version("snakemake")
    )
    workflow["name"], workflow["sha256"] = "escalation-router", hashes[WORKFLOW]
    workflow["version"] = f"{metadata.version('referee-lab')}+code.{machine['code'][:16]}"
    workflow["softwareRequirements"] = [
        builder.add("SoftwareApplication", f"#package/{name}", name=name, version=metadata.version(name))
        for name in _PACKAGES
    ]
    parts = [
        builder.add(
            "MediaObject",
            f"#shard/{quote(name)}",
            name=name,
            **{"sha256" if len(known) == 64 else "identifier": known},
        )
        for name, known in sorted(shards.items())
    ]
    dataset = builder.add(
        "CreativeWork", "#footage", name=footage["dataset"], version=footage["revision"], hasPart=parts
    )
    config = builder.matching("config.json")
    hardware = builder.values("hardware", machine["hardware"])
    builder.action(
        "study",
        workflow,
        [dataset, *config],
        builder.matching("*.csv", "*.html", "router.json", "validation.json", "environments/*", "runs/*"),
        endTime=machine["date"],
        additionalProperty=hardware,
    )
    code = builder.crate.get("#package/referee-lab")
    builder.action("keyframes", code, [dataset, *config], builder.matching(_FRAMES))
    for runs, record in asked.items():
        identity = record["identity"]
        model = builder.add(
            "SoftwareApplication",
            f"#model/{quote(record['model'])}",
            name=identity.get("weights") or identity["name"],
            version=identity["revision"],
            additionalProperty=builder.values(f"model/{record['model']}", identity),
        )
        sampling = {key: record[key] for key in ("prompt", "temperature", "served_by", "not_run", "origins")}
        wrote = builder.matching(runs, "asked" + runs.removeprefix("runs").removesuffix("l"))
        builder.action(
            f"ask/{record['task']}/{record['model']}",
            model,
            builder.matching(_FRAMES)[:1],
            wrote,
            additionalProperty=builder.values(runs, sampling),
        )
    tasks = {"q": study["tasks"]["question"], "r": study["tasks"]["router"]}
    for step, (read, wrote) in _STEPS.items():
        builder.action(
            step,
            code,
            builder.matching(*(p.format(**tasks) for p in read)) + config,
            builder.matching(*wrote),
        )
    return dict(crate.metadata.generate())
