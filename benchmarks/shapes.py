"""How well planted column effects are recovered beside an image effect (the NAIM paper's Table 4).

    python -m benchmarks.shapes [--preset paper]

The codes are made from the pictures' true factors, on a slightly bent sheet in 64 dimensions, so this
measures the additive model alone, with no autoencoder.
"""

import argparse
import itertools
import time

import numpy as np

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data import synth
from naim_ray.data.tables.columns import Column
from naim_ray.fitting.fit import fit

TEST_ROWS = 10_000


def sheet(factors: np.ndarray, width: int = 64, bend: float = 0.01) -> np.ndarray:
    """Codes [n, width] of factors [n, f]: a random plane, bent by `bend` of its size."""
    rng = np.random.default_rng(0)
    plane, ripples = rng.normal(size=(2, factors.shape[1], width))
    return (factors @ plane + bend * np.sin(3 * factors @ ripples + rng.normal(size=width))).astype(
        np.float32
    )


def measure(kind: str, effect: str, count: int, config: AdditiveConfig) -> list[object]:
    drawn = synth.sample(kind, effect, count + TEST_ROWS, seed=0)
    x = drawn.table[list(synth.COLUMN_EFFECTS)].to_numpy()
    rows = Rows(x, drawn.table["y"].to_numpy(), codes := sheet(drawn.factors))
    columns = [Column(name=name, kind="numeric") for name in synth.COLUMN_EFFECTS]
    started = time.process_time()
    model = fit(columns, rows.take(slice(count)), None, config)
    seconds = time.process_time() - started
    x, y, codes, factors = x[count:], rows.y[count:], codes[count:], drawn.factors[count:]
    effects = dict(zip(model.term_names, model.effects(x, codes)[..., 0].T, strict=True))
    errors = [np.var(effects[name] - drawn.truth[f"effect:{name}"][count:]) for name in synth.COLUMN_EFFECTS]
    t = np.random.default_rng(1).random((TEST_ROWS, 1))
    along = model.block_effect(t * codes + (1 - t) * np.roll(codes, 1, axis=0))[:, 0]
    planted = synth.IMAGE_EFFECTS[effect]((t * factors + (1 - t) * np.roll(factors, 1, axis=0))[:, 0])
    ends = np.repeat(factors[:200, None], 2, axis=1)
    ends[:, :, 1] = [0, 1]  # only the second factor moves, which has no effect
    first, last = (sheet(ends[:, side]) for side in (0, 1))
    idle = np.ptp(
        [model.block_effect(first + s * (last - first))[:, 0] for s in np.linspace(0, 1, 11)], axis=0
    )
    return [
        f"{kind}, {effect}",
        *(f"{error:.1e}" for error in errors),
        f"{model.loss(y, model.linear_predictor(x, codes)).mean():.5f}",
        f"{np.var(along - planted):.1e}",
        f"{100 * idle.mean() / np.ptp(effects['image']):.2f} %",
        len(model.term_names),
        f"{seconds:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--preset", choices=["default", "paper"], default="default")
    parser.add_argument("--kinds", nargs="+", choices=list(synth.FACTORS), default=list(synth.FACTORS))
    parser.add_argument(
        "--effects", nargs="+", choices=list(synth.IMAGE_EFFECTS), default=synth.IMAGE_EFFECTS
    )
    args = parser.parse_args()
    config = AdditiveConfig(preset=args.preset)
    header = ["Setting", "2x", "x²", "sin 2πx", "Test MSE", "Path MSE", "Idle factor", "Terms", "CPU s"]
    settings = itertools.product(args.kinds, args.effects)
    print_table(header, (measure(kind, effect, args.rows, config) for kind, effect in settings))


if __name__ == "__main__":
    main()
