"""Turns an image file's bytes into a square picture, in the same way for training, batch prediction and HTTP."""

import contextlib
import io
import threading
import warnings
from typing import NamedTuple

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageCms, ImageOps

from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.depth import to_8_bits
from naim_ray.data.images.metadata import without_metadata
from naim_ray.errors import InputError

register_heif_opener()

FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "GIF", "BMP", "TIFF")
SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".heic", ".heif", ".avif", ".gif", ".bmp", ".tif", ".tiff")
LARGE_CUT = 0.5
LONGEST_SIDE = 100_000
"""Pillow works row by row, so a picture of 1 × 60,000,000 would take minutes and gigabytes."""
_NEARLY_WHITE = 235
_DEFAULTS = DataConfig()
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OTHER_BYTE_ORDER = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B"}


class ImageError(InputError):
    """An image cannot be used. The message completes "the image …"."""


class NoImageError(ImageError):
    """The cell is empty."""


class NoFaceError(ImageError):
    """Face alignment found no face."""


class Handling(NamedTuple):
    """What preprocessing did to a picture."""

    cut: float = 0.0
    """The share of the picture that lies outside the central square."""
    range_guessed: bool = False


class _WithoutDecodersWarnings:
    """Hides the decoders' warnings while any thread is inside. `catch_warnings` alone is not safe in threads."""

    def __init__(self) -> None:
        self._lock, self._inside, self._filters = threading.Lock(), 0, contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._filters.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module="PIL|pi_heif")

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._filters.close()


_QUIETLY = _WithoutDecodersWarnings()


def upright(image: Image.Image) -> Image.Image:
    """Return the image turned as its EXIF says. `ImageOps.exif_transpose` fails on files with odd EXIF fields."""
    image.load()
    with contextlib.suppress(Exception):  # no orientation, or none that can be read
        return image.transpose(_UPRIGHT[image.getexif()[ExifTags.Base.Orientation]])
    return image


def refuse_long_side(size: tuple[int, ...]) -> None:
    if max(size) > LONGEST_SIDE:
        raise ImageError(
            f"has a side of {max(size):,} pixels, and no side may have more than {LONGEST_SIDE:,}"
        )


def _opaque(image: Image.Image, background: str | None) -> Image.Image:
    def over(colour: str) -> Image.Image:
        return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")

    shown = over("black" if background == "black" else "white")
    if background == "auto" and np.min(shown.getextrema()) >= _NEARLY_WHITE and image.getbbox():
        return over("black")
    return shown


def as_seen(image: Image.Image, background: str | None = None) -> tuple[Image.Image, bool]:
    """Return upright sRGB as a viewer shows it, over `data.background`, and whether its range was guessed."""
    image = upright(image)
    if image.mode.startswith(("I", "F")):
        grey = np.asarray(image)
        clear = grey == image.info.get("transparency")
        shown, guessed = to_8_bits(np.where(clear, 0, grey))
        return Image.fromarray(np.where(clear, np.uint8(255), shown)).convert("RGB"), guessed
    profile = image.info.get("icc_profile")
    if image.has_transparency_data:
        image = _opaque(image.convert("RGBA"), background)
    if profile and image.mode in ("RGB", "CMYK"):
        with contextlib.suppress(ImageCms.PyCMSError, TypeError):  # viewers ignore a broken profile too
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return image if image.mode == "RGB" else image.convert("RGB"), False


def _dim_16_bit_colour(image: Image.Image, content: bytes) -> np.ndarray | None:
    """Return uint16 [height, width, 3] for a 16-bit colour file that uses at most 12 bits, or else None.

    Pillow keeps each sample's high byte. Told that the bytes are in the other order, it keeps the low one.
    """

    def raw_mode(args: tuple | str) -> str:
        return str(args[0] if isinstance(args, tuple) and args else args)

    modes = {raw_mode(tile.args) for tile in getattr(image, "tile", ())}
    if len(modes) != 1 or not (mode := modes.pop()).startswith("RGB") or mode[-4:] not in _OTHER_BYTE_ORDER:
        return None
    high = np.asarray(upright(image))[..., :3]
    if high.max() >= 16:
        return None
    other, again = mode[:-4] + _OTHER_BYTE_ORDER[mode[-4:]], Image.open(io.BytesIO(content), formats=FORMATS)
    again.tile = [
        tile._replace(args=(other, *tile.args[1:]) if isinstance(tile.args, tuple) else other)
        for tile in again.tile
    ]
    return np.asarray(high.astype(np.uint16) << 8 | np.asarray(upright(again))[..., :3])


def _open(
    content: bytes, max_pixels: int, at_least: int | None, background: str | None
) -> tuple[Image.Image, bool]:
    """Return the upright RGB picture, and whether its range was guessed. Raise `ImageError` if it is unusable."""
    try:
        with _QUIETLY, np.errstate(all="ignore"):
            image = Image.open(io.BytesIO(content), formats=FORMATS)
            if image.width * image.height > max_pixels:
                raise Image.DecompressionBombError
            refuse_long_side(image.size)
            if at_least:
                image.draft(None, (at_least, at_least))
            if (deep := _dim_16_bit_colour(image, content)) is None:
                return as_seen(image, background)
            shown, guessed = to_8_bits(deep)
            return Image.fromarray(shown), guessed
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise ImageError(f"has more than {max_pixels:,} pixels (data.max_pixels)") from None
    except Exception as error:  # Pillow's decoders raise many kinds of error on damaged bytes
        if len(bare := without_metadata(content)) < len(content):
            with contextlib.suppress(ImageError):
                return _open(bare, max_pixels, at_least, background)
        if isinstance(error, Image.UnidentifiedImageError) and content.startswith((b"II*", b"MM\0*")):
            raise ImageError(
                "is a damaged TIFF, or one of doubles or of float colours: save it with 8 or 16 bits"
            ) from None
        if isinstance(error, Image.UnidentifiedImageError):
            raise ImageError(f"is not a picture in a known format ({', '.join(FORMATS)})") from None
        raise ImageError("is truncated or damaged") from None


def open_image(
    content: bytes, max_pixels: int, at_least: int | None = None, background: str | None = None
) -> Image.Image:
    """Return the upright RGB picture. With `at_least`, a large JPEG is decoded at a fraction of its size."""
    return _open(content, max_pixels, at_least, background)[0]


def _outside_square(image: Image.Image) -> float:
    return 1 - min(image.size) / max(image.size)


def preprocess(
    content: bytes, size: int, config: DataConfig = _DEFAULTS, crop: Crop = "square"
) -> tuple[np.ndarray, Handling]:
    """Return the picture that `decode` returns, and a record of what was done to it."""
    if config.align_faces:
        from naim_ray.data.images.faces import align_face

        image, guessed = _open(content, config.max_pixels, None, config.background)
        face = align_face(image, size)
        if face is None:
            raise NoFaceError("shows no face")
        return np.asarray(face), Handling(0, guessed)
    image, guessed = _open(content, config.max_pixels, 2 * size, config.background)
    if crop == "whole":
        return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC)), Handling(0, guessed)
    square = ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)
    return np.asarray(square), Handling(_outside_square(image), guessed)


def decode(content: bytes, size: int, config: DataConfig = _DEFAULTS, crop: Crop = "square") -> np.ndarray:
    """Return uint8 [size, size, 3]: the picture's central square, the whole of it, or its aligned face."""
    return preprocess(content, size, config, crop)[0]


def cut_off_clause(cut: float) -> str:
    return f"is cropped to its central square, which cuts off {cut:.0%} of it. Crop or pad it to show its subject"


def to_png(picture: np.ndarray) -> bytes:
    png = io.BytesIO()
    Image.fromarray(picture).save(png, "PNG")
    return png.getvalue()


def resize(pictures: np.ndarray, size: int) -> np.ndarray:
    """Return square pictures of any size as uint8 [n, size, size, 3]."""
    if pictures.shape[1] == size:
        return pictures
    return np.stack(
        [np.asarray(Image.fromarray(x).resize((size, size), Image.Resampling.BICUBIC)) for x in pictures]
    )
