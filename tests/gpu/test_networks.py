"""The additive model's networks, and a pretrained encoder's decoder, on a GPU as on a CPU."""

import numpy as np
import pytest
import torch

from benchmarks.gpu import preset
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.designs.registry import design_named
from naim_ray.autoencoder.pretraining.trainer import Trainer
from naim_ray.autoencoder.sampling.sampler import Sampler
from naim_ray.cuda import cpu_only
from tests.fitting.test_code_networks import COLUMNS
from tests.support.planted import fitted, nonlinear_rows


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "paper": {"epochs": 2}}])
def test_a_fit_gives_the_same_model(settings):
    rows = nonlinear_rows(3000, 0)[0]
    on_gpu = fitted(COLUMNS, rows, **settings)
    with cpu_only():
        on_cpu = fitted(COLUMNS, rows, **settings)
    np.testing.assert_allclose(
        *(each.linear_predictor(rows.x, rows.codes) for each in (on_gpu, on_cpu)), atol=1e-3
    )


def test_the_lean_decoder_learns_and_its_guided_graph_equals_plain_calls():
    recipe = preset("gpu-decoder-64", frozen_encoder=True, steps=60, batch=8)
    training = Trainer(recipe, *build_networks(recipe), torch.device("cuda"))
    colours, codes = torch.randint(256, (8, 1, 1, 3), dtype=torch.uint8), torch.randn(8, 768, device="cuda")
    pictures = colours.expand(-1, 64, 64, -1).contiguous().cuda()
    sketch_errors = [float(training.step(pictures, codes)[1]) for _ in range(recipe.steps)]
    assert sketch_errors[-1] < sketch_errors[0] / 2
    unet, noise = training.averaged()[1], torch.randn(8, 3, 64, 64, device="cuda")
    samplers = (Sampler(unet, design_named("sketch"), graphs=graphs) for graphs in (True, False))
    torch.testing.assert_close(
        *(each.decode(noise, codes, 6, codes[:1]) for each in samplers), atol=0.05, rtol=0
    )
