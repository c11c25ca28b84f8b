"""The `paper` preset: the networks and optimiser of the NAIM paper's Appendix A.8, trained on the rows."""

from collections.abc import Callable

import numpy as np
import torch

from naim_ray.additive.block_terms import BlockTerm
from naim_ray.additive.inputs import present
from naim_ray.additive.lookup import MISSING, look_up
from naim_ray.additive.rows import slices
from naim_ray.fitting.assembly import Parts, monotone_sources
from naim_ray.fitting.checkpoints import Checkpoints
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.grids import Grid
from naim_ray.fitting.monotone import constrain
from naim_ray.fitting.networks.engine import Engine, Inputs, as_array
from naim_ray.fitting.shard import Index
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.newton import Objective, newton

_SCALE_ROWS = 100_000


def _column_inputs(grid: Grid, cell: np.ndarray, fraction: np.ndarray | None) -> np.ndarray:
    """Return a network's inputs: one-hot for a category, or a standardised number and a flag for a missing one."""
    if grid.is_discrete:
        return np.asarray(cell[:, None] == np.arange(grid.size), dtype=float)
    value = grid.pad(grid.axis.points[:, None])
    cells = np.c_[
        value / (np.sqrt(grid.mass @ value**2) + 1e-300), np.arange(grid.size) == len(grid.axis.points)
    ]
    return look_up(cells, (cell.astype(np.intp), fraction))


class _Trainer:
    def __init__(self, data: FitData) -> None:
        self.data, self.settings = data, data.config.paper
        self.grids = [data.grids[source] for source in data.usable_columns]
        self.rows = np.flatnonzero(data.train)
        self.start = data.family.start(data.y, data.train, data.offset)
        # The networks see a target of variance 1, for which the paper's learning rate and decay were chosen.
        self.unit = float((data.y - data.offset)[self.rows].std() or 1) if data.family.is_location else 1.0
        sizes = [(grid.size if grid.is_discrete else 2, self.settings.width) for grid in self.grids]
        self.standard: dict[str, tuple[np.ndarray, float]] = {}
        """Each block's mean code and scale."""
        self.has_code = {block: present(data.rows.codes[block]) for block in data.blocks}
        for block, has_code in self.has_code.items():
            sizes.append((data.codes[block].width, self.settings.image_width))
            some = self.rows[has_code[self.rows]][:10_000]
            sample = data.shard.collect(data.codes[block].__getitem__, some).astype(np.float64)
            self.standard[block] = sample.mean(axis=0), float(sample.var(axis=0).mean() ** 0.5 or 1)
        self.engine = Engine(data, sizes, self.settings.layers)
        self.networks, self.weights = self.engine.networks, self.engine.weights
        self.of_block = dict(zip(data.blocks, self.networks[len(self.grids) :], strict=True))
        self.adam = torch.optim.Adam(
            self.weights, self.settings.learning_rate, weight_decay=self.settings.weight_decay, fused=True
        )

    def _code(self, name: str, rows: Index) -> np.ndarray:
        mean, scale = self.standard[name]
        return np.asarray(np.nan_to_num((self.data.codes[name][rows] - mean) / scale))

    def _block_effect(self, name: str) -> np.ndarray:
        return self.data.shard.collect(lambda own: as_array(self.of_block[name](self._code(name, own))))

    def _inputs(self, rows: np.ndarray) -> Inputs:
        columns: Inputs = []
        for grid in self.grids:
            fraction = None if grid.fraction is None else grid.fraction[rows]
            columns.append((_column_inputs(grid, grid.cell[rows], fraction), None))
        return columns + [(self._code(name, rows), has[rows]) for name, has in self.has_code.items()]

    def _step(self, batch: np.ndarray, rng: np.random.Generator) -> None:
        data = self.data

        def score(output: np.ndarray) -> np.ndarray:
            eta = self.start + data.offset[batch, None] + self.unit * output
            own = data.family.derivatives(data.y[batch], eta, data.train[batch]).score
            return 2 * own / self.unit if data.family.is_least_squares else own  # the mean squared error

        self.engine.find_gradients(self._inputs, batch, rng, score)
        self.adam.step()

    def epoch(self, number: int) -> None:
        rng = stream(self.data.config.seed, Purpose.EPOCH, number)
        order = rng.permutation(self.rows)
        for batch in slices(len(order), self.settings.batch):
            self._step(order[batch], rng)

    @torch.no_grad()
    def parts(self, weight: np.ndarray) -> tuple[Parts, np.ndarray]:
        """Return the centred terms, rescaled to fit the weighted rows, and the linear predictor [n, k]."""
        data = self.data
        tables = []
        for grid, network in zip(self.grids, self.networks, strict=False):
            inputs = (_column_inputs(grid, np.arange(grid.size)[b], None) for b in slices(grid.size, 512))
            tables.append(self.unit * np.vstack([as_array(network(each)) for each in inputs]))
        intercept = (
            self.start
            + self.unit * as_array(self.engine.bias)
            + sum(g.mass @ t for g, t in zip(self.grids, tables, strict=True))
        )
        tables = [grid.centre(table) for grid, table in zip(self.grids, tables, strict=True)]
        effects = [
            look_up(t, (g.cell.astype(np.intp), g.fraction)) for g, t in zip(self.grids, tables, strict=True)
        ]
        grids, means, networks = list(data.grids), {}, len(effects) + len(data.blocks)
        for name in data.blocks:
            has_code = self.has_code[name]
            own = self.unit * self._block_effect(name)
            means[name] = np.average(own, axis=0, weights=data.final * has_code)
            effects.append((own - means[name]) * has_code[:, None])
            intercept = intercept + means[name]
        scales, levels = np.ones(networks), {}
        for name in filter(data.is_sometimes_missing, data.blocks):
            grids.append(presence := data.presence(len(grids), name))
            absent = presence.indicators(np.array([presence.size + MISSING]))
            # For each output, the table of the missing level at the size of one unit.
            levels[presence.source] = [self.unit * absent * one for one in np.eye(len(intercept))]
            effects += [table[presence.cell] for table in levels[presence.source]]
            intercept = intercept - means[name] * presence.mass[MISSING]
            # The network gave 0 for a missing code in training, so its level is what centring took away.
            scales = np.r_[scales, -means[name] / self.unit]
        if self.settings.rescale:
            scales, intercept = _true_scales(data, effects, scales, intercept, weight)
        eta = intercept + data.offset[:, None] + sum(s * e for s, e in zip(scales, effects, strict=True))
        mains = {grid.source: s * table for grid, s, table in zip(self.grids, scales, tables, strict=False)}
        for source, sizes in zip(levels, scales[networks:].reshape(-1, len(intercept)), strict=True):
            mains[source] = np.tensordot(sizes, levels[source], 1)
        blocks = zip(data.blocks, scales[len(tables) : networks], strict=True)
        parts = Parts(grids, intercept, mains, blocks={n: self._served(n, means[n], s) for n, s in blocks})
        return parts, eta

    def _served(self, name: str, mean: np.ndarray, factor: float) -> BlockTerm:
        """Return a block's network as a term on raw codes, centred and scaled."""
        layers = self.of_block[name].arrays()
        centre, scale = self.standard[name]
        kind = self.data.blocks[name].kind
        assert kind != "column"
        layers[0][:, :-1] /= scale
        layers[0][:, -1] -= layers[0][:, :-1] @ centre
        layers[-1] *= self.unit * factor
        layers[-1][:, -1] -= mean * factor
        return BlockTerm(layers, np.zeros((int(self.data.is_sometimes_missing(name)), len(centre) + 1)), kind)

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            f"{i}.{name}": as_array(value)
            for i, weight in enumerate(self.weights)
            for name, value in {"weight": weight, **self.adam.state[weight]}.items()
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for i, weight in enumerate(self.weights):
            saved = {
                key.split(".")[1]: self.engine.tensor(a)
                for key, a in arrays.items()
                if key.startswith(f"{i}.")
            }
            weight.data = saved.pop("weight")
            self.adam.state[weight] = saved | {"step": saved["step"].reshape(())}


def _true_scales(
    data: FitData, effects: list[np.ndarray], scales: np.ndarray, intercept: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit one factor for each effect [n, k] and the intercept, without dropout, starting from those given."""
    rows = stream(data.config.seed, Purpose.RESCALING).permutation(np.flatnonzero(weight))[:_SCALE_ROWS]
    constants = [np.broadcast_to(one, (len(rows), len(intercept))) for one in np.eye(len(intercept))]
    basis = np.stack([*(effect[rows] for effect in effects), *constants])  # [terms + k, rows, k]
    start = np.r_[scales, intercept]
    is_scale = np.arange(len(start)) < len(effects)

    def eta_at(coef: np.ndarray) -> np.ndarray:
        return np.tensordot(coef, basis, 1) + data.offset[rows, None]

    def step_at(coef: np.ndarray) -> tuple[np.ndarray, Objective]:
        at = data.family.derivatives(data.y[rows], eta_at(coef), weight[rows])
        # A prior of ± 2 around each factor, so that a network that learned nothing is not scaled up to fit noise.
        prior = is_scale * np.square(at.score).sum() / at.curvature.sum() / 4
        hessian = np.array([np.tensordot(basis, at.hessian_product(each), 2) for each in basis])
        hessian += np.diag(prior)
        size = np.sqrt(hessian.diagonal()) + 1e-150
        score = np.tensordot(basis, at.score, 2) - prior * (coef - start)
        step = np.linalg.lstsq(hessian / np.outer(size, size), score / size, rcond=1e-10)[0] / size
        return step, lambda other: at.objective(eta_at(other))

    coef = newton(start, step_at, 8)
    return coef[is_scale], coef[~is_scale]


def train(data: FitData, store: Checkpoints, report: Callable[[int, float], None]) -> Parts:
    trainer, losses = _Trainer(data), []
    if saved := store.load():
        losses = saved[0]["losses"]
        trainer.restore(saved[1])
    for number in range(data.config.paper.epochs):
        if number == len(losses):
            trainer.epoch(number)
            losses.append(data.validation_loss(trainer.parts(data.train)[1]))
            store.save({"losses": losses}, trainer.arrays())
        report(number, losses[number])
    parts, eta = trainer.parts(data.final)
    data.family.parameters = data.family.estimate_parameters(data.y, eta, data.final)
    parts.validation_eta = trainer.parts(data.train)[1][data.validation_rows]
    constrain(parts.mains, parts.pairs, parts.grids, monotone_sources(data))
    return parts
