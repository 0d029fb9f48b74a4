"""A lower bound on the number of defects in a pool. The more it holds, the more may be missed."""

from referee_lab.audit.method.hypergeometric import ANY_SHARE, ConfidenceSequence
from referee_lab.audit.method.ranking import JudgeFlags, Positions


def fewest_defects(suspects: Positions, found: JudgeFlags, level: float) -> int:
    """Add the defects that the judge has found to a confidence bound on the others among the `suspects`.

    `suspects` are clips that the referee failed, in queue order. The bound holds wherever the draw stops.
    """
    sample = ConfidenceSequence(len(suspects), ~found.failed[found.start_of(suspects)], ANY_SHARE)
    unfound = len(suspects) - sample.most(level) - int(found.failed[suspects].sum())
    return found.defects + max(0, unfound)
