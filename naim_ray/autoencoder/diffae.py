"""Importing the checkpoints of Preechakul et al.'s own code as autoencoder folders."""

import io
import re
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.architecture.saving import save_autoencoder
from naim_ray.autoencoder.config import Recipe
from naim_ray.autoencoder.designs.registry import all_presets
from naim_ray.encoders import folder
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.storage import PathLike

TERMS = (
    "These weights carry the terms of the pictures that they were trained on. Of the authors' published "
    "checkpoints, the face models rest on FFHQ (CC BY-NC-SA 4.0: no commercial use, and not for face "
    "recognition) or CelebA (non-commercial research only), and the bedroom and horse models on LSUN, whose "
    "pictures belong to their owners. Check those terms before you use or share the weights."
)

_BLOCKS = 2  # in every model of the original
_RENAMES = [
    (r"^time_embed\.time_embed\.", "time."),
    (r"^input_blocks\.0\.0\.", "stem."),
    (r"^input_blocks\.(\d+)\.", lambda match: f"down.{int(match[1]) - 1}."),
    (r"^middle_block\.", "middle."),
    (r"^output_blocks\.", "up."),
    (r"\.in_layers\.0\.", ".norm_in."),
    (r"\.in_layers\.2\.", ".conv_in."),
    (r"\.emb_layers\.1\.", ".from_time."),
    (r"\.cond_emb_layers\.1\.", ".from_code."),
    (r"\.out_layers\.0\.", ".norm_out."),
    (r"\.out_layers\.3\.", ".conv_out."),
    (r"\.skip_connection\.", ".skip."),
    (r"\.proj_out\.", ".project."),
]
_ENCODER_RENAMES = [*_RENAMES, (r"^out\.0\.", "pool.0."), (r"^out\.3\.", "head.")]


class _Inert:
    """A stand-in for every class and function that a checkpoint names, so that none of them runs."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def import_diffae(file: PathLike, out: PathLike) -> None:
    """Write an autoencoder folder with the checkpoint's averaged weights and the terms of their use."""
    folder.check_free(out)
    state = _read_tensors(file)
    prefix = "ema_model." if any(key.startswith("ema_model.") for key in state) else "model."
    weights = {key.removeprefix(prefix): value for key, value in state.items() if key.startswith(prefix)}
    if "encoder.out.3.weight" not in weights:
        raise InputError(
            f"{file} holds no diffusion autoencoder: it has no encoder. Give the last.ckpt of an "
            '"autoenc" model; the "ddpm" and "cls" ones have none.'
        )
    encoder_weights, unet_weights = translate(weights)
    try:
        recipe = read_recipe(state["x_T"].shape[-1], encoder_weights, unet_weights)
    except (KeyError, IndexError, InputError) as error:
        raise InputError(f"{file} is not laid out as the original's checkpoints are: {error}.") from None
    encoder, unet = build_networks(recipe)
    assert encoder is not None
    _fill(encoder, encoder_weights, file)
    _fill(unet, unet_weights, file)
    description = f"original diffusion autoencoder at {recipe.size} px, imported from {storage.name(file)}"
    save_autoencoder(encoder, unet, recipe, out, description=description, terms=TERMS)


def _read_tensors(file: PathLike) -> dict[str, Tensor]:
    """Return the checkpoint's weights. Lightning also stores objects, which torch's safe loader would refuse."""
    if not storage.info(file).is_file:
        raise InputError(f"There is no checkpoint file at {file}.")
    content = storage.read_bytes(file)
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(content))
        stand_ins: list[Any] = [(OrderedDict if name.endswith("Dict") else _Inert, name) for name in names]
        with torch.serialization.safe_globals(stand_ins):
            state = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)["state_dict"]
        return {key: value for key, value in state.items() if isinstance(value, Tensor)}
    except Exception:  # a damaged archive or pickle can raise almost anything
        raise InputError(
            f"{file} is damaged, or is no Lightning checkpoint that can be read without running its code."
        ) from None


def translate(weights: dict[str, Tensor]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Return the encoder's and the U-Net's weights under our names. The paper's latent network is not needed."""
    encoder = {k.removeprefix("encoder."): v for k, v in weights.items() if k.startswith("encoder.")}
    unet = {k: v for k, v in weights.items() if not k.startswith(("encoder.", "latent_net."))}
    return _rename(encoder, _ENCODER_RENAMES), _rename(unet, _RENAMES)


def _rename(weights: dict[str, Tensor], renames: list[Any]) -> dict[str, Tensor]:
    renamed = {}
    for key, value in weights.items():
        for pattern, replacement in renames:
            key = re.sub(pattern, replacement, key)
        # These are 1 × 1 convolutions in the checkpoint, and linear layers here.
        linear = key.endswith(("qkv.weight", "project.weight", "head.weight"))
        renamed[key] = value.flatten(1) if linear else value
    return renamed


def read_recipe(size: int, encoder: dict[str, Tensor], unet: dict[str, Tensor]) -> Recipe:
    """Infer the recipe from the shapes of the weights, since the stored settings are pickled objects."""

    def first_stages(weights: dict[str, Tensor]) -> range:
        count = sum(bool(re.fullmatch(r"down\.\d+\.0\.conv_in\.weight", key)) for key in weights)
        return range(0, count, _BLOCKS + 1)

    def widths(weights: dict[str, Tensor]) -> list[int]:
        return [len(weights[f"down.{stage}.0.conv_in.weight"]) for stage in first_stages(weights)]

    attention = [
        size >> level for level, k in enumerate(first_stages(encoder)) if f"down.{k}.1.qkv.bias" in encoder
    ]
    shapes = {
        "size": size,
        "frame_size": size,
        "code_size": len(encoder["head.weight"]),
        "widths": widths(unet),
        "encoder_widths": widths(encoder),
        "embed_width": len(unet["time.0.weight"]),
    }
    presets = all_presets()
    preset = presets.get(f"original-{size}", presets["original-64"])
    return Recipe.parse(preset | shapes | {"attention": attention})


def _fill(network: Encoder | Denoiser, weights: dict[str, Tensor], file: PathLike) -> None:
    expected = dict(network.named_parameters())
    for key in sorted(expected.keys() | weights.keys()):
        wanted, found = (list(each[key].shape) if key in each else "absent" for each in (expected, weights))
        if wanted != found:
            raise InputError(f"{file} is not the original's architecture: {key} is {found}, not {wanted}.")
        if not weights[key].isfinite().all():
            raise InputError(f"{file} is damaged: {key} holds values that are not finite.")
    network.load_state_dict(weights, strict=False)  # the checkpoint has none of our buffers
