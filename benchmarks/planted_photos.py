"""Real photos with an object, a tint and a blur planted on them, each independently."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

EFFECTS = {"object": 0.6, "tint": -0.4, "blur": 0.3}
SHARES = {"object": 0.3, "tint": 0.4, "blur": 0.2}
NOISE = 0.5
RADIUS = 0.11
"""The object's, as a share of the photo's shorter side."""


def emblem(photo: Image.Image, across: float, down: float) -> None:
    """A magenta hexagon with a yellow triangle in it, at a place given as shares of the photo's sides."""
    x, y, radius = across * photo.width, down * photo.height, RADIUS * min(photo.size)
    draw = ImageDraw.Draw(photo)
    draw.regular_polygon((x, y, radius), 6, fill=(210, 30, 170))
    draw.regular_polygon((x, y, 0.6 * radius), 3, fill=(250, 220, 40))


def plant(sources: list[Path], folder: Path, seed: int = 0) -> pd.DataFrame:
    """`image`, a column `x`, the outcome `y`, what each photo has, and where the object would lie."""
    rng, count = np.random.default_rng(seed), len(sources)
    frame = pd.DataFrame({name: rng.random(count) < share for name, share in SHARES.items()})
    frame["image"], frame["x"] = [str(folder / f"{row}.jpg") for row in range(count)], rng.random(count)
    frame["y"] = frame["x"] + frame[list(EFFECTS)] @ pd.Series(EFFECTS) + rng.normal(0, NOISE, count)
    folder.mkdir(parents=True, exist_ok=True)
    places = []
    for source, row, place in zip(
        sources, frame.itertuples(), rng.uniform(-0.35, 0.35, (count, 2)), strict=True
    ):
        photo = Image.open(source).convert("RGB")
        places.append(0.5 + place * min(photo.size) / photo.size)  # within the central square
        if row.object:
            emblem(photo, *places[-1])
        if row.tint:
            photo = Image.blend(photo, Image.new("RGB", photo.size, (0, 170, 160)), 0.25)
        (photo.filter(ImageFilter.GaussianBlur(min(photo.size) / 100)) if row.blur else photo).save(
            row.image, quality=92
        )
    frame[["across", "down"]] = places
    return frame.astype({"y": float})
