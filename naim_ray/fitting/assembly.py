"""Turn fitted terms into the model that is served: constrain, purify, name and summarise them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.lookup import Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.additive.text_pairs import TextPair
from naim_ray.fitting.baseline import AgainstConstant, against_constant
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam.bands import Band, bands_of, reason_for_no_bands
from naim_ray.fitting.gam.cross_fit import OutOfFold
from naim_ray.fitting.gam.significance import missable_sizes
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.monotone import constrain
from naim_ray.fitting.purify import purify
from naim_ray.fitting.summary import summarise


@dataclass
class Parts:
    """A model's terms by their sources, which are indices of `grids`. Main effects use fine axes, pairs coarse."""

    grids: list[Grid]
    intercept: np.ndarray
    mains: dict[int, np.ndarray]
    pairs: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict)
    bands: dict[int, Band] = field(default_factory=dict)
    blocks: dict[str, BlockTerm] = field(default_factory=dict)
    text_pairs: list[TextPair] = field(default_factory=list)
    tables: list[LookupTable] = field(default_factory=list)
    """Finished tables, which are neither constrained nor purified."""
    density: dict[str, Any] = field(default_factory=dict)
    """Where the training rows lie, for each of those tables that needs it."""
    statistics: dict[str, dict[str, float]] = field(default_factory=dict)
    """Each term's effective degrees of freedom, and twice its log Bayes factor."""
    missable: dict[str, float] = field(default_factory=dict)
    """For each pruned column, the standard deviation of an effect that could have been missed."""
    validation_eta: np.ndarray | None = None
    """The validation rows' linear predictor, from before the last fit saw them."""
    out_of_fold: OutOfFold | None = None
    variance_tables: list[LookupTable] = field(default_factory=list)
    """The variance of the linear predictor at rare levels. Prediction intervals need it and `out_of_fold`."""
    converged: bool = True


def monotone_sources(data: FitData) -> dict[int, bool]:
    """Return whether each monotone column is increasing, by its source."""
    return {
        data.names.index(name): direction == "increasing" for name, direction in data.config.monotone.items()
    }


def _stored_terms(state: FitState) -> Parts:
    parts = Parts(state.grids, state.intercept, {})
    for term in state.terms:
        term.store(parts, state)
    return parts


def _statistics(state: FitState) -> dict[str, dict[str, float]]:
    """Return each named term's degrees of freedom and evidence, summed over the basis terms that make it up.

    A block's sums include its curves, and a text's include its pair. A part that photos share is split evenly.
    """
    found: dict[str, dict[str, float]] = {}
    for term in state.terms:
        for name in (names := term.names(state)):
            own = found.setdefault(name, {"edf": 0.0, "evidence": 0.0})
            own["edf"] += term.edf / len(names)
            own["evidence"] += term.evidence / len(names)
    return found


def parts_of(state: FitState) -> Parts:
    """Return the state's terms as tables. Constrain any monotone terms, and refit the others around them."""
    data, increasing = state.data, monotone_sources(state.data)
    bands = bands_of(state) if data.config.bands and not reason_for_no_bands(data) else {}
    parts, statistics, missable = _stored_terms(state), _statistics(state), missable_sizes(state)
    if increasing:
        constrain(parts.mains, parts.pairs, state.grids, increasing)
        state.remove([term for term in state.terms if increasing.keys() & set(term.main_sources)])
        for source in increasing.keys() & parts.mains.keys():
            grid = state.grids[source]
            state.offset = state.offset + look_up(
                parts.mains[source], (grid.cell.astype(np.intp), grid.fraction)
            )
        for key, table in parts.pairs.items():
            if increasing.keys() & set(key):
                table *= (np.outer(*(state.grids[s].coarse_mass for s in key)) > 0)[..., None]
                state.offset = state.offset + look_up(table, *(state.grids[s].coarse_place() for s in key))
        solve(state, data.final, 3, is_last=True)
        free = _stored_terms(state)
        parts = replace(free, mains=parts.mains | free.mains, pairs=parts.pairs | free.pairs)
    parts.bands, parts.statistics, parts.missable = bands, statistics, missable
    parts.blocks = {name: parts.blocks[name] for name in data.blocks}
    return parts


def _validation(data: FitData, validation_eta: np.ndarray | None) -> AgainstConstant | None:
    if validation_eta is None or not len(data.validation_rows):
        return None
    rows = data.rows.outcomes()
    return against_constant(
        data.family, rows.take(data.train > 0), rows.take(data.validation_rows), validation_eta
    )


def assemble(data: FitData, parts: Parts) -> AdditiveModel:
    """Purify and name the `parts`, and return them as a model with its summary."""
    grids, config = parts.grids, data.config
    shift = purify(parts.mains, parts.pairs, grids, data.final, set(monotone_sources(data)))

    def stored(axis: Axis) -> Axis:
        """Renumber a score's axis. A fit numbers all grids together, but a model numbers within each block."""
        if not (block := grids[axis.source].block):
            return axis
        return Axis(sum(grid.block == block for grid in grids[: axis.source]), axis.points, block)

    parts.tables += [
        LookupTable(
            data.name(grids[source]), (stored(grids[source].axis),), values, *parts.bands.get(source, ())
        )
        for source, values in sorted(parts.mains.items())
    ] + [
        LookupTable(
            pair_name([data.name(grids[source]) for source in key], data.inputs),
            tuple(stored(grids[source].coarse) for source in key),
            np.ascontiguousarray(values),
        )
        for key, values in sorted(parts.pairs.items())
    ]
    model = AdditiveModel(data.columns, config, parts.intercept + shift, parts.tables, parts.blocks)
    model.text_pairs, model.family_parameters = tuple(parts.text_pairs), data.family.parameters
    if config.log_target and config.log_prediction == "mean":
        residual = data.y - data.linear_predictor_of(model)[:, 0]
        model.mean_factor = float(np.average(np.exp(residual), weights=data.final))
    model.summary = summarise(model, data) | {
        "statistics": parts.statistics,
        "missable": parts.missable,
        "converged": parts.converged,
        "no_bands": reason_for_no_bands(data),
        "validation": _validation(data, parts.validation_eta),
    }
    model.summary["density"] |= parts.density
    return model
