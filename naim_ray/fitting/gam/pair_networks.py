"""Give the most detailed numeric pairs a network each, which can be sharp in one place and smooth elsewhere.

The network only proposes a shape. The solver then sets its scale, which feature dropout has shrunk, and refines it.
"""

import numpy as np

from naim_ray.additive.lookup import MISSING
from naim_ray.fitting.gam.state import FitState
from naim_ray.fitting.networks.pairs import train_surfaces
from naim_ray.fitting.terms.pairs import Pair

_DETAILED = 40.0  # the degrees of freedom from which a pair has detail for a network to learn
_MOST_PAIRS = 3
_FLOOR = 0.03  # the share of its earlier prior that a pair keeps for refining its network


def _is_detailed(state: FitState, pair: Pair) -> bool:
    """Return whether a pair merits a network. On few groups, one would learn their noise and hide it from the bands."""
    is_surface = all(not grid.is_discrete and grid.size + MISSING > 2 for grid in pair.grids)
    rests_on_few_groups = state.data.has_few_groups and pair.between_share > 0.5
    return is_surface and pair.edf > _DETAILED and not rests_on_few_groups


def add_pair_networks(state: FitState) -> None:
    detailed = (term for term in state.pairs if _is_detailed(state, term))
    if not (pairs := sorted(detailed, key=lambda term: -term.edf)[:_MOST_PAIRS]):
        return
    surfaces = train_surfaces(state.data, pairs, state.derivatives(state.data.train))
    for pair, shapes in zip(pairs, surfaces, strict=True):
        mass = np.outer(*(grid.coarse_mass for grid in pair.grids))[..., None]
        shapes = (shapes - (mass * shapes).sum(axis=(0, 1))) * (mass > 0)
        shapes /= np.sqrt((mass * shapes**2).sum(axis=(0, 1))) + 1e-12
        state.extend(pair, network=shapes).variance_floor = _FLOOR * pair.variances / state.dispersion
