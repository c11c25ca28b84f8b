"""Reads and writes an autoencoder's folder, without torch. The folder holds:

manifest.json   what the folder is, and a checksum of each file below
encoder.onnx    uint8 pictures in, codes out
encoder.onnx.data   its weights, if they are too large to lie within it
encoder/        the same encoder for torch, unless it is a pretrained one
unet/           the decoder, if there is one
scheduler/      its noise levels
"""

import dataclasses
import json
import os
import re
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from naim_ray.data.config import DataConfig
from naim_ray.data.images.crop import Crop
from naim_ray.data.images.decoding import Handling, preprocess
from naim_ray.encoders.config import Precision
from naim_ray.errors import InputError, nearest
from naim_ray.io import manifest, storage
from naim_ray.io.ownership.destination import Destination
from naim_ray.io.storage import PathLike

KIND = "autoencoder"
VERSION = 4
"""Version 2 adds the crop, 3 the lean decoder, and 4 the measurements. A folder has the lowest that can hold it."""
ONNX_FILE, ONNX_WEIGHTS = "encoder.onnx", "encoder.onnx.data"
HISTORY, SAMPLES, CHECKPOINTS = "history.json", "samples", "checkpoints"

PRETRAINED = {
    "dinov2-small": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "dinov2-base": "facebook/dinov2-base@f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "dinov2-large": "facebook/dinov2-large@47b73eefe95e8d44ec3623f8890bd894b6ea2d6c",
    "siglip-base": "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
}
"""Each of these names stands for one commit of a model on the Hugging Face hub."""
HUB = "hf:"
"""This prefix marks any other name on the hub, so that a mistyped folder is never looked for there."""
_VISION_KEYS = {"image_size", "num_channels", "patch_size", "vision_config"}


@dataclass(frozen=True)
class AutoencoderInfo:
    size: int
    """The side of the pictures that the encoder takes, in pixels."""
    code_size: int
    has_decoder: bool
    encoder_id: str
    """A fingerprint of the encoder's weights, resolution, crop and precision. Codes from equal ids can be mixed."""
    description: str
    terms: str | None = None
    """The terms of use of the data behind the weights, which are shown to whoever uses them."""
    frozen_encoder: bool = False
    """Whether the encoder is a pretrained one, which training leaves as it is."""
    frame_size: int | None = None
    """The side of the decoder's pictures."""
    recipe: dict[str, Any] | None = None
    """The `Recipe` of the networks. A pretrained encoder without a decoder has none."""
    run_id: str | None = None
    """A fingerprint of the training run that wrote the folder."""
    crop: Crop = "square"
    precision: Precision = "float32"
    source: str | None = None
    """The `OWNER/NAME@COMMIT` of an encoder from the Hugging Face hub."""
    measurements: tuple[str, ...] = ()
    """The keys of the measurements with which a code begins. They count in `code_size`."""
    measurement_scale: float = 1.0
    """An entry of the code is its measurement times this, over the measurement's `spread`."""

    @property
    def id_as_a_start(self) -> str:
        """The fingerprint by which a checkpoint knows the autoencoder that its run started from."""
        return storage.fingerprint(self.encoder_id, self.run_id)

    def picture(self, content: bytes, config: DataConfig) -> tuple[np.ndarray, Handling]:
        """Return an image file as this encoder's picture, uint8 [size, size, 3], and what was done to it."""
        return preprocess(content, self.size, config, self.crop)


def id_with_crop(network_id: str, crop: Crop) -> str:
    """Return an encoder's id. The central square leaves the network's id unchanged, as stored models expect."""
    return network_id if crop == "square" else storage.fingerprint(network_id, crop)


def read_info(folder: PathLike, *, verify: bool = False) -> AutoencoderInfo:
    """Return what a folder's manifest says. With `verify`, also check every file against its checksum."""
    record = manifest.read_manifest(folder, KIND, VERSION, verify=verify)
    names = [field.name for field in dataclasses.fields(AutoencoderInfo)]
    if record.get("crop", "square") not in get_args(Crop):
        raise InputError(f'The autoencoder in {folder} is damaged: there is no crop "{record["crop"]}".')
    record["measurements"] = tuple(record.get("measurements", ()))
    try:
        return AutoencoderInfo(**{name: record[name] for name in names if name in record})
    except TypeError:
        raise InputError(f"The autoencoder in {folder} is damaged: its manifest is incomplete.") from None


def open_folder(folder: PathLike) -> tuple[str, AutoencoderInfo]:
    """Return the path of a verified copy of the folder on this machine's disk, and its description."""
    read_info(folder)  # a missing or foreign folder is refused before anything is fetched
    local = manifest.local_folder(folder)
    return local, read_info(local, verify=True)


def destination(out: PathLike, training: bool = False) -> Destination:
    """Return the names in `out` that an autoencoder takes and, with `training`, those that its training writes."""
    names = [manifest.MANIFEST, ONNX_FILE, ONNX_WEIGHTS, "encoder/", "unet/", "scheduler/"]
    if training:
        samples = storage.join(out, SAMPLES)
        drawn = storage.children(samples) if storage.is_folder(samples) else []
        steps = {"step-00000000.png", *(name for name in drawn if re.fullmatch(r"step-\d{8}\.png", name))}
        names += [HISTORY, f"{CHECKPOINTS}/", *(f"{SAMPLES}/{name}" for name in sorted(steps))]
    return Destination(storage.absolute(out), names)


def check_free(out: PathLike, training: bool = False) -> None:
    if manifest.sealed_files(out):
        raise InputError(f"{out} already holds a finished result. Choose another folder, or delete it.")
    destination(out, training).check()


def publish(local: str, info: AutoencoderInfo, out: PathLike, least_version: int = 1) -> None:
    """Seal the files in the folder `local` and copy them to `out`, the manifest last."""
    version = 4 if info.measurements else max(least_version, 1 if info.crop == "square" else 2)
    manifest.seal(local, KIND, version, dataclasses.asdict(info))
    with destination(out).staged() as staged:
        manifest.copy_sealed(local, staged)


def is_pretrained(name_or_folder: PathLike) -> bool:
    """Return whether this names a Hugging Face model that `import_pretrained` has yet to turn into a folder."""
    if os.fspath(name_or_folder).startswith(HUB):
        return True
    if manifest.is_sealed(name_or_folder):
        return False
    return name_or_folder in PRETRAINED or storage.exists(storage.join(name_or_folder, "config.json"))


def check_pretrained(name_or_folder: PathLike) -> str:
    """Return the hub name, with any `@REVISION`, or the local folder to load. Refuse what could not be loaded."""
    if (name := os.fspath(name_or_folder)).startswith(HUB):
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*(@\w[\w./-]*)?", name.removeprefix(HUB)):
            raise InputError(
                f'"{name}" is no name on the Hugging Face hub. Write it as {HUB}OWNER/NAME, with @REVISION if any.'
            )
        return name.removeprefix(HUB)
    config = storage.join(name_or_folder, "config.json")
    if not storage.exists(config):
        if name_or_folder in PRETRAINED:
            return PRETRAINED[name]
        raise InputError(
            f'"{name_or_folder}" is neither a pretrained encoder\'s name nor a Hugging Face folder. '
            + nearest(name, PRETRAINED)
        )
    if storage.is_remote(name_or_folder):
        raise InputError(f"{name_or_folder} is a Hugging Face folder on another store. Copy it to this disk.")
    try:
        model_type = (keys := json.loads(storage.read_bytes(config)))["model_type"]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{config} is no Hugging Face model config: it names no model_type.") from None
    if model_type != "dinov2" and _VISION_KEYS.isdisjoint(keys):
        raise InputError(f'{config} is of the type "{model_type}", which is no vision model.')
    if not any(each.endswith(".safetensors") for each in storage.children(name_or_folder)):
        raise InputError(f"{name_or_folder} has no .safetensors weights, and pickled ones are never loaded.")
    return storage.absolute(name_or_folder)


def checkpoint_checksums(source: str) -> list[tuple[str, str]]:
    """Return the checksums of a Hugging Face folder's settings and weights. A name on the hub has none."""
    names = storage.children(source) if os.path.isabs(source) else []
    kept = [name for name in names if name.endswith((".json", ".safetensors"))]
    return [(name, storage.checksum(storage.join(source, name))) for name in kept]
