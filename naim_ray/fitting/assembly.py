"""Turn fitted terms into the model that is served: constrain, purify, name and summarise them."""

from dataclasses import dataclass, field, replace

import numpy as np

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.lookup import Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.additive.text_pairs import TextPair
from naim_ray.fitting.baseline import AgainstConstant, against_constant
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam import bands
from naim_ray.fitting.gam.cross_fit import Unseen
from naim_ray.fitting.gam.significance import missable_sizes
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.monotone import constrain
from naim_ray.fitting.purify import purify
from naim_ray.fitting.summary import summarise


@dataclass
class Parts:
    """A model's terms by their sources: main effects on the fine axes, and pairs on the coarse ones."""

    grids: list[Grid]
    intercept: np.ndarray
    mains: dict[int, np.ndarray]
    pairs: dict[tuple[int, ...], np.ndarray] = field(default_factory=dict)
    margins: dict[int, np.ndarray] = field(default_factory=dict)
    blocks: dict[str, BlockTerm] = field(default_factory=dict)
    text_pairs: list[TextPair] = field(default_factory=list)
    tables: list[LookupTable] = field(default_factory=list)
    """Finished tables, which are neither constrained nor purified."""
    statistics: dict[str, dict[str, float]] = field(default_factory=dict)
    """By term: its effective degrees of freedom, and twice its log Bayes factor."""
    missable: dict[str, float] = field(default_factory=dict)
    """By pruned column: the standard deviation of an effect that could have been missed."""
    held_link: np.ndarray | None = None
    """That of the validation rows, from before the last fit saw them."""
    unseen: Unseen | None = None
    doubt: list[LookupTable] = field(default_factory=list)
    """These two are what prediction intervals need."""
    converged: bool = True


def monotone_sources(data: FitData) -> dict[int, bool]:
    """Whether each monotone column is increasing."""
    return {data.names.index(name): way == "increasing" for name, way in data.config.monotone.items()}


def _read(state: FitState) -> Parts:
    parts = Parts(state.grids, state.intercept, {})
    for term in state.terms:
        term.store(parts, state)
    return parts


def _statistics(state: FitState) -> dict[str, dict[str, float]]:
    """A block's are the sums over its linear part and its curves, and a text's include its pair.

    Photos split the part that they share evenly.
    """
    found: dict[str, dict[str, float]] = {}
    for term in state.terms:
        for name in (names := term.names(state)):
            own = found.setdefault(name, {"edf": 0.0, "evidence": 0.0})
            own["edf"] += term.edf / len(names)
            own["evidence"] += term.evidence / len(names)
    return found


def parts_of(state: FitState) -> Parts:
    """The state's tables. Once the monotone terms are constrained, the others are refitted around them."""
    data, increasing = state.data, monotone_sources(state.data)
    margins = bands.margins(state) if data.config.bands and not bands.why_none(data) else {}
    margins = {source: margin * state.optimism for source, margin in margins.items()}
    parts, statistics, missable = _read(state), _statistics(state), missable_sizes(state)
    if increasing:
        constrain(parts.mains, parts.pairs, state.grids, increasing)
        state.remove([term for term in state.terms if increasing.keys() & set(term.main_sources)])
        for source in increasing.keys() & parts.mains.keys():
            grid = state.grids[source]
            state.offset = state.offset + look_up(
                parts.mains[source], (grid.cell.astype(np.intp), grid.beyond)
            )
        for key, table in parts.pairs.items():
            if increasing.keys() & set(key):
                table *= (np.outer(*(state.grids[s].coarse_mass for s in key)) > 0)[..., None]
                state.offset = state.offset + look_up(table, *(state.grids[s].coarse_place() for s in key))
        solve(state, data.final, 4, steps=20)
        free = _read(state)
        parts = replace(free, mains=parts.mains | free.mains, pairs=parts.pairs | free.pairs)
    parts.margins, parts.statistics, parts.missable = margins, statistics, missable
    parts.blocks = {name: parts.blocks[name] for name in data.blocks}
    return parts


def _validation(data: FitData, held_link: np.ndarray | None) -> AgainstConstant | None:
    if held_link is None or not len(data.held):
        return None
    rows = data.rows.outcomes()
    return against_constant(data.family, rows.take(data.train > 0), rows.take(data.held), held_link)


def assemble(data: FitData, parts: Parts) -> AdditiveModel:
    grids, config = parts.grids, data.config
    shift = purify(parts.mains, parts.pairs, grids, data.final, set(monotone_sources(data)))

    def stored(axis: Axis) -> Axis:
        """A fit numbers all its grids together, and a model each block's scores apart."""
        block = grids[axis.source].block
        return (
            Axis(sum(grid.block == block for grid in grids[: axis.source]), axis.points, block)
            if block
            else axis
        )

    parts.tables += [
        LookupTable(
            data.name(grids[source]), (stored(grids[source].axis),), values, parts.margins.get(source)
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
        residual = data.y - data.link_of(model)[:, 0]
        model.mean_factor = float(np.average(np.exp(residual), weights=data.final))
    model.summary = summarise(model, data) | {
        "statistics": parts.statistics,
        "missable": parts.missable,
        "converged": parts.converged,
        "no_bands": bands.why_none(data),
        "validation": _validation(data, parts.held_link),
    }
    return model
