"""router.json: the chosen router, with its threshold and promise or its share, as plain data."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, model_validator

from referee_lab.config import MAX_REPEATS
from referee_lab.errors import UserError
from referee_lab.family.learner import LearnedRouter
from referee_lab.family.scores import CANDIDATE
from referee_lab.models.calls import Identity
from referee_lab.models.identity import same_model
from referee_lab.routing.escalation import Escalation
from referee_lab.routing.routers import KINDS, Fitted

ROUTER_FORMAT = 3
_MAX_BYTES = 20_000_000


class RouterFile(BaseModel):
    """router.json. It escalates by a `threshold`, or else a fixed `share` of the footage."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
    format: Literal[1, 2, 3] = 3
    router: str = "constant"
    threshold: float | None = None
    """Accept at or below it. Null: escalate everything."""
    episode_cap: int | None = Field(None, ge=1)
    """Only this many random clips of an episode may be accepted."""
    max_error: float
    confidence: float
    promise: str | None = None
    """Null unless the labels support one."""
    note: str | None = None
    label_source: str
    made_for: dict[str, JsonValue]
    """The referee, the question and the clip settings that its scores depend on."""
    share: float | None = Field(None, gt=0, lt=1)
    expected: Escalation | None = None
    """What escalating `share` gave on the study's clips."""
    fitted: Fitted | None = None
    learned: LearnedRouter | None = None
    precision: Literal["int8", "float32", "bfloat16"] | None = None
    """That of the encoder whose features `learned` was fitted on."""
    encoder: Identity | None = None
    extra_samples: int = Field(0, ge=0, le=MAX_REPEATS)
    evidence: dict[str, JsonValue] = {}
    reference: dict[str, list[float]] = {}
    """Values seen on the labelled sample, one clip per episode, against which drift is measured."""

    @model_validator(mode="after")
    def _check_parts(self) -> Self:
        is_candidate = self.router.startswith(CANDIDATE) and self.share is not None
        if not (is_candidate or self.router in KINDS) or (self.fitted and self.fitted.kind != self.router):
            raise ValueError("its kind of router is unknown")
        if self.threshold is not None and self.fitted is None:
            raise ValueError("it has a threshold but no fitted router")
        has_probe = self.learned or (self.fitted and "embedding" in KINDS[self.router].needs)
        if has_probe and not {"weights", "revision"} <= set(self.encoder or ()):
            raise ValueError("it has a probe but no encoder")
        return self

    def promise_for(self, drift: Sequence[str]) -> tuple[str | None, str | None]:
        """Return the promise for footage that has drifted in these measures, or else why it is withdrawn."""
        if self.promise and drift:
            return None, (
                f"This footage has drifted from the labelled sample in {', '.join(drift)}. No promise holds "
                "for it, so every clip is escalated. The `audit` target can certify it as it is."
            )
        if self.expected and drift:
            return None, (
                f"This footage differs from the study's clips in {', '.join(drift)}, so its accuracy may "
                "differ from the expected one too."
            )
        if self.promise and self.format == 1:
            return None, (
                "This router was certified by a method that skipped labels, very long episodes or long spans "
                "can mislead. Its threshold still applies, but with no promise. Run its study again for one."
            )
        return self.promise, None

    @property
    def function(self) -> str | None:
        """The name of the candidate whose Python function is the router, if it is one."""
        is_function = self.router.startswith(CANDIDATE) and not self.learned
        return self.router.removeprefix(CANDIDATE) if is_function else None

    @property
    def share_accepted(self) -> float:
        """The share of routed clips that it is expected to accept."""
        if self.share:
            return 1 - self.share
        coverage = self.evidence.get("coverage")
        return coverage if isinstance(coverage, float) else 0.0

    def at_share(self, share: float | None) -> Self:
        """Return this router set to escalate another share, for which nothing is promised or expected."""
        if share in (None, self.share):
            return self
        dropped = dict.fromkeys(["threshold", "episode_cap", "promise", "note", "expected"])
        return self.model_copy(update=dropped | {"share": share})

    def describe(self) -> str:
        """Say which clips it escalates, and what is promised or to be expected."""
        if self.share:
            rule = f"escalates the {self.share * 100:g}% of clips that it doubts most, and promises nothing"
            expected = self.expected.describe() if self.expected else None
            return " ".join(filter(None, [f'The router "{self.router}" {rule}.', expected, self.note]))
        rule = (
            "escalates every clip" if self.threshold is None else f"accepts scores up to {self.threshold:.4g}"
        )
        if self.episode_cap:
            rule += f", among at most {self.episode_cap} random clip(s) of each episode"
        return " ".join(filter(None, [f'The router "{self.router}" {rule}.', self.promise, self.note]))


def read_router(path: Path, made_for: Mapping[str, object] | None = None) -> RouterFile:
    """Read a router.json. With `made_for`, refuse a router whose scores would mean something else."""
    if not path.is_file() or path.stat().st_size > _MAX_BYTES:
        raise UserError(f"{path} is not a router.json. Point route.router at one that a study wrote.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > ROUTER_FORMAT:
            raise UserError(
                f"{path} has format {stored['format']}, from a later referee-lab. Upgrade to use it."
            )
        router = RouterFile.model_validate(stored)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        cause = (
            error.errors()[0]["msg"]
            if isinstance(error, ValidationError)
            else "it is not the JSON of a router"
        )
        raise UserError(f"{path} is damaged: {cause}. Copy it again from its study.") from None
    for part, wanted in (made_for or {}).items():
        made = router.made_for.get(part)
        if (
            part == "referee"
            and isinstance(made, dict)
            and isinstance(wanted, dict)
            and same_model(made, wanted)
        ):
            continue
        if made != wanted and (part != "temperature" or router.extra_samples):
            if isinstance(made, dict) and isinstance(wanted, dict):
                made = {key: value for key, value in made.items() if wanted.get(key) != value}
                wanted = {key: wanted.get(key) for key in made}
            raise UserError(
                f"{path} was made for another {part}: {json.dumps(made)}, where this study has "
                f"{json.dumps(wanted)}. Use the same {part}, or remove route.router to make a new router."
            )
    return router
