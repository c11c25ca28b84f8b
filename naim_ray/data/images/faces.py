"""Crops faces as FFHQ (Karras, Laine and Aila) does, which the original diffusion autoencoder's models expect.

dlib finds faces and five landmarks on each. Its 68-landmark model, which FFHQ itself used, is not for
commercial use.
"""

import functools
import importlib.util
import os
import threading
from typing import Any

import numpy as np
from PIL import Image, ImageFilter

from naim_ray.errors import InputError

SEARCH_SIDES = (320, 960)
"""The detector sees faces of 80 px and more. Pictures are scaled to each long side until one is found."""
MOUTH_BEYOND_NOSE = 1.31
"""The mouth is this many times as far from the eyes as the base of the nose is (the median of 224 portraits)."""

_DETECTING = threading.Lock()  # dlib's detector has state, so threads cannot share it


@functools.cache
def _models() -> tuple[Any, Any]:
    # The package of weights is only located: importing it needs pkg_resources, which setuptools dropped.
    weights = importlib.util.find_spec("face_recognition_models")
    if weights is None or importlib.util.find_spec("dlib") is None:
        raise InputError('Face alignment needs two more packages. Install naim-ray with its extra "faces".')
    import dlib

    file = os.path.join(
        os.path.dirname(str(weights.origin)), "models", "shape_predictor_5_face_landmarks.dat"
    )
    return dlib.get_frontal_face_detector(), dlib.shape_predictor(file)


def check_detector() -> None:
    """Raise `InputError` if the packages that align faces are not installed."""
    _models()


def find_face(image: Image.Image) -> np.ndarray | None:
    """Return the largest face's left eye, right eye and mouth, [3, 2], as (x, y) from the top left corner."""
    detector, predictor = _models()
    for side in SEARCH_SIDES:
        size = np.maximum(np.rint(np.array(image.size) * side / max(image.size)), 1).astype(int)
        grey = np.array(image.convert("L").resize((size[0], size[1]), Image.Resampling.BILINEAR))
        with _DETECTING:
            boxes = detector(grey, 0)
        if boxes:
            landmarks = predictor(grey, max(boxes, key=lambda box: box.area())).parts()
            points = (np.array([(point.x, point.y) for point in landmarks]) + 0.5) * image.size / size
            right, left, nose = points[:2].mean(axis=0), points[2:4].mean(axis=0), points[4]
            eyes = (left + right) / 2
            return np.stack([left, right, eyes + MOUTH_BEYOND_NOSE * (nose - eyes)])
    return None


def crop_corners(face: np.ndarray) -> np.ndarray:
    """Return the corners [4, 2] of FFHQ's square around a face, anticlockwise from the top left."""
    left, right, mouth = face
    across, down = right - left, mouth - (left + right) / 2
    centre = (left + right) / 2 + 0.1 * down
    half_side = max(2.0 * np.hypot(*across), 1.8 * np.hypot(*down))
    x = across + np.array([down[1], -down[0]])  # both estimate which way is level
    x *= half_side / np.hypot(*x)
    y = np.array([-x[1], x[0]])
    return np.asarray(centre + np.stack([-x - y, y - x, x + y, x - y]))


def cut_out(image: Image.Image, corners: np.ndarray, size: int) -> Image.Image:
    """Return the square at `corners`. Beyond the picture it shows a blurred mirror image, as in FFHQ."""
    side = float(np.hypot(*(corners[1] - corners[0])))
    if (shrink := int(side / (2 * size))) > 1:  # the transform below samples points, and would alias
        image, corners, side = image.reduce(shrink), corners / shrink, side / shrink
    margin = int(np.ceil(max(-corners.min(), (corners - image.size).max(), 0)))
    if margin:
        mirrored = np.pad(np.asarray(image), ((margin, margin), (margin, margin), (0, 0)), "symmetric")
        padded = Image.fromarray(mirrored).filter(ImageFilter.GaussianBlur(0.02 * side))
        padded.paste(image, (margin, margin))
        image, corners = padded, corners + margin
    large = max(size, round(side))
    square = image.transform(
        (large, large), Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BICUBIC
    )
    return square.resize((size, size), Image.Resampling.LANCZOS)


def align_face(image: Image.Image, size: int) -> Image.Image | None:
    """Return the largest face of an RGB picture, upright and `size` pixels a side, or None if there is none."""
    face = find_face(image)
    return None if face is None else cut_out(image, crop_corners(face), size)
