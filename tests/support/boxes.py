"""Photos of blotches, and models of them whose preferences are known."""

import numpy as np
import pandas as pd
from PIL import Image

import naim_ray

WIDTH, HEIGHT = 60, 40


def write_photos(folder, count, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"photo": [str(folder / f"{row}.png") for row in range(count)]})
    for file in frame["photo"]:
        blotches = Image.fromarray(rng.integers(20, 180, (4, 6, 3), np.uint8))
        blotches.resize((WIDTH, HEIGHT), Image.Resampling.BILINEAR).save(file)
    return frame.assign(id=range(count), shop=np.resize(["a", "b"], count))


def brightness(images, rows=None):
    return [np.mean(image) / 100 for image in images]


def audit(scorer, frame, **options):
    return naim_ray.audit_model(scorer, frame, **{"image": "photo", "traits": False} | options)
