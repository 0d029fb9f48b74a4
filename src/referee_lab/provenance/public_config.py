"""config.json: the config as it is handed on."""

from pathlib import Path
from typing import Any

from referee_lab.config import Study, public_name
from referee_lab.models.backends import backend_for


def public_config(study: Study) -> dict[str, Any]:
    """Return the config without what belongs to one machine: folders, addresses and commands."""
    config = study.model_dump(mode="json", exclude={"results", "cache", "archives", "audits", "models"})

    def shorten(section: Any, key: str) -> None:
        if section and isinstance(section.get(key), str):
            section[key] = Path(section[key]).name

    questions = config["question"] if isinstance(config["question"], list) else [config["question"]]
    for section in (config, config["train"], *questions):
        shorten(section, "labels")
        if section and isinstance(section.get("labels"), dict):
            shorten(section["labels"], "file")
    for candidate in (entry for entry in config["candidates"] if isinstance(entry, dict)):
        shorten(candidate, "function")
        shorten(candidate, "file")
    shorten(config["route"], "router")
    shorten(config["export"], "path")
    shorten(config["export"], "reviewed")
    for part in ("judge", "group_by"):
        if isinstance(named := (config["audit"] or {}).get(part), dict):
            shorten(named, "file")
    for dataset in filter(
        None, [(section or {}).get("dataset") for section in (config, config["route"], config["train"])]
    ):
        source = dataset["source"]
        dataset["source"] = Path(source).name if source.startswith(("/", "~")) else public_name(source)
    config["probe"]["encoder"] = public_name(study.probe.encoder)
    backends = [backend_for(name, study.models[name], study.cache) for name in study.used_models]
    return config | {"models": {backend.name: backend.settings() for backend in backends}}
