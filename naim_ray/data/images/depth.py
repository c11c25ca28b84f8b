"""Converts pixels of more than 8 bits, or floats, to the 8 bits that encoders take."""

import numpy as np

_WHITES = (1, 255, 4095, 65535)
"""These are the values of white in fractions and in 8, 12 and 16 bits. 10 and 14 bits show a quarter as bright."""


def to_8_bits(pixels: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the pixels as uint8, and whether their range was guessed from the values.

    Files seldom say how many of their bits are in use, so white is the first of `_WHITES` that no pixel
    exceeds. Values that fit none of them, such as a CT scan's, are stretched from the least to the greatest.
    """
    values = pixels.astype(np.float64)
    known = values[np.isfinite(values)]
    least, greatest = float(known.min(initial=0)), float(known.max(initial=0))
    black, white = 0.0, next((float(each) for each in _WHITES if greatest <= each), greatest)
    if least < -greatest / 10:  # signed values, since resampling alone undershoots 0 by less
        black, white = least, float(known.max()) if known.max() > least else 0.0
    elif pixels.dtype.kind == "f" and 1 < greatest < 1.1:  # resampling has overshot 1
        white = 1.0
    elif pixels.dtype.kind == "f" and 0 < greatest < white / 16:
        white = greatest
    scaled = np.clip(np.nan_to_num(values - black) / ((white - black) / 255), 0, 255)
    is_usual = white in (1, 255) if pixels.dtype.kind == "f" else white == 65535
    # Pillow truncates floats that are already in 0..255, and stored models were trained on that.
    rounded = scaled if white == 255 else np.rint(scaled)
    return rounded.astype(np.uint8), bool(greatest or black) and not is_usual
