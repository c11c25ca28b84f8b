"""What `naim tune` gains over a linear photo term, on grouped folds of real photos.

    python -m benchmarks.tuning DATA [--faces TABLE] [--trials 12]

TABLE has the columns image, identity, Male and Young, which is the target. In each fold, a search on the validation
rows chooses the networks' settings. The spreads are standard deviations of the validation loss in the first fold: over
the trials, and over the seeds of the networks at the best trial's settings.
"""

import argparse
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.real_data import FOLDS, in_folds, prepared
from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.inputs import Input
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TEST
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import Dataset, prepare
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.trials import Trials
from naim_ray.distributed.tuning import search
from naim_ray.encoders.config import EncoderConfig
from naim_ray.fitting.networks import codes
from naim_ray.fitting.stored import Fit
from naim_ray.fitting.streams import stream
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.fits import fit_for
from naim_ray.workflows.search import space_for

SEEDS = 5


def data_sets(data: Path, faces: str | None) -> Iterator[tuple[str, Dataset, AdditiveConfig]]:
    yield "lesions", *prepared(data, "lesions", target="dx", exclude=("malignant",))
    yield "ads", *prepared(data, "ads")
    if faces:
        reading = DataConfig(folds=FOLDS, target="Young", image="image", group="identity")
        yield "faces", *prepare(read_table(faces, reading), AdditiveConfig(bands=False))


def linear(fit: Fit) -> Fit:
    return replace(fit, blocks=[Input(b.name, "images") if b.is_photo else b for b in fit.blocks])


def seeds_spread(fit: Fit, best: AdditiveConfig, work: str) -> float:
    """The seed sets the networks' batches, masks and stopping rows here, and nothing else."""
    trials, losses = Trials(fit, TuneConfig(), work), []
    for seed in range(SEEDS):
        with mock.patch.object(codes, "stream", lambda _, purpose, seed=seed: stream(seed, purpose)):
            point = {name: getattr(best, name) for name in trials.config.space}
            losses.append(replace(trials, folder=f"{work}/{seed}").score(point, lambda *_: None))
    return float(np.std(losses, ddof=1))


def measure(
    name: str, dataset: Dataset, config: AdditiveConfig, tune: TuneConfig, cluster: Cluster
) -> list[str]:
    split = in_folds(dataset, EncoderConfig(resolution=112))
    losses, networks, spreads = np.zeros((2, len(split.sides))), 0, []
    for fold in split.tests():
        fit, test = fit_for(fold, config), fold.rows(TEST)
        best, trials = search(fit, space_for(fit, tune), cluster)
        models = [each() for each in (linear(fit), replace(fit, config=best))]
        losses[:, fold.sides == TEST] = [
            m.loss(test.y, m.linear_predictor(test.x, test.codes)) for m in models
        ]
        networks += any(len(block.layers) > 1 for block in models[1].blocks.values())
        spreads = spreads or [
            trials["validation_loss"].std(),
            seeds_spread(fit, best, f"{cluster.work}/{name}"),
        ]
    metric = models[0].family.metric
    means = losses.mean(axis=1) ** (0.5 if "rmse" in metric else 1)
    gain = "{value:.1%} ({low:.1%} to {high:.1%})".format(**loss_removed(*losses, split.dataset.rows, metric))
    return [
        name,
        *(f"{each:.4f}" for each in means),
        gain,
        str(networks),
        *(f"{each:.4f}" for each in spreads),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--faces")
    parser.add_argument("--trials", type=int, default=TuneConfig().trials)
    args = parser.parse_args()
    header = [
        "Data",
        "Linear",
        "Tuned",
        "Loss removed (95 %)",
        "Folds with a network",
        "Trials' spread",
        "Seeds'",
    ]
    with tempfile.TemporaryDirectory() as scratch, Cluster(RayConfig(), scratch) as ray:
        tuning = TuneConfig(trials=args.trials)
        print_table(header, (measure(*each, tuning, ray) for each in data_sets(args.data, args.faces)))
