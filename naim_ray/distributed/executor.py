"""A workflow's stages on Ray. Each stores its result, and is skipped while its inputs are unchanged."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Warnings
from naim_ray.distributed.cluster import Cluster
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.io import manifest, storage
from naim_ray.io.parts import Task
from naim_ray.progress import Meter, Progress, say
from naim_ray.workflows.config import TuneConfig
from naim_ray.workflows.executor import Executor

if TYPE_CHECKING:  # prediction uses this executor too, so each stage imports its own code
    from naim_ray.fitting.stored import Fit


class RayExecutor(Executor):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.work)
        self._cluster = cluster

    def warn(self, warnings: Warnings) -> None:
        for warning in warnings.unread():
            say(warning)

    def progress(self, label: str) -> Progress:
        return Meter(label)

    def run(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        return self._cluster.run(task, pending)

    def encode(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        return self._cluster.encode(task, pending)

    def encoder(self, name_or_folder: str, settings: EncoderConfig) -> str:
        return autoencoder_folder(name_or_folder, self.work, settings)

    def pretrain(
        self, images: ImageColumn, digests: np.ndarray, config: AutoencoderConfig, settings: EncoderConfig
    ) -> str:
        from naim_ray.distributed.pretraining import as_begun, distinct, pretrain_on, recipe_for

        images = images.take(chosen := distinct(digests))
        pictures = hashlib.sha256(digests[chosen].tobytes()).hexdigest()

        def folder_of(recipe: dict[str, Any]) -> str:
            return storage.join(self.work, f"autoencoder-{storage.fingerprint(recipe, pictures)}")

        config, settings = as_begun(config, lambda each: storage.exists(folder_of(each)), None, settings)
        recipe = recipe_for(config, images, self._cluster, settings=settings)
        if not manifest.is_sealed(folder := folder_of(recipe.fingerprint_fields())):
            pretrain_on(self._cluster, images, recipe, folder)
        return folder

    def search(self, fit: "Fit", config: TuneConfig) -> tuple[AdditiveConfig, pd.DataFrame]:
        from naim_ray.distributed.tuning import search

        return search(fit, config, self._cluster)

    def fit(self, fits: Sequence["Fit"]) -> list[AdditiveModel]:
        from naim_ray.distributed.fitting import fit_all

        return fit_all(list(fits), self._cluster)
