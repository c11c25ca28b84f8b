"""Whether a network on a text's features would add to its linear term, which lets each word's part be read.

    python -m benchmarks.text_network DATA

The network is the one that a photo's code gets. It reads the text's 512 leading singular directions, and is kept
without asking the validation rows. The photos are left out.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

from benchmarks.real_data import in_folds, prepared
from benchmarks.report import print_table
from naim_ray.additive.inputs import Input
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.data.splits.assignment import TEST
from naim_ray.fitting.gam import code_networks
from naim_ray.fitting.stored import Fit
from naim_ray.workflows.fits import fit_for

DIRECTIONS = 512


def with_network(fit: Fit, test: Rows) -> tuple[Fit, Rows]:
    def words(rows: Rows) -> sparse.csr_array:
        return sparse.hstack(list(rows.codes.values()), format="csr")

    reduction = TruncatedSVD(DIRECTIONS, n_iter=2, random_state=0).fit(words(fit.train))
    train, valid, test = (
        replace(rows, codes={**rows.codes, "dense": reduction.transform(words(rows)).astype(np.float32)})
        for rows in (fit.train, fit.valid, test)
    )
    blocks, config = [*fit.blocks, Input("dense", "codes")], fit.config.replace(dropout=0.2)
    return replace(fit, train=train, valid=valid, blocks=blocks, config=config), test


def measure(data: Path, name: str) -> list[str]:
    dataset, config = prepared(
        data, name, image=None, exclude=("photo_1", "photo_2") if name == "ads" else ()
    )
    split = in_folds(dataset)
    losses = np.zeros((2, len(split.sides)))
    for fold in split.tests():
        plain = fit_for(fold, config), fold.rows(TEST)
        for own, (fit, test) in zip(losses, (plain, with_network(*plain)), strict=True):
            with mock.patch.object(code_networks, "_FAVOURED", -np.inf):
                model = fit()
            own[fold.sides == TEST] = model.loss(test.y, model.link(test.x, test.codes))
    gain = loss_removed(*losses, split.dataset.rows, model.family.metric)
    errors = (f"{each:.4f}" for each in losses.mean(axis=1) ** 0.5)
    return [name, *errors, "{value:.1%} ({low:.1%} to {high:.1%})".format(**gain)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    header = ["Data", "RMSE, linear", "With a network", "Loss removed (95 %)"]
    print_table(header, (measure(folder, name) for name in ("ads", "films")))
