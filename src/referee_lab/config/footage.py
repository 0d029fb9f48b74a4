"""Defines the config's sections on where the footage is, and how it is cut."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from referee_lab.config.section import Count, Section

MAX_CLIPS = 1_000_000
DEFAULT_CLIP_COUNT = 45


class Dataset(Section):
    """Says where the footage is, and how it is decoded."""

    source: str = Field(min_length=1)
    revision: str | None = None
    camera: str | None = None
    shards: Count | Literal["all"] | None = None
    decoder: Literal["auto", "decord", "pyav"] = "auto"
    decode_timeout: float = Field(60, gt=0)
    attribution: str | None = None


class Clips(Section):
    """Says how long clips are, and which of their frames a model sees."""

    count: int | None = Field(None, ge=1, le=MAX_CLIPS)
    seconds: float = Field(2.0, ge=0.01, le=3600)
    keyframes: int = Field(4, ge=1, le=32)
    seed: int = Field(0, ge=0)
    max_side: int = Field(768, ge=32, le=4096)
    # At their defaults these three stay out of dumps, whose digests stored results hold.
    sync_frames: bool = Field(False, exclude_if=lambda value: not value)
    clock: Literal["player", "first_frame"] = Field("player", exclude_if=lambda value: value == "player")
    colours: Literal["tagged", "decoder"] = Field("tagged", exclude_if=lambda value: value == "tagged")

    @model_validator(mode="before")
    @classmethod
    def _one_keyframe_at_sync_frames(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("sync_frames") is True and data.get("keyframes") is None:
            return data | {"keyframes": 1}
        return data

    @model_validator(mode="after")
    def _check_sync_frames(self) -> Self:
        if self.sync_frames and self.keyframes != 1:
            raise ValueError("sync_frames takes one keyframe of a clip. Remove it, or set keyframes to 1")
        return self

    @property
    def wanted(self) -> int:
        """Return how many clips a sample has."""
        return self.count or DEFAULT_CLIP_COUNT

    def for_people(self) -> "Clips":
        """Return the cut for people who watch the video itself: one sync frame, unless stated otherwise."""
        if {"keyframes", "sync_frames"} & self.model_fields_set:
            return self
        return self.model_copy(update={"keyframes": 1, "sync_frames": True})
