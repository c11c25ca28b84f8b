"""Saving the networks in an autoencoder folder, and loading them from it."""

import os
import tempfile
from dataclasses import replace

import torch

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.designs.registry import design_named, design_of
from naim_ray.encoders import folder
from naim_ray.encoders.export import export_encoder, fingerprint_weights
from naim_ray.encoders.importing import with_measurements
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.io import storage
from naim_ray.io.storage import PathLike

_LOADING = {"use_safetensors": True, "local_files_only": True, "low_cpu_mem_usage": False}


def load_unet(local: str) -> Denoiser:
    design = design_of(folder.read_info(local).recipe or {})
    return design.denoiser_class().from_pretrained(os.path.join(local, "unet"), **_LOADING)


def load_encoder(local: str) -> Encoder:
    return Encoder.from_pretrained(os.path.join(local, "encoder"), **_LOADING)


def load_onnx_encoder(local: str, device: torch.device) -> OnnxEncoder:
    """Return the folder's exported encoder, running on the same device as a torch decoder."""
    provider = "auto" if device.type == "cuda" else "cpu"
    return OnnxEncoder(local, provider=provider, threads=torch.get_num_threads(), gpu=device.index or 0)


def save_autoencoder(
    encoder: Encoder | str,
    unet: Denoiser,
    recipe: Recipe,
    out: PathLike,
    *,
    description: str,
    terms: str | None,
    run_id: str | None = None,
) -> None:
    """Write and seal `out`. A frozen `encoder` is given as the folder that holds it, and is copied."""
    with tempfile.TemporaryDirectory() as staged:
        if isinstance(encoder, str):
            for name in {folder.ONNX_FILE, folder.ONNX_WEIGHTS} & set(storage.children(encoder)):
                storage.copy(storage.join(encoder, name), os.path.join(staged, name))
            encoding = folder.read_info(encoder)
        else:
            encoding = _export(encoder, recipe, staged)
        _save(unet, os.path.join(staged, "unet"))
        design_named(recipe.design).build_scheduler().save_pretrained(os.path.join(staged, "scheduler"))
        info = replace(
            encoding,
            has_decoder=True,
            description=description,
            terms=terms,
            frozen_encoder=recipe.frozen_encoder,
            frame_size=recipe.frame_size,
            recipe=recipe.model_dump(mode="json"),
            run_id=run_id,
        )
        folder.publish(staged, info, out, design_named(recipe.design).format_version)


def _export(encoder: Encoder, recipe: Recipe, staged: str) -> folder.AutoencoderInfo:
    _save(encoder, os.path.join(staged, "encoder"))
    export_encoder(encoder, recipe.size, os.path.join(staged, folder.ONNX_FILE))
    encoder_id = folder.id_with_crop(fingerprint_weights(encoder), recipe.crop)
    info = folder.AutoencoderInfo(recipe.size, recipe.code_size, False, encoder_id, "", crop=recipe.crop)
    return with_measurements(staged, info) if recipe.measurements else info


def _save(network: Encoder | Denoiser, path: str) -> None:
    network.to("cpu", memory_format=torch.contiguous_format).save_pretrained(path)
