import numpy as np
import pytest

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.data import synth


@pytest.fixture(scope="session")
def squares():
    return synth.draw("squares", np.random.default_rng(0).random((50, 2)), 16)


@pytest.fixture(scope="session")
def recipe():
    """Return a recipe whose batch does not split evenly between two workers, and whose epochs end inside a batch."""
    return resolve(AutoencoderConfig(preset="tiny", steps=12, batch=7, checkpoint_every=4), gpus=0)


@pytest.fixture(scope="session")
def trained(squares, recipe, tmp_path_factory):
    from naim_ray.autoencoder.pretraining.loop import pretrain

    out = tmp_path_factory.mktemp("trained")
    pretrain(ImageArray(squares), recipe, out)
    return out


@pytest.fixture
def awake():
    """Return a function that randomises the layers that start at zero, which would hide all layers before them."""
    import torch

    def wake(network):
        generator = torch.Generator().manual_seed(0)
        for parameter in network.parameters():
            parameter.data += 0.05 * torch.randn(parameter.shape, generator=generator)
        return network

    return wake


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    config = Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, patch_size=4, image_size=64
    )
    config.initializer_range = 0.2
    Dinov2Model(config).save_pretrained(folder := tmp_path_factory.mktemp("source"))
    return folder


@pytest.fixture(scope="session")
def imported(source, tmp_path_factory):
    from naim_ray.encoders.pretrained import import_pretrained

    import_pretrained(source, out := tmp_path_factory.mktemp("imported"))
    return out
