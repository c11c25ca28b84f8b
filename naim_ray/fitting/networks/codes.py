"""A network on each dense block's code, for what its linear part and a few directions cannot hold."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.linalg import block_diag

from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.networks.engine import Engine, Inputs
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import paired_z

_WIDTH, _LAYERS = 128, 3
_BATCH, _BATCHES_AN_EPOCH = (128, 1024), 100
_LEARNING_RATE, _WEIGHT_DECAY = 1e-3, 0.9
_SPREAD_POWER = 1.5
"""Raw components are at 1. Whitened ones, at 0, would give a code's faintest directions the say of its strongest."""
_STOPPING_SHARE, _MOST_STOPPING_ROWS = 0.1, 10_000
_ROWS_A_LOOK, _STEPS_A_LOOK, _MOST_LOOKS = 40_000, (20, 200), 150
_PATIENCE, _SLOWINGS = 8, 2
"""After as many looks without a gain, training goes on from its best weights at a third of the rate, or ends."""
_LEAST_GAIN = 1e-3  # of the loss
_SCALES = np.linspace(0, 2.5, 101)
"""Feature dropout shrinks an effect, and overfitting inflates it."""

LinkOn = Callable[[np.ndarray], np.ndarray]
"""The link [n, k] of the other terms, as fitted to the rows that a weight [n] counts."""


class _Trainer:
    def __init__(
        self, data: FitData, blocks: list[str], link_on: LinkOn, weight: np.ndarray, member: int
    ) -> None:
        self.data, self.weight, self.rng = data, weight, stream(data.config.seed, Purpose.CODE_NETWORKS)
        self.components = [data.components[block] for block in blocks]
        spreads = [each.spread**_SPREAD_POWER for each in self.components]
        self.scales = [each / np.sqrt(np.mean(each**2)) for each in spreads]
        self.engine = Engine(data, [(len(scale), _WIDTH) for scale in self.scales], _LAYERS, member=member)
        for network in self.engine.networks:
            for last in network.layers[-1].parameters():
                torch.nn.init.zeros_(last)
        self.adam = torch.optim.AdamW(
            self.engine.weights, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True
        )
        # The validation rows are to judge the result, so some of the training groups decide when to stop:
        # others for each member of an ensemble.
        group = np.arange(len(weight)) if data.group is None else data.group
        stops = (self.rng.random(group.max() + 1) // _STOPPING_SHARE == member)[group]
        self.rows = np.flatnonzero((weight > 0) & ~stops)
        self.stopping = self.rng.permutation(np.flatnonzero((weight > 0) & stops))[:_MOST_STOPPING_ROWS]
        self.batch = int(np.clip(len(self.rows) // _BATCHES_AN_EPOCH, *_BATCH))
        # Terms that had seen the stopping rows would leave residuals there that hide the networks' gain.
        self.link = link_on(weight * ~stops)
        slope = data.family.derivatives(data.y, self.link, weight * ~stops)
        self.unit = float(np.sqrt(np.square(slope.score).sum() / np.square(slope.curvature).sum())) or 1.0
        """The size of the working residuals, in which the networks' outputs are measured."""
        self.score_unit = float(np.sqrt(np.mean(slope.score**2))) or 1.0

    def _inputs(self, rows: np.ndarray) -> Inputs:
        return [
            (own.values[rows] * scale, own.present[rows])
            for own, scale in zip(self.components, self.scales, strict=True)
        ]

    def _batches(self) -> Iterator[np.ndarray]:
        while True:
            order = self.rng.permutation(self.rows)
            yield from (order[part] for part in slices(len(order), self.batch))

    def _step(self, batch: np.ndarray) -> None:
        def score(output: np.ndarray) -> np.ndarray:
            link = self.link[batch] + self.unit * output
            return (
                self.data.family.derivatives(self.data.y[batch], link, self.weight[batch]).score
                / self.score_unit
            )

        self.engine.find_gradients(self._inputs, batch, self.rng, score)
        torch.nn.utils.clip_grad_norm_(self.engine.weights, 10.0)
        self.adam.step()

    def look(self) -> np.ndarray:
        """The stopping rows' weighted losses [scales, rows]."""
        data, rows = self.data, self.stopping
        output = self.unit * self.engine.output(self._inputs, rows)
        return self.weight[rows] * np.array(
            [data.family.loss(data.y[rows], self.link[rows] + s * output) for s in _SCALES]
        )

    def train(self) -> bool:
        """Leaves the best weights in place, and says whether they gain anything."""
        if not len(self.stopping) or not len(self.rows):
            return False
        weights, batches = self.engine.weights, self._batches()
        steps = int(np.clip(min(len(self.rows), _ROWS_A_LOOK) // self.batch, *_STEPS_A_LOOK))
        least, best, waited, slowings = self.look()[0].sum() * (1 - _LEAST_GAIN), [], 0, 0
        for number in range(1, _MOST_LOOKS + 1):
            for batch in itertools.islice(batches, steps):
                self._step(batch)
            waited += 1
            if (loss := self.look().sum(axis=1).min()) < least:
                least, best, waited = loss, [each.detach().clone() for each in weights], 0
            if waited == _PATIENCE >> bool(slowings) or number == _MOST_LOOKS:
                if not best:
                    return False
                for weight, kept in zip(weights, best, strict=True):
                    weight.data.copy_(kept)
                if slowings == _SLOWINGS:
                    break
                waited, slowings = 0, slowings + 1
                self.adam.param_groups[0]["lr"] /= 3
        return True

    def layers(self, index: int) -> list[np.ndarray]:
        """Those of one block's network, from its raw code to the link."""
        first, *inner, last = self.engine.networks[index].arrays()
        raw = (first[:, :-1] * self.scales[index]) @ self.components[index].whiten.T
        raw[:, -1] += first[:, -1]
        if len(last) > 1:  # the classes' effects sum to zero
            last = last - last.mean(axis=0)
        return [raw, *inner, self.unit * last]


def _cautious_scale(data: FitData, trainers: list[_Trainer]) -> float:
    """The smallest within one standard error of the best, since the same few rows chose the weights."""
    losses, rows = np.hstack([t.look() for t in trainers]), np.concatenate([t.stopping for t in trainers])
    excess, group = (
        losses - losses[losses.sum(axis=1).argmin()],
        None if data.group is None else data.group[rows],
    )
    return float(next(s for s, each in zip(_SCALES, excess, strict=True) if paired_z(each, group) < 1))


def _mean(networks: list[list[np.ndarray]], scale: float) -> list[np.ndarray]:
    """One network that holds them side by side, and gives `scale` times their mean."""
    firsts, *inners, lasts = zip(*networks, strict=True)
    inner = [np.c_[block_diag(*(each[:, :-1] for each in own)), np.vstack(own)[:, -1]] for own in inners]
    last = np.c_[np.hstack([each[:, :-1] for each in lasts]), sum(each[:, -1] for each in lasts)]
    return [np.vstack(firsts), *inner, last * scale / len(networks)]


def train_networks(
    data: FitData, blocks: list[str], link_on: LinkOn, weight: np.ndarray, members: int = 1
) -> dict[str, list[np.ndarray]]:
    """For each block, the layers of a network on its raw code that adds to the other terms; none without a gain."""
    trainers = [
        t for number in range(members) if (t := _Trainer(data, blocks, link_on, weight, number)).train()
    ]
    if not trainers or not (scale := _cautious_scale(data, trainers)):
        return {}
    return {block: _mean([t.layers(index) for t in trainers], scale) for index, block in enumerate(blocks)}
