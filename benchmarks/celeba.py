"""Aligned CelebA pictures named IDENTITY_NUMBER.jpg, and their labels."""

from pathlib import Path

import numpy as np
import pandas as pd


def identity(face: Path) -> str:
    return face.name.partition("_")[0]


def read_attributes(file: str, faces: list[Path]) -> pd.DataFrame:
    """The rows of `list_attr_celeba.txt` for these pictures, as booleans."""
    lines = [line.split() for line in Path(file).read_text().splitlines()]
    names = next(line for line in lines if len(line) > 1)  # the published file opens with a count
    labels = {line[0]: line[1:] for line in lines}
    return pd.DataFrame([labels[face.name.partition("_")[2]] for face in faces], columns=names) == "1"


def sample_of(folder: Path, count: int) -> list[Path]:
    files = sorted(folder.glob("*.jpg"))
    return [files[at] for at in np.sort(np.random.default_rng(0).permutation(len(files))[:count])]
