"""How often the bands and the gain's interval hold the truth, in the cases that strain them.

    python -m benchmarks.coverage groups noise pairs gain

groups: two of four columns are constant within 15, 30 or 60 groups, which share half of the noise.
noise:  the same rows with no effect at all; how many fits keep a term.
pairs:  correlated columns with two pairs, an image term, and a category with rare levels.
gain:   the share of the RMSE that a better model removes, with few test groups or heavy-tailed noise.

Coverage is taken at the rows' own values (at every level of a category), over the terms that were kept. The
share of true terms that were pruned stands beside it. "Half-width" is the mean over the same points.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import hermite_e
from scipy.special import expit, ndtr, ndtri

from benchmarks.bands import TRUTHS
from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit
from naim_ray.fitting.terms import describe

LEVELS = 24
_CORRELATION = 0.6


@dataclass(frozen=True)
class Draw:
    columns: list[Column]
    rows: Rows
    family: str
    truths: dict[str, np.ndarray]
    """The centred true effect [n] of each column that is judged."""

    def fit(self) -> AdditiveModel:
        config = AdditiveConfig(family=self.family)
        return fit(self.columns, self.rows, None, config, classes=2 * (self.family == "binary"))


def _target(rng: np.random.Generator, link: np.ndarray, family: str, noise: float) -> np.ndarray:
    if family == "gaussian":
        return rng.normal(link, noise)
    return 1.0 * (rng.poisson(np.exp(link)) if family == "poisson" else rng.binomial(1, expit(link)))


def _members(rng: np.random.Generator, groups: int, size: int, uneven: bool) -> np.ndarray:
    sizes = rng.lognormal(-0.32, 0.8, groups) if uneven else np.ones(groups)
    return np.repeat(np.arange(groups), np.ceil(size * sizes).astype(int))


def few_groups(
    seed: int,
    groups: int,
    family: str = "gaussian",
    uneven: bool = False,
    signal: float = 1.0,
    size: int = 20,
) -> Draw:
    """The truths of `benchmarks.bands`, of which the first two are constant within a group and are judged."""
    rng = np.random.default_rng(seed)
    group = _members(rng, groups, size, uneven)
    x = np.c_[rng.random((groups, 2))[group], rng.random((len(group), 2))]
    effects = [signal * truth(values) for truth, values in zip(TRUTHS.values(), x.T, strict=True)]
    effects = [effect - effect.mean() for effect in effects]
    link = sum(effects) + rng.normal(0, 0.5, groups)[group]
    columns = [Column(name=name, kind="numeric") for name in TRUTHS]
    rows = Rows(x, _target(rng, link, family, 0.5), group=group)
    return Draw(columns, rows, family, dict(zip(TRUTHS, effects[:2], strict=False)))


def _product_margin(values: np.ndarray) -> np.ndarray:
    """Each column's share of the best additive fit to (a − ½)(b − ½), where their normal scores correlate.

    By Mehler's formula that is Σ c_j He_j / (1 + ρ^j), where Σ c_j He_j is the product's mean given one column.
    """
    nodes, mass = hermite_e.hermegauss(60)
    given = (ndtr(nodes) - 0.5) * (ndtr(_CORRELATION * nodes / (2 - _CORRELATION**2) ** 0.5) - 0.5)
    coef = hermite_e.hermefit(nodes, given, 12, w=mass**0.5)
    return hermite_e.hermeval(ndtri(values), coef / (1 + _CORRELATION ** np.arange(13)))


def with_pairs(seed: int, family: str = "gaussian", count: int = 1500) -> Draw:
    """A main effect's truth includes what purifying the true pairs in the population gives it."""
    rng = np.random.default_rng(seed)
    normal, codes = rng.normal(size=(count, 3)), rng.normal(size=(count, 12)).astype(np.float32)
    normal[:, 1] = _CORRELATION * normal[:, 0] + (1 - _CORRELATION**2) ** 0.5 * normal[:, 1]
    codes[:, 0] = 0.6 * normal[:, 2] + 0.8 * codes[:, 0]
    a, b, c = ndtr(normal).T
    shares = np.arange(1.0, LEVELS + 1) ** -1.7
    shares /= shares.sum()
    level, slopes = rng.choice(LEVELS, count, p=shares), rng.choice([-2, 2], LEVELS)
    effects = [np.sin(2 * np.pi * a), 2 * b**2, 1.5 * c, rng.normal(0, 0.5, LEVELS)[level]]
    pairs = 6 * (a - 0.5) * (b - 0.5) + (c - 0.5) * (slopes - shares @ slopes)[level]
    link = sum(effects) + pairs + 0.5 * codes[:, 0] + 0.3 * codes[:, 1]
    effects[:2] = effects[0] + 6 * _product_margin(a), effects[1] + 6 * _product_margin(b)
    columns = [Column(name=name, kind="numeric") for name in "abc"]
    columns.append(Column(name="level", kind="categorical", levels=tuple(map(str, range(LEVELS)))))
    rows = Rows(np.c_[a, b, c, level], _target(rng, link - link.mean(), family, 1.0), codes)
    truths = {column.name: effect - effect.mean() for column, effect in zip(columns, effects, strict=True)}
    return Draw(columns, rows, family, truths)


def judge(draw: Draw) -> dict[str, tuple[float, float]]:
    """Each true term's coverage and mean half-width, or NaN if it was pruned."""
    terms = {term["name"]: term for term in describe(draw.fit())["terms"]}
    found = dict.fromkeys(draw.truths, (np.nan, np.nan))
    for column, values in zip(draw.columns, draw.rows.x.T, strict=True):
        if column.name in found and (term := terms.get(column.name)):
            points, rows = np.unique(values, return_index=True)
            knots = np.arange(len(column.levels)) if column.is_discrete else term["x"]
            low, high = (np.interp(points, knots, term[key][0]) for key in ("low", "high"))
            truth = draw.truths[column.name][rows]
            found[column.name] = np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / 2
    return found


def coverage(draws: Iterable[Draw]) -> np.ndarray:
    """[draws, true terms, 2]: `judge` of each."""
    return np.array([list(judge(draw).values()) for draw in draws])


def gain_intervals(
    seeds: range, groups: int, size: int, tails: float | None, uneven: bool = False
) -> np.ndarray:
    """[draws, 2]. The true gain is 0.2. Noise is normal, or Student's t with `tails` degrees of freedom."""
    found = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        group = _members(rng, groups, size, uneven)
        count = groups + len(group)
        parts = rng.standard_t(tails, count) * (1 - 2 / tails) ** 0.5 if tails else rng.normal(size=count)
        after = 0.5**0.5 * (parts[:groups][group] + parts[groups:]) if size > 1 else parts[groups:]
        before = after + 0.75 * rng.normal(size=groups)[group]
        gain = loss_removed(before**2, after**2, Rows(group, group, group=group), "rmse")
        found.append([gain["low"], gain["high"]])
    return np.array(found)


def _cells(found: np.ndarray) -> list[str]:
    covered, width = np.nanmean(found.reshape(-1, 2), axis=0)
    return [f"{covered:.1%}", f"{width:.3f}", f"{np.isnan(found[..., 0]).mean():.1%}"]


def _groups(seeds: range) -> Iterator[list[object]]:
    yield ["Groups", "Sizes", "Family", "Coverage", "Half-width", "True terms pruned"]
    cases = [(count, "gaussian", False) for count in (15, 30, 60)] + [
        (15, "gaussian", True),
        (30, "poisson", True),
    ]
    for count, family, uneven in cases:
        found = coverage(few_groups(seed, count, family, uneven) for seed in seeds)
        yield [count, "uneven" if uneven else "equal", family, *_cells(found)]


def _noise(seeds: range) -> Iterator[list[object]]:
    yield ["Groups", "Sizes", "Family", "Fits with a term"]
    for family, uneven in (("gaussian", False), ("gaussian", True), ("binary", True)):
        kept = [bool(few_groups(seed, 15, family, uneven, signal=0).fit().term_names) for seed in seeds]
        yield [15, "uneven" if uneven else "equal", family, f"{np.mean(kept):.1%}"]


def _pairs(seeds: range) -> Iterator[list[object]]:
    yield ["Family", "Term", "Coverage", "Half-width", "True terms pruned"]
    for family in ("gaussian", "binary"):
        found = coverage(with_pairs(seed, family) for seed in seeds)
        for name, part in zip(("a", "b", "c", "level", "all"), (*found.swapaxes(0, 1), found), strict=True):
            yield [family, name, *_cells(part)]


def _gain(seeds: range) -> Iterator[list[object]]:
    yield ["Test groups", "Rows in each", "Noise", "Coverage", "Median width", "Above zero"]
    cases = [(10, 20, None, False), (10, 20, None, True), (200, 10, None, False), (1000, 1, None, False)]
    cases += [(10, 20, 2.5, False), (200, 10, 2.5, False), (200, 1, 2.5, False), (2000, 1, 2.5, False)]
    for groups, size, tails, uneven in cases:
        low, high = gain_intervals(seeds, groups, size, tails, uneven).T
        yield [
            groups,
            f"about {size}" if uneven else size,
            f"t({tails})" if tails else "normal",
            f"{np.mean((low <= 0.2) & (high >= 0.2)):.1%}",
            f"{np.median(high - low):.3f}",
            f"{np.mean(low > 0):.1%}",
        ]


CASES: dict[str, Callable[[range], Iterator[list[object]]]] = {
    "groups": _groups,
    "noise": _noise,
    "pairs": _pairs,
    "gain": _gain,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="+", choices=list(CASES))
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    for case in args.cases:
        lines = CASES[case](range(args.first_seed, args.first_seed + args.draws))
        print_table(list(map(str, next(lines))), lines)


if __name__ == "__main__":
    main()
