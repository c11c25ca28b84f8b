"""Handling arguments with a value for each row whose pandas index is in another order than that of X."""

from typing import Any

import pandas as pd

from naim_ray.python_warnings import warn

_LABELLED = (pd.Series, pd.DataFrame)


def _has_labels_in_another_order(X: Any, values: Any) -> bool:
    if not isinstance(X, pd.DataFrame) or not isinstance(values, _LABELLED) or values.index.equals(X.index):
        return False
    return bool(values.index.is_unique and X.index.isin(values.index).all())


def warn_of_other_order(X: Any, **arguments: Any) -> None:
    """Warn of arguments that are matched by position, as in scikit-learn, where their labels say otherwise."""
    for name, values in arguments.items():
        if _has_labels_in_another_order(X, values) and len(values) == len(X):
            warn(
                f"{name} has the index of X in another order, and is matched by position, as in scikit-learn. "
                f"Pass {name}.loc[X.index] to match it by label, or {name}.to_numpy() if the order is right."
            )


def in_order_of(X: Any, values: Any, name: str) -> Any:
    """Return `values` in the order of X: by label if they have the labels of X, and else as they are."""
    if not _has_labels_in_another_order(X, values):
        return values
    counted = pd.RangeIndex(len(X))
    if len(values) == len(X) and (X.index.equals(counted) or values.index.equals(counted)):
        # An index that merely counts the rows may have been reset, and then its labels mean nothing.
        warn(
            f"{name} has the index of X in another order, and is matched by label. "
            "Pass it as an array to match it by position."
        )
    return values.loc[X.index]
