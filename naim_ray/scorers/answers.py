"""A model's answers, each under a key for the photo and the cells that it was given."""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import ImageError, open_image
from naim_ray.data.images.sources import Content, ImageColumn
from naim_ray.io import storage
from naim_ray.io.arrays import read_arrays, write_arrays

SUFFIX = ".safetensors"


def keys_of(images: ImageColumn, cells: pd.DataFrame, repeat: int) -> np.ndarray:
    """Return a key (uint64 [n]) for each question. A deliberate `repeat` of a question has a key of its own."""
    reading = storage.fingerprint(images.table.config.background, list(cells), repeat)
    parts = cells.astype(str).set_axis(range(cells.shape[1]), axis=1).assign(photo=images.identities())
    return np.asarray(pd.util.hash_pandas_object(parts.assign(reading=reading), index=False))


def opened(content: Content, config: DataConfig) -> Image.Image | None:
    """Return a photo at its own size, upright and in RGB, or None if it is unusable."""
    try:
        if isinstance(content, ImageError):
            return None
        image = open_image(content, config.max_pixels, None, config.background)
    except ImageError:
        return None
    image.info = {}  # a model elsewhere has no need of the camera or the place
    return image


def pixel_checksum(image: Image.Image) -> int:
    return zlib.crc32(image.tobytes(), image.width)


@dataclass(frozen=True)
class Answers:
    keys: np.ndarray
    scores: np.ndarray
    """[n]: NaN where the model gave no number."""
    pixels: np.ndarray
    """uint32 [n]: checksums of the photos' pixels, which reveal an edit that changed nothing."""

    @classmethod
    def joined(cls, parts: Iterable["Answers"]) -> "Answers":
        every = [cls(np.zeros(0, np.uint64), np.zeros(0), np.zeros(0, np.uint32)), *parts]
        keys, first = np.unique(np.concatenate([each.keys for each in every]), return_index=True)
        scores, pixels = (
            np.concatenate([vars(each)[n] for each in every])[first] for n in ("scores", "pixels")
        )
        return cls(keys, scores, pixels)

    @classmethod
    def read(cls, paths: Iterable[str]) -> "Answers":
        return cls.joined(cls(**read_arrays(path)) for path in paths)

    def write(self, path: str) -> None:
        write_arrays(path, vars(self))

    def has(self, keys: np.ndarray) -> np.ndarray:
        return np.isin(keys, self.keys)

    def to(self, keys: np.ndarray) -> "Answers":
        """Return the answers to these questions, with NaN for those that have none."""
        at = pd.Index(self.keys).get_indexer(keys)
        return Answers(keys, np.r_[self.scores, np.nan][at], np.r_[self.pixels, np.uint32(0)][at])
