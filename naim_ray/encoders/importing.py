"""Finishes the import of an encoder, by making its ONNX file into an autoencoder folder with no decoder."""

import os
from dataclasses import replace

from naim_ray.encoders import folder
from naim_ray.encoders.config import DEFAULT_CROP, EncoderConfig
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.encoders.measuring import add_measurements
from naim_ray.encoders.quantize import LARGEST_WEIGHT, quantize
from naim_ray.io import storage
from naim_ray.io.storage import PathLike


def with_measurements(staged: str, info: folder.AutoencoderInfo) -> folder.AutoencoderInfo:
    """Add the measurements to the encoder in the folder `staged`, and return its new description."""
    keys, scale = tuple(MEASUREMENTS), add_measurements(os.path.join(staged, folder.ONNX_FILE), info.size)
    return replace(
        info,
        code_size=len(keys) + info.code_size,
        encoder_id=storage.fingerprint(info.encoder_id, keys, scale),
        description=f"{info.description}, with {len(keys)} measurements",
        measurements=keys,
        measurement_scale=scale,
    )


def publish_encoder(
    staged: str,
    out: PathLike,
    settings: EncoderConfig,
    *,
    name: str,
    size: int,
    code_size: int,
    network_id: str,
    source: str | None = None,
) -> None:
    """Publish the ONNX file in `staged` at `out`. `network_id` identifies the network alone."""
    settings = settings.with_defaults()
    crop, precision = settings.crop or DEFAULT_CROP, settings.precision or "float32"
    description = f"pretrained encoder {name} at {size} px"
    if crop == "whole":
        description += ", on the whole picture"
    if precision == "int8":
        description += ", in int8"
        quantize(os.path.join(staged, folder.ONNX_FILE))
        network_id = storage.fingerprint(network_id, precision, LARGEST_WEIGHT)
    info = folder.AutoencoderInfo(
        size=size,
        code_size=code_size,
        has_decoder=False,
        encoder_id=folder.id_with_crop(network_id, crop),
        description=description,
        frozen_encoder=True,
        crop=crop,
        precision=precision,
        source=source,
    )
    folder.publish(staged, with_measurements(staged, info) if settings.measurements else info, out)
