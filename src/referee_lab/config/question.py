"""The question that is asked of each clip."""

from typing import Self

from pydantic import Field, model_validator

from referee_lab.config.section import Answer, Section

HANDS_VISIBLE = "hands-visible"


class Question(Section):
    name: str = Field(HANDS_VISIBLE, pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=60)
    text: str = Field(min_length=1, max_length=10_000)
    guidance: str = Field("", max_length=10_000)
    answers: list[Answer] = Field(["yes", "no"], min_length=2, max_length=9)

    @model_validator(mode="after")
    def _check_answers(self) -> Self:
        if len(set(self.answers)) < len(self.answers):
            raise ValueError("two answers are the same. List each once")
        if self.name == HANDS_VISIBLE and set(self.answers) != {"yes", "no"}:
            raise ValueError("a question with its own answers needs its own `name`, such as cup-state")
        if self.name == "escalation-router":
            raise ValueError("escalation-router is the name of the family's other eval. Choose another")
        return self


WORDINGS = {
    "gripper": {
        "text": "Is any part of a black robotic gripper or mechanical claw visible in these images?",
    },
    "hands": {
        "guidance": "The camera is worn by a person. Any visible part of their own hand counts, down to "
        "a fingertip. Other people's hands do not count, and neither does a hand that is hidden.",
        "text": "Is any part of the wearer's hands visible in these images?",
    },
}
