"""From a config to a checked study, with errors in the user's terms."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from referee_lab.config import Section, Study, local_folder
from referee_lab.errors import UserError
from referee_lab.family.pairs import name_clash
from referee_lab.models.backends import backend_for
from referee_lab.storage.files import digest

_UNION_MEMBERS = (
    "constrained-int",
    "ByModel",
    "FromFile",
    "LabelFile",
    "condition",
    "int",
    "str",
    "bool",
    "float",
)
_TAGS = ("by ", "with keys")


def load_study(config: Mapping[str, Any], files: Sequence[Path] = ()) -> Study:
    """Validate a config, and name the file, the key and the fix for each problem."""
    origin = ", ".join(map(str, files)) or "the config"
    for file in files:
        _refuse_repeated_keys(file, yaml.compose(file.read_bytes(), yaml.SafeLoader), set())
    try:
        study = Study.model_validate(config)
    except ValidationError as error:
        problems = {_place(item["loc"], config): _problem(item) for item in reversed(error.errors())}
        lines = [
            f"{origin}: {place + ': ' if place else ''}{text}" for place, text in reversed(problems.items())
        ]
        raise UserError("\n".join([*lines, "config/README.md describes every key."])) from None
    for check in (name_clash, _check_endpoints, _check_folders):
        if problem := check(study):
            raise UserError(f"{origin}: {problem}")
    return study.named_by(files)


def _refuse_repeated_keys(file: Path, node: yaml.Node | None, visited: set[int]) -> None:
    """Refuse a key that is given twice, of which YAML would silently keep the last."""
    if isinstance(node, yaml.MappingNode) and id(node) not in visited:
        visited.add(id(node))
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise UserError(
                    f'{file}, line {key.start_mark.line + 1}: "{key.value}" is given twice. Keep one.'
                )
            seen.add(str(key.value))
            _refuse_repeated_keys(file, value, visited)


def _place(location: Sequence[int | str], config: Mapping[str, Any]) -> str:
    """Spell an error's key, without the names that pydantic gives to the members of a union."""
    parts = [str(part) for part in location]
    if parts[:1] == ["models"]:
        return ".".join(parts[:2] + parts[3:])
    if parts[:2] == ["question", "0"] and not isinstance(config.get("question"), list):
        del parts[1]
    members = [part for part in parts if "[" in part or part.startswith(_TAGS) or part in _UNION_MEMBERS]
    return ".".join(part for part in parts if part not in members)


def _keys_under(section: type[Section]) -> set[str]:
    return set(section.key_names()).union(*map(_keys_under, section.__subclasses__()))


def _problem(item: Any) -> str:
    if item["type"] == "extra_forbidden":
        key = str(item["loc"][-1])
        known = _keys_under(Section) - {key}
        close = difflib.get_close_matches(key.lower(), known, 1)
        return f"there is no such key here. {f'Did you mean `{close[0]}`?' if close else 'Remove it.'}"
    if item["type"] == "missing":
        return "it is required. Add it."
    if item["type"] in ("model_type", "dict_type", "model_attributes_type"):
        return "it takes keys of its own, as in {key: value}."
    if item["type"] == "union_tag_not_found":
        return "it has no `backend`. Add vllm, openai or transformers."
    return str(item["msg"]).removeprefix("Value error, ") + "."


def _check_endpoints(study: Study) -> str | None:
    """Find two servers behind one name. They would share replies, since no identity holds an address."""
    seen: dict[str, tuple[str, str]] = {}
    for name in study.used_models:
        backend = backend_for(name, study.models[name], study.cache)
        key = digest(backend.settings())
        if backend.address and seen.setdefault(key, (name, backend.address))[1] != backend.address:
            return (
                f"models {seen[key][0]} and {name} have one served name at two addresses, so the cache "
                "could not tell them apart. Give each its own `revision`."
            )
    return None


def _check_folders(study: Study) -> str | None:
    """Find a folder inside the results, whose every file the seal would list as somebody else's."""
    results = study.results.resolve()
    datasets = (study.dataset, study.routing.dataset, study.train and study.train.dataset)
    sources = [local_folder(dataset.source) for dataset in datasets if dataset]
    others = {"the working folder": Path(), "cache": study.cache, "archives": study.archives}
    others["audits"] = study.audits
    for name, path in [
        *others.items(),
        *(("the dataset", s) for s in sources),
        ("export.path", study.export.path),
    ]:
        if path and path.resolve().is_relative_to(results):
            return f"{name} lies inside `results` ({study.results}). Give the results a folder of their own."
    return None
