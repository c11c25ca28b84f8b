"""The speed of training and of filmstrips, compared with the paper's design. It needs only torch and diffusers.

    python -m benchmarks.gpu [train] [filmstrip] [memory] [operations] [--size 64] [--profile]

Speed does not depend on the weights or the pictures, so both are random.
"""

import argparse
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.report import print_table
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.designs.registry import all_presets, design_named
from naim_ray.autoencoder.pretraining.batches import ImageArray, read_batches
from naim_ray.autoencoder.pretraining.trainer import Trainer
from naim_ray.autoencoder.sampling.sampler import GRAPHS, PIXELS, Sampler

FRAMES = 10


def preset(name: str, **changes: Any) -> Any:
    """Return a preset as an object with a `Recipe`'s attributes. A real `Recipe` would need pydantic."""
    return SimpleNamespace(**all_presets()[name] | changes)


def seconds_each(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    """Return the mean time of `work`, after a quarter as many calls in which kernels are compiled and chosen."""
    for count in (repeats // 4 + 1, repeats):
        started = time.perf_counter()
        for _ in range(count):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    return (time.perf_counter() - started) / repeats


def training_step(recipe: Any, device: torch.device) -> Callable[[], object]:
    """Return a function that takes one step as `pretrain` does, input pipeline included."""
    pictures = np.random.default_rng(0).integers(0, 256, (512, recipe.size, recipe.size, 3), np.uint8)
    trainer = Trainer(recipe, *build_networks(recipe), device)
    batches = read_batches(ImageArray(pictures), None, recipe.batch, 0, range(recipe.steps), device)
    return lambda: trainer.step(*next(batches))


def filmstrip(
    recipe: Any, device: torch.device, steps: tuple[int, int], graphs: bool
) -> Callable[[], object]:
    """Return a function that encodes and inverts two pictures, and decodes the frames between them as one batch."""
    encoder, unet = (network.to(device).eval() for network in build_networks(recipe))
    design = design_named(recipe.design)
    if design.channels_last:
        unet.to(memory_format=torch.channels_last)
    sampler = Sampler(unet, design, graphs=graphs)
    ends = torch.rand(2, 3, recipe.size, recipe.size, device=device)
    t = torch.linspace(0, 1, FRAMES, device=device)[:, None]

    @torch.no_grad()
    def draw() -> object:
        codes = encoder(ends)
        noise = sampler.invert(ends, codes, steps[0])
        return sampler.decode(
            noise[0].lerp(noise[1], t[..., None, None]), codes[0].lerp(codes[1], t), steps[1]
        ).cpu()

    return draw


def graph_memory(name: str, device: torch.device) -> list[str]:
    """Return the GiB that a decoder holds after one CUDA graph, and after as many graphs as it keeps."""
    recipe = preset(name)
    torch.cuda.empty_cache()
    before, held = torch.cuda.memory_reserved(device), []
    unet = build_networks(recipe)[1].to(device, memory_format=torch.channels_last).eval()
    sampler = Sampler(unet, design_named(recipe.design))
    largest = PIXELS["cuda"] // recipe.size**2
    # The batches grow, so that no graph can reuse the memory blocks of the one before it.
    for count in range(largest - GRAPHS + 1, largest + 1):
        noise = torch.randn(count, 3, recipe.size, recipe.size, device=device)
        sampler.decode(noise, torch.randn(count, recipe.code_size, device=device), 2)
        torch.cuda.empty_cache()
        held.append(torch.cuda.memory_reserved(device) - before)
    return [name, f"{held[0] / 2**30:.1f}", f"{held[-1] / 2**30:.1f}"]


def operations(name: str) -> list[str]:
    """Return a preset's numbers of weights and operations. They are the same on any machine."""
    recipe = preset(name, batch=1)
    trainer = Trainer(recipe, *build_networks(recipe), torch.device("cpu"))
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        trainer.step(torch.zeros(1, recipe.size, recipe.size, 3, dtype=torch.uint8))
    weights = sum(parameter.numel() for parameter in trainer.parameters)
    return [name, f"{weights / 1e6:.1f}", f"{counter.get_total_flops() / 1e9:.2f}"]


def compare(
    title: str, contenders: dict[str, Callable[[], Callable[[], object]]], count: int, options: Any
) -> None:
    """Time each contender, of which the first is the baseline. A call handles `count` things."""
    rows, times = [], []
    for name, prepare in contenders.items():
        work = prepare()
        times.append(seconds := seconds_each(work, options.device, options.repeats))
        rows.append([name, f"{seconds:.4f}", f"{count / seconds:.1f}", f"{times[0] / seconds:.1f} ×"])
    print_table(["Setting", "Seconds", title, "Speed"], rows)
    if options.profile:
        with torch.profiler.profile() as profile:
            seconds_each(work, options.device, 1)
        print(profile.key_averages().table(sort_by="self_device_time_total", row_limit=25))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["train", "filmstrip"])
    parser.add_argument("--size", type=int, choices=(32, 64, 128, 256), default=64)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--batch", type=int, help="pictures in one pass; default: the tuned preset's")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--profile", action="store_true", help="list the tuned setting's costliest kernels")
    options = parser.parse_args()
    device, original = options.device, f"original-{options.size}"
    tuned = "cpu-32" if options.size == 32 else f"gpu-{options.size}"
    if "operations" in options.parts:
        print_table(
            ["Preset", "Million weights", "GFLOP to train on a picture"], map(operations, (original, tuned))
        )
        if len(options.parts) == 1:
            return
    if device.type == "cuda" and not torch.cuda.is_available():
        parser.error("there is no GPU here. --device cpu runs the same code without its GPU settings.")
    print(
        torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU", f"torch {torch.__version__}"
    )
    if "train" in options.parts:
        batch = options.batch or all_presets()[tuned]["micro_batch"]
        sizes = {"batch": batch, "micro_batch": batch}
        contenders = {
            f"{original}, eager fp16": lambda: training_step(preset(original, **sizes), device),
            f"{tuned}, eager": lambda: training_step(preset(tuned, compile=False, **sizes), device),
            tuned: lambda: training_step(preset(tuned, compile=True, **sizes), device),
        }
        compare("Pictures a second", contenders, batch, options)
    if "filmstrip" in options.parts:
        contenders = {
            f"{original}, 250 + 200 steps": lambda: filmstrip(preset(original), device, (250, 200), False),
            f"{tuned}, 20 + 20 steps, no graphs": lambda: filmstrip(preset(tuned), device, (20, 20), False),
            f"{tuned}, 20 + 20 steps": lambda: filmstrip(preset(tuned), device, (20, 20), True),
        }
        options.repeats = options.repeats // 5 + 1
        compare("Frames a second", contenders, FRAMES, options)
    if "memory" in options.parts and device.type == "cuda":
        rows = [graph_memory(name, device) for name in (original, tuned)]
        print_table(["Preset", "GiB with one graph", f"with {GRAPHS}"], rows)


if __name__ == "__main__":
    main()
