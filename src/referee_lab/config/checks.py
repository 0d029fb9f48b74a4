"""The checks that need no judge: their table, and their entries in `audit.checks`."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from referee_lab.config.condition import Condition
from referee_lab.config.section import Section

BROKEN, IDLE, DEFAULTS = "broken", "idle", "defaults"
YES_OR_NO = 1.0
"""The threshold of a check whose value is 0 where it finds its fault, and 1 elsewhere."""
Camera = Annotated[str, Field(min_length=1, max_length=200)]


class Measurement(NamedTuple):
    """Describes a check. Its function has its name, in the module of `footage/quality` for what it reads."""

    reads: Literal["pictures", "motion", "episodes"]
    """The keyframes of each camera's clips, the rows of each clip, or whole episodes."""
    description: str
    threshold: float = YES_OR_NO
    """A value under it is a defect."""
    likely_cause: str = ""
    """What to suspect where it fails most of a dataset."""
    is_default: bool = True


# The thresholds are set on the footage of the benchmarks `defects-tuning` and `faults-tuning`.
MEASUREMENTS = {
    BROKEN: Measurement(
        "episodes",
        "whether a trainer reads the episode's rows and video rightly",
        likely_cause="a habit of the recorder, or a copy that is not complete",
    ),
    "failed": Measurement(
        "episodes",
        "whether the dataset marks the episode as a success",
        likely_cause="a recorder that never fills in that column",
    ),
    "jumps": Measurement(
        "episodes",
        "a dimension's usual largest step, over its largest leap in the episode",
        0.1,
        "a sensor that often drops out",
    ),
    "stuck": Measurement(
        "episodes",
        "whether the actions change while the state moves, and the reverse",
        likely_cause="a column that the recorder fills with a placeholder",
    ),
    "duplicate": Measurement(
        "episodes",
        "whether the rows and the video differ from every earlier episode's",
        likely_cause="footage that was merged or copied in twice",
    ),
    "no_task": Measurement(
        "episodes",
        "whether the episode has an instruction",
        likely_cause="a dataset with no instructions",
        is_default=False,
    ),
    "dark": Measurement(
        "pictures",
        "the 95th percentile of brightness, from 0 to 1, in the darkest keyframe",
        0.13,
        "a dim scene, or a camera that is not in use",
    ),
    "blank": Measurement(
        "pictures",
        "the contrast, from 0 to 1, of the flattest keyframe",
        0.04,
        "a plain scene, or a camera that is covered",
    ),
    "frozen": Measurement(
        "pictures",
        "the local change, from 0 to 1, between the two most alike frames",
        0.001,
        "simulated or strongly compressed video, in which a still scene has no noise",
    ),
    "blurred": Measurement(
        "pictures",
        "the sharpness of the sharpest keyframe, over the camera's median",
        0.45,
        "a lens that is out of focus",
    ),
    IDLE: Measurement(
        "motion",
        "the largest movement of an action or state, as a share of its usual range",
        0.02,
        "a robot that was not enabled, or columns that hold only noise",
    ),
}


class MeasuredCheck(Section):
    """A check that needs no judge: a clip has the defect where its measurement is under the threshold."""

    name: str
    camera: Camera | None = None
    threshold: float = Field(YES_OR_NO, ge=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _default_threshold(cls, check: Any) -> Any:
        fields = {"name": check} if isinstance(check, str) else check
        if (
            isinstance(fields, dict)
            and "column" not in fields
            and fields.get("threshold") is None
            and fields.get("name") in MEASUREMENTS
        ):
            return fields | {"threshold": MEASUREMENTS[fields["name"]].threshold}
        return fields

    @model_validator(mode="after")
    def _check_keys_apply(self) -> Self:
        if self.measurement.threshold == YES_OR_NO != self.threshold:
            raise ValueError(f"{self.name} takes no `threshold`. Remove it")
        if self.is_of_episodes and self.camera:
            raise ValueError(f"{self.name} is about whole episodes, and takes no `camera`. Remove it")
        return self

    @property
    def measurement(self) -> Measurement:
        """The check's row of the table. `defaults` has none, since other checks take its place."""
        return MEASUREMENTS.get(self.name, Measurement("episodes", ""))

    @property
    def is_of_episodes(self) -> bool:
        """Whether one fault fails the whole episode, whatever `export.min_share` is."""
        return self.measurement.reads == "episodes"

    @property
    def passing(self) -> list[str]:
        """The good answer, where "yes" means that the defect is there."""
        return ["no"]


class ColumnCheck(Condition, MeasuredCheck):
    """A user's own check: an episode fails where a condition on one of its columns does not hold."""

    name: str = Field(pattern=r"^[a-z][a-z0-9]*([-_][a-z0-9]+)*$", max_length=60)

    @model_validator(mode="after")
    def _check_name(self) -> Self:
        if self.name in (*MEASUREMENTS, DEFAULTS):
            raise ValueError(f"{self.name} is the name of a built-in check. Give yours another")
        return self

    @property
    def measurement(self) -> Measurement:
        return Measurement(
            "episodes",
            f"whether {self.describe()}",
            likely_cause="a condition that is the wrong way round",
            is_default=False,
        )
