"""A query: one model answering one prompt for every clip. Its task names its folder under runs/."""

from dataclasses import dataclass, field

from referee_lab.footage.clips.clip import Clip
from referee_lab.models.backends import Backend
from referee_lab.models.calls import Prompt
from referee_lab.questions.prompts import with_task
from referee_lab.storage.paths import asked_name, runs_name

# The folders under runs/ that belong to no eval.
LABELS, ROUTE_CALL, AGREEMENT, ESCALATION = "truth", "route_call", "extra_samples", "strong_answers"
UNLABELLED = "unlabelled_"
# Far from the repeats that make gold, however many of those a study comes to use.
FIRST_EXTRA_REPEAT = 1000


@dataclass(frozen=True)
class Query:
    """One model, one prompt and its repeats, for every clip of some footage."""

    task: str
    backend: Backend
    prompt: Prompt
    answers: tuple[str, ...]
    temperature: float = 0.0
    repeats: range = range(1)
    names_the_task: bool = False
    """Whether each episode's instruction is filled into the prompt."""
    footage: str = ""
    """The name of the clips that it is about."""
    entry: Backend | None = field(default=None, compare=False)
    """The entry under `models` that answers, where `backend` is that model under a candidate's name."""

    @property
    def model(self) -> str:
        return self.backend.name

    @property
    def answered_by(self) -> Backend:
        return self.entry or self.backend

    @property
    def files(self) -> tuple[str, str]:
        return runs_name(self.task, self.model), asked_name(self.task, self.model)

    def prompt_for(self, clip: Clip) -> Prompt:
        """Return the prompt, with the clip's instruction filled in where it names one."""
        if not self.names_the_task:
            return self.prompt
        return Prompt(*(with_task(text, clip.task) for text in self.prompt))


def extra_repeats(count: int) -> range:
    """Number further samples so that they never coincide with the repeats that make gold."""
    return range(FIRST_EXTRA_REPEAT, FIRST_EXTRA_REPEAT + count)
