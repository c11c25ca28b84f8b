"""Planted photo effects that a few directions of the code cannot hold, beside plain networks on the same codes.

    python -m benchmarks.networks [--codes CODES.npy] [--rows 7000] [--seeds 0 1] [--effects ring] [--trials 12]

Without real codes, they are 16 factors, a noisy linear picture of those, or the components of pictures of a disc. The
peers are scikit-learn's `MLPRegressor` with one and with two hidden layers, and are spared the column's effect.
"""

import argparse
import tempfile
import time

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neural_network import MLPRegressor

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import Column
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.tuning import search
from naim_ray.fitting import fit as fitting
from naim_ray.fitting.stored import Fit
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.search import space_for

NOISE, RING_NOISE, TEST = 0.3, 0.1, 2000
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


def discs(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The 16 leading components of pictures of a disc, and an effect that peaks on a ring of its positions."""
    place, pixels = rng.uniform(0.15, 0.85, (count, 2)), (np.indices((32, 32)).reshape(2, -1).T + 0.5) / 32
    pictures = np.clip(0.5 + 32 * (rng.uniform(0.12, 0.2, (count, 1)) - cdist(place, pixels)), 0, 1)
    centred, radius = pictures - pictures.mean(axis=0), np.linalg.norm(place - 0.5, axis=1)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -16:], np.exp(-(((radius - 0.22) / 0.05) ** 2))


def planted(
    name: str, codes: np.ndarray | None, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the codes, and their effect with its noise."""
    if name == "ring":
        codes, effect = discs(count, rng)
        return codes, effect + rng.normal(0, RING_NOISE, count)
    if codes is None:
        codes = rng.normal(size=(count, 16))
        codes = (
            codes
            if name.endswith("narrow")
            else codes @ rng.normal(size=(16, 128)) + rng.normal(size=(count, 128))
        )
    effect = EFFECTS[name.removesuffix(", narrow")](factors_of(codes[:count], rng))
    return codes[:count], effect / effect.std() + rng.normal(0, NOISE, count)


def measure(name: str, codes: np.ndarray | None, count: int, seed: int, trials: int) -> list[object]:
    codes, of_photo = planted(name, codes, count, rng := np.random.default_rng(seed))
    codes, x = codes.astype(np.float32), rng.random((count, 1))
    rows = Rows(x, of_photo + 2 * x[:, 0], codes)
    train, test = rows.take(slice(TEST, None)), rows.take(slice(TEST))

    columns, config = [Column(name="x", kind="numeric")], AdditiveConfig(seed=seed)

    def ours(config: AdditiveConfig) -> tuple[float, float]:
        started = time.process_time()
        model = fitting.fit(columns, train, None, config)
        error = model.scores(test.y, model.linear_predictor(test.x, test.codes))["rmse"]
        return error, time.process_time() - started

    def searched() -> float:
        fit = Fit(
            columns, train.take(slice(len(train) // 5, None)), train.take(slice(len(train) // 5)), config, 0
        )
        with tempfile.TemporaryDirectory() as work, Cluster(RayConfig(), work) as cluster:
            return ours(search(fit, space_for(fit, TuneConfig(trials=trials)), cluster)[0])[0]

    def peer(*widths: int) -> float:
        scaled = (codes - codes.mean(axis=0)) / codes.std(axis=0)
        network = MLPRegressor(hidden_layer_sizes=widths, early_stopping=True, random_state=seed)
        network.fit(scaled[TEST:], of_photo[TEST:])
        return float(np.sqrt(np.mean((network.predict(scaled[:TEST]) - of_photo[:TEST]) ** 2)))

    (own, seconds), best = ours(config), min(peer(256), peer(128, 128))
    errors = own, searched() if trials else np.nan, best, own / best
    return [name, seed, *(f"{each:.3f}" for each in errors), f"{seconds:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--codes", type=np.load)
    parser.add_argument("--rows", type=int, default=7000)
    parser.add_argument("--effects", nargs="+")
    parser.add_argument("--trials", type=int, default=0)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    args = parser.parse_args()
    names = args.effects or [
        *EFFECTS,
        *(() if args.codes is not None else ("ring", *(f"{n}, narrow" for n in EFFECTS))),
    ]
    header = ["Effect", "Seed", "Ours", "After a search", "The better plain network", "Ours over it", "CPU s"]
    print_table(
        header,
        (measure(name, args.codes, args.rows, seed, args.trials) for name in names for seed in args.seeds),
    )


if __name__ == "__main__":
    main()
