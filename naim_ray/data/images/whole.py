"""A whole photo to show, with the place on it of the square that an encoder sees."""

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
    """[4, 2]: those of the encoder's square, anticlockwise from its top left, as shares of the width and height."""

    @classmethod
    def of(cls, content: bytes, config: DataConfig, crop: Crop, side: int) -> "WholePhoto":
        """Scaled so that its longer side is `side`."""
        image = open_image(
            content, config.max_pixels, _DECODED_SIDE if config.align_faces else side, config.background
        )
        scaled = image.resize(_size(image, side), Image.Resampling.BICUBIC, reducing_gap=2)
        return cls(scaled, _corners(image, config, crop))

    def lay(self, values: np.ndarray, side: int | None = None) -> np.ndarray:
        """A grid over the encoder's square as one over the photo, with NaN beyond the square.

        Its longer side is `side`, or else the photo's.
        """
        size = self.image.size if side is None else _size(self.image, side)
        origin, down, _, across = self.corners * size
        to_grid = (
            np.linalg.inv(np.column_stack([across - origin, down - origin])) * np.c_[list(values.shape[::-1])]
        )
        matrix = np.c_[to_grid, -to_grid @ origin].ravel().tolist()
        grid = Image.fromarray(values.astype(np.float32))
        return np.asarray(
            grid.transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=np.nan)
        )


def _size(image: Image.Image, side: int) -> tuple[int, int]:
    width, height = (max(1, round(each * side / max(image.size))) for each in image.size)
    return width, height
