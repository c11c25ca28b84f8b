"""The share of a test loss that one model removes from another's, with a 95 % interval."""

import numpy as np

from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.bundle.about import Gain
from naim_ray.fitting.streams import Purpose, stream
from naim_ray.stats.intervals import jackknife_variance

FEWEST_GROUPS = 10
_DRAWS = 20_000
_HEAVIEST_TAIL = 0.9  # an extreme value index of 1 or more would leave the loss with no mean
_TINY = 1e-300


def _tail_loss(means: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the loss [draws] that the sum of the groups' mean losses [g] lacks from the tail above their maximum.

    That tail holds an exponentially distributed share of about one group in g. Under a Pareto tail of index ξ, a loss
    in it exceeds the maximum by ξ / (1 − ξ) times the maximum, on average. ξ is drawn around Hill's estimate.
    """
    count = int(len(means) ** 0.5)
    top = np.log(np.sort(means)[-count - 1 :] + _TINY)
    index = np.minimum((top[1:] - top[0]).sum() / rng.gamma(count + 1, size=_DRAWS), _HEAVIEST_TAIL)
    return np.asarray(rng.exponential(size=_DRAWS) * means.max() * index / (1 - index))


def refit_variance(first: AdditiveModel, second: AdditiveModel, groups: int, mean_loss: float) -> float:
    """Return the variance that resampling the training groups would give to the log of two fits' ratio of losses.

    Each degree of freedom that only one fit spends moves the ratio as much through the training rows as it would
    through as many test rows. That is about 2 / groups of the noise's loss, in either direction.
    """
    a, b = (
        {name: each["edf"] for name, each in fit.summary.get("statistics", {}).items()}
        for fit in (first, second)
    )
    unshared = sum(abs(a.get(name, 0) - b.get(name, 0)) for name in a | b)
    unit = 1 / (2 * mean_loss + _TINY) if first.family.is_log_likelihood else 1
    return 4 * unshared * min(unit / groups, 1) ** 2


def _between_folds(losses: np.ndarray, folds: np.ndarray, sampling: float) -> float:
    """Return the variance that the folds' fits add, where their ratios differ by more than their test rows explain."""
    before, after = (np.log(np.bincount(folds, each) + _TINY) for each in losses)
    return max(float(np.var(after - before, ddof=1)) / len(before) - sampling, 0) if len(before) > 1 else 0.0


def _ratio_interval(
    sums: np.ndarray, weights: np.ndarray, refit: float, folds: np.ndarray
) -> tuple[float, float]:
    """Return a 95 % interval for the ratio of two losses, from their sums [2, g] by group and the weights [g]."""
    rng, count, totals = stream(0, Purpose.GAIN), len(weights), sums.sum(axis=1) + _TINY
    before, after = np.log(np.maximum(totals[:, None] - sums, 0) + _TINY)
    squares = np.square(after - before - np.mean(after - before))
    # Satterthwaite's degrees of freedom: fewer than the groups, where a few of them make most of the variance.
    degrees_of_freedom = np.clip(2 * count / (np.var(squares / (squares.mean() or 1)) + _TINY), 1, count - 1)
    sampling = float(jackknife_variance(after - before))
    errors = np.sqrt(sampling) * rng.standard_t(degrees_of_freedom, _DRAWS)
    if refit:
        errors += np.sqrt(refit + _between_folds(sums, folds, sampling)) * rng.standard_normal(_DRAWS)
    ratios = totals[1] / totals[0] * np.exp(np.clip(errors, -100, 100))
    # Noise that neither model explains adds to both losses, and so draws their ratio towards 1.
    tail = _tail_loss(sums.min(axis=0) / weights, rng) * weights.mean() / totals[0]
    ends = np.quantile([ratios, (ratios + tail) / (1 + tail)], [0.025, 0.975], axis=1)
    return float(ends.min()), float(ends.max())


def loss_removed(
    before: np.ndarray,
    after: np.ndarray,
    rows: Rows,
    metric: str,
    refit: float = 0.0,
    folds: np.ndarray | None = None,
) -> Gain:
    """Return the share of the loss `before` [n] that `after` [n] removes. For an RMSE, it is a share of the root.

    The interval is Student's t on the log of the losses' ratio, with a jackknife over the rows' groups. A sample
    from a heavy tail usually lacks the rare losses that weigh most, so the interval allows for those too. With
    too few groups, "low" and "high" are None and "no_interval" says why.

    Where the claim is about an input and not about two given models, the interval must allow for other training
    rows too. `refit` is then their `refit_variance`, and `folds` [n] says which fit predicted each row.
    """
    groups = np.arange(len(rows)) if rows.group is None else np.unique(rows.group, return_inverse=True)[1]
    weight = rows.weight_or_ones
    weights = np.bincount(groups, weight)
    sums = np.array([np.bincount(groups, weight * loss)[weights > 0] for loss in (before, after)])
    power, count = 0.5 if "rmse" in metric else 1, sums.shape[1]
    value = float(1 - ((sums[1].sum() + _TINY) / (sums[0].sum() + _TINY)) ** power)
    if count < FEWEST_GROUPS:
        reason = (
            f"There is no interval: it needs {FEWEST_GROUPS} test groups, and the test rows hold {count}."
        )
        return {"value": value, "low": None, "high": None, "loss": metric, "no_interval": reason}
    of_group = np.zeros(len(weights), int)
    of_group[groups] = 0 if folds is None else folds
    ends = _ratio_interval(sums, weights[weights > 0], refit, of_group[weights > 0])
    high, low = (1 - ratio**power for ratio in ends)
    return {"value": value, "low": low, "high": high, "loss": metric, "no_interval": None}
