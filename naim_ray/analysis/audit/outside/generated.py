"""Changing one attribute of real photos with a decoder. Each photo's unchanged reconstruction is its control."""

import io
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.pixel_edits import Pairs
from naim_ray.analysis.paths.routes import draw
from naim_ray.data.config import DataConfig
from naim_ray.data.images.decoding import open_image
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.photos import PhotoColumn
from naim_ray.data.tables.table import Table
from naim_ray.io import manifest, storage
from naim_ray.io.parts import Runner, read_part, run_parts, write_part
from naim_ray.progress import Progress

_PART_ROWS, _LONGEST_SIDE = 16, 512


def name_of(attribute: str) -> str:
    return f"{attribute} (generated)"


def _as_file(frame: np.ndarray, size: tuple[int, int]) -> bytes:
    Image.fromarray(frame).resize(size, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@dataclass(frozen=True)
class _Draw:
    """The task that draws each photo without and with the attribute. One of the two is its plain reconstruction."""

    autoencoder: str
    directions: Directions
    attribute: str
    config: DataConfig

    def __call__(self, contents: list[bytes], path: str) -> None:
        from naim_ray.autoencoder.sampling.decoding import Decoder

        decoder, learned = Decoder(self.autoencoder), self.directions.attribute(self.attribute)
        at = self.directions.index(self.attribute)
        columns: dict[str, list[bytes | float]] = {"before": [], "after": [], "shown": []}
        for content in contents:
            picture = decoder.info.picture(content, self.config)[0]
            code = decoder.encode(picture[None])
            is_present = learned.kind == "binary" and self.directions.probes(code)[0, at] > 0.5
            step = learned.spread if learned.kind == "numeric" else 1.0
            route = self.directions.route(
                self.attribute, picture, code[0], 2, strength=-step if is_present else step
            )
            frames = draw(decoder, route)[:: -1 if is_present else 1]
            photo = open_image(content, self.config.max_pixels)
            photo.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            is_whole = decoder.info.crop == "whole" and not self.config.align_faces
            for name, frame in zip(("before", "after"), frames, strict=True):
                columns[name].append(_as_file(frame, photo.size if is_whole else (min(photo.size),) * 2))
            columns["shown"].append(
                float(np.diff(self.directions.probes(decoder.encode(frames))[:, at])[0]) / step
            )
        write_part(path, columns)


def generated_pairs(
    photos: PhotoColumn,
    rows: np.ndarray,
    autoencoder: str,
    directions: Directions,
    attribute: str,
    work: str,
    runner: Runner,
    progress: Progress,
) -> tuple[Pairs, float]:
    """Return pairs for the rows in a mask, and the share of the change that the pictures show once encoded again."""
    own, learned = photos.take(rows), directions.attribute(attribute)
    weights = storage.checksum(storage.join(autoencoder, manifest.MANIFEST))
    stamp = storage.fingerprint(own.images.fingerprint(), directions.id, attribute, weights)
    contents = list(own.images.contents())
    parts = [contents[start : start + _PART_ROWS] for start in range(0, len(contents), _PART_ROWS)]
    task = _Draw(autoencoder, directions, attribute, own.images.table.config)
    paths = run_parts(task, parts, storage.join(work, f"generated-{stamp}"), ".parquet", runner, progress)
    drawn = pd.concat([pd.DataFrame(read_part(path)) for path in paths])
    table = Table.of(drawn, own.images.table.config.replace(align_faces=False))
    before, after = (replace(own, images=ImageColumn(table, name)) for name in ("before", "after"))
    absent, present = learned.levels or ("absent", "present")
    change = (
        "one standard deviation higher" if learned.kind == "numeric" else f"{present} instead of {absent}"
    )
    said = f"Drawing the photos with {learned.name} {change}"
    return Pairs(name_of(attribute), said, rows, before, after), float(drawn["shown"].mean())
