"""The runs under stored/v1/checkpoints were stopped part way by the first release. Later ones go on with them."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.data.images.decoding import decode
from naim_ray.data.tables.columns import Column
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.fitting.fit import fit

STORED = Path(__file__).parent / "stored" / "v1"
TABLE = pd.read_parquet(STORED / "table.parquet")


def pretrained(out, **options):
    pictures = np.stack([decode(each, 16) for each in TABLE["image"]])
    recipe = Recipe(**read_info(STORED / "model/autoencoder").recipe)
    pretrain(ImageArray(pictures), recipe, out, **options)
    return OnnxEncoder(out).encode(pictures)


def fitted(checkpoints, **options):
    names = ["x1", "x2", "x3"]
    rows = Rows(TABLE[names].to_numpy(), TABLE["y"].to_numpy())
    columns = [Column(name=name, kind="numeric") for name in names]
    return fit(columns, rows, None, AdditiveConfig(), checkpoints=checkpoints, **options).linear_predictor(
        rows.x
    )


@pytest.fixture
def stopped(tmp_path):
    return shutil.copytree(STORED / "checkpoints", tmp_path / "stopped")


def test_pretraining_goes_on_from_a_checkpoint_in_format_1(stopped, tmp_path):
    steps = []
    codes = pretrained(stopped / "autoencoder", progress=lambda done, *_: steps.append(done))
    assert steps[0] == 10
    np.testing.assert_allclose(codes, pretrained(tmp_path / "unbroken"), atol=0.02 * codes.std())


def test_a_fit_goes_on_from_a_checkpoint_in_format_1(stopped, monkeypatch):
    expected, saves = fitted(None), []
    monkeypatch.setattr("naim_ray.fitting.fit.Checkpoints.save", lambda *given: saves.append(given))
    np.testing.assert_allclose(fitted(str(stopped / "additive")), expected, atol=0.03 * expected.std())
    assert len(saves) == 2  # of three stages
