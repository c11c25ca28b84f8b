"""The scikit-learn estimator for an outcome with two or more classes."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets

from naim_ray.additive.families import FAMILIES
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.ordering import in_order
from naim_ray.data.tables.text import key, spelling, tidy
from naim_ray.errors import InputError
from naim_ray.estimators.row_order import warn_of_other_order
from naim_ray.estimators.search_groups import TakesGroups
from naim_ray.estimators.shared import NAIM, outcomes


class NAIMClassifier(ClassifierMixin, TakesGroups, NAIM):
    """A Neural Additive Image Model of two or more classes.

    Parameters
    ----------
    {shared}
    classes_ : ndarray
        The labels, in the order of `predict_proba`. With ``additive={"family": "ordinal"}``, the lowest comes first.

    Examples
    --------
    >>> NAIMClassifier(image="scan").fit(frame[["scan", "age"]], frame["malignant"]).predict_proba(frame)
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None) -> Self:
        """Fit the model. Rows with equal `groups` are not independent. `offset` is added to the log odds."""
        values, name = outcomes(self, y)
        check_classification_targets(values)
        warn_of_other_order(X, y=y, sample_weight=sample_weight, groups=groups, offset=offset)
        groups = self._groups(groups, values)
        self.classes_, index = np.unique(values, return_inverse=True)
        verbatim = len({key(each) for each in self.classes_}) < len(self.classes_)
        levels = tuple(map(spelling if verbatim else tidy, self.classes_))
        if len(set(levels)) < len(levels):
            twice = next(level for level in levels if levels.count(level) > 1)
            raise InputError(f'The target spells the class "{twice}" with different spaces. Strip them.')
        target = Column(name=name, kind="categorical", levels=levels, verbatim=verbatim)
        if (
            family := FAMILIES.get((self.additive or {}).get("family", ""))
        ) and family.outcome == "ordered classes":
            order = DataConfig.parse(dict(self.data or {})).order
            if isinstance(dtype := getattr(y, "dtype", None), pd.CategoricalDtype) and dtype.ordered:
                order = tuple(map(str, dtype.categories))
            target = in_order(target, order)
            places = [levels.index(level) for level in target.levels]
            self.classes_, index = self.classes_[places], np.argsort(places)[index]
        self._fit(X, index.astype(float), target, {}, weight=sample_weight, groups=groups, offset=offset)
        self.model_.about["classes"] = self.classes_.tolist()
        return self

    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return the probabilities, with a column for each of `classes_`."""
        response = self._response(X, offset)
        return np.hstack([1 - response, response]) if response.shape[1] == 1 else response

    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return the log odds of the second class or, with more classes, each one's score before the softmax.

        An ordinal model gives the log odds of the upper half of its classes.
        """
        inputs = self._inputs(X, offset)
        eta = self.model_.linear_predictor(*inputs)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Return the likeliest class of each row."""
        likeliest = self.predict_proba(X, offset).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])
