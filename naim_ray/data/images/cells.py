"""Reads a cell of an image column, which may hold a path, a file's bytes, or a picture in memory."""

import base64
import io
import os
from urllib.parse import unquote

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.data.images.decoding import ImageError, NoImageError, as_seen, refuse_long_side, upright
from naim_ray.data.images.depth import to_8_bits
from naim_ray.data.tables.text import tidy

Pixels = Image.Image | np.ndarray
_CHANNELS = (1, 2, 3, 4)


def from_base64(text: str) -> bytes | None:
    """Return the bytes of a data URI, or of base64 in either alphabet. Return None for any other text."""
    text = unquote(text.partition(",")[2]) if text.startswith("data:") else text
    text = "".join(text.split()).replace("-", "+").replace("_", "/").rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        return None


def _array(cell: object) -> np.ndarray:
    """Return pixels [height, width] or [height, width, channels] from NumPy, torch or Parquet's nested lists."""

    def stacked(part: object) -> np.ndarray:
        array = np.asarray(part)
        return np.stack([stacked(each) for each in array]) if array.dtype == object else array

    try:
        pixels = stacked(cell)
    except (TypeError, ValueError, RuntimeError):
        raise ImageError("is no path, file's bytes, PIL image or array of pixels") from None
    if pixels.ndim == 3 and pixels.shape[2] not in _CHANNELS:
        pixels = pixels.transpose(1, 2, 0)  # torch puts the channels first
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in _CHANNELS)
    if not shaped or not pixels.size or pixels.dtype.kind not in "buif":
        raise ImageError("is no array of numbers shaped [height, width] or [height, width, channels]")
    return pixels[..., 0] if pixels.shape[2:] == (1,) else pixels


def read_cell(cell: object) -> str | bytes | Pixels:
    """Return the path, file's bytes or picture that a cell holds. Raise `ImageError` if it holds none."""
    if isinstance(cell, dict):  # Hugging Face's layout
        cell = cell["bytes"] if isinstance(cell.get("bytes"), bytes) and cell["bytes"] else cell.get("path")
    if isinstance(cell, io.BytesIO):
        cell = cell.getvalue()
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell)
    if isinstance(cell, Image.Image):
        return cell
    if isinstance(cell, os.PathLike):
        return os.fsdecode(cell)
    if not pd.api.types.is_scalar(cell):
        return _array(cell)
    if pd.isna(cell) or not str(cell).strip():
        raise NoImageError("is missing")
    text = cell.strip() if isinstance(cell, str) else tidy(cell)
    if text.startswith("data:") and "," in text:
        if (content := from_base64(text)) is None:
            raise ImageError("is a data URI, but not in base64")
        return content
    return text


def as_file(pixels: Pixels) -> bytes:
    """Return a picture in memory as a lossless file, so that it is preprocessed like any other."""
    refuse_long_side(pixels.shape if isinstance(pixels, np.ndarray) else pixels.size)
    try:
        if isinstance(pixels, np.ndarray):
            pixels = Image.fromarray(pixels if pixels.dtype == np.uint8 else to_8_bits(pixels)[0])
        if pixels.has_transparency_data and not pixels.mode.startswith(("I", "F")):
            # The background is the model's to choose.
            clear, profile = upright(pixels).convert("RGBA"), pixels.info.get("icc_profile")
            clear.save(file := io.BytesIO(), "PNG", compress_level=1, icc_profile=profile, exif=b"")
            return file.getvalue()
        shown = as_seen(pixels)[0]
    except (OSError, ValueError):  # a PIL image reads its file only now
        raise ImageError("is truncated, or its file was closed before it was loaded") from None
    shown.save(file := io.BytesIO(), "BMP")
    return file.getvalue()
