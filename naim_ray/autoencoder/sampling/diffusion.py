"""Noise levels, and the DDIM path between a picture's detail and its noise.

A noise level is an angle φ: x = cos φ·detail + sin φ·noise. The velocity v = cos φ·noise − sin φ·detail is
dx/dφ, and a DDIM step by δ is the rotation cos δ·x + sin δ·v (Salimans and Ho, Appendix D).
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

LEVELS = 1000
_LEAN_TOP = 970
"""Beyond this timestep, a path bends too sharply to be retraced in a few steps."""

Level = tuple[int, float]
"""A timestep and its angle."""
Velocity = Callable[[Tensor, Level], Tensor]


def build_scheduler(original: bool) -> DDIMScheduler:
    return DDIMScheduler(
        num_train_timesteps=LEVELS,
        beta_schedule="linear" if original else "squaredcos_cap_v2",
        prediction_type="epsilon" if original else "v_prediction",
        timestep_spacing="leading" if original else "trailing",
        clip_sample=False,  # clipping cannot be inverted
    )


def levels(scheduler: DDIMScheduler, steps: int, lean: bool = False) -> list[Level]:
    """The `steps` + 1 levels of a path, from the clean end to the noisy one."""
    angles = scheduler.alphas_cumprod.double().sqrt().acos().tolist()
    if scheduler.config["prediction_type"] == "epsilon":
        timesteps = np.arange(steps + 1) * (LEVELS - 1) // steps
    elif lean:  # a photo's broad colours, which a pretrained code hardly tells, are settled at the noisy end
        room = max(_LEAN_TOP - steps, 0)
        timesteps = np.arange(steps + 1) + np.rint(room * np.sin(np.linspace(0, math.pi / 2, steps + 1)))
    else:  # closer together at low noise, where the path bends most
        timesteps = np.arange(steps + 1) + np.rint((LEVELS - 1 - steps) * np.linspace(0, 1, steps + 1) ** 1.5)
    return [(int(t), angles[int(t)]) for t in timesteps]


def integrate(velocity: Velocity, x: Tensor, path: list[Level], *, second_order: bool) -> Tensor:
    """Carry `x` along `path`, in either direction, with one pass of the network a step.

    Write the path as x'' + x = b. For a constant bend b, a step by δ from x with velocity v gives exactly

        x ← cos δ·x + sin δ·v + (1 − cos δ)·b        v ← cos δ·v − sin δ·x + sin δ·b

    DDIM takes b = 0. The second-order rule solves the right-hand equation for b, from the network's next velocity.
    It corrects the last step with that b, and assumes it for the next: a predictor and corrector at no extra pass.
    """
    expected = bend = None
    last = 0.0
    for level, (_, angle) in pairwise(path):
        step = angle - level[1]
        v = velocity(x, level)
        if second_order and expected is not None:
            measured = (v - expected) / math.sin(last)
            x = x + (1 - math.cos(last)) * (measured if bend is None else measured - bend)
            bend = measured
        x, expected = math.cos(step) * x + math.sin(step) * v, math.cos(step) * v - math.sin(step) * x
        if bend is not None:
            x = x + (1 - math.cos(step)) * bend
        last = step
    return x
