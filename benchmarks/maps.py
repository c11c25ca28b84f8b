"""One photo's map beside the pixel view, and an explanation's time beside a prediction's.

    python -m benchmarks.maps MODEL TABLE [--photos 60]

`benchmarks.traits` writes the planted table, and `naim train` a model of it. Only photos with the object count. To
remove a map's top cells, of 8 x 8, they are painted in the picture's median colour,
as the pixel view paints them, or inpainted.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from skimage.restoration import inpaint_biharmonic

from benchmarks.planted_photos import RADIUS
from benchmarks.report import print_table
from naim_ray import load
from naim_ray.analysis.paths.occlusion import CELLS, occlusion
from naim_ray.analysis.traits.one_photo import PhotoExplainer
from naim_ray.bundle.model import Model

REMOVED = (4, 8, 16)


def _resized(grid: np.ndarray, side: int, how: Image.Resampling) -> np.ndarray:
    return np.asarray(Image.fromarray(grid.astype(np.float32)).resize((side, side), how))


def drops(model: Model, picture: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """The effect that is lost with the top cells painted, and then inpainted."""
    rank = np.argsort(np.argsort(-_resized(grid, CELLS, Image.Resampling.BOX), axis=None)).reshape(CELLS, -1)
    masks = [_resized(rank, len(picture), Image.Resampling.NEAREST) < count for count in REMOVED]
    shown = [
        picture,
        *(np.where(mask[..., None], np.median(picture, axis=(0, 1)), picture) for mask in masks),
    ]
    shown += [255 * inpaint_biharmonic(picture, mask, channel_axis=2) for mask in masks]
    effect = model.image_effect(model.encoder.encode(np.array(shown, np.uint8)))[:, 0]
    return effect[0] - effect[1:]


def peaks_on_object(grid: np.ndarray, place: np.ndarray, size: tuple[int, int]) -> bool:
    """`grid` covers the central square; `place` is the object's centre, as shares of the photo's sides."""
    peak = (np.array(np.unravel_index(grid.argmax(), grid.shape))[::-1] + 0.5) / len(grid) - 0.5
    return bool(np.linalg.norm(peak - (place - 0.5) * size / min(size)) <= RADIUS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("table", type=Path)
    parser.add_argument("--photos", type=int, default=60)
    args = parser.parse_args()
    model, frame = load(args.model).model_, pd.read_csv(args.table)
    is_planted, explain, found, seconds = "object" in frame, PhotoExplainer(model), [], np.zeros(2)
    for row in (
        (frame[frame["object"]] if is_planted else frame).sample(args.photos, random_state=0).itertuples()
    ):
        content, started = (file := args.table.parent / row.image).read_bytes(), time.process_time()
        picture = model.image_info.picture(content, model.reading())[0]
        model.image_effect(model.encoder.encode(picture[None]))
        predicted = time.process_time()
        cells = explain(content, model.reading()).cells
        seconds += [predicted - started, time.process_time() - predicted]
        if cells is None:
            continue
        grids = [cells, occlusion(model, picture)]
        place = np.array([row.across, row.down]) if is_planted else None
        hits = [
            np.nan if place is None else peaks_on_object(each, place, Image.open(file).size) for each in grids
        ]
        found.append([[hit, *drops(model, picture, each)] for hit, each in zip(hits, grids, strict=True)])
    header = ["", "Peak on the object", *(f"{n} {how}" for how in ("painted", "inpainted") for n in REMOVED)]
    rows = zip(("Map", "Pixel view"), np.mean(found, axis=0), strict=True)
    print_table(header, ([name, f"{own[0]:.0%}", *(f"{each:.3f}" for each in own[1:])] for name, own in rows))
    print(f"\n{len(found)} of {args.photos} photos have a map.")
    print(f"An explanation takes {seconds[1] / seconds[0]:.1f} times as long as a photo's effect.")


if __name__ == "__main__":
    main()
