"""Inversion and decoding of one batch of tensors, replayed from a CUDA graph on a GPU."""

import math
import threading
from collections.abc import Callable
from functools import partial

import torch
from diffusers.schedulers.scheduling_ddim import DDIMScheduler
from torch import Tensor

from naim_ray.autoencoder.architecture.denoiser import Denoiser, Guide
from naim_ray.autoencoder.architecture.networks import half_precision
from naim_ray.autoencoder.designs.design import Design
from naim_ray.autoencoder.sampling.diffusion import Level, integrate, levels

PIXELS = {"cpu": 1 << 16, "cuda": 1 << 20}
"""The most pixels in a batch, by the type of device."""
GRAPHS = 8
"""How many CUDA graphs are kept. Together they hold about the memory of the largest pass."""
GUIDANCE = 2.0
GUIDED_BELOW = 900
"""Guidance applies only below this timestep. Near pure noise it would only change a picture's exposure."""


class _Graph:
    """A function's CUDA kernels, recorded once. A filmstrip would otherwise spend most of its time launching them.

    It shares its working memory with the graph `beside`, so only one of them may be called at a time.
    """

    def __init__(self, function: Callable[..., Tensor], *inputs: Tensor, beside: "_Graph | None") -> None:
        self.inputs = [each.clone() for each in inputs]
        # Freed memory is reused only on the stream that took it.
        self.stream: torch.cuda.Stream = beside.stream if beside else torch.cuda.Stream()
        side, pool = self.stream, beside.graph.pool() if beside else None
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # cuDNN picks its kernels in a first run, which cannot be recorded
            function(*self.inputs)
        torch.cuda.current_stream().wait_stream(side)
        self.graph: torch.cuda.CUDAGraph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, pool, stream=side, capture_error_mode="thread_local"):
            self.output = function(*self.inputs)

    def __call__(self, *inputs: Tensor) -> Tensor:
        for recorded, given in zip(self.inputs, inputs, strict=True):
            recorded.copy_(given)
        self.graph.replay()
        return self.output.clone()  # another graph's replay may write over it


class Sampler:
    """DDIM sampling with a U-Net. Signals and noise are [n, 3, size, size] and codes [n, d], all on its device."""

    def __init__(
        self, unet: Denoiser, design: Design, scheduler: DDIMScheduler | None = None, *, graphs: bool = True
    ) -> None:
        self.unet, self.design, self.second_order = unet, design, design.second_order
        self.scheduler = design.build_scheduler() if scheduler is None else scheduler
        self._half = half_precision(design, unet.device)
        self._graphs: dict[tuple[int, ...], _Graph] | None = (
            {} if graphs and unet.device.type == "cuda" else None
        )
        self._lock = threading.Lock()

    def invert(self, signal: Tensor, codes: Tensor, steps: int) -> Tensor:
        return self._run(steps, True, signal, codes)

    def decode(self, noise: Tensor, codes: Tensor, steps: int, origin: Tensor | None = None) -> Tensor:
        """Return the signals of `noise` and `codes`, guided away from the code `origin` [1, d] if it is given."""
        return self._run(steps, False, noise, codes, *(() if origin is None else (origin,)))

    @torch.no_grad()
    def _run(self, steps: int, invert: bool, x: Tensor, *codes: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        path = levels(self.scheduler, self.design.timesteps(steps))
        if self._graphs is None:
            return self._integrate(path, invert, x, *codes)
        key = (len(x), len(codes), steps, invert, self.second_order)
        with self._lock, torch.cuda.device(x.device):
            graph = self._graphs.pop(key, None) or _Graph(
                partial(self._integrate, path, invert),
                x,
                *codes,
                beside=next(iter(self._graphs.values()), None),
            )
            self._graphs[key] = graph
            if len(self._graphs) > GRAPHS:
                del self._graphs[next(iter(self._graphs))]  # the least recently used one
            return graph(x, *codes)

    def _velocity(self, guide: Guide, x: Tensor, level: Level) -> Tensor:
        timestep, angle = level
        predicted = self.unet(x, torch.full((len(x),), timestep, device=x.device), guide)
        if self.design.prediction_type == "epsilon":
            return (predicted - math.sin(angle) * x) / math.cos(angle)
        return predicted

    def _guided(self, guide: Guide, origin: Guide, x: Tensor, level: Level) -> Tensor:
        """Return the velocity under classifier-free guidance (Ho and Salimans).

        The photo's own code stands in for the unconditional model. So guidance is zero at that code, and the photo
        itself comes back unchanged.
        """
        own, spread = self._velocity(guide, x, level), self.unet.spread
        if level[0] >= GUIDED_BELOW:
            return own
        cos, sin = math.cos(level[1]), math.sin(level[1])
        # Express the same noisy picture as detail around the origin's sketch.
        there = x + cos * (guide.sketch - origin.sketch) / spread
        unmoved = origin.sketch + spread * (cos * there - sin * self._velocity(origin, there, level))
        moved = guide.sketch + spread * (cos * x - sin * own)
        wanted = unmoved.lerp(moved, GUIDANCE).clamp(moved.clamp(max=-1), moved.clamp(min=1))
        return own - (wanted - moved) / (spread * sin)

    def _integrate(
        self, path: list[Level], invert: bool, x: Tensor, codes: Tensor, origin: Tensor | None = None
    ) -> Tensor:
        unet = self.unet
        # The cache of cast weights would outlive a graph's recording.
        is_cached = self._graphs is None
        with torch.autocast(
            x.device.type, self._half, enabled=self._half is not None, cache_enabled=is_cached
        ):
            guide = unet.guide(codes)
            velocity = partial(self._velocity, guide)
            if invert:
                return integrate(velocity, unet.detail(x, guide), path, second_order=self.second_order)
            if origin is not None:
                velocity = partial(self._guided, guide, unet.guide(origin))
            detail = integrate(velocity, x, path[::-1], second_order=self.second_order)
        return guide.sketch + unet.spread * detail
