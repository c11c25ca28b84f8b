"""The effect of a place: one surface over latitude and longitude, in real distances.

The basis has round bumps of several sizes, each half as wide as the one before, and small bumps go only where many rows
lie. A bump's prior variance is a power of its radius. The powers 1 and 3 resemble Matérn kernels of smoothness 1/2 and
3/2, and the evidence mixes them with a rougher one. The surface is stored as a table over a fine grid, and it is
fitted through that same table.
"""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.spatial import KDTree

from naim_ray.additive.inputs import Term
from naim_ray.additive.lookup import MISSING, Axis, LookupTable, look_up
from naim_ray.additive.model import AdditiveModel
from naim_ray.data.tables.location import LOCATION
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.terms.base import BasisTerm, ByMainEffect, ChartForm, Spec
from naim_ray.fitting.terms.location_map import MapFrame
from naim_ray.stats.places import in_space

if TYPE_CHECKING:
    from naim_ray.fitting.assembly import Parts
    from naim_ray.fitting.gam.state import FitState

_MOST_KNOTS, _MOST_BUMPS, _ROWS_A_BUMP, _MOST_SIZES = 256, 1600, 5, 18
_POWERS = np.array([0.3, 1, 3])
_REACH = 2.0
"""A bump's radius, in units of the distance between neighbouring bumps."""
_MOST_JOINT = 100
_MOST_PLACES = 100_000  # enough to say where the rows lie


def _knots(degrees: np.ndarray) -> np.ndarray:
    """Return knots of which half follow the rows, and half are evenly spaced."""
    count = int(np.clip(2 * len(degrees) ** 0.5, 8, _MOST_KNOTS))
    dense = np.quantile(degrees, np.linspace(0, 1, count // 2))
    return np.unique(np.r_[dense, np.linspace(dense[1], dense[-2], count // 2)].round(6))


def _bumps(points: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Return the centres [m, 3] and the radius of each size. A bump stands for a cube of space that holds many rows."""
    corner, side = points.min(axis=0), float(np.ptp(points, axis=0).max()) or 1.0
    sizes = []
    for halvings in range(1, _MOST_SIZES + 1):
        width = 1.0001 * side / 2**halvings
        cube = np.unique(
            (points - corner) // width @ float(2**halvings) ** np.arange(3), return_inverse=True
        )[1]
        counts = np.bincount(cube)
        centres = np.column_stack([np.bincount(cube, each) / counts for each in points.T])
        sizes.append((centres, counts, _REACH * width))
        # A cube whose rows all share one place needs no smaller bumps.
        spread = np.bincount(cube, np.square(points - centres[cube]).sum(axis=1)) / counts
        if not len(points := points[(spread > 1e-8)[cube] & (counts > 1)[cube]]):
            break
    ranked = np.sort(np.concatenate([counts for _, counts, _ in sizes]))[::-1]
    most = int(np.clip(sizes[0][1].sum() // _ROWS_A_BUMP, len(sizes[0][1]), _MOST_BUMPS))
    least = ranked[most] if most < len(ranked) else 0
    kept = [(centres[counts > least], radius) for centres, counts, radius in sizes]
    return [each for each in kept if len(each[0])] or [(sizes[0][0], sizes[0][2])]


def _wendland(points: np.ndarray, bumps: list[tuple[np.ndarray, float]]) -> sparse.csr_array:
    """Return the bumps' heights [points, m]. They are twice differentiable, and 0 beyond their radius."""
    tree, parts = KDTree(points), []
    for centres, radius in bumps:
        near = tree.sparse_distance_matrix(KDTree(centres), radius, output_type="ndarray")
        heights = (1 - near["v"] / radius) ** 4 * (4 * near["v"] / radius + 1)
        parts.append(sparse.csr_array((heights, (near["i"], near["j"])), (len(points), len(centres))))
    return sparse.hstack(parts, format="csr")


class Location(BasisTerm):
    kind = LOCATION
    charts: ClassVar[dict[str, ChartForm]] = {LOCATION: "map"}

    def __init__(self, spec: Spec, data: FitData) -> None:
        places = data.rows.x[:, spec.sources].astype(np.float64)
        is_known = ~np.isnan(places).any(axis=1)
        known = places[is_known & (data.final > 0)]
        self._sample = known[:: 1 + len(known) // _MOST_PLACES] if len(known) else np.zeros((1, 2))
        self._axes = tuple(
            Axis(source, _knots(own)) for source, own in zip(spec.sources, self._sample.T, strict=True)
        )
        self._bumps = _bumps(in_space(*self._sample.T))
        self._rows, nodes = self._interpolation(np.nan_to_num(places), np.asarray(is_known))
        self._own = self._rows[data.shard.rows]
        # The last node stands for a missing place, which has a coefficient of its own.
        self._heights = sparse.block_diag([self._heights_at(nodes), [[1.0]]], format="csr")
        self._means = self._heights.T @ (self._rows.T @ data.final) / data.final.sum()
        self._missing = int(np.count_nonzero(data.final[~is_known]))
        radii = np.concatenate([np.full(len(centres), radius) for centres, radius in self._bumps])
        super().__init__(spec, block_diag((radii / radii.max()) ** _POWERS[:, None], [[1.0]]), data)

    def _interpolation(self, places: np.ndarray, is_known: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Return each row's weights [n, nodes + 1] on the four grid points around it, and those points' numbers."""
        corners, weights = np.zeros((len(places), 1), np.intp), np.ones((len(places), 1))
        for axis, degrees in zip(self._axes, places.T, strict=True):
            cell, fraction = axis.locate(degrees)
            assert fraction is not None
            ends, shares = np.c_[cell, cell + (fraction > 0)], np.c_[1 - fraction, fraction]
            corners = (corners[:, :, None] * len(axis.points) + ends[:, None]).reshape(len(places), -1)
            weights = (weights[:, :, None] * shares[:, None]).reshape(len(places), -1)
        nodes = np.unique(corners[is_known]) if is_known.any() else np.zeros(1, np.intp)
        index = np.where(is_known[:, None], np.searchsorted(nodes, corners), len(nodes))
        starts = 4 * np.arange(len(places) + 1)
        return sparse.csr_array(
            (weights.ravel(), index.ravel(), starts), (len(places), len(nodes) + 1)
        ), nodes

    def _heights_at(self, nodes: np.ndarray) -> sparse.csr_array:
        north, east = (axis.points for axis in self._axes)
        return _wendland(in_space(north[nodes // len(east)], east[nodes % len(east)]), self._bumps)

    @classmethod
    def proposed(cls, data: FitData) -> list[Spec]:
        sources = {column.coordinate: source for source, column in enumerate(data.columns)}
        return [Spec(cls.kind, (sources["latitude"], sources["longitude"]))] if "latitude" in sources else []

    @classmethod
    def build(cls, spec: Spec, state: "FitState") -> "Location":
        return cls(spec, state.data)

    def table(self, coef: np.ndarray) -> np.ndarray:
        return np.asarray(self._heights @ coef - self._means @ coef)

    def at(self, table: np.ndarray, rows: slice | np.ndarray) -> np.ndarray:
        return np.asarray(self._rows[rows] @ table)

    def project_own(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(
            self._heights.T @ (self._own.T @ values) - np.outer(self._means, values.sum(axis=0))
        )

    def gram(self, weight: np.ndarray) -> np.ndarray:
        own = weight[self.shard.rows]
        between_nodes = self._own.T @ (self._own * own[:, None])
        gram = (self._heights.T @ (between_nodes @ self._heights)).toarray()
        cross = np.outer(self._heights.T @ (self._own.T @ own) - own.sum() / 2 * self._means, self._means)
        return self.shard.sum(gram - cross - cross.T)

    def joint_priority(self, strengths: np.ndarray, shapes: ByMainEffect, information: float) -> np.ndarray:
        return strengths * (np.arange(self.size) >= self.size - _MOST_JOINT)

    def names(self, state: "FitState") -> list[str]:
        return [LOCATION]

    def store(self, parts: "Parts", state: "FitState") -> None:
        north, east = (len(axis.points) for axis in self._axes)
        values = np.zeros((north + 2, east + 2, self.coef.shape[1]))
        if self._missing:
            values += self.table(self.coef)[-1]
        surface = self._heights_at(np.arange(north * east)) @ self.coef[:-1] - self._means @ self.coef
        values[:MISSING, :MISSING] = surface.reshape(north, east, -1)
        parts.tables.append(LookupTable(LOCATION, self._axes, values))
        parts.density[LOCATION] = vars(MapFrame.around(self._sample)) | {"missing": self._missing}

    @classmethod
    def recognises(cls, model: AdditiveModel, term: Term) -> bool:
        return term.name == LOCATION and len(term.inputs) == 2

    @classmethod
    def describe(cls, model: AdditiveModel, term: Term) -> dict[str, Any]:
        (table,), density = model.tables_of(term.name), model.summary["density"][term.name]
        sides = MapFrame(density["bounds"], density["near"]).pixels()
        pixels = (each.ravel() for each in np.meshgrid(*sides, indexing="ij"))
        effect = look_up(
            table.values, *(axis.locate(own) for axis, own in zip(table.axes, pixels, strict=True))
        )
        missing = {"effect": table.values[MISSING, MISSING].tolist(), "low": None, "high": None}
        return {
            "kind": LOCATION,
            "axes": [
                {"name": each.name, "kind": "numeric", "x": side.tolist()}
                for each, side in zip(term.inputs, sides, strict=True)
            ],
            "effect": effect.T.reshape(-1, *map(len, sides)).tolist(),
            "near": density["near"],
            "missing": missing | {"count": density["missing"]} if density["missing"] else None,
        }
