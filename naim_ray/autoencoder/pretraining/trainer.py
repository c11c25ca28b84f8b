"""One training step, on one worker or on many. This module reads and writes no files."""

import contextlib
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
import torch
import torch.distributed as dist
from diffusers.training_utils import EMAModel
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from naim_ray.autoencoder.architecture.adm import Encoder
from naim_ray.autoencoder.architecture.denoiser import Denoiser
from naim_ray.autoencoder.architecture.networks import build_networks, half_precision
from naim_ray.autoencoder.designs.design import LEVELS, Design
from naim_ray.autoencoder.designs.registry import design_named
from naim_ray.autoencoder.pretraining.muon import Muon
from naim_ray.autoencoder.pretraining.straightening import (
    curvature_loss,
    draw_augmentations,
    encode_with_curvature,
)
from naim_ray.encoders.pixels import to_signal

if TYPE_CHECKING:
    from naim_ray.autoencoder.config import Recipe

LOSSES = ("diffusion", "sketch", "straightening")
MIN_SPREAD = 0.05
"""With a smaller spread, the detail would be mostly the pixels' rounding errors, magnified."""
MUON_RATE = 2.5
"""The ratio of Muon's learning rate to Adam's."""


def rank_and_world() -> tuple[int, int]:
    return (dist.get_rank(), dist.get_world_size()) if dist.is_initialized() else (0, 1)


def own_share(count: int) -> slice:
    """Return this worker's part of `count` rows. The parts differ by at most one row, and drop none."""
    rank, world = rank_and_world()
    return slice(count * rank // world, count * (rank + 1) // world)


class Draws(NamedTuple):
    """A step's random numbers, with one row for each picture."""

    timesteps: torch.IntTensor
    noise: Tensor
    augmentations: Tensor
    code_noise: Tensor


def draw(recipe: "Recipe", step: int, device: torch.device) -> Draws:
    """Draw for the whole batch, so that a row's random numbers do not depend on the worker that gets it."""
    seed = int(np.random.SeedSequence([recipe.seed, step]).generate_state(1)[0])
    generator = torch.Generator(device).manual_seed(seed)
    n, side, scale = recipe.batch, recipe.frame_size, design_named(recipe.design).code_noise
    noisy_size = recipe.code_size if scale else 0
    # Stratified timesteps, one from each n-th of the range, give less variance than independent ones.
    strata = (torch.arange(n, device=device) + torch.rand(n, generator=generator, device=device)) / n
    return Draws(
        timesteps=cast(torch.IntTensor, (strata * LEVELS).int().clamp(max=LEVELS - 1)),
        noise=torch.randn(n, side, side, 3, generator=generator, device=device).permute(0, 3, 1, 2),
        augmentations=draw_augmentations(n, recipe.nudges, generator),
        code_noise=scale * torch.randn(n, noisy_size, generator=generator, device=device),
    )


class Objective(nn.Module):
    """The networks and their losses. No loss couples two rows, so any split of a batch has one gradient."""

    def __init__(self, design: Design, encoder: Encoder | None, unet: Denoiser, straighten: bool) -> None:
        super().__init__()
        self.encoder, self.unet, self.straighten = encoder, unet, straighten
        self.design, self.scheduler = design, design.build_scheduler()

    def forward(self, pictures: Tensor, codes: Tensor | None, draws: Draws) -> Tensor:
        """Return the `LOSSES` [3], summed over the rows. `codes` are given if the encoder is frozen."""
        unet, (timesteps, noise, augmentations, code_noise) = self.unet, draws
        signal = to_signal(pictures, unet.size)
        curvature = sketch = signal.new_zeros(len(signal))
        if self.encoder is not None and self.straighten:
            # In bf16 the rounding of the codes is larger than the curvature that is left to remove.
            with torch.autocast(signal.device.type, enabled=False):
                codes, curvature = encode_with_curvature(self.encoder, signal, augmentations)
        elif self.encoder is not None:
            codes = self.encoder(signal)
        assert codes is not None
        guide = unet.guide(codes + code_noise * unet.code_scale if self.design.code_noise else codes)
        if self.design.has_sketch:
            sketch = (signal - guide.sketch).square().mean(dim=(1, 2, 3))
        detail = unet.detail(signal, guide)
        predicted = unet(self.scheduler.add_noise(detail, noise, timesteps), timesteps, guide)
        predicts_noise = self.design.prediction_type == "epsilon"
        target = noise if predicts_noise else self.scheduler.get_velocity(detail, noise, timesteps)
        diffusion = (predicted - target).square().mean(dim=(1, 2, 3))
        return torch.stack([diffusion, sketch, curvature_loss(curvature)]).sum(dim=1)


def compile_mode(recipe: "Recipe", workers: int) -> str:
    """Return the mode for `torch.compile`. It uses CUDA graphs if a step is one pass on one worker.

    Launching the kernels otherwise takes longer than running them. A step of several passes cannot use a graph, because
    a second replay would overwrite the gradients to which it should add.
    """
    return "reduce-overhead" if workers == 1 and recipe.batch <= recipe.micro_batch else "default"


class Trainer:
    """The networks, their optimiser and their moving average. `done` counts the steps taken."""

    def __init__(
        self, recipe: "Recipe", encoder: Encoder | None, unet: Denoiser, device: torch.device
    ) -> None:
        self.recipe, self.device, self.done = recipe, device, 0
        self.design = design = design_named(recipe.design)
        self.objective = Objective(design, encoder, unet, recipe.straightening > 0).to(device).train()
        self.objective.scheduler.alphas_cumprod = self.objective.scheduler.alphas_cumprod.to(device)
        if design.channels_last:
            self.objective.to(memory_format=torch.channels_last)
        self.parameters = list(self.objective.parameters())
        self.half = half_precision(design, device)
        kernels = design.muon_kernels(unet)
        others = [each for each in self.parameters if all(each is not kernel for kernel in kernels)]
        self.optimizers: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.Adam(others, betas=design.adam_betas, fused=True)
        }
        if kernels:
            self.optimizers["muon"] = Muon(
                kernels, torch.bfloat16 if self.half == torch.bfloat16 else torch.float32
            )
        self.average = EMAModel(self.parameters, decay=recipe.ema_decay, foreach=True)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.half == torch.float16)
        self.network: nn.Module = self.objective
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True
            if recipe.compile:
                self.objective.compile(dynamic=False, mode=compile_mode(recipe, rank_and_world()[1]))
        if rank_and_world()[1] > 1:
            self.network = DistributedDataParallel(self.objective, gradient_as_bucket_view=True)

    def step(self, pictures: Tensor, codes: Tensor | None = None) -> Tensor:
        """Learn from this worker's share of a batch, and return the whole batch's mean `LOSSES`.

        Nothing here waits for the GPU; reading the result does.
        """
        recipe, unet = self.recipe, self.objective.unet
        world = rank_and_world()[1]
        draws = [each[own_share(recipe.batch)] for each in draw(recipe, self.done, self.device)]
        losses = torch.zeros(len(LOSSES), device=self.device)
        for start in range(0, len(pictures), recipe.micro_batch):
            rows = slice(start, start + recipe.micro_batch)
            more = world > 1 and rows.stop < len(pictures)
            with self.network.no_sync() if more else contextlib.nullcontext():  # type: ignore[operator]
                with torch.autocast(self.device.type, self.half, enabled=self.half is not None):
                    given = None if codes is None else codes[rows]
                    part = self.network(pictures[rows], given, Draws._make(each[rows] for each in draws))
                diffusion, sketch, curvature = part
                loss = diffusion + sketch / unet.spread**2 + recipe.straightening * curvature
                self.scaler.scale(loss * world / recipe.batch).backward()  # DDP averages over the workers
            losses += part.detach() / recipe.batch
        if world > 1:
            dist.all_reduce(losses)
        self._update()
        if self.design.has_sketch:
            unet.spread.lerp_(losses[1].sqrt().clamp(min=MIN_SPREAD), 0.05)
        return losses

    def _update(self) -> None:
        rate = self.design.learning_rate(self.recipe, self.done)
        for name, optimizer in self.optimizers.items():
            optimizer.param_groups[0]["lr"] = rate * MUON_RATE if name == "muon" else rate
            self.scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)
        for optimizer in self.optimizers.values():
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        with torch.no_grad():
            self.average.step(self.parameters)
        self.done += 1

    def averaged(self) -> tuple[Encoder | None, Denoiser]:
        """Return copies of the networks with the moving average's weights. These are measured and saved."""
        with torch.random.fork_rng(devices=[]):
            copy = Objective(self.design, *build_networks(self.recipe), straighten=False)
        copy.to(self.device).eval()
        copy.load_state_dict(self.objective.state_dict())
        self.average.copy_to(copy.parameters())
        return copy.encoder, copy.unet

    def state(self) -> dict[str, Tensor]:
        """Return all that a resume needs apart from `done`. It is the same on every worker."""
        state = {f"model.{name}": tensor for name, tensor in self.objective.state_dict().items()}
        for index, parameter in enumerate(self.parameters):
            state[f"average.{index}"] = self.average.shadow_params[index]
            for name, optimizer in self.optimizers.items():
                state |= {
                    f"{name}.{index}.{key}": own for key, own in optimizer.state.get(parameter, {}).items()
                }
        state["loss_scale"] = torch.tensor(self.scaler.get_scale())
        return {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor], done: int) -> None:
        self.done = self.average.optimization_step = done
        self.objective.load_state_dict({name: state[f"model.{name}"] for name in self.objective.state_dict()})
        for index, parameter in enumerate(self.parameters):
            self.average.shadow_params[index].copy_(state[f"average.{index}"])
            if (momentum := state.get(f"muon.{index}.momentum")) is not None:
                self.optimizers["muon"].state[parameter]["momentum"].copy_(momentum)
                continue
            # The fused optimiser reads moments in their parameter's memory layout.
            self.optimizers["adam"].state[parameter] = {
                "step": state[f"adam.{index}.step"].to(self.device, copy=True),
                **{
                    key: torch.empty_like(parameter).copy_(state[f"adam.{index}.{key}"])
                    for key in ("exp_avg", "exp_avg_sq")
                },
            }
        scale = float(state["loss_scale"])
        self.scaler = torch.amp.GradScaler(self.device.type, scale, enabled=self.scaler.is_enabled())
