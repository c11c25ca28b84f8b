"""A network on each dense block's code, for the effect that its linear part and a few scores cannot express."""

import itertools
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.linalg import block_diag

from naim_ray.additive.config import NetworkSettings
from naim_ray.additive.rows import slices
from naim_ray.fitting.fit_data import FitData
from naim_ray.fitting.networks.engine import Engine, Inputs
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.grouping import paired_z

_LAYERS = 3
_BATCH, _BATCHES_PER_EPOCH = (128, 1024), 100
_LEARNING_RATE = 1e-3
_STOPPING_SHARE, _MOST_STOPPING_ROWS = 0.1, 10_000
_ROWS_PER_CHECK, _STEPS_PER_CHECK, _MOST_CHECKS = 40_000, (20, 200), 150
_PATIENCE, _MOST_RATE_CUTS = 8, 2
"""After this many checks without a gain, training resumes from its best weights at a third of the rate, or ends."""
_LEAST_GAIN = 1e-3  # as a share of the loss
_SCALES = np.linspace(0, 2.5, 101)
"""The factors to try on a network's output, since feature dropout shrinks an effect and overfitting inflates it."""

EtaOn = Callable[[np.ndarray], np.ndarray]
"""Returns the other terms' linear predictor [n, k], after fitting them to the rows that a weight [n] counts."""


class _Trainer:
    def __init__(
        self,
        data: FitData,
        blocks: list[str],
        settings: NetworkSettings,
        eta_on: EtaOn,
        weight: np.ndarray,
        member: int,
    ) -> None:
        self.data, self.weight, self.rng = data, weight, stream(data.config.seed, Purpose.CODE_NETWORKS)
        self.components = [data.components[block] for block in blocks]
        spreads = [each.spread**settings.network_spread for each in self.components]
        self.scales = [each / np.sqrt(np.mean(each**2)) for each in spreads]
        sizes = [(len(scale), settings.network_width) for scale in self.scales]
        self.engine = Engine(
            data, sizes, _LAYERS, member=member, dropouts=(settings.dropout, settings.feature_dropout)
        )
        for network in self.engine.networks:
            for last in network.layers[-1].parameters():
                torch.nn.init.zeros_(last)
        self.adam = torch.optim.AdamW(
            self.engine.weights, _LEARNING_RATE, weight_decay=settings.network_decay, fused=True
        )
        # The validation rows must judge the result, so early stopping uses some of the training groups instead.
        # Each member of an ensemble uses different ones.
        group = np.arange(len(weight)) if data.group is None else data.group
        stops = (self.rng.random(group.max() + 1) // _STOPPING_SHARE == member)[group]
        self.rows = np.flatnonzero((weight > 0) & ~stops)
        self.stopping = self.rng.permutation(np.flatnonzero((weight > 0) & stops))[:_MOST_STOPPING_ROWS]
        self.batch = int(np.clip(len(self.rows) // _BATCHES_PER_EPOCH, *_BATCH))
        # Terms that had seen the stopping rows would leave residuals there that hide the networks' gain.
        self.eta = eta_on(weight * ~stops)
        derivatives = data.family.derivatives(data.y, self.eta, weight * ~stops)
        self.unit = (
            float(np.sqrt(np.square(derivatives.score).sum() / np.square(derivatives.curvature).sum())) or 1.0
        )
        """The size of the working residuals, in which the networks' outputs are measured."""
        self.score_unit = float(np.sqrt(np.mean(derivatives.score**2))) or 1.0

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
            eta = self.eta[batch] + self.unit * output
            derivatives = self.data.family.derivatives(self.data.y[batch], eta, self.weight[batch])
            return derivatives.score / self.score_unit

        self.engine.find_gradients(self._inputs, batch, self.rng, score)
        torch.nn.utils.clip_grad_norm_(self.engine.weights, 10.0)
        self.adam.step()

    def stopping_losses(self) -> np.ndarray:
        """Return the weighted losses [scales, rows] of the early-stopping rows, at each of `_SCALES`."""
        data, rows = self.data, self.stopping
        output = self.unit * self.engine.output(self._inputs, rows)
        return self.weight[rows] * np.array(
            [data.family.loss(data.y[rows], self.eta[rows] + s * output) for s in _SCALES]
        )

    def train(self) -> bool:
        """Train with early stopping, keep the best weights, and return whether they lower the loss."""
        if not len(self.stopping) or not len(self.rows):
            return False
        weights, batches = self.engine.weights, self._batches()
        steps = int(np.clip(min(len(self.rows), _ROWS_PER_CHECK) // self.batch, *_STEPS_PER_CHECK))
        least, best, waited, rate_cuts = self.stopping_losses()[0].sum() * (1 - _LEAST_GAIN), [], 0, 0
        for number in range(1, _MOST_CHECKS + 1):
            for batch in itertools.islice(batches, steps):
                self._step(batch)
            waited += 1
            if (loss := self.stopping_losses().sum(axis=1).min()) < least:
                least, best, waited = loss, [each.detach().clone() for each in weights], 0
            if waited == (_PATIENCE // 2 if rate_cuts else _PATIENCE) or number == _MOST_CHECKS:
                if not best:
                    return False
                for weight, kept in zip(weights, best, strict=True):
                    weight.data.copy_(kept)
                if rate_cuts == _MOST_RATE_CUTS:
                    break
                waited, rate_cuts = 0, rate_cuts + 1
                self.adam.param_groups[0]["lr"] /= 3
        return True

    def layers(self, index: int) -> list[np.ndarray]:
        """Return the layers of one block's network, from its raw code to its effect on the link scale."""
        first, *inner, last = self.engine.networks[index].arrays()
        raw = (first[:, :-1] * self.scales[index]) @ self.components[index].whiten.T
        raw[:, -1] += first[:, -1]
        if len(last) > 1:  # the classes' effects sum to zero
            last = last - last.mean(axis=0)
        return [raw, *inner, self.unit * last]


def _cautious_scale(data: FitData, trainers: list[_Trainer]) -> float:
    """Return the smallest scale within one standard error of the best, since the same rows chose the weights."""
    losses = np.hstack([t.stopping_losses() for t in trainers])
    rows = np.concatenate([t.stopping for t in trainers])
    excess = losses - losses[losses.sum(axis=1).argmin()]
    group = data.groups_of(rows)
    return float(next(s for s, each in zip(_SCALES, excess, strict=True) if paired_z(each, group) < 1))


def _ensemble(networks: list[list[np.ndarray]], scale: float) -> list[np.ndarray]:
    """Merge networks side by side into one, whose output is `scale` times their mean."""
    firsts, *inners, lasts = zip(*networks, strict=True)
    inner = [np.c_[block_diag(*(each[:, :-1] for each in own)), np.vstack(own)[:, -1]] for own in inners]
    last = np.c_[np.hstack([each[:, :-1] for each in lasts]), sum(each[:, -1] for each in lasts)]
    return [np.vstack(firsts), *inner, last * scale / len(networks)]


def train_networks(
    data: FitData,
    blocks: list[str],
    settings: NetworkSettings,
    eta_on: EtaOn,
    weight: np.ndarray,
    members: int = 1,
) -> dict[str, list[np.ndarray]]:
    """Return the layers of a network on each block's raw code, or nothing if they do not lower the loss."""
    trainers = [
        t
        for number in range(members)
        if (t := _Trainer(data, blocks, settings, eta_on, weight, number)).train()
    ]
    if not trainers or not (scale := _cautious_scale(data, trainers)):
        return {}
    return {
        block: _ensemble([t.layers(index) for t in trainers], scale) for index, block in enumerate(blocks)
    }
