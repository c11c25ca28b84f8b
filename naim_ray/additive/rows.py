"""The rows that a model is fitted on."""

from dataclasses import dataclass, field, replace

import numpy as np

from naim_ray.additive.inputs import Codes, buffers, named, take


@dataclass(frozen=True)
class Rows:
    x: np.ndarray
    """[n, p], as `Schema.encode` gives it."""
    y: np.ndarray
    """[n]; the class index for the binary and multiclass families."""
    codes: Codes = field(default_factory=dict)
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    """[n], on the link scale."""
    group: np.ndarray | None = None
    """[n] integers. Rows of one group are not independent."""
    control: np.ndarray | None = None
    """[n]: a part of `offset` that a fit takes as given, and that its predictions will lack."""
    time: np.ndarray | None = None
    """[n], where the rows are split by time. It need not be a column."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "codes", named(self.codes))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, index: np.ndarray | slice) -> "Rows":
        parts = (self.weight, self.offset, self.group, self.control, self.time)
        optional = (None if part is None else part[index] for part in parts)
        return Rows(self.x[index], self.y[index], take(self.codes, index), *optional)

    def outcomes(self) -> "Rows":
        """Without the columns and codes, which are most of what `take` would copy."""
        return replace(self, x=self.x[:, :0], codes={})

    def arrays(self) -> list[np.ndarray | None]:
        """All that it holds, for hashing. Stored fits are named after these, so their order never changes."""
        codes: list[np.ndarray | None] = [
            each for name in sorted(self.codes) for each in buffers(self.codes[name])
        ]
        return [self.x, self.y, *(codes or [None]), self.weight, self.offset, self.group]


def slices(count: int, size: int = 16_384) -> list[slice]:
    """Slices of `count` rows that are small enough to stay in the processor's cache."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
