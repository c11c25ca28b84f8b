"""Learn where a model's residuals are large, and calibrate its prediction intervals on rows that a fit did not see."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.conformal import Calibration, summed
from naim_ray.additive.drift import Drift
from naim_ray.additive.families import Gamma
from naim_ray.additive.inputs import blank
from naim_ray.additive.lookup import LookupTable
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.cross_fit import OutOfFold
from naim_ray.fitting.gam.pruning import prune
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.process_group import ALONE
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.fitting.terms.columns import Main

_MOST_ROWS = 10_000
_RARELY_BLANK = 0.005
_LEAST_SIZE = 0.01  # added to each residual's relative size, so that no row is expected to have no noise
_LARGEST = 0.995  # sizes are clipped at this quantile, so that an outlier does not inflate the noise near it


def _main_effects(columns: list[Column], rows: Rows, config: AdditiveConfig) -> list[LookupTable]:
    """Return the tables of a small model with no pairs, pruned as any model's are."""
    state = FitState(data := FitData(columns, rows, None, config, 0, ALONE, refit=True))
    for spec in Main.proposed(data):
        state.add(spec)
    with threadpool_limits(1, "blas"):
        solve(state, data.train, 5)
        prune(state, state.terms)
        solve(state, data.final, 2)
    return [
        LookupTable(data.name(term.grid), (term.grid.axis,), term.table(term.coef)) for term in state.mains
    ]


def _drift(model: AdditiveModel, data: FitData) -> Drift | None:
    """Return the drift along the most important column by which the rows were split in time, if there is one."""
    tables = [table for table in model.column_tables if table.axes[0].source in data.time_sources]
    return (
        Drift.of(max(tables, key=lambda table: model.summary["importance"][table.name])) if tables else None
    )


def _if_blank(model: AdditiveModel, data: FitData) -> dict[str, float]:
    """Return the variance of each block's effect, unless the block is missing often enough to be calibrated for."""
    variances = {}
    for name in (name for name in model.blocks if blank(data.rows.codes[name]).mean() < _RARELY_BLANK):
        edges, counts = (np.array(model.summary["density"][name][key]) for key in ("edges", "counts"))
        variances[name] = float(np.cov((edges[1:] + edges[:-1]) / 2, fweights=counts, ddof=0))
    return variances


def _as_if_later(model: AdditiveModel, data: FitData, out_of_fold: OutOfFold, time: np.ndarray) -> np.ndarray:
    """Return linear predictors that give the out-of-fold rows the residuals expected in the following period.

    This is for a model that does not read the time. That period is taken to be as long as the validation period.
    """
    rng, final = stream(data.config.seed, Purpose.DRIFT), data.linear_predictor_of(model) - data.control
    chosen = np.sort(rng.permutation(np.flatnonzero(data.final))[:_MOST_ROWS])
    rows = replace(data.rows.outcomes(), x=time[:, None], offset=final[:, 0]).take(chosen)
    config = data.config.replace(force=(), forbid=(), monotone={}, prune=True)
    if not (curves := _main_effects([Column(name="(time)", kind="numeric")], rows, config)):
        return out_of_fold.eta
    own, drift = time[out_of_fold.rows, None], Drift.of(curves[0])
    later = drift.last + np.ptp(time[data.validation_rows]) * rng.random(own.shape)
    change, variance = drift.at(later)
    change += summed(curves, later) - summed(curves, own) + np.sqrt(variance) * rng.normal(size=len(own))
    return np.asarray(out_of_fold.eta + np.mean(final[out_of_fold.rows] - out_of_fold.eta) - change[:, None])


def calibrate(
    model: AdditiveModel, data: FitData, out_of_fold: OutOfFold, variance_tables: list[LookupTable]
) -> Calibration:
    """Model the noise from the training rows' residuals, and calibrate the intervals on the out-of-fold rows."""
    chosen = stream(data.config.seed, Purpose.NOISE).permutation(np.flatnonzero(data.train))[:_MOST_ROWS]
    without_codes, chosen = replace(data.rows, codes={}), np.sort(chosen)
    known, eta = without_codes.take(chosen), data.linear_predictor_of(model, chosen) - data.control[chosen]
    sizes = np.abs(data.family.residuals(known.y, eta))
    sizes = np.minimum(sizes, np.quantile(sizes, _LARGEST))
    noise = []
    if sizes.any():
        rows = Rows(np.c_[known.x, eta], sizes / sizes.mean() + _LEAST_SIZE, group=known.group)
        columns = [*data.columns, Column(name="(link)", kind="numeric")]
        noise = _main_effects(columns, rows, AdditiveConfig(family=Gamma.name, seed=data.config.seed))
    eta, y, weight = out_of_fold.eta, data.y[out_of_fold.rows], data.final[out_of_fold.rows]
    if data.config.monotone:  # the folds were unconstrained, and a wrong constraint enlarges the errors
        constrained = data.linear_predictor_of(model, out_of_fold.rows) - data.control[out_of_fold.rows]
        eta = max(eta, constrained, key=lambda each: weight @ data.family.loss(y, each))
    if not (drift := _drift(model, data)) and data.rows.time is not None:
        eta = _as_if_later(model, data, replace(out_of_fold, eta=eta), data.rows.time)
    empty = Calibration(
        noise,
        np.zeros(0),
        np.zeros(0),
        0,
        doubt=variance_tables,
        if_blank=_if_blank(model, data),
        drift=drift,
    )
    return empty.on_rows(data.family, without_codes.take(out_of_fold.rows), eta, out_of_fold.eta_variance)
