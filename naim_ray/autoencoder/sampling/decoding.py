"""Decoding codes into pictures. Arguments and results are NumPy arrays."""

import os
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

from naim_ray.autoencoder.architecture.saving import load_onnx_encoder, load_unet
from naim_ray.autoencoder.designs.design import LEVELS
from naim_ray.autoencoder.designs.registry import design_of
from naim_ray.autoencoder.sampling.sampler import PIXELS, Sampler
from naim_ray.cuda import auto_device, cuda_problem
from naim_ray.data.images.decoding import resize
from naim_ray.encoders.folder import open_folder
from naim_ray.encoders.pixels import to_pictures, to_signal
from naim_ray.encoders.runtime import OnnxEncoder, check_pictures
from naim_ray.errors import InputError
from naim_ray.io.storage import PathLike


class Decoder:
    """An autoencoder's decoder. Its frames are `size` pixels a side, and noise is [n, 3, size, size]."""

    def __init__(self, folder: PathLike, *, device: str = "auto") -> None:
        local, self.info = open_folder(folder)
        if not self.info.has_decoder:
            raise InputError(f"{folder} holds an encoder with no decoder. Train one with `naim pretrain`.")
        if device == "auto":
            device = auto_device()
        if device.partition(":")[0] not in PIXELS or (device != "cpu" and cuda_problem()):
            raise InputError(f'The decoder cannot run on "{device}" here. Choose "cpu" or "auto".')
        self.device, self._local = torch.device(device), local
        unet = load_unet(local).to(self.device, memory_format=torch.channels_last)
        self.design = design_of(self.info.recipe or {})
        scheduler = DDIMScheduler.from_pretrained(os.path.join(local, "scheduler"))
        self.sampler = Sampler(unet, self.design, scheduler)
        self.size: int = unet.size
        self.steps = self.design.sampling_steps
        self._read = slice(-len(unet.code_mean), None)
        """The entries of a code that the decoder was trained on. A trained encoder's measurements come before."""

    @cached_property
    def _encoder(self) -> OnnxEncoder:
        return load_onnx_encoder(self._local, self.device)

    def encode(self, frames: np.ndarray) -> np.ndarray:
        """Return the codes [n, d] of frames, which are uint8 [n, size, size, 3]."""
        return self._encoder.encode(resize(frames, self.info.size))

    def fresh_noise(self, seed: int) -> np.ndarray:
        """Return random noise [1, 3, size, size], which is independent of any picture."""
        return np.random.default_rng(seed).standard_normal((1, 3, self.size, self.size), np.float32)

    def invert(self, pictures: np.ndarray, codes: np.ndarray, steps: int | None = None) -> np.ndarray:
        """Return the noise from which `decode` gives back `pictures`, which are at the encoder's size."""
        check_pictures(pictures, self.info.size)
        steps = self._check(codes, steps)
        if len(pictures) != len(codes):
            raise InputError(f"There are {len(pictures)} pictures but {len(codes)} codes.")
        return self._in_batches(
            lambda x, z: self.sampler.invert(to_signal(x, self.size), z, steps),
            pictures,
            codes,
            np.empty((len(codes), 3, self.size, self.size), np.float32),
        )

    def decode(
        self, codes: np.ndarray, noise: np.ndarray, steps: int | None = None, origin: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the pictures, uint8 [n, size, size, 3], of codes [n, d], from one shared noise or one for each.

        With the code `origin` [d], guidance enlarges their differences from its picture, at twice the cost.
        """
        steps = self._check(codes, steps)
        if origin is not None:
            self._check(origin[None], steps)
        away_from = None if origin is None else torch.tensor(origin[None, self._read]).float().to(self.device)
        shape = (len(codes), 3, self.size, self.size)
        if noise.shape not in (shape, (1, *shape[1:])) or not np.isfinite(noise).all():
            raise InputError(f"Noise must be finite and {list(shape)} or one such, not {list(noise.shape)}.")
        return self._in_batches(
            lambda x, z: to_pictures(self.sampler.decode(x.float(), z, steps, away_from)),
            np.broadcast_to(noise, shape),
            codes,
            np.empty((len(codes), self.size, self.size, 3), np.uint8),
        )

    def _check(self, codes: np.ndarray, steps: int | None) -> int:
        if codes.shape[1:] != (self.info.code_size,) or not np.isfinite(codes).all():
            raise InputError(f"Codes must be finite and [n, {self.info.code_size}], not {list(codes.shape)}.")
        if steps is not None and not 1 <= steps < LEVELS:
            raise InputError(f"The decoder takes 1 to {LEVELS - 1} steps, not {steps}.")
        return steps or self.steps

    def _in_batches(
        self,
        run: Callable[[Tensor, Tensor], Tensor],
        given: np.ndarray,
        codes: np.ndarray,
        result: np.ndarray,
    ) -> np.ndarray:
        batch = max(1, PIXELS[self.device.type] // self.size**2)
        for start in range(0, len(codes), batch):
            rows = slice(start, start + batch)
            x, z = (
                torch.from_numpy(array[rows].copy()).to(self.device)
                for array in (given, codes[:, self._read])
            )
            result[rows] = run(x, z.float()).cpu().numpy()
        return result


def slerp(noise_a: np.ndarray, noise_b: np.ndarray, t: np.ndarray) -> np.ndarray:
    """Return noise [k, 3, size, size] at `t` [k] along the arc between two noises. A straight line would shrink it."""
    a, b = (noise.reshape(noise.shape[-3:]).astype(np.float64) for noise in (noise_a, noise_b))
    lengths = np.linalg.norm(a) * np.linalg.norm(b)
    angle = np.arccos(np.clip(np.vdot(a, b) / lengths, -1, 1)) if lengths else 0.0
    t = np.asarray(t, np.float64)[:, None, None, None]
    if np.sin(angle) < 1e-6:  # the noises are parallel or opposite, so no single arc joins them
        return ((1 - t) * a + t * b).astype(np.float32)
    return ((np.sin((1 - t) * angle) * a + np.sin(t * angle) * b) / np.sin(angle)).astype(np.float32)
