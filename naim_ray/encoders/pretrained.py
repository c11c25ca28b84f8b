"""Imports a pretrained vision model as the encoder, for users with a few thousand photos and no GPU."""

import inspect
import os
import tempfile

import torch
from torch import Tensor, nn

from naim_ray.encoders import folder
from naim_ray.encoders.config import DEFAULTS, EncoderConfig
from naim_ray.encoders.export import export_encoder, fingerprint_weights
from naim_ray.encoders.hugging_face import Checkpoint, load_vision_model
from naim_ray.encoders.importing import publish_encoder
from naim_ray.encoders.preprocessor import RGB, Preprocessing, preprocessing
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.storage import PathLike

PATCHES = 9
"""Without a setting, DINOv2 sees this many patches a side. That is 126 px, at a third of the cost of the usual 224."""

_USUAL_SIDE = 224
_CLASS_TOKENS = ("cls_token", "class_embedding")


class PretrainedEncoder(nn.Module):
    """Maps pictures on [-1, 1] to the model's summary token, if it has one, followed by the mean of its patches."""

    mean: Tensor
    std: Tensor

    def __init__(self, name_or_folder: PathLike, settings: EncoderConfig = DEFAULTS) -> None:
        source = folder.check_pretrained(name_or_folder)
        super().__init__()
        self.checkpoint = Checkpoint.of(source)
        self.model = load_vision_model(self.checkpoint)
        config = self.model.config
        self.is_dinov2 = config.model_type == "dinov2"
        has_imagenet_colours = self.is_dinov2 and source in folder.PRETRAINED.values()
        own = Preprocessing() if has_imagenet_colours else preprocessing(self.checkpoint)
        own_side = PATCHES * config.patch_size if self.is_dinov2 else own.side
        trained_at = getattr(config, "image_size", None)
        self.size = settings.resolution or own_side or trained_at or _USUAL_SIDE
        if isinstance(patch := getattr(config, "patch_size", 1), int) and self.size % patch:
            raise InputError(
                f"Setting encoder.resolution: {name_or_folder} sees patches of {patch} px, so it needs a "
                f"multiple of {patch}, such as {patch * max(1, round(self.size / patch))}, not {self.size}."
            )
        mean, std, self._order = settings.mean or own.mean, settings.std or own.std, own.order
        self.register_buffer("mean", 2 * torch.tensor(mean).view(3, 1, 1) - 1)
        self.register_buffer("std", 2 * torch.tensor(std).view(3, 1, 1))
        self._has_class_token = any(name.endswith(_CLASS_TOKENS) for name in self.model.state_dict())
        resamples = "interpolate_pos_encoding" in inspect.signature(self.model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resamples and self.size != trained_at else {}
        self.eval()

    def network_id(self) -> str:
        """Return the network's fingerprint. Stored models know DINOv2 at its default size by its weights alone."""
        weights = fingerprint_weights(self)
        if self._order != RGB:
            weights = storage.fingerprint(weights, self._order)
        if self.is_dinov2 and self.size == PATCHES * self.model.config.patch_size:
            return weights
        return storage.fingerprint(weights, self.model.config.model_type, self.size)

    def fix_positions(self) -> None:
        """Resample DINOv2's position embeddings to `size` once; the model would do so in every pass."""
        if not self.is_dinov2:
            return
        embeddings, config = self.model.embeddings, self.model.config
        tokens = torch.empty(1, 1 + (self.size // config.patch_size) ** 2, config.hidden_size)
        with torch.no_grad():
            positions = embeddings.interpolate_pos_encoding(tokens, self.size, self.size)
        embeddings.position_embeddings = nn.Parameter(positions)

    def forward(self, signal: Tensor) -> Tensor:
        pixels = (signal - self.mean) / self.std
        pixels = pixels if self._order == RGB else pixels[:, list(self._order)]
        found = self.model(pixel_values=pixels, **self._options)
        tokens, config = found.last_hidden_state, self.model.config
        if tokens.ndim == 4:  # a convolutional network's [n, channels, height, width]
            return tokens.mean(dim=(2, 3))
        if self._has_class_token:
            first_patch = 1 + getattr(config, "num_register_tokens", 0)
            return torch.cat([tokens[:, 0], tokens[:, first_patch:].mean(dim=1)], dim=1)
        if config.model_type == "siglip_vision_model" and found.pooler_output is not None:
            return torch.cat([found.pooler_output, tokens.mean(dim=1)], dim=1)
        return tokens.mean(dim=1)


def import_pretrained(name_or_folder: PathLike, out: PathLike, settings: EncoderConfig = DEFAULTS) -> None:
    """Write an autoencoder folder that has this encoder and no decoder."""
    folder.check_free(out)
    encoder = PretrainedEncoder(name_or_folder, settings)
    network_id = encoder.network_id()  # before resampling, whose rounding differs between CPUs
    encoder.fix_positions()
    with tempfile.TemporaryDirectory() as staged:
        try:
            code_size = export_encoder(encoder, encoder.size, os.path.join(staged, folder.ONNX_FILE))
        except OSError:
            raise
        except Exception as error:  # the model, torch's exporter and ONNX Runtime share no error type
            reason = str(error.__cause__ or error).partition(os.linesep)[0]
            raise InputError(
                f"{name_or_folder} cannot be run in ONNX at {encoder.size} px: {reason} "
                "Try another encoder.resolution, or give an ONNX file of your own."
            ) from error
        publish_encoder(
            staged,
            out,
            settings,
            name=storage.name(name_or_folder),
            size=encoder.size,
            code_size=code_size,
            network_id=network_id,
            source=str(encoder.checkpoint) if encoder.checkpoint.commit else None,
        )
