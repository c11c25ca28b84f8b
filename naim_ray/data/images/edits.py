"""Edits a photo's pixels before it is prepared for an encoder."""

import hashlib
import io
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from PIL import Image, ImageEnhance, ImageFilter, ImageOps

from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import FORMATS, ImageError, open_image
from naim_ray.data.images.locate import ImageFile
from naim_ray.data.images.sources import Checksums, Chunk, Content, ImageColumn, opened_picture
from naim_ray.errors import InputError, nearest
from naim_ray.io import storage

_LARGEST_OVERLAY = 2048  # pixels a side; it is stretched over each photo anyway


def _compressed(image: Image.Image, quality: float) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=round(quality))
    return Image.open(file)


def _cropped(image: Image.Image, kept: float) -> Image.Image:
    left, top = (side * (1 - kept) / 2 for side in image.size)
    return image.resize(
        image.size, Image.Resampling.BICUBIC, (left, top, image.width - left, image.height - top)
    )


class Change(Protocol):
    """A function from a photo to its edited copy."""

    @property
    def fingerprint(self) -> str: ...

    def __call__(self, image: Image.Image) -> Image.Image: ...


class Kind(NamedTuple):
    change: Callable[[Image.Image, float], Image.Image]
    description: str
    """The start of a sentence about the edit, which may have a place for the amount."""
    default: float = 0
    limits: tuple[float, float] | None = None


KINDS = {
    "mirror": Kind(lambda image, _: ImageOps.mirror(image), "Mirroring the photos"),
    "blur": Kind(
        lambda image, radius: image.filter(ImageFilter.GaussianBlur(min(image.size) * radius / 100)),
        "Blurring the photos by {:g} % of their shorter side",
        1,
        (0.01, 20),
    ),
    "brightness": Kind(
        lambda image, factor: ImageEnhance.Brightness(image).enhance(factor),
        "Making the photos {:g} times as bright",
        1.3,
        (0.05, 10),
    ),
    "grey": Kind(lambda image, _: ImageOps.grayscale(image).convert("RGB"), "Turning the photos grey"),
    "compression": Kind(_compressed, "Saving the photos as JPEG files of quality {:g}", 20, (1, 95)),
    "crop": Kind(_cropped, "Cropping the photos to the central {:.0%} of each side", 0.8, (0.1, 1)),
}
_SPELLINGS = {"gray": "grey"}


@dataclass(frozen=True)
class PixelEdit:
    name: str
    kind: str
    amount: float = 0
    overlay: Image.Image | None = None
    """The RGBA picture that an overlay lays over each photo."""

    @classmethod
    def named(cls, given: str) -> "PixelEdit":
        """Return the edit that a name such as `blur`, or with an amount `blur=2`, stands for."""
        name, has_amount, text = (part.strip().lower() for part in given.partition("="))
        if (kind := KINDS.get(own := _SPELLINGS.get(name, name))) is None:
            raise InputError(f'There is no edit "{name}". {nearest(name, KINDS)}')
        if not has_amount:
            return cls(name, own, kind.default)
        if kind.limits is None:
            raise InputError(f'The edit "{name}" takes no amount.')
        amount = float(text) if text.replace(".", "", 1).isdecimal() else math.nan
        if not kind.limits[0] <= amount <= kind.limits[1]:
            low, high = kind.limits
            raise InputError(
                f'The edit "{given}" needs an amount from {low:g} to {high:g}, as in {name}={kind.default:g}.'
            )
        return cls(f"{name}={amount:g}", own, amount)

    @classmethod
    def overlaid(cls, path: str, max_pixels: int) -> "PixelEdit":
        """Return the edit that lays this file over each photo. It must be transparent where the photo is to show."""
        with opened_picture(path) as content:
            open_image(content, max_pixels)  # refuses a damaged or oversized file
        overlay = ImageOps.exif_transpose(Image.open(io.BytesIO(content), formats=FORMATS)).convert("RGBA")
        if (alpha := overlay.getchannel("A").getextrema()) in ((255, 255), (0, 0)):
            problem = "would hide the whole photo" if alpha[0] else "is wholly transparent"
            raise InputError(
                f"The overlay {path} {problem}. Save it as a PNG file with a transparent background."
            )
        overlay.thumbnail((_LARGEST_OVERLAY, _LARGEST_OVERLAY))
        return cls(storage.name(path).rsplit(".", 1)[0], "overlay", overlay=overlay)

    @property
    def description(self) -> str:
        if self.overlay:
            return f"Laying {self.name} over the photos"
        return KINDS[self.kind].description.format(self.amount)

    @property
    def fingerprint(self) -> str:
        pixels = self.overlay and [self.overlay.size, hashlib.sha256(self.overlay.tobytes()).hexdigest()]
        return storage.fingerprint(self.kind, self.amount, pixels)

    def __call__(self, image: Image.Image) -> Image.Image:
        if self.overlay is None:
            return KINDS[self.kind].change(image, self.amount)
        stretched = self.overlay.resize(image.size, Image.Resampling.BICUBIC)
        return Image.alpha_composite(image.convert("RGBA"), stretched).convert("RGB")


@dataclass(frozen=True)
class _EditedChunk(Chunk):
    chunk: Chunk
    edit: Change
    config: DataConfig
    size: int

    def _edited(self, content: bytes) -> Content:
        """Return the edited file. It is opened as `preprocess` would and saved losslessly, so only the edit differs."""
        at_least = None if self.config.align_faces else 2 * self.size
        try:
            image = open_image(content, self.config.max_pixels, at_least, self.config.background)
        except ImageError as error:
            return error
        self.edit(image).save(file := io.BytesIO(), "BMP")
        return file.getvalue()

    def contents(self) -> Iterator[Content]:
        for content in self.chunk.contents():
            yield content if isinstance(content, ImageError) else self._edited(content)

    def identities(self, checksums: Checksums) -> list[str]:
        edit = storage.fingerprint(self.edit.fingerprint, self.size)
        return [f"{each} {edit}" for each in self.chunk.identities(checksums)]


class EditedImages(ImageColumn):
    """A column's images after an edit, for an encoder that sees `size` pixels a side."""

    def __init__(self, images: ImageColumn, edit: Change, size: int) -> None:
        vars(self).update(vars(images))
        self._edit, self._size, self._files = edit, size, images.files()
        self._make_chunks()

    def _make_chunks(self) -> None:
        super()._make_chunks()
        settings = self._edit, self.table.config, self._size
        self.chunks = [_EditedChunk(each.start, each.stop, each, *settings) for each in self.chunks]

    def files(self) -> set[ImageFile]:
        return self._files
