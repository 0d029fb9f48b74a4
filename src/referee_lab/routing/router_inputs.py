"""What a router's scores depend on. Applied to anything else, its threshold would mean nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from referee_lab.config import Route
from referee_lab.questions.queries import Query

if TYPE_CHECKING:
    from referee_lab.routing.router_file import RouterFile


@dataclass(frozen=True)
class RouterInputs:
    referee: Query
    """Its samples, at their temperature."""
    seconds: float
    keyframes: int
    max_side: int
    clips_per_episode: int | None

    def stated(self) -> dict[str, Any]:
        """Return these inputs as router.json has them under `made_for`."""
        return {
            "referee": self.referee.backend.identity(),
            "question": {"prompt": list(self.referee.prompt), "answers": list(self.referee.answers)},
            "kind of clip": {"seconds": self.seconds, "keyframes": self.keyframes, "max_side": self.max_side},
            "route.clips_per_episode": self.clips_per_episode,
            "temperature": self.referee.temperature,
        }


@dataclass(frozen=True)
class RouterInUse:
    path: Path
    is_borrowed: bool
    purpose: RouterInputs

    def files(self) -> list[Path]:
        return [self.path] if self.is_borrowed else []

    def read(self) -> "RouterFile":
        """Read the router, and refuse one that was made for other inputs."""
        from referee_lab.routing.router_file import read_router

        return read_router(self.path, self.purpose.stated())


@dataclass(frozen=True)
class RouterStudy:
    """The replies on which routers are compared, and the promise that the chosen one should keep."""

    repeats: Query
    further: Sequence[Query]
    candidates: Sequence[Query]
    route: Route
    purpose: RouterInputs
    label_source: str
    label_file: Path | None

    def files(self) -> list[Path]:
        return [self.label_file] if self.label_file else []
