"""Photos from seven fields, each with drivers: labels and measurements that the search for traits is never given.

DATA holds `houses`, `lesions`, `ads`, `tops` and `rooms`. MORE holds the photos that are too large for it:

    tops/16k_images/  knees/ClaheDataset224/  faces/celeba_identity_samples/  faces/list_attr_celeba.txt
"""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageCms
from scipy import ndimage

from benchmarks.celeba import identity, read_attributes, sample_of
from naim_ray.data.config import DataConfig
from naim_ray.data.images.scan import scan
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Table

PHOTOS, TOPS = 2000, 5000
Measure = Callable[[Image.Image], float]
_TO_LAB = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB")


def _lab(photo: Image.Image) -> np.ndarray:
    lab = np.asarray(_TO_LAB.apply(photo))
    return np.dstack([lab[..., 0], lab[..., 1:].view(np.int8)]).astype(float)


def _greenery(photo: Image.Image) -> float:
    red, green, blue = np.asarray(photo, float).transpose(2, 0, 1)
    return float(np.mean(2 * green - red - blue > 20))


def _blue_sky(photo: Image.Image) -> float:
    upper = _lab(photo)[: photo.height // 2]
    return float(np.mean((upper[..., 2] < -15) & (upper[..., 0] > 110)))


def _lesion_area(photo: Image.Image) -> float:
    light = ndimage.gaussian_filter(_lab(photo)[..., 0], 2)
    dark, skin = np.quantile(light, [0.03, 0.9])
    return float(np.mean(light < (dark + skin) / 2))


def _hair(photo: Image.Image) -> float:
    return float(np.mean(ndimage.black_tophat(_lab(photo)[..., 0], 5) > 25) ** 0.5)


MEASURES: dict[str, Measure] = {
    "median lightness": lambda photo: float(np.median(_lab(photo)[..., 0])),
    "mean chroma": lambda photo: float(np.linalg.norm(_lab(photo)[..., 1:], axis=2).mean()),
    "redness": lambda photo: float(_lab(photo)[..., 1].mean()),
    "range of tones": lambda photo: float(np.ptp(np.quantile(_lab(photo)[..., 0], [0.1, 0.9]))),
    "fine detail": lambda photo: float(np.log(ndimage.laplace(_lab(photo)[..., 0]).var() + 1)),
    "greenery": _greenery,
    "blue sky": _blue_sky,
    "lesion's area": _lesion_area,
    "hair": _hair,
}


def _sampled(frame: pd.DataFrame, folder: Path, image: str = "image", group: str = "image") -> pd.DataFrame:
    """One photo from each of `PHOTOS` groups. They are those that the phrase model would read first."""
    frame = frame.assign(group=frame[group], image=[str(folder / each) for each in frame[image]])
    with tempfile.TemporaryDirectory() as work:
        digests = scan(ImageColumn(Table.of(frame[["image"]], DataConfig()), "image"), work).digests
    ordered = frame.assign(digest=digests)[digests != 0].sort_values("digest", kind="stable")
    return ordered.drop_duplicates("digest").drop_duplicates("group").head(PHOTOS).reset_index(drop=True)


def _drivers(frame: pd.DataFrame, measures: list[str], labels: dict[str, pd.Series]) -> pd.DataFrame:
    photos = (Image.open(path).convert("RGB") for path in frame["image"])
    measured = pd.DataFrame(
        [[MEASURES[name](each) for name in measures] for each in photos], columns=measures
    )
    return pd.concat([frame[["image"]], pd.DataFrame(labels, dtype=float), measured], axis=1)


def houses(data: Path, more: Path) -> pd.DataFrame:
    frame = _sampled(pd.read_csv(data / "houses/table.csv"), data / "houses", group="house")
    return _drivers(frame, ["greenery", "blue sky", "median lightness", "fine detail"], {})


def lesions(data: Path, more: Path) -> pd.DataFrame:
    frame = _sampled(pd.read_csv(data / "lesions/table.csv"), data / "lesions", group="lesion_id")
    return _drivers(frame, ["lesion's area", "hair", "redness", "range of tones"], {})


def ads(data: Path, more: Path) -> pd.DataFrame:
    frame = _sampled(pd.read_csv(data / "ads/table.csv"), data / "ads", "photo_1", "group")
    kinds = {"phones": "Phones", "clothes": "Clothes", "appliances": "Appliances", "computers": "Computers"}
    labels = {name: frame["category"].str.contains(start) for name, start in kinds.items()}
    return _drivers(frame, ["mean chroma"], labels)


def tops_table(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "tops/table.csv.gz").sample(TOPS, random_state=0)


def tops(data: Path, more: Path) -> pd.DataFrame:
    frame = _sampled(tops_table(data), more / "tops")
    titles = {"striped": "stripe", "floral": "floral|flower", "sleeveless": "tank|sleeveless|cami"}
    labels = {name: frame["title"].str.contains(words, case=False) for name, words in titles.items()}
    labels |= {name: frame["color"].fillna("").str.lower() == name for name in ("black", "blue")}
    return _drivers(frame, [], labels)


def knees_table(more: Path) -> pd.DataFrame:
    files = sorted((more / "knees").glob("ClaheDataset224/*/*/*.png"))
    rows = [(str(each), int(each.parent.name), each.stem[:-1], each.stem[-1]) for each in files]
    return pd.DataFrame(rows, columns=["image", "grade", "person", "side"])


def knees(data: Path, more: Path) -> pd.DataFrame:
    frame = _sampled(knees_table(more), more, group="person")
    return _drivers(frame, ["median lightness", "range of tones", "fine detail"], {})


def faces(data: Path, more: Path) -> pd.DataFrame:
    files = sample_of(more / "faces/celeba_identity_samples", 2 * PHOTOS)
    labels = read_attributes(str(more / "faces/list_attr_celeba.txt"), files)
    frame = _sampled(labels.assign(image=files, person=list(map(identity, files))), more, group="person")
    names = ["Smiling", "Eyeglasses", "Blond_Hair", "Wearing_Hat", "Bangs", "Wearing_Necktie", "Goatee"]
    return _drivers(frame, [], {name: frame[name] for name in names})


def rooms(data: Path, more: Path) -> pd.DataFrame:
    frame = pd.read_csv(data / "rooms/table.csv").filter(like="_photo").melt(value_name="image")
    frame = _sampled(frame, data / "rooms")
    labels = {name: frame["variable"].str.startswith(name) for name in ("kitchen", "bathroom", "bedroom")}
    return _drivers(frame, ["median lightness", "mean chroma"], labels)


FIELDS = {each.__name__: each for each in (houses, lesions, ads, tops, knees, faces, rooms)}
"""Each returns a column `image`, and a column for each driver. The rooms were kept aside during development."""
