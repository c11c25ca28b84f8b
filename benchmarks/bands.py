"""Coverage and width of the main effects' 95 % bands, on simulated data with nonlinear truths.

    python -m benchmarks.bands

With groups, two columns are constant within a group, and half of the noise's variance is shared within it.
"Width" is the mean band over the mean band that the estimates' real error needs: at each point, the 95th
percentile of that error over the data sets.
"""

import argparse

import numpy as np
from scipy.special import ndtr

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit
from naim_ray.fitting.terms import describe

TRUTHS = {
    "sine": lambda x: np.sin(2 * np.pi * x),
    "quartic": lambda x: 2 * x**4,
    "bump": lambda x: 1.5 * np.exp(-(((x - 0.4) / 0.12) ** 2)),
    "kink": lambda x: 3 * np.abs(x - 0.6),
}
POINTS = (np.arange(100) + 0.5) / 100


def simulate(seed: int, count: int, grouped: bool) -> Rows:
    """Uniform columns with correlation near 0.3, and noise of variance 1."""
    rng = np.random.default_rng(seed)
    group = np.sort(rng.integers(count // 8, size=count)) if grouped else np.arange(count)
    normal = rng.normal(size=(count, 4))
    normal[:, :2] = normal[group, :2]
    x = ndtr(0.3**0.5 * rng.normal(size=(count, 1))[group] + 0.7**0.5 * normal)
    noise = 0.5**0.5 * (rng.normal(size=count) + rng.normal(size=count)[group])
    y = sum(truth(values) for truth, values in zip(TRUTHS.values(), x.T, strict=True)) + noise
    return Rows(x, y, group=group if grouped else None)


def errors_and_margins(rows: Rows, config: AdditiveConfig) -> np.ndarray:
    """[2, columns, points]. A pruned column counts as an estimate of 0 with no band."""
    model = fit([Column(name=name, kind="numeric") for name in TRUTHS], rows, None, config)
    terms = {term["name"]: term for term in describe(model)["terms"]}
    found = np.zeros((2, len(TRUTHS), len(POINTS)))
    for i, (name, truth) in enumerate(TRUTHS.items()):
        if term := terms.get(name):
            effect, high = (np.interp(POINTS, term["x"], term[key][0]) for key in ("effect", "high"))
            found[:, i] = effect, high - effect
        found[0, i] = np.abs(found[0, i] - truth(POINTS) + truth(rows.x[:, i]).mean())
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", type=int, default=200)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    lines, seeds = [], range(args.first_seed, args.first_seed + args.sets)
    for grouped in (False, True):
        found = [errors_and_margins(simulate(seed, args.rows, grouped), AdditiveConfig()) for seed in seeds]
        errors, margins = np.stack(found, axis=1)
        deciles = (errors <= margins).mean(axis=0).reshape(len(TRUTHS), 10, -1).mean(axis=2)
        widths = margins.mean(axis=(0, 2)) / np.quantile(errors, 0.95, axis=0).mean(axis=1)
        for name, covered, width in zip(TRUTHS, deciles, widths, strict=True):
            lines.append(
                [
                    "yes" if grouped else "no",
                    name,
                    f"{covered.mean():.1%}",
                    f"{covered.min():.1%}",
                    f"{width:.2f}",
                ]
            )
        lines.append(
            [lines[-1][0], "all", f"{deciles.mean():.1%}", f"{deciles.min():.1%}", f"{widths.mean():.2f}"]
        )
    print_table(["Groups", "Truth", "Coverage", "Worst decile", "Width"], lines)


if __name__ == "__main__":
    main()
