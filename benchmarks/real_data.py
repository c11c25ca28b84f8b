"""The real data sets with photos or text. DATA holds a folder for each, with its table and images."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.data.config import DataConfig
from naim_ray.data.splits.assignment import TEST
from naim_ray.data.tables.readers import read_table
from naim_ray.datasets.dataset import Dataset, encoded_in_memory, prepare
from naim_ray.datasets.splitting import SplitDataset, split_dataset
from naim_ray.encoders.config import DEFAULTS, EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.workflows.fits import fit_for

ENCODER = "dinov2-small"
FORMER = EncoderConfig(crop="square", measurements=False, precision="float32", resolution=126)
"""The settings that were the defaults in the release cf6cfae."""
FOLDS = 5
ROOMS = ("frontal_photo", "bedroom_photo", "bathroom_photo", "kitchen_photo")


@dataclass(frozen=True)
class RealData:
    data: dict
    additive: dict = field(default_factory=lambda: {"log_target": True})


SETS = {
    "ads": RealData(
        {"target": "price", "image": ("photo_1", "photo_2"), "text": ("title",), "group": "group"}
    ),
    "films": RealData({"target": "rating", "text": ("overview", "tagline")}, {}),
    "rooms": RealData({"target": "price", "image": ROOMS, "categorical": ("zipcode",)}),
    "lesions": RealData(
        {"target": "malignant", "image": "image", "group": "lesion_id", "exclude": ("dx",)}, {}
    ),
    "houses": RealData({"target": "price", "image": "image", "group": "house"}),
}


def prepared(folder: Path, name: str, **data: object) -> tuple[Dataset, AdditiveConfig]:
    config = DataConfig.parse({"folds": FOLDS} | SETS[name].data | data)
    table = read_table(str(next((folder / name).glob("table.csv*"))), config)
    return prepare(table, AdditiveConfig.parse(SETS[name].additive | {"bands": False}))


def in_folds(dataset: Dataset, encoder: EncoderConfig = DEFAULTS) -> SplitDataset:
    """With the photos' codes, in the folds that `naim train --folds` would make."""
    if dataset.photos:
        dataset = encoded_in_memory(dataset, autoencoder_folder(ENCODER, settings=encoder))
    with tempfile.TemporaryDirectory() as work:
        return split_dataset(dataset, work)


def naim(config: AdditiveConfig) -> Callable[[SplitDataset], np.ndarray]:
    def links(fold: SplitDataset) -> np.ndarray:
        test = fold.rows(TEST)
        return fit_for(fold, config)().linear_predictor(test.x, test.codes)

    return links


def held_out_links(split: SplitDataset, fit: Callable[[SplitDataset], np.ndarray]) -> np.ndarray:
    """[rows, outputs]. `fit` gives the links of one fold's test rows."""
    links = np.vstack([np.c_[fit(fold)] for fold in split.tests()])
    return links[np.argsort(np.argsort(split.folds, kind="stable"))]


def score(split: SplitDataset, config: AdditiveConfig, links: np.ndarray) -> float:
    """The log loss, or the RMSE on the fitted scale."""
    family = family_of(config, len(split.dataset.schema.classes))
    loss = float(family.loss(family.target(split.dataset.rows.y), links).mean())
    return loss if family.is_classifier else loss**0.5
