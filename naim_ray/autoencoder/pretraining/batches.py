"""Choosing each step's pictures, and reading them ahead of the step."""

import functools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from naim_ray.autoencoder.pretraining.trainer import own_share

READERS = 4


class Images(Protocol):
    def __len__(self) -> int: ...

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Return pictures, uint8 [len(indices), size, size, 3]. Several threads may call this at once."""
        ...


class ImageArray:
    """`Images` that are held in one array, which may be memory-mapped."""

    def __init__(self, pictures: np.ndarray) -> None:
        self.pictures = pictures

    def __len__(self) -> int:
        return len(self.pictures)

    def take(self, indices: np.ndarray) -> np.ndarray:
        return self.pictures[indices]


@functools.lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def batch_rows(count: int, batch: int, seed: int, step: int) -> np.ndarray:
    """Return the rows [batch] of a step. The steps run through an endless sequence of shuffled epochs."""
    epochs, places = np.divmod(np.arange(step * batch, (step + 1) * batch), count)
    return np.concatenate([_order(count, seed, int(e))[places[epochs == e]] for e in np.unique(epochs)])


def read_batches(
    images: Images, codes: np.ndarray | None, batch: int, seed: int, steps: range, device: torch.device
) -> Iterator[tuple[Tensor, Tensor | None]]:
    """Yield this worker's pictures for each step on `device`, with their `codes` if those are given.

    Threads read ahead into pinned memory, and pictures stay uint8 until they are on the GPU.
    """

    def stage(array: np.ndarray) -> Tensor:
        tensor = torch.tensor(array)
        if device.type != "cuda":
            return tensor
        with torch.cuda.device(device):  # a new thread would otherwise open a context on the first GPU
            return tensor.pin_memory()

    def read(rows: np.ndarray) -> tuple[Tensor, Tensor | None]:
        return stage(images.take(rows)), None if codes is None else stage(codes[rows])

    share = own_share(batch)
    with ThreadPoolExecutor(READERS) as pool:
        reads = (pool.submit(read, batch_rows(len(images), batch, seed, step)[share]) for step in steps)
        ahead = deque(future for _, future in zip(range(READERS), reads, strict=False))
        while ahead:
            pictures, known = ahead.popleft().result()
            if following := next(reads, None):
                ahead.append(following)
            yield (
                pictures.to(device, non_blocking=True),
                None if known is None else known.to(device, non_blocking=True),
            )
