"""Pretraining the autoencoder: Ray Data packs the pictures, and Ray Train runs the loop."""

import contextlib
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from naim_ray.autoencoder import detail
from naim_ray.autoencoder.config import AutoencoderConfig, Recipe
from naim_ray.autoencoder.presets import AUTOMATIC, promise_of, resolve
from naim_ray.cuda import cpu_has_bf16
from naim_ray.data.images.packing import PackedImages, pack
from naim_ray.data.images.sources import ImageColumn
from naim_ray.distributed.capacity import WorkerResources
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.tracking import labelled
from naim_ray.encoders.codes import StoredCodes, read_codes
from naim_ray.encoders.config import DEFAULTS, EncoderConfig
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.registry import crop_of
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.progress import Meter, OnLosses, Progress, say

_PIXELS_PER_GPU = 32 * 64**2
"""With fewer pixels in a step, a GPU spends more time waiting for the others than computing."""
_SHORT_RUN_PIXELS = 10**8
"""CPUs train on this many pixels in less time than a GPU node takes to start."""


def distinct(digests: np.ndarray) -> np.ndarray:
    """Return a mask of the first row of each usable picture."""
    mask = np.zeros(len(digests), dtype=bool)
    mask[np.unique(digests, return_index=True)[1]] = True
    return np.asarray(mask & (digests != 0))


def _seeing(recipe: Recipe, start: str | None, settings: EncoderConfig) -> Recipe:
    """Return the recipe with the crop and the measurements of the settings, unless it has those of a `start`."""
    wanted = settings.with_defaults()
    return recipe if start else recipe.replace(crop=wanted.crop, measurements=wanted.measurements)


def as_begun(
    config: AutoencoderConfig,
    has_begun: Callable[[dict[str, Any]], bool],
    start: str | None,
    settings: EncoderConfig,
) -> tuple[AutoencoderConfig, EncoderConfig]:
    """Fill in the settings that are left open as a run began with them, on other hardware or in an earlier release."""
    info, names = (
        read_info(start) if start else None,
        AUTOMATIC if config.preset == "auto" else [config.preset],
    )
    for seen, name in itertools.product((settings, settings.with_defaults("square", False)), names):
        with contextlib.suppress(InputError):  # the settings may suit only some of the presets
            recipe = _seeing(resolve(config.replace(preset=name), gpus=0, start_from=info), start, seen)
            if has_begun(recipe.fingerprint_fields()):
                return config.replace(preset=name), seen
    return config, settings


def recipe_for(
    config: AutoencoderConfig,
    images: ImageColumn,
    cluster: Cluster,
    start: str | None = None,
    settings: EncoderConfig = DEFAULTS,
) -> Recipe:
    """Return the recipe for `images`. Only the preset "auto" depends on the hardware, and so starts Ray."""
    gpus, crop = 0, crop_of(start, settings)
    if config.preset == "auto" and not start:
        some = np.unique(np.linspace(0, len(images.table) - 1, detail.SAMPLE).astype(int))
        if detail.cpu_preset(images.take(some).load(detail.SIDE, crop)) == "demo":  # on any hardware
            config = config.replace(preset="demo")
    if config.preset == "auto":
        if cluster.has_cuda:
            gpus = cluster.config.workers or cluster.capacity.gpus
        elif cluster.is_given and cluster.may_use_gpus and not cluster.capacity.gpus:
            say("The cluster shows no GPU. If it starts GPU nodes on demand, set ray.gpus_per_worker=1.")
    info = read_info(start) if start else None
    # Asking imports torch, and only a decoder's preset depends on the answer.
    has_bf16 = info is None or cpu_has_bf16()
    recipe = _seeing(resolve(config, gpus=gpus, has_bf16=has_bf16, start_from=info), start, settings)
    recipe.check_encoder()
    return recipe


def workers_for(recipe: Recipe, cluster: Cluster) -> WorkerResources:
    """Return one worker for each GPU that the batch can keep busy, unless the settings give their number."""
    pixels = recipe.batch * recipe.frame_size**2
    gpus = cluster.gpus_for(is_short=pixels * recipe.steps < _SHORT_RUN_PIXELS)
    count = cluster.config.workers or max(1, min(gpus, pixels // _PIXELS_PER_GPU))
    return cluster.workers(count, on_gpus=bool(gpus))


def _loop(
    pictures: str,
    recipe: Recipe,
    out: str,
    start: str | None,
    code_parts: list[str],
    device: str,
    progress: Progress,
    on_losses: OnLosses,
) -> None:
    from naim_ray.autoencoder.pretraining.loop import pretrain

    codes = read_codes(code_parts) if code_parts else None
    pretrain(
        PackedImages(pictures),
        recipe,
        out,
        start_from=start,
        codes=codes,
        device=device,
        progress=progress,
        on_losses=labelled("pretraining", on_losses),
    )


def pretrain_on(
    cluster: Cluster, images: ImageColumn, recipe: Recipe, out: str, start: str | None = None
) -> None:
    """Train on `images`, which must all be usable, into `out`, or resume from the checkpoint there."""
    resources = workers_for(recipe, cluster)
    from naim_ray.distributed.workers import run_on_workers

    pictures = pack(
        images, recipe.size, cluster.work, cluster.run, Meter("Packing pictures, parts"), recipe.crop
    )
    code_parts = []
    if start and recipe.frozen_encoder:
        code_parts = StoredCodes(
            images, start, cluster.work, cluster.encode, Meter("Encoding images, parts")
        ).paths
    say(
        f'Pretraining the preset "{recipe.name}": {recipe.steps:,} steps of {recipe.batch} pictures at '
        f"{recipe.frame_size} px, on {resources}. {promise_of(recipe)}"
    )
    loop = partial(_loop, pictures, recipe, out, start, code_parts)
    run_on_workers(loop, resources, cluster, Meter("Pretraining, steps"))
    storage.remove(pictures)
