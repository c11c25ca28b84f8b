"""Reconstruction of unseen faces.

    python -m benchmarks.faces FACES WORK [--preset cpu-32] [--steps N] [--attributes list_attr_celeba.txt]

FACES holds aligned CelebA pictures named IDENTITY_NUMBER.jpg; a tenth of the identities is held out.
The baseline is the original's preset, given as many steps as fit in the tuned preset's training time.
Autoencoders are kept in WORK, so a second call measures them again without training.
"""

import argparse
import time
import zlib
from pathlib import Path

import numpy as np
import torch
from skimage.metrics import structural_similarity
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.celeba import identity, read_attributes
from benchmarks.gpu import training_step
from benchmarks.report import print_table
from naim_ray.autoencoder.config import AutoencoderConfig, Recipe
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data.images.decoding import decode
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.io import manifest
from naim_ray.progress import Meter

RUNS = ("tuned", "baseline")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
clock = time.perf_counter if DEVICE.type == "cuda" else time.process_time


def ssim(found: np.ndarray, wanted: np.ndarray) -> str:
    """Return the structural similarity, with the Gaussian window of Wang et al. that the paper uses too."""
    settings = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    scores = [structural_similarity(*pair, **settings) for pair in zip(found, wanted, strict=True)]
    return f"{np.mean(scores):.3f}"


def step_time(recipe: Recipe) -> float:
    step = training_step(recipe, DEVICE)
    for count in (5, 50) if DEVICE.type == "cuda" else (1, 3):  # the first round warms up
        started = clock()
        [step() for _ in range(count)][-1].tolist()
    return (clock() - started) / count


def baseline_recipe(tuned: Recipe) -> Recipe:
    # On a CPU the preset's batch of 128 would leave it a handful of steps.
    batch = None if DEVICE.type == "cuda" else 4
    recipe = resolve(AutoencoderConfig(preset=f"original-{tuned.size}", batch=batch), gpus=0)
    return recipe.replace(steps=max(1, round(tuned.steps * step_time(tuned) / step_time(recipe))))


def reconstruct(decoder: Decoder, pictures: np.ndarray, codes: np.ndarray, steps: int) -> str:
    return ssim(decoder.decode(codes, decoder.invert(pictures, codes, steps), steps), pictures)


def judge_codes(
    encoder: OnnxEncoder, decoder: Decoder, pictures: np.ndarray, labels: np.ndarray, unseen: np.ndarray
) -> list[str]:
    """Measure how well linear probes read the attributes from codes, and from the decoded midpoints of paths."""
    codes = encoder.encode(pictures).astype(np.float64)
    probes = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-4, 3, 8))).fit(
        codes[~unseen], labels[~unseen]
    )
    auc = roc_auc_score(labels[unseen], probes.predict(codes[unseen]))
    middles = (codes[unseen][:64] + codes[unseen][-64:]) / 2
    shown = encoder.encode(decoder.decode(middles, decoder.fresh_noise(0)))
    return [f"{auc:.3f}", f"{r2_score(probes.predict(middles), probes.predict(shown)):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faces", type=Path)
    parser.add_argument("work")
    parser.add_argument("--preset", default="auto")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--test", type=int, default=256, help="how many unseen faces are reconstructed")
    parser.add_argument("--attributes")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=RUNS)
    options = parser.parse_args()
    tuned = resolve(
        AutoencoderConfig(preset=options.preset, steps=options.steps), gpus=torch.cuda.device_count()
    )
    files = sorted(options.faces.glob("*.jpg"))
    pictures = np.stack([decode(file.read_bytes(), tuned.size) for file in files])
    unseen = np.array([zlib.crc32(identity(file).encode()) % 10 == 0 for file in files])
    test = np.random.default_rng(0).permutation(pictures[unseen])[: options.test]

    rows = []
    for name in options.runs:
        folder, seconds = f"{options.work}/{name}", "kept"
        if not manifest.is_sealed(folder):
            recipe = baseline_recipe(tuned) if name == "baseline" else tuned
            started = clock()
            pretrain(ImageArray(pictures[~unseen]), recipe, folder, device=DEVICE, progress=Meter(name))
            seconds = f"{clock() - started:.0f}"
        encoder, decoder = OnnxEncoder(folder, threads=torch.get_num_threads()), Decoder(folder)
        codes = encoder.encode(test)
        fresh = ssim(decoder.decode(codes, decoder.fresh_noise(0), 20), test)
        row = [name, encoder.info.recipe["steps"], seconds, reconstruct(decoder, test, codes, 20), fresh]
        judged, plain = ["", ""], ""
        if name != "baseline":
            if options.attributes:
                judged = judge_codes(
                    encoder, decoder, pictures, read_attributes(options.attributes, files).to_numpy(), unseen
                )
            decoder.sampler.second_order = False
            plain = reconstruct(decoder, test, codes, 20)
        rows.append([*row, plain, *judged])
    header = [
        "Run",
        "Steps",
        "Seconds",
        "SSIM",
        "from fresh noise",
        "by plain DDIM",
        "Probes' AUC",
        "Midpoints' R²",
    ]
    print_table(header, rows)


if __name__ == "__main__":
    main()
