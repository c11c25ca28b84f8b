"""Every registered design of decoder works from training to decoding, and a new one needs only to be registered."""

import numpy as np
import pytest
import torch
from diffusers.configuration_utils import register_to_config

from naim_ray.autoencoder.architecture.denoiser import Denoiser, Guide
from naim_ray.autoencoder.config import AutoencoderConfig, Recipe
from naim_ray.autoencoder.designs import registry
from naim_ray.autoencoder.designs.design import CPU, Design
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data import synth
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.errors import InputError

SMALL = {"frame_size": 16, "widths": (16, 16), "encoder_widths": (16, 16), "embed_width": 16, "attention": ()}
SMALL |= {"steps": 3, "batch": 4, "checkpoint_every": 3}


def train_and_decode(preset, out, start=None):
    """Train a small copy of the preset, load it, check that it encodes and decodes, and return its decoder."""
    recipe = resolve(AutoencoderConfig(preset=preset), gpus=0, start_from=start and read_info(start))
    recipe = recipe.replace(**SMALL) if start else recipe.replace(**SMALL, size=16, code_size=8)
    pictures = synth.draw("squares", np.random.default_rng(0).random((6, 2)), recipe.size)
    pretrain(ImageArray(pictures), recipe, out, start_from=start)

    decoder, codes = Decoder(out, device="cpu"), OnnxEncoder(out, provider="cpu").encode(pictures)
    assert Recipe.parse(decoder.info.recipe).model_dump() == recipe.model_dump()
    frames = decoder.decode(codes, decoder.invert(pictures, codes, 3), 3)
    assert frames.shape == (6, 16, 16, 3) and frames.std() > 0
    assert decoder.encode(frames).shape == codes.shape == (6, recipe.code_size)
    return decoder


@pytest.mark.parametrize("design", registry.DESIGNS, ids=lambda design: design.name)
def test_every_design_trains_saves_loads_encodes_and_decodes(design, tmp_path, request):
    start = request.getfixturevalue("imported") if design.needs_pretrained_encoder else None
    assert train_and_decode(next(iter(design.presets)), tmp_path, start).design is design


def test_no_two_designs_share_a_name_or_a_preset():
    assert len({design.name for design in registry.DESIGNS}) == len(registry.DESIGNS)
    assert len(registry.all_presets()) == sum(len(design.presets) for design in registry.DESIGNS)


class ToyNetwork(Denoiser):
    @register_to_config
    def __init__(self, size, code_size, patch, widths, blocks, attention, embed_width):
        super().__init__()
        self.set_up(size, code_size)
        self.draw, self.denoise = torch.nn.Linear(code_size, 3 * size**2), torch.nn.Conv2d(3, 3, 1)

    def guide(self, codes):
        return Guide(codes, (), self.draw(codes).unflatten(1, (3, self.size, self.size)))

    def forward(self, noisy, timesteps, guide):
        return self.denoise(noisy)


class Toy(Design):
    """A design with a network, a noise schedule and a preset of its own."""

    name = "toy"
    presets = {"toy-16": CPU | SMALL | {"size": 16, "code_size": 8, "learning_rate": 1e-3}}  # noqa: RUF012
    beta_schedule, sampling_steps = "linear", 5
    denoiser = f"{__name__}:ToyNetwork"


def test_a_new_design_needs_one_class_and_one_entry_in_the_registry(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(registry, "DESIGNS", [*registry.DESIGNS, Toy()])
        decoder = train_and_decode("toy-16", tmp_path)
        assert (decoder.info.recipe["design"], decoder.steps) == ("toy", 5)
        assert decoder.sampler.scheduler.config["beta_schedule"] == "linear"
        assert resolve(AutoencoderConfig(), gpus=0, start_from=decoder.info).design == "toy"
    with pytest.raises(InputError, match='no decoder design "toy"'):
        Decoder(tmp_path)
