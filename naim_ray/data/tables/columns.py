"""What a model knows about one input column."""

from typing import Literal

from pydantic import Field

from naim_ray.data.pickled import PickledSettings

UNSEEN = -1.0
"""The encoded value of a category that training never saw."""


def _is_unset(value: object) -> bool:
    return not value


class Column(PickledSettings):
    """A feature. `Schema.encode` gives each as one float64 column, with NaN for a missing value:

    numeric: the number; date: days since 1970-01-01; categorical and boolean: the index into
    `levels`, or `UNSEEN`.
    """

    name: str
    kind: Literal["numeric", "date", "categorical", "boolean"]
    levels: tuple[str, ...] = ()
    # Stored fits are named after a column's dump, so the fields below are in it only where they are set.
    unit: str | None = Field(default=None, exclude_if=_is_unset)
    """What a numeric column of durations, or of times since midnight, is counted in."""
    per_cent: bool = Field(default=False, exclude_if=_is_unset)
    """Whether training wrote the numbers as per cents, so that 12.5% is encoded as 0.125."""
    ordered: bool = Field(default=False, exclude_if=_is_unset)
    """Whether the levels rise, as those of an ordered categorical do."""
    verbatim: bool = Field(default=False, exclude_if=_is_unset)
    """Whether a cell must spell its level exactly, because some levels differ only in case or in zeros."""

    @property
    def is_discrete(self) -> bool:
        return self.kind in ("categorical", "boolean")
