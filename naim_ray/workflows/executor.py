"""Where a workflow's heavy stages run. `Executor` runs them in the calling process, and `RayExecutor` on Ray."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.model import AdditiveModel
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.bundle.model import Model
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Warnings
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.errors import InputError
from naim_ray.io.parts import Task, in_process
from naim_ray.progress import Progress, silent
from naim_ray.python_warnings import raise_warnings
from naim_ray.workflows.config import TuneConfig

if TYPE_CHECKING:  # prediction takes an executor too, and should not wait for these imports
    from naim_ray.analysis.paths.routes import FrameDecoder, Noise
    from naim_ray.fitting.stored import Fit


class Executor:
    def __init__(self, work: str, roots: tuple[str, ...] | None = None) -> None:
        self.work = work
        """The folder for the stages' results, from which a second run resumes."""
        self.roots = roots
        """The only folders from which photos may be read. None allows any."""

    def warn(self, warnings: Warnings) -> None:
        """Show the user the warnings that have not been shown yet."""
        raise_warnings(warnings)

    def progress(self, label: str) -> Progress:
        return silent

    def run(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        """Run light work on photos. This method is a `Runner`."""
        return in_process(task, pending)

    def encode(self, task: Task, pending: list[tuple[Any, str]]) -> Iterator[None]:
        """Run an encoder's work, which may use GPUs. This method is a `Runner`."""
        return in_process(task, pending)

    def encoder(self, name_or_folder: str, settings: EncoderConfig) -> str:
        """Return the encoder's folder, in a place that every worker can read."""
        return autoencoder_folder(name_or_folder, settings=settings)

    def decoder(self, model: Model, noise: "Noise" = "inverted", seed: int = 0) -> "FrameDecoder | None":
        """Return a function that draws a route's frames, or None if the model has no decoder."""
        from naim_ray.analysis.paths.routes import frame_decoder

        return frame_decoder(model, noise, seed)

    def pretrain(
        self, images: ImageColumn, digests: np.ndarray, config: AutoencoderConfig, settings: EncoderConfig
    ) -> str:
        """Train an autoencoder on the images whose digest is not 0, and return its folder."""
        raise InputError("Name an autoencoder: a pretrained encoder, or a folder from `naim pretrain`.")

    def search(self, fit: "Fit", config: TuneConfig) -> tuple[AdditiveConfig, pd.DataFrame]:
        """Return the best settings, and a table with a row for each trial."""
        raise InputError("A search needs Ray. Use `naim tune`.")

    def fit(self, fits: Sequence["Fit"]) -> list[AdditiveModel]:
        return [fit() for fit in fits]
