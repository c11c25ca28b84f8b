import subprocess
import sys

import pytest
import torch

from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.designs.registry import all_presets
from naim_ray.autoencoder.presets import resolve
from naim_ray.encoders.folder import read_info
from naim_ray.errors import InputError


@pytest.mark.parametrize(("gpus", "name"), [(0, "cpu-32"), (1, "gpu-64"), (8, "gpu-128")])
def test_auto_follows_the_hardware_and_keeps_the_users_changes(gpus, name):
    recipe = resolve(AutoencoderConfig(steps=7, straightening=0), gpus=gpus)
    assert (recipe.name, recipe.steps, recipe.straightening) == (name, 7, 0)


def test_a_mistyped_preset_names_the_nearest():
    with pytest.raises(InputError, match='Did you mean "gpu-64"'):
        resolve(AutoencoderConfig(preset="gpu64"), gpus=0)


@pytest.mark.parametrize("name", all_presets())
def test_every_presets_networks_fit_together(name):
    recipe = resolve(AutoencoderConfig(preset=name), gpus=0)
    with torch._subclasses.FakeTensorMode(), torch.no_grad():
        encoder, unet = build_networks(recipe)
        signal = torch.empty(2, 3, recipe.size, recipe.size)
        guide = unet.guide(encoder(signal) if encoder else torch.empty(2, recipe.code_size))
        assert unet(unet.detail(signal, guide), torch.zeros(2), guide).shape == signal.shape


def test_the_baseline_has_as_many_weights_as_the_original():
    with torch.device("meta"):
        networks = build_networks(resolve(AutoencoderConfig(preset="original-64"), gpus=0))
    assert round(sum(network.num_parameters() for network in networks) / 1e6, 1) == 90.8


def test_fine_tuning_keeps_the_shapes_and_shortens_the_schedule(trained):
    recipe = resolve(AutoencoderConfig(preset="gpu-64"), gpus=1, start_from=read_info(trained))
    assert (recipe.size, recipe.widths, recipe.steps) == (16, (16, 16), 10_000)
    with pytest.raises(InputError, match="code_size"):
        resolve(AutoencoderConfig(code_size=3), gpus=0, start_from=read_info(trained))


def test_settings_and_the_encoders_runtime_need_no_torch(trained):
    script = f"""
import sys
sys.modules["torch"] = None
import naim_ray.autoencoder.presets
from naim_ray.encoders.runtime import OnnxEncoder
print(OnnxEncoder({str(trained)!r}).info.size)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "16"
