"""Finishes the import of an encoder, by making its ONNX file into an autoencoder folder with no decoder."""

import os

from naim_ray.encoders import folder
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.quantize import quantize
from naim_ray.io import storage
from naim_ray.io.storage import PathLike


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
    """Publish the ONNX file in `staged` at `out`. `network_id` identifies all but the crop and the precision."""
    crop, precision = settings.crop or "square", settings.precision or "float32"
    description = f"pretrained encoder {name} at {size} px"
    if crop == "whole":
        description += ", on the whole picture"
    if precision == "int8":
        description += ", in int8"
        quantize(os.path.join(staged, folder.ONNX_FILE))
        network_id = storage.fingerprint(network_id, precision)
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
    folder.publish(staged, info, out)
