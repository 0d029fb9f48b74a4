"""Training ahead of time, so that a person does not wait for it. It never changes what is learned."""

from concurrent.futures import Future, ThreadPoolExecutor

from referee_lab.audit.learning.active import Learned, MoreAnswers, TrainingSet, learn
from referee_lab.audit.learning.pca import Components
from referee_lab.storage.files import sha256

_Key = tuple[str, int | None, str]


def _key(check: str, lesson: TrainingSet) -> _Key:
    """Nothing else in a check's lesson changes while its audit is open."""
    return check, lesson.budget_left, sha256(lesson.verdicts.tobytes())


class Foresight:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._steps: dict[_Key, Future[MoreAnswers | Learned]] = {}

    def prepare(self, check: str, components: Components, lesson: TrainingSet) -> None:
        if (key := _key(check, lesson)) not in self._steps:
            self._steps[key] = self._thread.submit(learn, components, lesson)

    def learn(self, check: str, components: Components, lesson: TrainingSet) -> MoreAnswers | Learned:
        wanted = _key(check, lesson)
        for key in [key for key in self._steps if key[0] == check and key != wanted]:
            self._steps.pop(key).cancel()
        step = self._steps.pop(wanted, None)
        return step.result() if step and not step.cancel() else learn(components, lesson)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
