"""Noise levels, and the DDIM path between a picture's detail and its noise.

A noise level is an angle φ: x = cos φ·detail + sin φ·noise. The velocity v = cos φ·noise − sin φ·detail is
dx/dφ, and a DDIM step by δ is the rotation cos δ·x + sin δ·v (Salimans and Ho, Appendix D).
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

Level = tuple[int, float]
"""A timestep and its angle."""
Velocity = Callable[[Tensor, Level], Tensor]


def levels(scheduler: DDIMScheduler, timesteps: Iterable[float]) -> list[Level]:
    """Return each of `timesteps` with its angle under the scheduler's noise schedule."""
    angles = scheduler.alphas_cumprod.double().sqrt().acos().tolist()
    return [(int(t), angles[int(t)]) for t in timesteps]


def integrate(velocity: Velocity, x: Tensor, path: list[Level], *, second_order: bool) -> Tensor:
    """Carry `x` along `path`, in either direction, with one pass of the network a step.

    Write the path as x'' + x = b. For a constant curvature b, a step by δ from x with velocity v gives exactly

        x ← cos δ·x + sin δ·v + (1 − cos δ)·b        v ← cos δ·v − sin δ·x + sin δ·b

    DDIM takes b = 0. The second-order rule solves the right-hand equation for b, from the network's next velocity.
    It corrects the last step with that b, and assumes it for the next: a predictor and corrector at no extra pass.
    """
    expected = curvature = None
    last = 0.0
    for level, (_, angle) in pairwise(path):
        step = angle - level[1]
        v = velocity(x, level)
        if second_order and expected is not None:
            measured = (v - expected) / math.sin(last)
            x = x + (1 - math.cos(last)) * (measured if curvature is None else measured - curvature)
            curvature = measured
        x, expected = math.cos(step) * x + math.sin(step) * v, math.cos(step) * v - math.sin(step) * x
        if curvature is not None:
            x = x + (1 - math.cos(step)) * curvature
        last = step
    return x
