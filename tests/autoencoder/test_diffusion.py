import math

import numpy as np
import pytest
import torch

from naim_ray.autoencoder.designs.design import LEVELS
from naim_ray.autoencoder.designs.registry import design_named
from naim_ray.autoencoder.sampling.decoding import slerp
from naim_ray.autoencoder.sampling.diffusion import integrate, levels

SPREADS = torch.tensor([0.1, 0.3, 1.0, 3.0], dtype=torch.float64)


def path_of(name, steps):
    design = design_named(name)
    return levels(design.build_scheduler(), design.timesteps(steps))


def deviation(angle):
    return (SPREADS**2 * math.cos(angle) ** 2 + math.sin(angle) ** 2).sqrt()


def gaussian_velocity(x, level):
    """Return the exact velocity for normal data with `SPREADS`, whose paths are x ∝ deviation(angle)."""
    return x * math.sin(level[1]) * math.cos(level[1]) * (1 - SPREADS**2) / deviation(level[1]) ** 2


@pytest.mark.parametrize("design", ["sketch", "original"])
@pytest.mark.parametrize("steps", [1, 2, 20, 250, LEVELS - 1])
def test_levels_rise_from_the_first_to_the_last(design, steps):
    timesteps, angles = zip(*path_of(design, steps), strict=True)
    assert (len(timesteps), timesteps[0], timesteps[-1]) == (steps + 1, 0, LEVELS - 1)
    assert (np.diff(angles) > 0).all()


def test_a_first_order_step_is_diffusers_ddim_step():
    scheduler = design_named("sketch").build_scheduler()
    scheduler.set_timesteps(10)
    every = levels(scheduler, range(LEVELS))
    x, v = torch.randn(2, 5, generator=torch.Generator().manual_seed(0))
    ours = integrate(lambda *_: v, x, [every[599], every[499]], second_order=False)
    torch.testing.assert_close(ours, scheduler.step(v, 599, x).prev_sample)


@pytest.mark.parametrize("direction", [1, -1])
def test_the_second_order_rule_follows_the_exact_path_far_closer_than_ddim(direction):
    path = path_of("sketch", 20)[::direction]
    start, end = deviation(path[0][1]), deviation(path[-1][1])
    first, second = (
        (integrate(gaussian_velocity, start, path, second_order=order) / end - 1).abs().max()
        for order in (False, True)
    )
    assert second < 0.03
    assert second < first / 4


def test_slerp_keeps_the_ends_and_the_length_of_noise():
    a, b = np.random.default_rng(0).standard_normal((2, 1, 3, 32, 32), np.float32)
    arc = slerp(a, b, np.array([0, 0.5, 1]))
    np.testing.assert_allclose(arc[[0, 2]], np.concatenate([a, b]), atol=1e-6)
    assert arc[1].std() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(slerp(a, a, np.array([0.3])), a, atol=1e-6)
