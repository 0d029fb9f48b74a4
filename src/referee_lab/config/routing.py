"""The config's sections on routers, and on applying one to later footage."""

from pydantic import Field

from referee_lab.config.footage import Dataset
from referee_lab.config.section import MAX_REPEATS, Count, Location, Section, Share


class Probe(Section):
    encoder: str = "facebook/dinov2-small"
    revision: str | None = None


class Agreement(Section):
    samples: int = Field(4, ge=1, le=MAX_REPEATS)


class Route(Section):
    max_error: Share = 0.05
    confidence: float = Field(0.95, ge=0.5, lt=1)
    dataset: Dataset | None = None
    router: Location | None = None
    clips_per_episode: Count | None = None
