"""The config's sections on routers, and on applying one to later footage."""

from typing import Self

from pydantic import Field, model_validator

from referee_lab.config.footage import Dataset
from referee_lab.config.section import MAX_REPEATS, Count, Location, Section, Share

_MAX_ERROR = 0.05


class Probe(Section):
    """The image encoder that routers and learned referees use."""

    encoder: str = "facebook/dinov2-small"
    revision: str | None = None


class Agreement(Section):
    """The further samples from which the `agreement` router scores a clip."""

    samples: int = Field(4, ge=1, le=MAX_REPEATS)


class Route(Section):
    """Which clips to escalate: those that a promise about errors calls for, or else a fixed `share`."""

    max_error: Share = _MAX_ERROR
    confidence: float = Field(0.95, ge=0.5, lt=1)
    dataset: Dataset | None = None
    router: Location | None = None
    clips_per_episode: Count | None = None
    share: Share | None = None
    router_name: str | None = None
    question: str | None = None
    referee: str | None = None

    @model_validator(mode="after")
    def _check_goal(self) -> Self:
        if self.share and self.max_error != _MAX_ERROR:
            raise ValueError("`share` promises nothing, and `max_error` asks for a promise. Remove one")
        if self.router_name and not self.share:
            raise ValueError("`router_name` goes with `share`. Add share: 0.2, or remove `router_name`")
        if self.router_name and self.router:
            raise ValueError("`router` is another study's router, so `router_name` has no use. Remove one")
        return self
