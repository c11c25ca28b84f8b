"""Warns of pictures that are usable, but that preprocessing changed a lot."""

from collections.abc import Sequence

import numpy as np

from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import LARGE_CUT, Handling, cut_off_clause
from naim_ray.data.images.sources import ImageColumn

_NEARLY_ALL = 0.66
_MANY = 0.05


def warn_about_handling(
    images: ImageColumn, handling: Sequence[Handling] | np.ndarray, crop: Crop = "square"
) -> None:
    """Warn if many pictures are much cropped, if one is mostly cut off, or if a range of pixels was guessed."""
    table = images.table
    cut, guessed = np.reshape(handling, (-1, len(Handling._fields))).T

    def rows(marked: np.ndarray) -> str:
        return f" ({marked.sum():,} of {len(marked):,} images are affected.)" if marked.sum() > 1 else ""

    if crop == "square" and len(cut) and (cut.max() > _NEARLY_ALL or np.mean(cut > LARGE_CUT) > _MANY):
        worst = int(cut.argmax())
        table.warnings.once(
            f"cut off {images.name}",
            f'{table.where(worst)}: "{images.name}" {cut_off_clause(cut[worst])}.{rows(cut > LARGE_CUT)}',
        )
    if guessed.any():
        table.warnings.once(
            f"range {images.name}",
            f'{table.where(int(guessed.argmax()))}: "{images.name}" has deep pixels that do not fill their range, '
            "so its brightness is scaled to its own values. To compare brightness between images, convert them "
            f"to 8 bits on one scale.{rows(guessed > 0)}",
        )
