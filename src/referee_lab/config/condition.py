"""A condition on a dataset's own column, which gives a study its labels and an audit a check."""

from typing import Self

from pydantic import Field, model_validator

from referee_lab.config.section import Section


class Condition(Section):
    """Compares one number, flag or text of each row with a value."""

    column: str = Field(min_length=1, max_length=200)
    index: int | str | None = Field(None, union_mode="left_to_right")
    above: float | None = None
    below: float | None = None
    equals: bool | float | str | None = None
    margin: float = Field(0, ge=0)
    any_row: bool = False

    @model_validator(mode="after")
    def _check_comparison(self) -> Self:
        if [self.above, self.below, self.equals].count(None) != 2:
            raise ValueError("give exactly one of `above`, `below` and `equals`")
        if self.margin and self.equals is not None:
            raise ValueError("`margin` goes with `above` or `below`. Remove it")
        return self

    def describe(self) -> str:
        """Write the condition in words, as in "state[2] above 0.4, margin 0.05"."""
        subject = self.column if self.index is None else f"{self.column}[{self.index}]"
        comparisons = {"above": self.above, "below": self.below, "equals": self.equals}
        [(word, value)] = [(word, value) for word, value in comparisons.items() if value is not None]
        shown = str(value).lower() if isinstance(value, bool) else str(value).removesuffix(".0")
        margin = f", margin {self.margin:g}" if self.margin else ""
        return f"{subject} {word} {shown}{' at any row' if self.any_row else ''}{margin}"
