"""What an audit that has begun keeps of its own, whatever the config's defaults are today.

The Snakefile imports this, so it reads the folder's records as plain JSON.
"""

from typing import NamedTuple

from pydantic import Field, JsonValue

from referee_lab.audit.store.folder import AuditFolder
from referee_lab.audit.store.records import Record
from referee_lab.audit.store.upgrades import subject_of_attempt, upgraded_certificate
from referee_lab.config import Audit, Clips


class KeptDefaults(Record):
    """The defaults under which an audit began, where they are no longer today's."""

    audit: dict[str, JsonValue] = Field(default_factory=dict)
    clips: dict[str, JsonValue] = Field(default_factory=dict)
    """Values for the keys of those two sections that the config leaves out."""
    first_shard_only: bool = False
    default_checks: bool = True
    """Whether measured checks run beside its questions."""


class Begun(NamedTuple):
    """The settings with which an audit was last run."""

    defaults: KeptDefaults
    settings: Audit
    cut: Clips | None


def read_begun(folder: AuditFolder) -> Begun | None:
    """Read an audit's own settings. If it was killed before its certificate, its first attempt has them."""
    try:
        if (path := folder.certificate).exists():
            subject = upgraded_certificate(folder.stated())["subject"]
        elif (path := folder.attempt(1)).exists():
            subject = subject_of_attempt(folder.read_record(path))
        else:
            return None
        cut = subject["cut"] and Clips(**subject["cut"])
        return Begun(KeptDefaults(**subject["defaults"]), Audit(**subject["settings"]), cut)
    except (KeyError, TypeError, ValueError):
        raise folder.damaged(path) from None
