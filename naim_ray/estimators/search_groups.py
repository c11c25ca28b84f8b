"""The groups that were given to a scikit-learn search or cross-validation around a fit.

Unless metadata routing is on, `GridSearchCV.fit(X, y, groups=g)` and `cross_validate` hand `groups` to their
splitter alone, and offer an estimator no way to ask for them. Its bands, intervals and vocabulary would then
take grouped rows for independent ones. So the groups are read from the calls that are under way.
"""

from collections.abc import Iterator
from inspect import currentframe
from types import FrameType
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn import get_config

from naim_ray.estimators.base import Base
from naim_ray.python_warnings import warn


def _enclosing_calls() -> Iterator[FrameType]:
    """Yield the calls of `sklearn.model_selection` that led here, the innermost first."""
    call = currentframe()
    while call := call and call.f_back:
        if call.f_globals.get("__name__", "").startswith("sklearn.model_selection."):
            yield call


def _ranks(y: Any) -> np.ndarray:
    """Return what stays the same when a wrapper encodes the classes or takes the target's logarithm."""
    return np.asarray(pd.factorize(np.ravel(y), sort=True)[0])


def _groups_of_search(y: Any) -> np.ndarray | None:
    """Return the groups of the rows whose outcomes are `y`, if an enclosing search kept them to itself."""
    if get_config()["enable_metadata_routing"]:
        return None
    folds: list[np.ndarray] = []
    for call in _enclosing_calls():
        arguments = call.f_locals
        if call.f_code.co_name.startswith("_fit_and_") and "train" in arguments:
            folds.append(arguments["train"])
        groups = arguments.get("groups", (arguments.get("params") or {}).get("groups"))
        if groups is None or arguments.get("y") is None:
            continue
        rows = np.arange(len(groups))
        for train in reversed(folds):
            rows = rows[train] if np.max(train) < len(rows) else rows[:0]
        if np.array_equal(_ranks(np.asarray(arguments["y"])[rows]), _ranks(y)):
            return np.asarray(groups)[rows]
        warn(
            "The groups that were given to the search or cross-validation do not reach this estimator, so it "
            'treats its rows as independent. Name a column of X with data={"group": …}, or call '
            "sklearn.set_config(enable_metadata_routing=True)."
        )
        break
    return None


class TakesGroups(Base):
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}
    """With metadata routing on, searches and pipelines pass `groups` on without a call of `set_fit_request`."""

    def _groups(self, given: Any, y: np.ndarray) -> Any:
        """Return the groups for `fit`: its own argument, or else those of an enclosing search."""
        has_column = isinstance(self.data, dict) and self.data.get("group")
        return given if given is not None or has_column else _groups_of_search(y)
