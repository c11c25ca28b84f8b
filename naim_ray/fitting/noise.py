"""Learn where a model's residuals are large, and calibrate its prediction intervals on the validation rows."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.conformal import Calibration, residuals
from naim_ray.additive.lookup import LookupTable
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.pruning import prune
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.gam.terms import Main, Spec
from naim_ray.fitting.process_group import ALONE
from naim_ray.fitting.streams import Purpose, stream

_MOST_ROWS = 10_000
_LEAST_SIZE = 0.01  # of the mean size, added to each, so that no row is expected to have no noise
_LARGEST = 0.995  # sizes are clipped at this quantile, so that an outlier does not pass for noise around it


def _noise_tables(columns: list[Column], rows: Rows, seed: int) -> list[LookupTable]:
    """The main effects of a gamma regression, pruned as any model's are."""
    config = AdditiveConfig(family="gamma", seed=seed)
    state = FitState(data := FitData(columns, rows, None, config, 0, ALONE, refit=True))
    for source in data.usable:
        state.add(Spec((source,)))
    with threadpool_limits(1, "blas"):
        solve(state, data.train, 5)
        prune(state, state.terms)
        solve(state, data.final, 2)
    return [
        LookupTable(data.name(term.grid), (term.grid.axis,), term.table(term.coef))
        for term in state.terms
        if isinstance(term, Main)
    ]


def calibrate(model: AdditiveModel, data: FitData, held_link: np.ndarray) -> Calibration:
    """The noise is learned from the training rows, so the validation rows are new to it too."""
    chosen = stream(data.config.seed, Purpose.NOISE).permutation(np.flatnonzero(data.train))[:_MOST_ROWS]
    without_codes, chosen = replace(data.rows, codes={}), np.sort(chosen)
    known, link = without_codes.take(chosen), data.link_of(model, chosen)
    sizes = np.abs(residuals(data.family, known.y, link))
    sizes = np.minimum(sizes, np.quantile(sizes, _LARGEST))
    noise = []
    if sizes.any():
        rows = Rows(np.c_[known.x, link], sizes / sizes.mean() + _LEAST_SIZE, group=known.group)
        columns = [*data.columns, Column(name="(link)", kind="numeric")]
        noise = _noise_tables(columns, rows, data.config.seed)
    held = without_codes.take(data.held)
    if data.config.monotone:  # `held_link` is from before the constraint, which costs much where it is wrong
        constrained = data.link_of(model, data.held)
        held_link = max(held_link, constrained, key=lambda each: data.held_loss(each).sum())
    return Calibration(noise, np.zeros(0), np.zeros(0), 0).on_rows(data.family, held, held_link)
