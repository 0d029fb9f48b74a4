"""The base of an audit's JSON records, and the record of someone who answers."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A record that cannot be changed once it is made."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Annotator(Record):
    """Someone who answers: a model, people or a file."""

    name: str
    identity: str
    """For a model, the digest of its identity."""
    cost: float | None = None
