"""How far a GPU's codes and frames are from the CPU's, and how fast each encodes.

    python -m benchmarks.gpu_agreement IMAGES AUTOENCODER... [--count 512]

IMAGES is a folder of JPEG or PNG files. An AUTOENCODER is a folder, or a pretrained encoder's name.
The spread is the root mean square of the CPU's codes about their mean.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.report import print_table
from naim_ray.analysis.paths.routes import draw, interpolation
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data.images.decoding import decode
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder


def encode_timed(encoder: OnnxEncoder, pictures: np.ndarray) -> tuple[np.ndarray, str]:
    """Return the codes, and the pictures encoded per second once the kernels are chosen."""
    encoder.encode(pictures if encoder.provider == "cuda" else pictures[:8])
    started = time.perf_counter()
    codes = encoder.encode(pictures)
    return codes, f"{len(pictures) / (time.perf_counter() - started):.0f}"


def compare(folder: str, files: list[Path]) -> list[str]:
    info = read_info(folder)
    pictures = np.stack([decode(file.read_bytes(), info.size, crop=info.crop) for file in files])
    cpu, gpu = (OnnxEncoder(folder, provider=provider) for provider in ("cpu", "cuda"))
    (expected, cpu_rate), (found, gpu_rate) = (encode_timed(each, pictures) for each in (cpu, gpu))
    spread = np.sqrt(expected.var(axis=0).mean())
    alone = np.concatenate([gpu.encode(picture[None]) for picture in pictures[:32]])
    gaps = [
        f"{np.sqrt(np.mean(gap**2)) / spread:.1e}, {np.abs(gap).max() / spread:.1e}"
        for gap in (found - expected, alone - expected[:32])
    ]
    frames = ""
    if info.has_decoder:
        route = interpolation(pictures[:2], expected[:2], 10)
        on_cpu, on_gpu = (draw(Decoder(folder, device=device), route) for device in ("cpu", "cuda"))
        levels = np.abs(on_gpu.astype(int) - on_cpu)
        frames = f"{levels.mean():.2f}, {levels.max()}"
    return [info.description, *gaps, frames, cpu_rate, gpu_rate]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("images", type=Path)
    parser.add_argument("autoencoders", nargs="+")
    parser.add_argument("--count", type=int, default=512)
    options = parser.parse_args()
    files = sorted(file for file in options.images.rglob("*") if file.suffix in (".jpg", ".jpeg", ".png"))
    if len(files) < 2:
        parser.error(f"{options.images} must hold at least two JPEG or PNG files.")
    header = [
        "Autoencoder",
        "Codes' gap over their spread (RMS, worst)",
        "one picture at a time",
        "Frames' gap in levels of 255 (mean, worst)",
        "Pictures a second, CPU",
        "GPU",
    ]
    rows = [compare(autoencoder_folder(each), files[: options.count]) for each in options.autoencoders]
    print_table(header, rows)


if __name__ == "__main__":
    main()
