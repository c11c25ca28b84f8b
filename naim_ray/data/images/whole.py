"""Prepares a whole photo for display, and locates on it the square that an encoder sees."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import open_image

_DECODED_SIDE = 1024


def to_jpeg(picture: np.ndarray | Image.Image) -> bytes:
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()


def _corners(image: Image.Image, config: DataConfig, crop: Crop) -> np.ndarray:
    if config.align_faces:
        from naim_ray.data.images.faces import crop_corners, find_face

        if (face := find_face(image)) is not None:
            return np.asarray(crop_corners(face) / image.size)
    reach = np.ones(2) if crop == "whole" else min(image.size) / np.array(image.size)
    return np.asarray(0.5 + reach * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) / 2)


@dataclass(frozen=True)
class WholePhoto:
    image: Image.Image
    corners: np.ndarray
    """The encoder's square [4, 2], anticlockwise from its top left, in shares of the photo's width and height."""

    @classmethod
    def of(cls, content: bytes, config: DataConfig, crop: Crop, side: int) -> "WholePhoto":
        """Return the photo, scaled so that its longer side is `side`."""
        image = open_image(
            content, config.max_pixels, _DECODED_SIDE if config.align_faces else side, config.background
        )
        scaled = image.resize(_size(image, side), Image.Resampling.BICUBIC, reducing_gap=2)
        return cls(scaled, _corners(image, config, crop))

    def resample(self, values: np.ndarray, side: int | None = None) -> np.ndarray:
        """Resample a grid of values over the encoder's square onto the whole photo, with NaN outside the square.

        The result's longer side is `side`, or by default the photo's.
        """
        size = self.image.size if side is None else _size(self.image, side)
        origin, down, _, across = self.corners * size
        grid_size = np.array(values.shape[::-1])[:, None]
        to_grid = np.linalg.inv(np.column_stack([across - origin, down - origin])) * grid_size
        matrix = np.c_[to_grid, -to_grid @ origin].ravel().tolist()
        grid = Image.fromarray(values.astype(np.float32))
        return np.asarray(
            grid.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=np.nan)
        )


def _size(image: Image.Image, side: int) -> tuple[int, int]:
    width, height = (max(1, round(each * side / max(image.size))) for each in image.size)
    return width, height
