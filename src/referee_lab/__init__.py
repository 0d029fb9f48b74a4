"""Measure where a cheap vision-language model fails, and route clips accordingly."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from referee_lab.audit.api import certify_pool
    from referee_lab.audit.results.load import load_audit

__all__ = ["certify_pool", "load_audit"]

# Loaded on first use: every job of the pipeline imports this package, and few need SciPy.
_HOMES = {"certify_pool": "referee_lab.audit.api", "load_audit": "referee_lab.audit.results.load"}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
