"""The paper's Tables 1 and 2 and its Figure 14, and where the square stands in decoded frames.

    python -m benchmarks.paper WORK [--preset demo] [--runs squares colors]

Each run trains one autoencoder, which sees pictures alone, and one additive model for each effect.
Autoencoders are kept in WORK, so a second call measures them again without training.
"""

import argparse
import time
from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data import synth
from naim_ray.data.tables.columns import Column
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.fitting.fit import fit
from naim_ray.progress import Meter

TEST_ROWS = 10_000
PAIRS = 1_000
PATH = np.linspace(0, 1, 101)
RUNS = ("squares", "colors", "squares-unstraightened", "colors-unstraightened", "sizes")
"""The effect in "sizes" is of the square's side, a factor that no nudge touches."""


@dataclass
class Drawn:
    """Pictures that are drawn from their factors when they are asked for."""

    kind: str
    factors: np.ndarray
    size: int

    def __len__(self) -> int:
        return len(self.factors)

    def take(self, indices: np.ndarray) -> np.ndarray:
        factors = self.factors[indices]
        if self.kind != "sizes":
            return synth.draw(self.kind, factors, self.size)
        half_side = (1 + 1.5 * factors[:, :1, None]) * self.size / 8  # sides of 25 % to 62.5 % of the width
        centre = (2.5 + 3 * factors[:, 1:, None]) * self.size / 8
        covered = np.clip(half_side + 0.5 - np.abs(np.arange(self.size) + 0.5 - centre), 0, 1)
        grey = synth.GREY + (255 - synth.GREY) * covered[:, 1, :, None] * covered[:, 0, None, :]
        return np.rint(grey).astype(np.uint8)[..., None].repeat(3, axis=-1)

    def encode(self, encoder: OnnxEncoder) -> np.ndarray:
        parts = np.array_split(np.arange(len(self)), len(self) // 2048 + 1)
        return np.concatenate([encoder.encode(self.take(part)) for part in parts])


def along(starts: np.ndarray, ends: np.ndarray, t: np.ndarray = PATH) -> np.ndarray:
    """[n · len(t), d]: the straight lines from `starts` [n, d] to `ends`."""
    lines = starts[:, None] + t[:, None].astype(starts.dtype) * (ends - starts)[:, None]
    return lines.reshape(-1, starts.shape[1])


def measure_effect(sample: synth.Sample, effect: str, codes: np.ndarray, upward: np.ndarray | None) -> list:
    x, y = sample.table[list(synth.COLUMN_EFFECTS)].to_numpy(), sample.table["y"].to_numpy()
    train, test = slice(-TEST_ROWS), slice(-TEST_ROWS, None)
    columns = [Column(name=name, kind="numeric") for name in synth.COLUMN_EFFECTS]
    model = fit(columns, Rows(x=x[train], y=y[train], codes=codes[train]), None, AdditiveConfig())
    test_mse = np.mean((model.linear_predictor(x[test], codes[test])[:, 0] - y[test]) ** 2)

    codes, factor, truth = codes[test], sample.factors[test, :1], synth.IMAGE_EFFECTS[effect]
    fitted = model.block_effect(codes)
    found = model.block_effect(along(codes[:PAIRS], codes[-PAIRS:])) - fitted.mean()
    planted = truth(along(factor[:PAIRS], factor[-PAIRS:])) - truth(factor).mean()
    drift = ""
    if upward is not None:
        drifts = np.ptp(model.block_effect(upward).reshape(-1, len(PATH)), axis=1) / np.ptp(truth(factor))
        drift = f"{drifts.mean():.2%}, {drifts.max():.2%}"
    noise = np.mean(sample.truth["noise"][test] ** 2)
    return [effect, f"{test_mse:.5f}", f"{noise:.5f}", f"{np.mean((found - planted) ** 2):.1e}", drift]


def measure_frames(folder: str, factors: np.ndarray, codes: np.ndarray) -> list:
    """Ten filmstrips of ten frames, each from one fresh noise."""
    decoder, t = Decoder(folder), np.linspace(0, 1, 10)
    noise = np.concatenate([decoder.fresh_noise(seed) for seed in range(10)]).repeat(len(t), axis=0)
    frames = decoder.decode(along(codes[-10:], codes[-20:-10], t), noise)
    places = along(factors[-10:], factors[-20:-10], t)
    error = np.hypot(*(synth.square_centres(frames) - places).T) / 2  # a factor spans half the width
    # Two faded squares have the right centre too, but they are half as bright as one.
    white = synth.GREY + 0.7 * (255 - synth.GREY)
    shown, wanted = (
        each.mean(axis=-1) > white for each in (frames, synth.draw("squares", places, decoder.size))
    )
    overlap = (shown & wanted).sum(axis=(1, 2)) / (shown | wanted).sum(axis=(1, 2))
    return [f"{error.mean():.2%}, {error.max():.2%}", f"{overlap.mean():.2f}, {overlap.min():.2f}"]


def run(name: str, options: argparse.Namespace) -> None:
    kind, _, unstraightened = name.partition("-")
    straightening = 0.0 if unstraightened else options.straightening
    gpus = torch.cuda.device_count()
    config = AutoencoderConfig(
        preset=options.preset, steps=options.steps, straightening=straightening, seed=options.seed
    )
    recipe, folder = resolve(config, gpus=gpus), f"{options.work}/{name}"
    source = "colors" if kind == "sizes" else kind  # three factors: side, x and y
    rows = options.rows + TEST_ROWS
    samples = {effect: synth.sample(source, effect, rows, options.seed) for effect in synth.IMAGE_EFFECTS}
    factors = samples["linear"].factors  # one seed draws the same pictures for every effect
    started = time.process_time()
    training = Drawn(kind, factors[: options.rows], recipe.size)
    pretrain(training, recipe, folder, device="cuda" if gpus else "cpu", progress=Meter(name))
    print(f"\n{name}: {recipe.name}, {recipe.steps} steps, {time.process_time() - started:.0f} CPU s\n")

    encoder = OnnxEncoder(folder, threads=torch.get_num_threads())
    codes, upward = Drawn(kind, factors, recipe.size).encode(encoder), None
    if kind == "squares":
        print_table(
            ["Centre's error (mean, worst)", "Overlap with one square (mean, worst)"],
            [measure_frames(folder, factors, codes)],
        )
        ends = (np.column_stack([np.linspace(0, 1, 21), np.full(21, y)]) for y in (1.0, 0.0))
        upward = along(*(Drawn(kind, end, recipe.size).encode(encoder) for end in ends))
    print_table(
        ["Effect", "Test MSE", "Noise alone", "Path MSE", "Drift going up (mean, worst)"],
        [measure_effect(sample, effect, codes, upward) for effect, sample in samples.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work")
    parser.add_argument("--preset", default="demo")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--straightening", type=float)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()
    for name in options.runs:
        run(name, options)


if __name__ == "__main__":
    main()
