"""The default encoder's speed beside its former settings, and how far its codes move on another device.

    python -m benchmarks.encoders speed|devices DATA

`devices` runs the graph for a GPU on the CPU, so it shows that graph's rounding and not that of CUDA.
"""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV

from benchmarks.real_data import ENCODER, FORMER
from benchmarks.report import print_chosen
from naim_ray.data.config import DataConfig
from naim_ray.encoders.config import DEFAULTS
from naim_ray.encoders.half import in_half_precision
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder, open_session

BATCH, TURNS, FITTED, COMPARED = 30, 8, 1500, 300


def _encoder(settings) -> OnnxEncoder:
    return OnnxEncoder(autoencoder_folder(ENCODER, settings=settings), provider="cpu", threads=1)


def _pictures(encoder: OnnxEncoder, folder: Path, names: pd.Series) -> np.ndarray:
    return np.stack([encoder.info.picture((folder / each).read_bytes(), DataConfig())[0] for each in names])


def speed(args: argparse.Namespace) -> Iterator[list]:
    """From file to code. The encoders take turns, so that other work slows them alike."""
    yield ["Photos a CPU second", "Former", "Default", "Ratio"]
    encoders = [_encoder(FORMER), _encoder(DEFAULTS)]
    for name in args.sets or ["houses", "lesions"]:
        names, seconds = pd.read_csv(args.data / name / "table.csv")["image"], np.zeros(2)
        for turn, at in np.ndindex(TURNS, 2):
            started = time.process_time()
            encoders[at].encode(_pictures(encoders[at], args.data / name, names[turn * BATCH :][:BATCH]))
            seconds[at] += time.process_time() - started
        former, default = TURNS * BATCH / seconds
        yield [name, f"{former:.1f}", f"{default:.1f}", f"{default / former:.2f}"]


def devices(args: argparse.Namespace) -> Iterator[list]:
    """A ridge regression of the log price is fitted to the CPU's codes of some houses, and predicts others."""
    yield [
        "Codes move, of their spread",
        "The effect moves, of its spread",
        "of which a shift",
        "RMSE, CPU",
        "GPU",
    ]
    frame = pd.read_csv(args.data / "houses/table.csv").drop_duplicates("house")
    frame, encoder = frame.sample(FITTED + COMPARED, random_state=args.seed), _encoder(DEFAULTS)
    pictures, y = _pictures(encoder, args.data / "houses", frame["image"]), np.log(frame["price"].to_numpy())
    known, on_cpu = np.split(encoder.encode(pictures), [FITTED])
    session = open_session(in_half_precision(f"{encoder.folder}/encoder.onnx"), threads=1)
    on_gpu = np.vstack([session.run(None, {"pictures": each[None]})[0] for each in pictures[FITTED:]])
    first, second = map(RidgeCV(np.geomspace(10, 1e6)).fit(known, y[:FITTED]).predict, (on_cpu, on_gpu))
    moves = (
        np.sqrt(np.mean((on_gpu - on_cpu) ** 2) / on_cpu.var(axis=0).mean()),
        np.sqrt(np.mean((second - first) ** 2)) / first.std(),
        abs(np.mean(second - first)) / first.std(),
    )
    errors = (np.sqrt(np.mean((each - y[FITTED:]) ** 2)) for each in (first, second))
    yield [*(f"{each:.1%}" for each in moves), *(f"{each:.4f}" for each in errors)]


if __name__ == "__main__":
    print_chosen(__doc__, [speed, devices])
