"""Turn fitted terms into the model that is served: constrain, purify, name and summarise them."""

from dataclasses import dataclass, field

import numpy as np

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.lookup import Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.names import pair_name
from naim_ray.additive.text_pairs import TextPair
from naim_ray.fitting.baseline import AgainstConstant, against_constant
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.gam import bands
from naim_ray.fitting.gam.code_networks import with_linear_part
from naim_ray.fitting.gam.cross_fit import Unseen
from naim_ray.fitting.gam.significance import missable_sizes
from naim_ray.fitting.gam.solver import solve
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.gam.terms import Main, Pair, Spec
from naim_ray.fitting.gam.words import Words, WordsByLevel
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
    text_pairs: tuple[TextPair, ...] = ()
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
    mains = {term.grid.source: term.table(term.coef) for term in state.terms if isinstance(term, Main)}
    pairs = {term.spec.sources: term.coarse_table() for term in state.terms if isinstance(term, Pair)}
    return Parts(state.grids, state.intercept, mains, pairs)


def _block_term(state: FitState, name: str) -> BlockTerm:
    data, linear = state.data, state.linear(name)
    kind = data.blocks[name].kind
    assert kind != "column"
    if isinstance(linear, Words):
        layer = np.vstack([linear.coef[: data.rows.codes[name].shape[1]], -linear.mean @ linear.coef])
        return BlockTerm([np.ascontiguousarray(layer.T)], np.zeros((0, len(layer))), kind)
    components, shared = data.components[name], state.shared_weights(name)
    layer = components.whiten @ linear.coef + np.vstack([shared, -components.mean @ shared])
    scores = zip(state.grids[len(data.grids) :], state.directions, strict=True)
    directions = np.reshape(
        [direction for grid, direction in scores if grid.block == name], (-1, linear.size)
    )
    layers = with_linear_part(state.networks[name], layer.T) if name in state.networks else [layer.T]
    return BlockTerm(list(map(np.ascontiguousarray, layers)), directions @ components.whiten.T, kind)


def _term_name(state: FitState, spec: Spec) -> str:
    data = state.data
    names = [*spec.blocks, *(data.name(state.grids[source]) for source in spec.sources)]
    return pair_name(names, data.inputs) if len(names) > 1 else names[0]


def _text_pair(state: FitState, term: WordsByLevel) -> TextPair:
    source = term.spec.within
    assert source is not None
    means, own = np.zeros((len(state.data.columns[source].levels) + 1, term.coef.shape[1])), term.level_means
    means[: own.shape[0]] = own @ term.coef
    block, data = term.spec.blocks[0], state.data
    name = pair_name([block, data.names[source]], data.inputs)
    return TextPair(name, block, source, term.keys, term.coef[term.width :], means)


def _statistics(state: FitState) -> dict[str, dict[str, float]]:
    """A block's are the sums over its linear part and its curves, and a text's include its pair.

    Photos split the part that they share evenly.
    """
    found: dict[str, dict[str, float]] = {}
    for term in state.terms:
        names = term.spec.blocks if len(term.spec.blocks) > 1 else [_term_name(state, term.spec)]
        for name in names:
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
        state.remove([term for term in state.terms if increasing.keys() & set(term.spec.sources)])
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
        parts = Parts(state.grids, state.intercept, parts.mains | free.mains, parts.pairs | free.pairs)
    parts.margins, parts.statistics, parts.missable = margins, statistics, missable
    parts.text_pairs = tuple(_text_pair(state, t) for t in state.terms if isinstance(t, WordsByLevel))
    parts.blocks = {name: _block_term(state, name) for name in data.blocks}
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

    tables = [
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
    model = AdditiveModel(data.columns, config, parts.intercept + shift, tables, parts.blocks)
    model.text_pairs = parts.text_pairs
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
