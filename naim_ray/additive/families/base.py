"""What every family of outcomes must say about itself. The linear predictor `eta` always has the shape [n, k]."""

import copy
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal, Self

import numpy as np

from naim_ray.data.tables.columns import Outcome
from naim_ray.stats.links import Link, Operator
from naim_ray.stats.newton import LossDerivatives, Objective, newton

if TYPE_CHECKING:
    from naim_ray.additive.config import AdditiveConfig

Diagnostic = Literal["residuals", "lift", "counts", "separation"]
"""A figure of a model's errors, as `report/error_figures.py` draws it."""

_LOG_OF_ZERO = -100.0


class Family:
    """A distribution of the outcome, or a loss that stands for one. No other module asks which family it has.

    A subclass sets the attributes that have no default, and implements `start`, `loss` and `row_derivatives`.
    """

    name: ClassVar[str]
    link: Link
    metric: str
    """The name of the main score, which is the mean of `loss`, or its root if the name ends in "rmse"."""
    boosting_loss: ClassVar[str]
    """The nearest loss that scikit-learn's gradient boosting has, for the comparison in a report."""

    outcome: ClassVar[Outcome] = "numbers"
    settings: ClassVar[tuple[str, ...]] = ()
    """The fields of `AdditiveConfig` that only some families read, and this one does."""
    is_location: ClassVar[bool] = False
    """Whether `target(y)` is η plus noise. Such a family can model the outcome's logarithm too."""
    is_least_squares: ClassVar[bool] = False
    has_zeros: ClassVar[bool] = False
    """Whether the outcome is never negative, but often exactly 0."""
    is_count: ClassVar[bool] = False
    rows_are_coupled: ClassVar[bool] = False
    """Whether one row's derivatives depend on the other rows."""
    information_has_unit: ClassVar[bool] = False
    """Whether the curvature under a log link still depends on the unit of the outcome."""
    fewest_rows_per_column: ClassVar[int] = 3
    """With fewer rows than this, columns without an effect fit the noise so well that evidence is unreliable."""
    other_scores: ClassVar[tuple[str, ...]] = ()
    """The scores that a report shows beside the main one."""
    diagnostics: ClassVar[tuple[Diagnostic, ...]] = ("residuals",)
    quantile: float | None = None
    """The quantile that the family predicts, or None if it predicts the mean."""
    power = 1.0
    """Under a log link, the variance is proportional to this power of the mean."""
    is_log_likelihood: ClassVar[bool] = False
    """Whether `loss` is minus the log likelihood. Otherwise it is taken as a deviance, which is twice as steep."""
    parameter_bounds: ClassVar[tuple[float, float]] = 1e-6, 1e6
    """The range of the family's own `parameters`, such as a dispersion. They are all positive."""

    def __init__(self, config: "AdditiveConfig", classes: int, parameters: Mapping[str, float]) -> None:
        self.config, self.parameters, self.outputs = config, dict(parameters), 1

    @property
    def is_classifier(self) -> bool:
        return self.outcome != "numbers"

    @property
    def of_rivals(self) -> "Family":
        """The family that scores another model's predictions. It has an output for each column of `response`."""
        return self

    @property
    def cuts(self) -> np.ndarray:
        """For ordered classes, the value of η at which each class but the first is reached with even odds."""
        return np.zeros(0)

    def odds_names(self, classes: Sequence[str]) -> tuple[str, ...]:
        """Return the names of the events whose odds the outputs describe, given those of the `classes`."""
        return tuple(classes)

    def is_event(self, y: np.ndarray, output: int) -> np.ndarray:
        """Return a mask of the rows whose class is the event that a classifier's `output` gives the odds of."""
        raise NotImplementedError

    def out_of_range(self, y: np.ndarray) -> tuple[np.ndarray, str]:
        """Return a mask of the outcomes that the family cannot have, and the rule that they break."""
        return np.zeros(len(y), bool), ""

    def check_variation(self, y: np.ndarray, weight: np.ndarray) -> None:
        """Raise `InputError` if these outcomes, taken together, cannot be fitted."""

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Return a label for each outcome. The training rows must include every label."""
        return y > 0 if self.has_zeros else np.zeros(len(y))

    def target(self, y: np.ndarray) -> np.ndarray:
        """Return the outcomes in the form that `start`, `loss` and `derivatives` take."""
        return np.asarray(y, dtype=np.float64)

    def response(self, eta: np.ndarray) -> np.ndarray:
        return self.link.inverse(eta)

    def response_in_onnx(self, op: Operator, eta: str) -> str:
        return self.link.inverse_in_onnx(op, eta)

    def linear_predictor_of(self, response: np.ndarray) -> np.ndarray:
        """Return the η that comes nearest to another model's predictions."""
        return self.link.forward(response)

    def share_up_to(self, count: float, mean: np.ndarray) -> np.ndarray:
        """Return the probability [n] of an outcome of at most `count`. The diagnostic "counts" needs it."""
        raise NotImplementedError

    def start(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return an intercept [k] that is near the best one."""
        raise NotImplementedError

    def loss(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return each row's loss [n], such as its unit deviance."""
        raise NotImplementedError

    def row_derivatives(self, y: np.ndarray, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray | float]:
        """Return the score and the Fisher information of each row, given a single output's `eta` [n]."""
        raise NotImplementedError

    def with_parameters(self, parameters: Mapping[str, float]) -> Self:
        other = copy.copy(self)
        other.parameters = self.parameters | dict(parameters)
        return other

    def at_logs(self, logs: np.ndarray) -> Self:
        """Return the family whose parameters have these logarithms."""
        return self.with_parameters(dict(zip(self.parameters, np.exp(logs).tolist(), strict=True)))

    def parameter_scores(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return the derivatives [n, p] of each row's log likelihood by the logarithms of the `parameters`."""
        return np.zeros((len(y), len(self.parameters)))

    def estimate_parameters(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> dict[str, float]:
        """Return the likeliest `parameters` for this `eta`, whatever the present ones are."""
        if not self.parameters:
            return {}
        from scipy.optimize import minimize

        y, eta, share = y[weight > 0], eta[weight > 0], weight[weight > 0] / weight.sum()

        def loss_and_gradient(logs: np.ndarray) -> tuple[float, np.ndarray]:
            family = self.at_logs(logs)
            return float(share @ family.loss(y, eta)), -share @ family.parameter_scores(y, eta)

        bounds = [np.log(self.parameter_bounds)] * len(self.parameters)
        options = {"ftol": 1e-14, "gtol": 1e-9}
        found = minimize(loss_and_gradient, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options)
        return self.at_logs(found.x).parameters

    def _objective(self, y: np.ndarray, weight: np.ndarray) -> Objective:
        return lambda eta: (1 if self.is_log_likelihood else 0.5) * float(weight @ self.loss(y, eta))

    def derivatives(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> LossDerivatives:
        score, curvature = self.row_derivatives(y, eta[:, 0])
        return LossDerivatives(
            (weight * score)[:, None], weight * curvature, self._objective(y, weight), weight
        )

    def best_shift(self, y: np.ndarray, eta: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Return the constant [k] whose addition to `eta` gives the least loss."""

        def step_at(shift: np.ndarray) -> tuple[np.ndarray, Objective]:
            at = self.derivatives(y, eta + shift, weight)
            return at.score.sum(axis=0) / at.curvature.sum(), lambda other: at.objective(eta + other)

        return newton(np.zeros(self.outputs), step_at, 30)

    def best_constant(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Return the intercept [k] of the best model that has no terms."""
        with np.errstate(divide="ignore"):
            constant = self.start(y, weight, offset)
        if np.isneginf(constant).any():  # the counts of a subgroup may all be 0
            return np.full_like(constant, _LOG_OF_ZERO)
        return np.asarray(constant + self.best_shift(y, constant + offset[:, None], weight))

    def without_terms(self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray) -> Self:
        """Return the family with the parameters that suit a model with no terms.

        Deviances can be compared only under the same parameters, so a family whose loss is one keeps its own.
        """
        if not self.parameters or not self.is_log_likelihood:
            return self
        with np.errstate(divide="ignore"):
            eta = np.maximum(self.start(y, weight, offset), _LOG_OF_ZERO) + offset[:, None]
        return self.with_parameters(self.estimate_parameters(y, eta, weight))

    def residuals(self, y: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Return residuals [n] on a scale where the noise is about even, for prediction intervals.

        That is the link scale. For outcomes that may be 0, and so have no logarithm, it is the square root.
        """
        if self.has_zeros:
            return np.asarray(np.sqrt(y) - np.sqrt(self.response(eta)[:, 0]))
        return np.asarray((np.log(y) if self.link.name == "log" else y) - eta[:, 0])

    def residual_variance(self, variance: np.ndarray, eta: np.ndarray) -> np.ndarray:
        """Convert a variance [n] of η to the scale of `residuals`, by the delta method."""
        return variance * self.response(eta)[:, 0] / 4 if self.has_zeros else variance

    def outcomes_at(self, eta: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Return the outcomes [n, m] that would have these `residuals` [n, m]."""
        if self.has_zeros:
            return np.square(np.maximum(np.sqrt(self.response(eta)) + residuals, 0))
        return self.response(eta + residuals)

    def more_scores(self, y: np.ndarray, response: np.ndarray) -> dict[str, np.ndarray]:
        """Return each row's value [n] of any scores that only this family has."""
        return {}

    def scores(
        self, y: np.ndarray, eta: np.ndarray, mean: np.ndarray, weight: np.ndarray
    ) -> dict[str, float]:
        """Return summaries of how well `eta`, whose predictions are `mean`, fits `y`. The main score comes first."""
        loss = np.average(self.loss(self.target(y), eta), weights=weight)
        squared = np.average((y - mean[:, 0]) ** 2, weights=weight)
        spread = np.average((y - np.average(y, weights=weight)) ** 2, weights=weight)
        return {
            self.metric: float(loss**0.5 if self.metric.endswith("rmse") else loss),
            "rmse": float(squared**0.5),
            "mae": float(np.average(np.abs(y - mean[:, 0]), weights=weight)),
            **({"r2": float(1 - squared / spread)} if spread > 0 else {}),
        }
