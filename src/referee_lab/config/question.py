"""The question that is asked of each clip."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from referee_lab.config.section import Answer, Section

HANDS_VISIBLE = "hands-visible"
TASK_FIELD = "{task}"


class Question(Section):
    """A question about each clip, or about each whole episode."""

    name: str = Field(HANDS_VISIBLE, pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=60)
    text: str = Field(min_length=1, max_length=10_000)
    guidance: str = Field("", max_length=10_000)
    answers: list[Answer] = Field(["yes", "no"], min_length=2, max_length=9)
    # Left out of dumps at its default, since label.html files a browser's answers under a dump's digest.
    per: Literal["clip", "episode"] = Field("clip", exclude_if=lambda per: per == "clip")

    @model_validator(mode="before")
    @classmethod
    def _task_is_about_an_episode(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("per") is None and TASK_FIELD in str(data.get("text")):
            return data | {"per": "episode"}
        return data

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if len(set(self.answers)) < len(self.answers):
            raise ValueError("two answers are the same. List each once")
        if self.name == HANDS_VISIBLE and set(self.answers) != {"yes", "no"}:
            raise ValueError("a question with its own answers needs its own `name`, such as cup-state")
        if self.name == "escalation-router":
            raise ValueError("escalation-router is the name of the family's other eval. Choose another")
        return self

    @property
    def needs_task(self) -> bool:
        """Whether each episode's instruction is filled into the question."""
        return TASK_FIELD in self.text + self.guidance


WORDINGS: dict[str, dict[str, Any]] = {
    "gripper": {
        "text": "Is any part of a black robotic gripper or mechanical claw visible in these images?",
    },
    "hands": {
        "guidance": "The camera is worn by a person. Any visible part of their own hand counts, down to "
        "a fingertip. Other people's hands do not count, and neither does a hand that is hidden.",
        "text": "Is any part of the wearer's hands visible in these images?",
    },
    "gripper-closed": {
        "guidance": "The gripper counts as closed when its fingers have come together, on an object or on "
        "nothing, and as open when they are wide apart.",
        "text": "Is the robot's gripper closed in these images?",
    },
    "succeeded": {
        "text": 'The robot was told: "{task}". Did it complete that task?',
        "per": "episode",
    },
}
IN_VIEW = ("gripper", "hands")
"""The shipped questions that give the published eval, and so both take its name in a study."""
GOOD_ANSWERS = {"gripper": ["yes"], "hands": ["yes"], "succeeded": ["yes"]}
"""Of the shipped questions. A closed gripper is neither good nor bad."""
