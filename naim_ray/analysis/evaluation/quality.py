"""Measuring a model on held-out rows, over all of them and in each subgroup."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import numpy as np

from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.outcomes import Measured, Outcomes, measured
from naim_ray.analysis.evaluation.ranking import Answers, AtThreshold, Ranking, Roc, answers
from naim_ray.analysis.evaluation.subgroups import Subgroups

LEVEL = 0.8
"""The level of the prediction intervals whose coverage is measured."""
_MOST_BINS, _FEWEST_BINS, _ROWS_IN_A_BIN = 10, 2, 40


class Bin(TypedDict):
    rows: int
    predicted: float
    observed: Measured
    """The mean outcome or, for a quantile model, the share of outcomes at or below the prediction."""


class OfClass(Answers):
    name: str
    auc: Measured
    roc: Roc | None
    calibration: list[Bin]


class Performance(TypedDict):
    rows: int
    groups: int
    scores: dict[str, Measured]
    constant: dict[str, float | None]
    """The scores of the best constant for these rows, with any offset added."""
    overall: NotRequired[Bin]
    calibration: NotRequired[list[Bin]]
    coverage: NotRequired[Measured]
    """The share of outcomes inside their 80 % prediction intervals."""
    confusion: NotRequired[list[list[int]]]
    """The counts of rows, by their true class and then by their predicted class."""
    classes: NotRequired[list[OfClass]]
    """The scores of each class against the others. A binary model lists only its second class."""


class OfSubgroup(Performance):
    column: str
    value: str


class Quality(Performance):
    subgroups: list[OfSubgroup]
    thresholds: NotRequired[list[AtThreshold]]


@dataclass(frozen=True)
class _Measurer:
    model: AdditiveModel
    classes: tuple[str, ...]
    threshold: float

    def _predicted_class(self, probability: np.ndarray) -> np.ndarray:
        is_binary = probability.shape[1] == 1
        return (probability[:, 0] >= self.threshold).astype(int) if is_binary else probability.argmax(axis=1)

    def _scores(self, rows: Outcomes) -> dict[str, Measured]:
        model, family, response = self.model, self.model.family, self.model.response(rows.eta)
        loss = rows.mean(model.loss(rows.y, rows.eta))
        if family.is_classifier:
            more = {name: rows.mean(each) for name, each in family.more_scores(rows.y, response).items()}
            return {
                family.metric: loss,
                "accuracy": rows.share(self._predicted_class(response) == rows.y),
                **more,
            }
        error = rows.y - response[:, 0]
        found = {family.metric: _root(loss) if "rmse" in family.metric else loss}
        return found | {"rmse": _root(rows.mean(error**2)), "mae": rows.mean(np.abs(error))}

    def _bin(self, rows: Outcomes, predicted: np.ndarray, observed: np.ndarray) -> Bin:
        return {
            "rows": len(rows),
            "predicted": float(np.average(predicted, weights=rows.weight)),
            "observed": rows.share(observed) if observed.dtype == bool else rows.mean(observed),
        }

    def _calibration(self, rows: Outcomes, predicted: np.ndarray, observed: np.ndarray) -> list[Bin]:
        """Bin the rows by their prediction, in bins of equal size that keep equal predictions together."""
        count = int(np.clip(len(rows) // _ROWS_IN_A_BIN, _FEWEST_BINS, _MOST_BINS))
        index = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
        bins = (index == each for each in np.unique(index))
        return [self._bin(rows.take(each), predicted[each], observed[each]) for each in bins]

    def _of_numbers(self, rows: Outcomes, found: Performance) -> None:
        config, predicted, observed = self.model.config, self.model.response(rows.eta)[:, 0], rows.y
        if quantile := self.model.family.quantile:
            observed = observed <= predicted
        elif config.log_target:
            predicted, observed = rows.eta[:, 0], np.log(observed)
        bins = [self._bin(rows, predicted, observed), *self._calibration(rows, predicted, observed)]
        if config.log_target and not quantile:
            bins = list(map(_geometric, bins))
        found["overall"], found["calibration"] = bins[0], bins[1:]
        if rows.covered is not None:
            found["coverage"] = rows.share(rows.covered)

    def _of_classes(self, rows: Outcomes, found: Performance) -> None:
        probability, count = self.model.response(rows.eta), len(self.classes)
        predicted, y = self._predicted_class(probability), rows.y.astype(int)
        found["confusion"] = (
            np.bincount(y * count + predicted, minlength=count**2).reshape(count, -1).tolist()
        )
        found["classes"] = []
        for index, own in enumerate(probability.T, count - probability.shape[1]):
            is_class = y == index
            ranking = Ranking(rows, is_class, own) if 0 < is_class.sum() < len(rows) else None
            found["classes"].append(
                {
                    "name": self.classes[index],
                    **answers(rows, is_class, predicted == index),
                    "auc": ranking.auc() if ranking else measured(None),
                    "roc": ranking.roc() if ranking else None,
                    "calibration": self._calibration(rows, own, is_class),
                }
            )
        if probability.shape[1] == 1:
            found["scores"]["auc"] = found["classes"][0]["auc"]
            found["overall"] = self._bin(rows, probability[:, 0], y == 1)

    def __call__(self, rows: Outcomes) -> Performance:
        given = self.model.family.target(rows.y), rows.weight, rows.offset
        family = self.model.family.without_terms(*given)
        plain = replace(self, model=replace(self.model, family_parameters=family.parameters))
        constant = plain._scores(replace(rows, eta=family.best_constant(*given) + rows.offset[:, None]))
        found: Performance = {
            "rows": len(rows),
            "groups": rows.groups,
            "scores": self._scores(rows),
            "constant": {name: each["value"] for name, each in constant.items()},
        }
        (self._of_classes if self.model.family.is_classifier else self._of_numbers)(rows, found)
        return found


def _mapped(figure: Measured, change: np.ufunc) -> Measured:
    return measured(*change(np.array([figure["value"], figure["low"], figure["high"]], float)))


def _root(figure: Measured) -> Measured:
    return _mapped(figure, np.sqrt)


def _geometric(of_logs: Bin) -> Bin:
    return of_logs | {
        "predicted": float(np.exp(of_logs["predicted"])),
        "observed": _mapped(of_logs["observed"], np.exp),
    }


def _covered(model: AdditiveModel, rows: Rows, eta: np.ndarray) -> np.ndarray | None:
    if model.calibration is None or model.calibration.highest_level < LEVEL:
        return None
    low, high = model.interval(rows.x, eta, LEVEL, rows.codes).T
    return np.asarray((low <= rows.y) & (rows.y <= high))


def measure(
    model: AdditiveModel,
    classes: tuple[str, ...],
    rows: Rows,
    eta: np.ndarray,
    subgroups: Mapping[str, Subgroups],
    threshold: float = 0.5,
    intervals: bool = True,
) -> Quality:
    """Measure the linear predictor `eta` [n, k] against the rows' outcomes. Rows of weight 0 do not count.

    Turn `intervals` off for rows on which the prediction intervals were calibrated.
    """
    every = Outcomes.of(rows, eta, _covered(model, rows, eta) if intervals else None)
    counted = every.take(used := every.weight > 0)
    family, y = model.family, model.family.target(counted.y)
    measurer = _Measurer(model, classes, threshold)
    found: Quality = {
        **measurer(counted),
        "subgroups": [
            {"column": column, "value": value, **measurer(every.take(own))}
            for column, (members, values) in subgroups.items()
            for index, value in enumerate(values)
            if (own := used & (members == index)).any()
        ],
    }
    if family.outcome == "two classes" and 0 < y.sum() < len(y):
        found["thresholds"] = Ranking(counted, y == 1, model.response(counted.eta)[:, 0]).choices(threshold)
    return found
