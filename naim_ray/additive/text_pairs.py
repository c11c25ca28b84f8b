"""The pair of a text and a category: each word's effect within each level, in addition to its overall effect."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from naim_ray.additive.inputs import Matrix


def crossed_keys(features: sparse.csr_array, level: np.ndarray) -> np.ndarray:
    """Return the key level × width + feature of each stored entry. It is negative where the row's `level` is."""
    return np.repeat(level.astype(np.int64), np.diff(features.indptr)) * features.shape[1] + features.indices


def crossed(features: sparse.csr_array, level: np.ndarray, keys: np.ndarray) -> sparse.csr_array:
    """Return each row's features in the columns of its own level, as a matrix [n, keys]. `keys` must be sorted."""
    own = crossed_keys(features, level)
    places = np.searchsorted(keys, own).clip(max=len(keys) - 1)
    found = sparse.csr_array(
        (features.data * (keys[places] == own), places, features.indptr.copy()), (len(level), len(keys))
    )
    found.eliminate_zeros()
    return found


def levels_of(values: np.ndarray) -> np.ndarray:
    """Return a category's encoded values as integers, with −1 where the level is missing or unseen."""
    return np.nan_to_num(values, nan=-1).astype(np.int64)


@dataclass
class TextPair:
    name: str
    block: str
    source: int
    """The index of the category's column."""
    keys: np.ndarray
    weights: np.ndarray
    """The weights [keys, k] of the combinations of a level and a feature in `keys`."""
    means: np.ndarray
    """The means [levels + 1, k] that centre the effect within each level. The last is 0, for any other value."""

    def __call__(self, values: np.ndarray, features: Matrix) -> np.ndarray:
        level = levels_of(values)
        return np.asarray(crossed(features, level, self.keys) @ self.weights - self.means[level])

    def of_level(self, level: int, width: int) -> np.ndarray:
        """Return the weights [width, k] on the text's features within one level."""
        weights, own = np.zeros((width, self.weights.shape[1])), self.keys // width == level
        weights[self.keys[own] % width] = self.weights[own]
        return weights
