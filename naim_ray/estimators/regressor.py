"""The scikit-learn estimator for a numeric outcome."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from naim_ray.additive.families import FAMILIES, Gaussian
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.columns import Column
from naim_ray.data.tables.table import Table
from naim_ray.encoders.config import DEFAULT_ENCODER
from naim_ray.errors import InputError
from naim_ray.estimators.base import Base, Names
from naim_ray.estimators.row_order import warn_of_other_order
from naim_ray.estimators.search_groups import TakesGroups
from naim_ray.estimators.shared import NAIM, outcomes
from naim_ray.stats.links import LOG

_SPELLING = ("decimal", "date_order", "missing_values")


class NAIMRegressor(RegressorMixin, TakesGroups, NAIM):
    """A Neural Additive Image Model of a numeric outcome.

    Parameters
    ----------
    family : {"gaussian", "poisson", "gamma", "tweedie", "quantile"}
        The loss and the link.
    log_target : bool, default False
        Model log(y), and predict its median on the scale of y.
    quantile : float, default 0.5
        The quantile to predict. Any value but 0.5 turns the gaussian family into the quantile family.
    {shared}

    Examples
    --------
    >>> model = NAIMRegressor(image="photo", text="title", log_target=True)
    >>> model.fit(frame[["photo", "title", "area"]], frame["price"], groups=frame["host"]).effects(frame)
    """

    def __init__(
        self,
        image: Names = None,
        *,
        text: Names = None,
        codes: Names = None,
        family: str = "gaussian",
        log_target: bool = False,
        quantile: float = 0.5,
        autoencoder: str = DEFAULT_ENCODER,
        encoder: dict[str, Any] | None = None,
        traits: bool | dict[str, Any] = True,
        preset: str = "default",
        dropout: float | None = None,
        feature_dropout: float | None = None,
        pairs: int | None = None,
        monotone: dict[str, str] | None = None,
        force: list[str] | None = None,
        forbid: list[str] | None = None,
        bands: bool = True,
        additive: dict[str, Any] | None = None,
        data: dict[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        # scikit-learn reads the parameters from this signature, so the shared ones are spelled out again.
        shared = {name: value for name, value in locals().items() if name in Base._get_param_names()}
        super().__init__(**shared)
        self.family, self.log_target, self.quantile = family, log_target, quantile

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        more = self.additive if isinstance(self.additive, dict) else {}
        family = FAMILIES.get(more.get("family", self.family))
        has_log_link = family is not None and family.link is LOG
        tags.target_tags.positive_only = has_log_link or bool(more.get("log_target", self.log_target))
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, offset: Any = None) -> Self:
        """Fit the model. Rows with equal `groups` are not independent. `offset` is added on the link scale."""
        values, name = outcomes(self, y)
        warn_of_other_order(X, y=y, sample_weight=sample_weight, groups=groups, offset=offset)
        groups = self._groups(groups, values)
        if self.family in FAMILIES and FAMILIES[self.family].outcome != "numbers":
            raise InputError(f"The {self.family} family is NAIMClassifier's.")
        # "auto" is gaussian unless a quantile is asked for.
        chosen = "auto" if self.family == Gaussian.name else self.family
        family = {"family": chosen, "log_target": self.log_target, "quantile": self.quantile}
        numbers, unit = self._numbers(values)
        target = Column(name=name, kind="numeric", unit=unit)
        return self._fit(X, numbers, target, family, weight=sample_weight, groups=groups, offset=offset)

    def _numbers(self, y: np.ndarray, unit: str | None = None) -> tuple[np.ndarray, str | None]:
        """Return the target as numbers, with its unit if it is a duration.

        Texts such as $944.00 or 1:30:00 are read as a table's cells are.
        """
        if y.dtype.kind not in "OUT":
            return y.astype(float), None
        reading = {name: value for name, value in (self.data or {}).items() if name in _SPELLING}
        cells = Table.of(pd.DataFrame({"y": y}), DataConfig.parse(reading), "The target").cells("y")
        unit = unit or cells.time_unit()
        numbers = cells.durations(unit) if unit else cells.amounts()
        cells.refuse(np.isnan(numbers), "but every row needs a target. Leave such rows out.")
        return numbers, unit

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions, with `y` read as `fit` reads it."""
        check_is_fitted(self)
        warn_of_other_order(X, y=y, sample_weight=sample_weight)
        target = self.model_.schema.target
        numbers = self._numbers(outcomes(self, y)[0], target.unit if target else None)[0]
        return float(super().score(X, numbers, sample_weight))

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """Predict on the scale of y: the mean, the quantile, or with `log_target` the median."""
        return self._response(X, offset)[:, 0]

    def predict_interval(self, X: Any, level: float = 0.8, offset: Any = None) -> pd.DataFrame:
        """Return the columns `low` and `high`, which hold the outcome of a new group's row with probability `level`.

        The interval is conformal, and it is wider where the noise is larger.
        """
        x, codes, offset = self._inputs(X, offset)
        ends = self.model_.additive.interval(x, self.model_.linear_predictor(x, codes, offset), level, codes)
        return pd.DataFrame(ends, X.index if isinstance(X, pd.DataFrame) else None, ["low", "high"])
