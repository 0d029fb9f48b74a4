"""Training ahead of time, so that a person does not wait for it. It never changes what is learned."""

from concurrent.futures import Future, ThreadPoolExecutor

from referee_lab.audit.learning.active import Learned, MoreAnswers, TrainingSet, learn
from referee_lab.audit.learning.pca import Components
from referee_lab.storage.files import sha256

_Key = tuple[str, int | None, str]


def _key(check: str, training: TrainingSet) -> _Key:
    """Identify a training set by the only parts of it that change while its audit is open."""
    return check, training.budget_left, sha256(training.judgements.tobytes())


class Prefetcher:
    """Runs `learn` in a thread, for training sets that the next answer may bring about."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._steps: dict[_Key, Future[MoreAnswers | Learned]] = {}

    def prepare(self, check: str, components: Components, training: TrainingSet) -> None:
        """Begin to learn from this training set, unless that has begun."""
        if (key := _key(check, training)) not in self._steps:
            self._steps[key] = self._thread.submit(learn, components, training)

    def learn(self, check: str, components: Components, training: TrainingSet) -> MoreAnswers | Learned:
        """Return the prepared step, or work it out now, and drop the check's other guesses."""
        wanted = _key(check, training)
        for key in [key for key in self._steps if key[0] == check and key != wanted]:
            self._steps.pop(key).cancel()
        step = self._steps.pop(wanted, None)
        return step.result() if step and not step.cancel() else learn(components, training)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
