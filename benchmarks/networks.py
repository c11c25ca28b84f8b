"""Planted photo effects that a few directions of the code cannot hold, beside plain networks on the same codes.

    python -m benchmarks.networks [--codes CODES.npy] [--rows 12000] [--seeds 0 1]

Without real codes, they are a noisy linear picture of 16 factors. The peers are scikit-learn's `MLPRegressor` with one
and with two hidden layers, and are spared the column's effect.
"""

import argparse
import time
from unittest import mock

import numpy as np
from sklearn.neural_network import MLPRegressor

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.fitting import fit as fitting

NOISE, TEST = 0.3, 2000
EFFECTS = {
    "products": lambda u: (u[:, :8:2] * u[:, 1:8:2]).sum(axis=1),
    "radius": lambda u: np.linalg.norm(u[:, :10], axis=1),
    "largest": lambda u: u[:, :12].max(axis=1),
}


def factors_of(codes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random mixtures of the 16 leading principal components, at unit variance."""
    centred = codes - codes.mean(axis=0)
    leading = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -16:]
    return leading / leading.std(axis=0) @ np.linalg.qr(rng.normal(size=(16, 16)))[0]


def measure(name: str, codes: np.ndarray | None, count: int, seed: int) -> list[object]:
    rng = np.random.default_rng(seed)
    if codes is None:
        codes = rng.normal(size=(count, 16)) @ rng.normal(size=(16, 128)) + rng.normal(size=(count, 128))
    codes, x = codes[:count].astype(np.float32), rng.random((count, 1))
    effect = EFFECTS[name](factors_of(codes, rng))
    of_photo = effect / effect.std() + rng.normal(0, NOISE, count)
    rows = Rows(x, of_photo + 2 * x[:, 0], codes)
    train, test = rows.take(slice(TEST, None)), rows.take(slice(TEST))

    def ours() -> tuple[float, float]:
        started = time.process_time()
        model = fitting.fit([Column(name="x", kind="numeric")], train, None, AdditiveConfig(seed=seed))
        return model.scores(test.y, model.linear_predictor(test.x, test.codes))[
            "rmse"
        ], time.process_time() - started

    def peer(*widths: int) -> float:
        scaled = (codes - codes.mean(axis=0)) / codes.std(axis=0)
        network = MLPRegressor(hidden_layer_sizes=widths, early_stopping=True, random_state=seed)
        network.fit(scaled[TEST:], of_photo[TEST:])
        return float(np.sqrt(np.mean((network.predict(scaled[:TEST]) - of_photo[:TEST]) ** 2)))

    with mock.patch.object(fitting, "add_networks", lambda state: state):
        without = ours()
    own, peers = ours(), (peer(256), peer(128, 128))
    errors = (f"{each:.3f}" for each in (without[0], own[0], *peers, own[0] / min(peers)))
    return [name, seed, *errors, f"{without[1]:.0f}, {own[1]:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--codes", type=np.load)
    parser.add_argument("--rows", type=int, default=12_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    args = parser.parse_args()
    header = [
        "Effect",
        "Seed",
        "No network",
        "Ours",
        "One layer",
        "Two layers",
        "Over the better",
        "CPU s without, with",
    ]
    print_table(
        header, [measure(name, args.codes, args.rows, seed) for name in EFFECTS for seed in args.seeds]
    )


if __name__ == "__main__":
    main()
