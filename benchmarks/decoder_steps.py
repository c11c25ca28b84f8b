"""The training speed of the decoder presets for a CPU, on all cores.

python -m benchmarks.decoder_steps
"""

import time

import torch

from benchmarks.report import print_table
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import QUICK_DECODER, resolve
from naim_ray.autoencoder.pretraining.trainer import Trainer
from naim_ray.encoders.config import DEFAULT_ENCODER
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.registry import autoencoder_folder

STEPS = 8


def row(preset: str) -> list[str]:
    start = read_info(autoencoder_folder(DEFAULT_ENCODER))
    recipe = resolve(AutoencoderConfig(preset=preset), gpus=0, start_from=start)
    trainer = Trainer(recipe, *build_networks(recipe), torch.device("cpu"))
    pictures = torch.randint(256, (recipe.batch, recipe.size, recipe.size, 3), dtype=torch.uint8)
    trainer.step(pictures, codes := torch.randn(recipe.batch, recipe.code_size))
    started = time.perf_counter()
    for _ in range(STEPS):
        trainer.step(pictures, codes)
    seconds = (time.perf_counter() - started) / STEPS
    return [preset, f"{seconds:.2f}", f"{seconds * recipe.steps / 3600:.1f}"]


if __name__ == "__main__":
    print_table(["Preset", "Seconds a step", "Hours in all"], map(row, ["cpu-decoder-64", QUICK_DECODER]))
