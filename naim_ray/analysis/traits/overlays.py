"""Drawing a map over its photo."""

import numpy as np
from PIL import Image
from scipy import ndimage

from naim_ray.data.images.whole import WholePhoto

_RAISES, _LOWERS, _OUTLINE = (215, 25, 28), (33, 102, 200), (255, 221, 0)
_MARKED_SHARE = 0.2
_SMOOTHING = 2.0  # in cells


def with_region(photo: WholePhoto, cells: np.ndarray) -> Image.Image:
    """Outline the part of the photo that has the highest cells. Shading the rest would change how it looks."""
    values = photo.resample(ndimage.gaussian_filter(cells, _SMOOTHING, mode="nearest"))
    inside = np.nan_to_num(values, nan=-np.inf) > np.nanquantile(values, 1 - _MARKED_SHARE)
    shown = np.array(photo.image)
    shown[ndimage.binary_dilation(inside) & ~inside] = 0
    shown[inside & ~ndimage.binary_erosion(inside, iterations=2)] = _OUTLINE
    return Image.fromarray(shown)


def with_heat(photo: WholePhoto, cells: np.ndarray, show_photo: bool = True) -> Image.Image:
    """Draw the photo in grey, tinted red where a part raises the score and blue where it lowers it.

    The parts that the encoder does not see are faded.
    """
    values = photo.resample(cells)
    strength = np.nan_to_num(values / (np.abs(cells).max() or 1)).clip(-1, 1)[..., None]
    grey = (
        np.asarray(photo.image.convert("L"), float)[..., None]
        if show_photo
        else np.full(strength.shape, 230.0)
    )
    grey = np.where(np.isnan(values)[..., None], 255 - 0.25 * (255 - grey), 40 + 0.8 * grey)
    opacity = 0.8 * np.abs(strength)
    return Image.fromarray(
        ((1 - opacity) * grey + opacity * np.where(strength > 0, _RAISES, _LOWERS)).astype(np.uint8)
    )
