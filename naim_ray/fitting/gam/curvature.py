"""The terms' Gram matrices under one set of the rows' curvatures, kept from one solve to the next.

They only precondition the steps and guide the priors, so they may lag a little behind the fit.
"""

from weakref import WeakKeyDictionary

import numpy as np

from naim_ray.fitting.terms.base import BasisTerm, Spec
from naim_ray.fitting.terms.posterior import centred_gram

_STALE = 0.15
"""The share by which the rows' curvatures may move before the Gram matrices are formed anew."""
_KEPT = 2  # a fit alternates between the training rows and those of the tests


def has_moved(curvature: np.ndarray, before: np.ndarray, share: float) -> bool:
    return bool(np.abs(curvature - before).sum() > share * curvature.sum())


class Curvature:
    def __init__(self, of_rows: np.ndarray) -> None:
        self.of_rows = of_rows
        self._grams: WeakKeyDictionary[Spec, np.ndarray] = WeakKeyDictionary()
        self.with_clarity: WeakKeyDictionary[Spec, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()
        """A pair's Hessian under the clarity penalty, and the U of that penalty."""

    def gram(self, term: BasisTerm) -> np.ndarray:
        if term.spec not in self._grams:
            self._grams[term.spec] = centred_gram(term, self.of_rows)
        return self._grams[term.spec]


class Curvatures:
    """The latest curvatures of a fit, which its trials share."""

    def __init__(self) -> None:
        self._kept: list[Curvature] = []
        self._may_count_more_rows = False

    def for_a_fold(self) -> "Curvatures":
        """Return a copy for a refit without a few of the rows, which may use the Gram matrices of all rows."""
        fold = Curvatures()
        fold._kept, fold._may_count_more_rows = self._kept, True
        return fold

    def _serves(self, kept: Curvature, of_rows: np.ndarray, share: float) -> bool:
        """Other rows may support other shapes, however few those rows are."""
        if has_moved(of_rows, kept.of_rows, share):
            return False
        now, then = of_rows > 0, kept.of_rows > 0
        return not (now > then if self._may_count_more_rows else now != then).any()

    def near(self, of_rows: np.ndarray, share: float = _STALE) -> Curvature:
        found = next((each for each in self._kept if self._serves(each, of_rows, share)), Curvature(of_rows))
        self._kept = [found, *(each for each in self._kept if each is not found)][:_KEPT]
        return found
