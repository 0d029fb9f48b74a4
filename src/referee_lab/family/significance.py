"""Which candidates beat the constant answer, and how a p-value is written."""

from collections.abc import Sequence

from referee_lab.family.scoring import Baseline
from referee_lab.stats import SIGNIFICANCE


def p_value(chance: float | None) -> str:
    """Write a p-value. It is never rounded to zero, which would read as certainty."""
    if chance is None:
        return "-"
    return "p < 0.001" if chance < 0.001 else f"p = {chance:.2g}"


def corrected_p_values(baselines: Sequence[Baseline]) -> dict[str, float]:
    """Return each ranked candidate's `p_beats_constant`, multiplied by the number of them."""
    tested = {
        row.model: row.p_beats_constant
        for row in baselines
        if row.is_ranked and row.p_beats_constant is not None
    }
    return {model: min(1.0, chance * len(tested)) for model, chance in tested.items()}


def winners(baselines: Sequence[Baseline]) -> list[str]:
    """Return the candidates that beat the best constant answer, allowing for how many were tried."""
    return [model for model, chance in corrected_p_values(baselines).items() if chance < SIGNIFICANCE]


def shown_to_trail(baselines: Sequence[Baseline]) -> list[str]:
    """Return the candidates that a paired test puts below the best."""
    return [
        row.model for row in baselines if row.p_below_best is not None and row.p_below_best < SIGNIFICANCE
    ]
