"""What a router's scores depend on. Applied to anything else, its threshold would mean nothing."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from referee_lab.questions.queries import Query


@dataclass(frozen=True)
class RouterInputs:
    referee: Query
    """Its samples, at their temperature."""
    seconds: float
    keyframes: int
    max_side: int
    clips_per_episode: int | None

    def stated(self) -> dict[str, Any]:
        """As router.json has it under `made_for`."""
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
