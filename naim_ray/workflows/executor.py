"""Where a workflow's heavy stages run. This one runs them in the calling process; `distributed` has Ray's."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Notices
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.errors import InputError
from naim_ray.fitting.stored import Fit
from naim_ray.io.parts import Task, in_process
from naim_ray.progress import Progress, silent
from naim_ray.python_warnings import raise_warnings
from naim_ray.workflows.config import TuneConfig


class Executor:
    def __init__(self, work: str) -> None:
        self.work = work
        """The folder for the stages' results."""

    def tell(self, notices: Notices) -> None:
        """Show the user those that are unread."""
        raise_warnings(notices)

    def progress(self, label: str) -> Progress:
        return silent

    def run(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        """The `Runner` for light work on images."""
        return in_process(task, pending)

    def encode(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        """The `Runner` for the encoder."""
        return in_process(task, pending)

    def encoder(self, name_or_folder: str, settings: EncoderConfig) -> str:
        """An autoencoder's folder that every worker can read."""
        return autoencoder_folder(name_or_folder, settings=settings)

    def pretrain(
        self, images: ImageColumn, digests: np.ndarray, config: AutoencoderConfig, settings: EncoderConfig
    ) -> str:
        """The folder of an autoencoder for the images whose digest is not 0."""
        raise InputError("Name an autoencoder: a pretrained encoder, or a folder from `naim pretrain`.")

    def search(self, fit: Fit, config: TuneConfig) -> tuple[AdditiveConfig, pd.DataFrame]:
        """The best settings, and a row for each trial."""
        raise InputError("A search needs Ray. Use `naim tune`.")

    def fit(self, fits: Sequence[Fit]) -> list[AdditiveModel]:
        return [fit() for fit in fits]
