"""Compares an encoder in int8 and in float32: photos a CPU second, and the test loss of models trained on each.

    python -m benchmarks.int8 DATA WORK

DATA holds houses/table.csv and lesions/table.csv. The codes are kept in WORK, so a run can be resumed.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.data.images.decoding import decode
from naim_ray.data.tables.schema import infer_schema
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.fitting.fit import fit

TASKS = {
    "houses, RMSE of log price": ("houses", "price", "gaussian", "house", ["bed", "bath", "sqft", "city"]),
    "lesions, malignant": ("lesions", "malignant", "binary", "lesion_id", ["age", "sex", "localization"]),
    "lesions, seven classes": ("lesions", "dx", "multiclass", "lesion_id", ["age", "sex", "localization"]),
}
BATCH, TIMED_BATCHES, FOLDS = 32, 6, 5


def encode(encoder: OnnxEncoder, files: list[Path]) -> np.ndarray:
    batches = (files[at : at + BATCH] for at in range(0, len(files), BATCH))
    pictures = (np.stack([decode(file.read_bytes(), encoder.info.size) for file in each]) for each in batches)
    return np.concatenate([encoder.encode(each) for each in pictures])


def photos_a_second(encoders: list[OnnxEncoder], files: list[Path]) -> np.ndarray:
    """Return each encoder's speed from file to code. They take turns, so that other work slows them alike."""
    seconds = np.zeros(len(encoders))
    for at in range(0, TIMED_BATCHES * BATCH, BATCH):
        for index, encoder in enumerate(encoders):
            started = time.process_time()
            encode(encoder, files[at : at + BATCH])
            seconds[index] += time.process_time() - started
    return TIMED_BATCHES * BATCH / seconds


def held_out_losses(frame: pd.DataFrame, task: tuple, codes: np.ndarray, seed: int) -> np.ndarray:
    """Return each row's squared error or log loss, from the fold that held its group out."""
    _, target, family, group, features = task
    schema, losses = infer_schema(frame[features]), np.zeros(len(frame))
    y = np.log(frame[target].to_numpy(float)) if family == "gaussian" else pd.factorize(frame[target])[0]
    rows = Rows(schema.encode(frame[features]), y.astype(float), codes, group=pd.factorize(frame[group])[0])
    config, classes = AdditiveConfig(family=family, bands=False), 0 if family == "gaussian" else y.max() + 1
    for train, test in GroupKFold(FOLDS, shuffle=True, random_state=seed).split(y, groups=rows.group):
        model = fit(schema.columns, rows.take(train), None, config, classes=int(classes))
        found = model.response(model.linear_predictor(rows.x[test], codes[test]))
        if family == "gaussian":
            losses[test] = (found[:, 0] - y[test]) ** 2
        else:
            chances = np.hstack([1 - found, found]) if found.shape[1] == 1 else found
            losses[test] = -np.log(chances[np.arange(len(test)), y[test]])
    return losses


def compare(losses: list[np.ndarray], groups: pd.Series, power: float) -> list[str]:
    """Return both losses, and their relative difference with a 95 % interval from resampling the groups."""
    sums = pd.DataFrame(np.transpose(losses)).groupby(groups.to_numpy()).sum().to_numpy()
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    low, high = np.quantile((drawn[:, 1] / drawn[:, 0]) ** power - 1, [0.025, 0.975])
    exact, rounded = (each.mean() ** power for each in losses)
    return [f"{exact:.4f}", f"{rounded:.4f}", f"{rounded / exact - 1:+.2%} ({low:+.2%} to {high:+.2%})"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--photos", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=1, help="shuffles of the folds")
    parser.add_argument("--resolution", type=int, help="the side that the int8 encoder sees")
    args = parser.parse_args()
    os.makedirs(args.work, exist_ok=True)
    settings = (
        EncoderConfig(measurements=False),
        EncoderConfig(measurements=False, precision="int8", resolution=args.resolution),
    )
    folders = [autoencoder_folder("dinov2-small", settings=each) for each in settings]
    encoders = [OnnxEncoder(folder, provider="cpu", threads=1) for folder in folders]
    frames, codes, speeds = {}, {}, []
    for name in ("houses", "lesions"):
        frame = pd.read_csv(args.data / name / "table.csv")
        frames[name] = frame.iloc[np.sort(np.random.default_rng(0).permutation(len(frame))[: args.photos])]
        files = [args.data / name / each for each in frames[name]["image"]]
        stored = [args.work / f"{name}-{args.photos}-{each.info.encoder_id}.npy" for each in encoders]
        for encoder, path in zip(encoders, stored, strict=True):
            if not path.exists():
                np.save(path, encode(encoder, files))
        exact, rounded = codes[name] = [np.load(path) for path in stored]
        moved = np.sqrt(np.mean((rounded - exact) ** 2) / exact.var(axis=0).mean())
        slow, fast = photos_a_second(encoders, files)
        speeds.append([name, f"{slow:.1f}", f"{fast:.1f}", f"{fast / slow:.2f}", f"{moved:.1%}"])
    print_table(["Photos a CPU second", "float32", "int8", "Ratio", "Codes move, of their spread"], speeds)

    def row(label: str, task: tuple) -> list[str]:
        frame = frames[task[0]]
        losses = [
            np.mean([held_out_losses(frame, task, each, seed) for seed in range(args.seeds)], axis=0)
            for each in codes[task[0]]
        ]
        return [label, *compare(losses, frame[task[3]], 0.5 if task[2] == "gaussian" else 1)]

    print()
    rows = (row(label, task) for label, task in TASKS.items())
    print_table(["Test loss", "float32", "int8", "Change (95 % interval)"], rows)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
