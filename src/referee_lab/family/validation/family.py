"""The names that the report still imports."""

from referee_lab.family.validation.folders import DAMAGE
from referee_lab.family.validation.folders import EvalPair as Family

__all__ = ["DAMAGE", "Family"]
