"""The least of the judge's work that an audit can take."""

import numpy as np

from referee_lab.audit.method.attempt import UNASKED, Attempt, Promises
from referee_lab.audit.method.ranking import Flags


def fewest_to_decide(clips: int, passing: Flags, promises: Promises) -> int:
    """Count the answers that decide all the clips, half of which pass, if the referee is never wrong."""
    truth = np.resize([passing.argmax(), passing.argmin()], clips)
    attempt = Attempt(np.arange(clips), truth, passing, promises, False, np.zeros(clips, bool), "0")
    judgements = np.full(clips, UNASKED, np.intp)
    while len(wanted := attempt.standing(judgements).wanted):
        judgements[wanted] = truth[wanted]
    return int((judgements != UNASKED).sum())
