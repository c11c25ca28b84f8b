"""Generates pictures with known effects: the NAIM paper's squares and colours (Section 3.1), and the demo's scenes."""

import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from PIL import Image

from naim_ray.data.images.decoding import to_png
from naim_ray.io import storage
from naim_ray.io.ownership.destination import Destination
from naim_ray.progress import Progress, silent

Shape = Callable[[np.ndarray], np.ndarray]

IMAGE_EFFECTS: dict[str, Shape] = {
    "linear": lambda x: 2 * x,
    "quartic": lambda x: 2 * x**4,
    "sine": lambda x: np.sin(2 * np.pi * x),
}
COLUMN_EFFECTS: dict[str, Shape] = {
    "x1": IMAGE_EFFECTS["linear"],
    "x2": np.square,
    "x3": IMAGE_EFFECTS["sine"],
}
FACTORS = {
    "squares": ("x", "y"),
    "colors": ("red", "green", "blue"),
    "scenes": ("x", "y", "size", "background"),
}
"""The factors, on [0, 1], from which each kind of picture is drawn. The first has the chosen shape of effect."""
FURTHER_SLOPES = {"size": 1.2, "background": -0.8}
"""The other factors that have an effect. A scene's height is a decoy: it follows x1, and has no effect of its own."""

TABLE, TRUTH = "table.csv", "truth.csv"
NOISE = 0.1
GREY = 128


def draw(kind: str, factors: np.ndarray, size: int) -> np.ndarray:
    """Return the pictures, uint8 [n, size, size, 3], of the factors [n, factors].

    A square is white on grey, half as wide as the picture and anti-aliased, so its position is
    continuous: 0 touches the left (or top) edge and 1 the right (or bottom). In a scene, the square
    may be smaller, about the same centre, and the grey varies.
    """
    if kind == "colors":
        pixels = factors[:, None, None, :] * 255
    else:
        factors = factors[:, :, None].astype(np.float32)
        side: float | np.ndarray = size / 2
        grey: float | np.ndarray = GREY
        if kind == "scenes":
            side, grey = size * np.sqrt(0.06 + 0.19 * factors[:, [2]]), 30 + 120 * factors[:, [3]]
        start, edge = factors[:, :2] * size / 2 + (size / 2 - side) / 2, np.arange(size, dtype=np.float32)
        covered = np.clip(np.minimum(edge + 1, start + side) - np.maximum(edge, start), 0, 1)
        pixels = (grey + (255 - grey) * covered[:, 1, :, None] * covered[:, 0, None, :])[..., None]
    return np.broadcast_to(np.rint(pixels).astype(np.uint8), (len(factors), size, size, 3)).copy()


def square_centres(pictures: np.ndarray) -> np.ndarray:
    """Return the factors [n, 2] of pictures of squares, estimated from their centres of brightness."""
    grey = np.median(light := pictures.mean(axis=-1), axis=(1, 2), keepdims=True)
    bright = np.clip((light - grey) / np.maximum(255 - grey, 1), 0, 1)
    bright[bright < 0.1] = 0  # a decoder's faint speckle would pull the centre inwards
    place = (np.arange(pictures.shape[1]) + 0.5) / pictures.shape[1]
    centres = np.stack([bright.sum(axis=1) @ place, bright.sum(axis=2) @ place], axis=1)
    return np.asarray(2 * centres / np.maximum(bright.sum(axis=(1, 2)), 1e-9)[:, None] - 0.5)


@dataclass(frozen=True)
class Sample:
    table: pd.DataFrame
    """The columns x1, x2, x3 and y."""
    truth: pd.DataFrame
    """Each row's factors, its uncentred `effect:<term>`s and its noise."""
    factors: np.ndarray


def image_effect(kind: str, effect: str, factors: np.ndarray) -> np.ndarray:
    slopes = [FURTHER_SLOPES.get(name, 0) for name in FACTORS[kind]]
    return np.asarray(IMAGE_EFFECTS[effect](factors[:, 0]) + factors @ slopes)


def sample(kind: str, effect: str, rows: int, seed: int) -> Sample:
    rng = np.random.default_rng(seed)
    factors = rng.random((rows, len(FACTORS[kind])))
    if kind == "colors":
        factors = np.rint(factors * 255) / 255  # the effect is of the colour that the file holds
    table = pd.DataFrame({name: rng.random(rows) for name in COLUMN_EFFECTS})
    if kind == "scenes":
        factors[:, 1] = (factors[:, 1] + table["x1"]) / 2
    effects = {f"effect:{name}": shape(table[name].to_numpy()) for name, shape in COLUMN_EFFECTS.items()}
    effects["effect:image"] = image_effect(kind, effect, factors)
    noise = rng.normal(0, NOISE, rows)
    table["y"] = sum(effects.values()) + noise
    named = {f"factor:{name}": factors[:, i] for i, name in enumerate(FACTORS[kind])}
    return Sample(table, pd.DataFrame({**named, **effects, "noise": noise}), factors)


def _picture_name(row: int) -> str:
    return f"images/{row:06d}.png"


class _EarlierSample:
    """Recognises the files that an earlier `write` left in a folder, by their agreement with its `truth.csv`."""

    def __init__(self, out: str) -> None:
        self._out, self._truth = out, self.read(storage.join(out, TRUTH))
        kinds = (
            kind for kind in FACTORS if list(self._truth) == ["image", *sample(kind, "linear", 1, 0).truth]
        )
        self._kind = next(kinds, None)
        if self._kind and list(self._truth["image"]) != [_picture_name(row) for row in self._truth.index]:
            self._kind = None
        self._factors = self._truth.filter(like="factor:").to_numpy()
        self.pictures = {name: row for row, name in enumerate(self._truth["image"])} if self._kind else {}

    @staticmethod
    def read(path: str) -> pd.DataFrame:
        try:
            return pd.read_csv(io.BytesIO(storage.read_bytes(path)))
        except (OSError, ValueError):
            return pd.DataFrame()

    def __call__(self, name: str) -> bool:
        path = storage.join(self._out, name)
        try:
            if name == TABLE and self._kind:
                table = self.read(path)
                found = [shape(table[column].to_numpy()) for column, shape in COLUMN_EFFECTS.items()]
                parts = self._truth.filter(regex="^effect:|^noise$").to_numpy()
                same_columns = list(table) == ["image", *COLUMN_EFFECTS, "y"]
                return same_columns and np.allclose([*found, table["y"]], [*parts.T[:3], parts.sum(axis=1)])
            if name in self.pictures:
                picture = np.asarray(Image.open(io.BytesIO(storage.read_bytes(path))))
                drawn = draw(str(self._kind), self._factors[[self.pictures[name]]], len(picture))[0]
                return np.array_equal(picture, drawn)
        except (OSError, ValueError, KeyError, TypeError):  # someone else's file can be anything
            return False
        return name == TRUTH and self._kind is not None


def is_written(drawn: Sample, out: str) -> bool:
    """Return whether `write` has finished writing this very sample to the folder."""
    found = _EarlierSample.read(storage.join(out, TABLE)).get("y", ())
    return len(found) == len(drawn.table) and np.allclose(found, drawn.table["y"])


def destination(out: str, rows: int) -> Destination:
    earlier, images = _EarlierSample(out), storage.join(out, "images")
    present = {f"images/{name}" for name in storage.children(images)} if storage.is_folder(images) else set()
    taken = [name for name in map(_picture_name, range(rows)) if name in present] or [_picture_name(0)]
    return Destination(out, [TABLE, TRUTH, *taken], sorted(earlier.pictures.keys() - set(taken)), (), earlier)


def write(
    kind: str, effect: str, rows: int, size: int, seed: int, out: str, progress: Progress = silent
) -> Sample:
    """Write `truth.csv`, `images/` and, last, `table.csv` under `out`, in place of an earlier sample."""
    destination(storage.absolute(out), rows).clear()
    drawn, names = sample(kind, effect, rows, seed), [_picture_name(row) for row in range(rows)]
    for frame in (drawn.truth, drawn.table):
        frame.insert(0, "image", names)
    storage.write_bytes(storage.join(out, TRUTH), drawn.truth.to_csv(index=False).encode())
    for row, name in enumerate(names):
        storage.write_bytes(
            storage.join(out, name), to_png(draw(kind, drawn.factors[row : row + 1], size)[0])
        )
        progress(row + 1, rows, "")
    storage.write_bytes(storage.join(out, TABLE), drawn.table.to_csv(index=False).encode())
    return drawn
