"""The config's sections on where the footage is and how it is cut."""

from typing import Literal

from pydantic import Field

from referee_lab.config.section import Count, Section

MAX_CLIPS = 1_000_000


class Dataset(Section):
    source: str = Field(min_length=1)
    revision: str | None = None
    camera: str | None = None
    shards: Count | Literal["all"] | None = None
    decoder: Literal["auto", "decord", "pyav"] = "auto"
    decode_timeout: float = Field(60, gt=0)
    attribution: str | None = None


class Clips(Section):
    count: int | None = Field(None, ge=1, le=MAX_CLIPS)
    seconds: float = Field(2.0, ge=0.01, le=3600)
    keyframes: int = Field(4, ge=1, le=32)
    seed: int = Field(0, ge=0)
    max_side: int = Field(768, ge=32, le=4096)

    @property
    def wanted(self) -> int:
        return self.count or 45
