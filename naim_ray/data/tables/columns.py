"""Describes one input column of a model."""

from typing import Literal

from pydantic import Field

from naim_ray.data.pickled import PickledSettings

UNSEEN = -1.0
"""The encoded value of a category that training never saw."""


def _is_unset(value: object) -> bool:
    return not value


Outcome = Literal["numbers", "two classes", "classes", "ordered classes"]
"""What a family needs its target to be."""


class Column(PickledSettings):
    """A feature, which `Schema.encode` turns into one float64 column, with NaN for a missing value.

    A numeric column holds the number, and a date column holds days since 1970-01-01. A categorical or boolean column
    holds the index into `levels`, or `UNSEEN`.
    """

    name: str
    kind: Literal["numeric", "date", "categorical", "boolean"]
    levels: tuple[str, ...] = ()
    # Stored fits are named after a column's dump, so the fields below are in it only where they are set.
    unit: str | None = Field(default=None, exclude_if=_is_unset)
    """The unit of a numeric column of durations, or of times since midnight."""
    per_cent: bool = Field(default=False, exclude_if=_is_unset)
    """Whether training wrote the numbers as per cents, so that 12.5% is encoded as 0.125."""
    ordered: bool = Field(default=False, exclude_if=_is_unset)
    """Whether the levels have an order, as those of an ordered categorical do."""
    verbatim: bool = Field(default=False, exclude_if=_is_unset)
    """Whether a cell must spell its level exactly, because some levels differ only in case or in zeros."""
    coordinate: Literal["latitude", "longitude"] | None = Field(default=None, exclude_if=_is_unset)
    """Which part of the location the column holds, in degrees. Such a column has no effect of its own."""

    @property
    def is_discrete(self) -> bool:
        return self.kind in ("categorical", "boolean")
