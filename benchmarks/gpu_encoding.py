"""JPEGs a second from file to code, beside the same network in plain torch, in half precision behind a DataLoader.

    python -m benchmarks.gpu_encoding FOLDER [--photos 60000] [--device cuda]

Pictures of 256 × 192 px are drawn into FOLDER once. Each rate is that of the second half of the photos, and so leaves
out the start of the workers. Torch computes no measurements, and stores nothing.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.report import print_table
from naim_ray.data.config import DataConfig
from naim_ray.data.images.sources import ImageColumn, folder_table
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.config import RayConfig
from naim_ray.encoders.codes import StoredCodes
from naim_ray.encoders.config import DEFAULT_ENCODER, EncoderConfig
from naim_ray.encoders.export import PictureEncoder
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.pretrained import PretrainedEncoder
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.threads import machine_cores

BATCH = 256


def draw(file: Path) -> None:
    blotches = np.random.default_rng(int(file.stem)).integers(0, 256, (24, 32, 3), np.uint8)
    Image.fromarray(blotches).resize((256, 192), Image.Resampling.BICUBIC).save(file)


def rate(marks: Iterable[tuple[float, float]]) -> float:
    """Return the photos a second in the second half of the marks, each a time and the photos done by then."""
    seconds, done = np.transpose(list(marks))
    return float((done[-1] - done[len(done) // 2]) / (seconds[-1] - seconds[len(done) // 2]))


def ours(folder: Path, encoder: str, count: int) -> float:
    table, marks = folder_table(folder, DataConfig()).take(np.arange(count)), []

    def progress(done: int, total: int, note: str) -> None:
        marks.append((time.perf_counter(), count * done / total))

    with tempfile.TemporaryDirectory() as work, Cluster(RayConfig(), work) as cluster:
        StoredCodes(ImageColumn(table, "image"), encoder, work, cluster.encode, progress)
    return rate(marks)


def plain_torch(files: list[Path], size: int, device: str) -> float:
    def read(some: list[Path]) -> torch.Tensor:
        return torch.from_numpy(
            np.stack([Image.open(each).convert("RGB").resize((size, size)) for each in some])
        )

    (encoder := PretrainedEncoder(DEFAULT_ENCODER, EncoderConfig(resolution=size))).fix_positions()
    encoder.model.set_attn_implementation("sdpa")
    network, marks, done, on_gpu = PictureEncoder(encoder).to(device), [], 0, device == "cuda"
    batches = torch.utils.data.DataLoader(
        files,
        BATCH,
        collate_fn=read,
        num_workers=machine_cores(),
        pin_memory=on_gpu,
        multiprocessing_context="fork",
    )
    with torch.inference_mode(), torch.autocast(device, torch.float16, enabled=on_gpu):
        for batch in batches:
            done += len(network(batch.to(device, non_blocking=True)).cpu())
            marks.append((time.perf_counter(), done))
    return rate(marks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--photos", type=int, default=60_000)
    parser.add_argument("--device", default="cuda", help="torch's device")
    args = parser.parse_args()
    os.environ["NAIM_CODE_CACHE_MB"] = "0"
    args.folder.mkdir(parents=True, exist_ok=True)
    files = [args.folder / f"{number:06d}.jpg" for number in range(args.photos)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(draw, (each for each in files if not each.exists())))
    encoder = autoencoder_folder(DEFAULT_ENCODER)
    peer, own = (
        plain_torch(files, read_info(encoder).size, args.device),
        ours(args.folder, encoder, args.photos),
    )
    print_table(["Ours", "Plain torch", "Ratio"], [[f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.2f}"]])


if __name__ == "__main__":
    main()
