"""What routers are made from and for. Planning imports this, so it loads no arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from referee_lab.config import Route
from referee_lab.config.label_file import LabelFile
from referee_lab.errors import UserError
from referee_lab.questions.queries import Query
from referee_lab.storage.records import PairKey

if TYPE_CHECKING:
    from referee_lab.routing.router_file import RouterFile


@dataclass(frozen=True)
class RouterInputs:
    """The referee, the question and the kind of clip that a router is made for."""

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
    """The router.json that `route` applies: this study's, or one that is borrowed from another."""

    path: Path
    is_borrowed: bool
    purpose: RouterInputs
    share: float | None = None

    def files(self) -> list[Path]:
        return [self.path] if self.is_borrowed else []

    def read(self) -> "RouterFile":
        """Read the router, and refuse one that was made for other inputs."""
        from referee_lab.routing.router_file import read_router

        router = read_router(self.path, self.purpose.stated())
        if router.function and self.is_borrowed:
            raise UserError(
                f'{self.path} stands for the Python function "{router.function}", which only its own study '
                "runs. Set route.dataset there, or remove route.router and list the function here."
            )
        if self.share and not (router.share or self.is_borrowed):
            raise UserError(f"this study has no router to apply. {router.note}")
        return router.at_share(self.share)


@dataclass(frozen=True)
class PairQueries:
    """What the models were asked about one pair's scored clips. A query is None unless the config has it."""

    key: PairKey
    repeats: Query
    at_temperature_zero: Query | None
    extra_samples: Query | None
    stronger: Query | None
    candidates: Sequence[Query]


@dataclass(frozen=True)
class RouterGoal:
    """What the config asks of router.json, for the one pair that `route` uses."""

    pair: PairKey
    route: Route
    is_asked_for: bool
    purpose: RouterInputs
    label_source: str
    label_file: LabelFile | None

    def files(self) -> list[Path]:
        return [self.label_file.file] if self.label_file else []
