"""Turning settings and code into the plain `params` by which Snakemake decides what is out of date."""

import json
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from referee_lab.models.backends import Backend
from referee_lab.models.cost import Meter
from referee_lab.storage.files import code_digest, digest, file_sha256
from referee_lab.storage.paths import Paths

_SOURCE = Path(__file__).parents[1]
_USED_BY_ALL = ("config", "storage")
PACKAGE_IMPORTS = {
    "footage": [],
    "models": ["footage", "questions"],
    "questions": ["models"],
    "family": ["questions"],
    "routing": ["family"],
    "audit": ["questions"],
    "labelling": ["report"],
    "provenance": ["family"],
    "report": ["routing", "audit"],
}
"""The packages that each one imports. A test keeps this true."""


class Setting(str):
    """A setting as JSON text, which Snakemake compares and prints. The job gets its typed `value`.

    The text leaves out what may steer a job but cannot change its output: a model's address or
    concurrency, and any dataclass field with `compare=False`.
    """

    value: Any

    @classmethod
    def of(cls, value: object) -> "Setting":
        setting = cls(json.dumps(value, default=_plain, sort_keys=True))
        setting.value = value
        return setting


def _plain(value: Any) -> Any:
    if isinstance(value, Backend):
        return {value.name: value.settings()}
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    if is_dataclass(value):
        compared = {field.name: getattr(value, field.name) for field in fields(value) if field.compare}
        return {type(value).__name__: compared}
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, Path | range):
        return str(value)
    raise TypeError(f"{type(value)} cannot be a rule's setting")


@dataclass(frozen=True)
class Workspace:
    """Where a job works and what it may spend. Snakemake compares no such object, so it reruns nothing."""

    paths: Paths
    cache: Path
    meter: Meter


def with_imports(*packages: str) -> set[str]:
    """Return these packages and all that they import, directly or not."""
    found = set(packages)
    while more := {used for name in found for used in PACKAGE_IMPORTS[name]} - found:
        found |= more
    return found


@cache
def _package_hash(package: str) -> str:
    return code_digest(_SOURCE / package)


@cache
def _shared_hash() -> str:
    modules = [file_sha256(module) for module in sorted(_SOURCE.glob("*.py"))]
    return digest(modules, [_package_hash(name) for name in _USED_BY_ALL])


def code_hash(*packages: str) -> str:
    """Hash the packages that a rule's script uses, since Snakemake watches the script alone."""
    hashes = [_package_hash(name) for name in sorted(with_imports(*packages))]
    return digest(_shared_hash(), hashes)[:16]
