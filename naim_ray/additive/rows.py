"""The rows that a model is fitted on."""

from dataclasses import dataclass, field, replace

import numpy as np

from naim_ray.additive.inputs import Codes, buffers, named, take


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    """The columns [n, p], as `Schema.encode` gives them."""
    y: np.ndarray
    """The outcomes [n]. A class is given as its index."""
    codes: Codes = field(default_factory=dict)
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    """A fixed part [n] of the linear predictor."""
    group: np.ndarray | None = None
    """An integer label [n] for each row's group. Rows of one group are not independent."""
    control: np.ndarray | None = None
    """A part [n] of `offset` that a fit takes as given, but that its predictions will not include."""
    time: np.ndarray | None = None
    """Each row's time [n], if the rows are split by time. It need not be one of the columns."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", named(self.codes))

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def offset_or_zeros(self) -> np.ndarray:
        return np.zeros(len(self)) if self.offset is None else self.offset

    def group_numbers(self) -> np.ndarray:
        """Return each row's group [n], numbered from 0 without gaps. With no groups, each row is its own."""
        return np.arange(len(self)) if self.group is None else np.unique(self.group, return_inverse=True)[1]

    def take(self, index: np.ndarray | slice) -> "Rows":
        parts = (self.weight, self.offset, self.group, self.control, self.time)
        optional = (None if part is None else part[index] for part in parts)
        return Rows(self.x[index], self.y[index], take(self.codes, index), *optional)

    def outcomes(self) -> "Rows":
        """Return the rows without their columns and codes, which are most of what `take` would copy."""
        return replace(self, x=self.x[:, :0], codes={})

    def arrays(self) -> list[np.ndarray | None]:
        """Return the arrays to hash. Stored fits are named after that hash, so the order must never change."""
        codes: list[np.ndarray | None] = [
            each for name in sorted(self.codes) for each in buffers(self.codes[name])
        ]
        return [self.x, self.y, *(codes or [None]), self.weight, self.offset, self.group]


def slices(count: int, size: int = 16_384) -> list[slice]:
    """Cut `count` rows into slices that are small enough to stay in the processor's cache."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
