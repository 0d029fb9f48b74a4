"""The config's `candidates`: what predicts whether a clip is easy or hard."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Discriminator, Field, Tag, model_validator

from referee_lab.config.models import ModelName
from referee_lab.config.section import Section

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


class Candidate(Section):
    """A candidate with its own name: a model with its own prompt, or one that is learned from `train`."""

    name: ModelName
    model: str | None = None
    prompt: CandidatePrompt | None = None
    learn: bool = False

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if self.learn and (self.model or self.prompt):
            raise ValueError("a candidate that learns takes no `model` and no `prompt`. Remove them")
        return self

    @property
    def asked_model(self) -> str:
        return self.model or self.name


AnyCandidate = Annotated[
    Annotated[ModelName, Tag("by name")] | Annotated[Candidate, Tag("with keys")],
    Discriminator(lambda entry: "with keys" if isinstance(entry, dict | Candidate) else "by name"),
]
