"""The config's `candidates`: what predicts whether a clip is easy or hard."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from referee_lab.config.models import ModelName, file_name
from referee_lab.config.section import Location, Section

CandidateKind = Literal["prompted", "learned", "function", "file"]
QUESTION_ONLY = "question only"
"""The predictor that knows what a probe makes of a clip's true answer, and nothing else."""
KEYFRAMES_FIELD = "{keyframes}"
CANDIDATE_PROMPT = (
    "The vision-language model {referee} was shown the keyframes below, from one short video clip, "
    'and was asked: "{question}" Its answer was sampled repeatedly. The clip is easy if the model was '
    "right every time, and hard if it was ever wrong. {keyframes} "
    "Is this clip easy or hard for that model? Answer with one word: easy or hard."
)


def _check_candidate_prompt(prompt: str) -> str:
    known = ["{referee}", "{question}", KEYFRAMES_FIELD]
    if unknown := set(re.findall(r"\{\w+\}", prompt)) - set(known):
        raise ValueError(f"{min(unknown)} cannot be filled in. The fields are {', '.join(known)}")
    if prompt.count(KEYFRAMES_FIELD) > 1 or prompt.endswith(KEYFRAMES_FIELD):
        raise ValueError(f"{KEYFRAMES_FIELD} may stand once, and some text must follow it")
    return prompt


CandidatePrompt = Annotated[
    str, Field(min_length=1, max_length=10_000), AfterValidator(_check_candidate_prompt)
]


def _check_function(function: str) -> str:
    path, _, name = function.rpartition(":")
    if not path.strip().endswith(".py") or not name.strip().isidentifier():
        raise ValueError('write a Python file, a colon and a function in it, as in "my_router.py:predict"')
    return f"{path.strip()}:{name.strip()}"


class Candidate(Section):
    """A candidate with its own name: a prompted model, a learned one, a function or a file of scores."""

    name: ModelName
    model: str | None = None
    prompt: CandidatePrompt | None = None
    learn: bool = False
    function: Annotated[str, AfterValidator(_check_function)] | None = None
    file: Location | None = None
    timeout: float = Field(600, gt=0, le=1_000_000)
    """The seconds that one call of `function` may take."""

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.learn and (self.model or self.prompt):
            raise ValueError("a candidate that learns takes no `model` and no `prompt`. Remove them")
        if sum(map(bool, (self.model or self.prompt, self.learn, self.function, self.file))) > 1:
            raise ValueError(
                "a candidate has one of `model`, `learn`, `function` and `file`. Remove the others"
            )
        if file_name(self.name).lower() == file_name(QUESTION_ONLY):
            raise ValueError(f'"{QUESTION_ONLY}" is the name of a built-in predictor. Choose another `name`')
        return self

    @property
    def kind(self) -> CandidateKind:
        if self.learn:
            return "learned"
        if self.function:
            return "function"
        return "file" if self.file else "prompted"

    @property
    def source(self) -> Path | None:
        """The user's file behind it: the function's module, or the table of scores."""
        return Path(self.function.rpartition(":")[0]).expanduser() if self.function else self.file

    @property
    def asked_model(self) -> str:
        return self.model or self.name


AnyCandidate = Annotated[
    Annotated[ModelName, Tag("by name")] | Annotated[Candidate, Tag("with keys")],
    Discriminator(lambda entry: "with keys" if isinstance(entry, dict | Candidate) else "by name"),
]
