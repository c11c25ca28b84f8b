"""Measures how a Hugging Face model scales its pixels, by giving plain colours to its own image processor.

Processors name their steps in many ways and leave their defaults out of their files, so the files alone do
not say that a model takes blue first, or pixels from 0 to 255.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from PIL import Image
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from naim_ray.encoders.config import IMAGENET_MEAN, IMAGENET_STD, Colours
from naim_ray.encoders.hugging_face import Checkpoint, loading
from naim_ray.errors import InputError

RGB = (0, 1, 2)
_COLOURS = ((0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255), (51, 102, 204))
_PIXEL_SETTINGS = ("do_rescale", "rescale_factor", "do_normalize", "image_mean", "image_std")


@dataclass(frozen=True)
class Preprocessing:
    """The model's channel c is (colour[order[c]] − mean[order[c]]) / std[order[c]], for colours from 0 to 1."""

    side: int | None = None
    mean: Colours = IMAGENET_MEAN
    std: Colours = IMAGENET_STD
    order: tuple[int, ...] = RGB


def _processor(folder: str, settings: dict[str, Any]) -> Any:
    try:
        return AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    except (ImportError, ValueError):  # its class needs torchvision, or is the model's own code
        usual: dict[str, Any] = {"image_mean": IMAGENET_MEAN, "image_std": IMAGENET_STD}
        stated = {name: settings[name] for name in _PIXEL_SETTINGS if settings.get(name) is not None}
        return transformers.ViTImageProcessor(**usual | stated)


def _centre(processor: Any, colour: tuple[int, int, int]) -> np.ndarray:
    pixels = processor(images=Image.new("RGB", (64, 64), colour), return_tensors="np")["pixel_values"]
    planes = np.reshape(pixels, (-1, 3, *pixels.shape[-2:]))[0].astype(float)
    return np.asarray(planes[:, planes.shape[1] // 2, planes.shape[2] // 2])


def _as_stated(measured: np.ndarray, stated: Any) -> Colours:
    """Return the stated figures if they agree with their float32 measurement, for they enter the encoder's id."""
    known = np.broadcast_to(np.array(np.nan if stated is None else stated, dtype=float), 3)
    return tuple((known if np.allclose(measured, known, atol=1e-5) else measured).tolist())


def _measured(name: str, folder: str, settings: dict[str, Any]) -> Preprocessing:
    processor = _processor(folder, settings)
    black, *primaries, mixed = (_centre(processor, colour) for colour in _COLOURS)
    slopes = np.array(primaries) - black  # [colour, channel]
    order, channels = slopes.argmax(axis=0), slopes.argmax(axis=1)
    std = 1 / slopes[RGB, channels]
    mean = -black[channels] * std
    if not np.allclose(((np.array(_COLOURS[-1]) / 255 - mean) / std)[order], mixed, rtol=1e-3, atol=1e-3):
        raise InputError(
            f"The image processor of {name} does more than shift, scale and reorder the colours. "
            "Export the model with its preprocessing to an ONNX file, and give that."
        )
    side = settings.get("crop_size") or settings.get("size")
    return Preprocessing(
        side.get("height", side.get("shortest_edge")) if isinstance(side, dict) else side,
        _as_stated(mean, getattr(processor, "image_mean", None)),
        _as_stated(std, getattr(processor, "image_std", None)),
        tuple(order.tolist()),
    )


def preprocessing(checkpoint: Checkpoint) -> Preprocessing:
    """Return the model's own preprocessing, or ImageNet's if it is known to have no image processor."""
    with loading(f"the image processor of {checkpoint.name}"):
        if file := checkpoint.file("preprocessor_config.json"):
            settings = json.loads(Path(file).read_bytes())
        elif file := checkpoint.file("processor_config.json"):
            settings = json.loads(Path(file).read_bytes()).get("image_processor")
        if not file or settings is None:
            return Preprocessing()
        return _measured(checkpoint.name, os.path.dirname(file), settings)
