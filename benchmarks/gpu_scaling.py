"""How training speeds up over this machine's GPUs, at a fixed global batch. Needs only torch and diffusers.

    python -m benchmarks.gpu_scaling [--preset gpu-128] [--workers 1 2 4 8]

Each worker takes the step that it would under Ray Train, in an NCCL group.
"""

import argparse
import tempfile

import torch
import torch.distributed as dist

from benchmarks.gpu import preset, seconds_each, training_step
from benchmarks.report import print_table
from naim_ray.autoencoder.designs.registry import all_presets


def work(rank: int, workers: int, options: argparse.Namespace, folder: str) -> None:
    device = torch.device("cpu") if options.cpu else torch.device("cuda", rank)
    if not options.cpu:
        torch.cuda.set_device(device)
    backend = "gloo" if options.cpu else "nccl"
    dist.init_process_group(backend, f"file://{folder}/group", rank=rank, world_size=workers)
    recipe = preset(options.preset, batch=options.batch or all_presets()[options.preset]["batch"])
    seconds = seconds_each(training_step(recipe, device), device, options.repeats)
    if rank == 0:
        with open(f"{folder}/rate", "w") as file:
            file.write(str(recipe.batch / seconds))
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--preset", choices=all_presets(), default="gpu-128")
    parser.add_argument("--workers", type=int, nargs="+", help="default: 1, 2, 4, … up to every GPU")
    parser.add_argument("--batch", type=int)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--cpu", action="store_true", help="CPU workers in a gloo group")
    options = parser.parse_args()
    gpus = torch.cuda.device_count()
    counts = options.workers or [2**power for power in range(gpus.bit_length())] or [1]
    if not options.cpu and max(counts) > gpus:
        parser.error(f"{max(counts)} workers need as many GPUs, and there are {gpus}. Or give --cpu.")
    rates = {}
    for workers in counts:
        with tempfile.TemporaryDirectory() as folder:
            torch.multiprocessing.spawn(work, (workers, options, folder), nprocs=workers)
            with open(f"{folder}/rate") as file:
                rates[workers] = float(file.read())
    each = rates[counts[0]] / counts[0]
    print_table(
        ["Workers", "Pictures a second", "Share of linear scaling"],
        [[workers, f"{rate:.0f}", f"{rate / (each * workers):.0%}"] for workers, rate in rates.items()],
    )


if __name__ == "__main__":
    main()
