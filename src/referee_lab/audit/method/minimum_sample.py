"""The least of the judge's work that an audit can take."""

import numpy as np

from referee_lab.audit.method.attempt import UNASKED, Attempt
from referee_lab.audit.store.attempts import passing_of, promises_of
from referee_lab.config import Audit, Check


def fewest_for_every_clip(clips: int, check: Check, audit: Audit) -> int:
    """The answers that decide all the clips, half of which pass, if the referee is never wrong."""
    passing, verdicts = passing_of(check), np.full(clips, UNASKED, np.intp)
    truth = np.resize([passing.argmax(), passing.argmin()], clips)
    attempt = Attempt(
        np.arange(clips, dtype=float),
        truth,
        passing,
        promises_of(check, audit),
        False,
        np.zeros(clips, bool),
        "0",
    )
    while len(wanted := attempt.standing(verdicts).wanted):
        verdicts[wanted] = truth[wanted]
    return int((verdicts != UNASKED).sum())
