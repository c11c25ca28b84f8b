"""How time and peak memory grow with ten times the data, and what the commands cost beside their peers.

python -m benchmarks.scale images --model MODEL --directions FILE   # a model of generated squares
python -m benchmarks.scale codes
python -m benchmarks.scale commands --table california.csv.gz --target median_house_value
python -m benchmarks.scale small --model MODEL   # 2,000 tiny photos, with that model's encoder and with DINOv2
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks.report import print_table

NAIM = (sys.executable, "-m", "naim_ray.cli")


def measure(*command: object) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak GiB (proportional set size) of a command and all that it starts."""
    started, peak, cpu = time.perf_counter(), 0, {}
    process = psutil.Popen(
        [str(each) for each in command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while True:
        memory = 0
        with contextlib.suppress(psutil.Error):
            for member in (process, *process.children(recursive=True)):
                cpu[member.pid] = sum(member.cpu_times()[:2])
                memory += member.memory_full_info().pss
        peak = max(peak, memory)
        with contextlib.suppress(psutil.TimeoutExpired):
            if process.wait(1):
                raise SystemExit(f"This failed: {' '.join(map(str, command))}")
            return time.perf_counter() - started, sum(cpu.values()), peak / 2**30


def growth(name: str, small: tuple[float, ...], large: tuple[float, ...]) -> list[str]:
    return [name, *(f"{a:.3g} → {b:.3g} ({b / a:.2f} ×)" for a, b in zip(small, large, strict=True))]


GROWTH = ["", "Wall seconds", "CPU seconds", "Peak GiB"]


def images(args: argparse.Namespace, folder: Path) -> None:
    from naim_ray.data import synth
    from naim_ray.data.images.decoding import to_png

    found: dict[str, list] = {"Encode and predict": [], "Encode and audit": []}
    for rows in (args.rows, 10 * args.rows):
        drawn, table = synth.sample("squares", "linear", rows, 1), folder / f"{rows}.parquet"
        blocks = np.array_split(drawn.factors, 100)
        pictures = [to_png(each) for block in blocks for each in synth.draw("squares", block, 32)]
        drawn.table.assign(image=pictures).to_parquet(table, row_group_size=2048)
        audit = (
            "--directions",
            args.directions,
            "--set",
            "audit.filmstrips=false",
            "--out",
            folder / f"audit-{rows}",
        )
        found["Encode and predict"].append(
            measure(*NAIM, "predict", args.model, "--table", table, "--out", folder / "p.parquet")
        )
        found["Encode and audit"].append(measure(*NAIM, "audit", args.model, "--table", table, *audit))
    print_table(GROWTH, [growth(name, *sizes) for name, sizes in found.items()])


def _ten_attributes(rng: np.random.Generator, rows: int):
    from benchmarks import planted

    labels = (rng.random((rows, 10)) < 0.5).astype(float)
    codes = rng.normal(size=(rows, 64)) + labels @ np.random.default_rng(0).normal(0, 0.5, (10, 64))
    return planted.with_outcomes(rng, codes, labels, np.arange(rows), np.linspace(0, 1, 10))


def shift(folder: Path, count: int) -> None:
    """Audit the first `count` stored parts. This runs in a process of its own, to be measured."""
    from benchmarks import planted
    from naim_ray.analysis.audit.config import AuditConfig
    from naim_ray.analysis.audit.measuring import AuditPlan, draw_sample

    known = _ten_attributes(np.random.default_rng(0), 3000)
    audit = AuditPlan(
        planted.fit_model(known), planted.directions_of(known, [f"a{i}" for i in range(10)]), AuditConfig()
    )
    parts = [(str(folder / f"rows-{i}"), [str(folder / f"codes-{i}")]) for i in range(count)]
    audit.over_parts(parts, draw_sample(parts, 0), planted.layout(10), str(folder / f"tally-{count}"))


def codes(args: argparse.Namespace, folder: Path) -> None:
    from naim_ray.io.parts import write_part

    rng = np.random.default_rng(1)
    for index in range(100):
        people = _ten_attributes(rng, 10_000)
        people.audit_rows().write(str(folder / f"rows-{index}"))
        write_part(str(folder / f"codes-{index}"), {"code": people.codes})
    program = f"import pathlib, sys, benchmarks.scale as s; s.shift(pathlib.Path({str(folder)!r}), int(sys.argv[1]))"
    sizes = [measure(sys.executable, "-c", program, count) for count in (10, 100)]
    print_table(GROWTH, [growth("100,000 → 1,000,000 codes × 10 attributes", *sizes)])


def commands(args: argparse.Namespace, folder: Path) -> None:
    bare = (
        "import sys, pandas, naim_ray; t = pandas.read_csv(sys.argv[1]); y = t.pop(sys.argv[2]);"
        "naim_ray.NAIMRegressor().fit(t, y)"
    )
    ray = "import naim_ray.distributed.session as s\nwith s.ray_session(s.RayConfig()): pass"
    runs = {
        "naim --help": (*NAIM, "--help"),
        "import torch": (sys.executable, "-c", "import torch"),
        "naim train": (*NAIM, "train", "--table", args.table, "--target", args.target, "--out", folder),
        "NAIMRegressor.fit": (sys.executable, "-c", bare, args.table, args.target),
        "Ray's start and stop": (sys.executable, "-c", ray),
    }
    seconds = {name: measure(*command)[0] for name, command in runs.items()}
    print_table(["", "Wall seconds"], [[name, f"{value:.2f}"] for name, value in seconds.items()])
    allowed = 2 * seconds["NAIMRegressor.fit"] + seconds["Ray's start and stop"]
    print(f"\nhelp / import torch: {seconds['naim --help'] / seconds['import torch']:.2f}")
    print(f"train / (2 × fit + Ray's start): {seconds['naim train'] / allowed:.2f}")


def small(args: argparse.Namespace, folder: Path) -> None:
    from naim_ray.data import synth
    from naim_ray.encoders.registry import autoencoder_folder

    autoencoder_folder("dinov2-small")  # its export, once for a machine, is no part of either time
    synth.write("squares", "linear", 2000, 32, 0, str(folder))
    own = Path(args.model).absolute() / "autoencoder"
    encoders = {
        "with a decoder": own,
        "its ONNX file alone": own / "encoder.onnx",
        "dinov2-small": "dinov2-small",
    }
    fit = (
        "import os, sys, pandas, naim_ray; os.chdir(sys.argv[1]); t = pandas.read_csv('table.csv'); y = t.pop('y');"
        "naim_ray.NAIMRegressor('image', autoencoder=sys.argv[2], traits=False).fit(t, y)"
    )
    train = (
        "--table",
        folder / "table.csv",
        "--target",
        "y",
        "--image",
        "image",
        "--set",
        "traits.enabled=false",
    )
    uncached = ("env", "NAIM_CODE_CACHE_MB=0")

    def both(encoder: object, out: Path) -> tuple[float, float]:
        ours = measure(*uncached, *NAIM, "train", *train, "--autoencoder", encoder, "--out", out)[1]
        return ours, measure(*uncached, sys.executable, "-c", fit, folder, encoder)[1]

    def row(name: str, encoder: object) -> list[str]:
        """Short runs take turns, since the machine's speed drifts."""
        rounds = range(5 if isinstance(encoder, Path) else 1)
        ours, bare = np.transpose([both(encoder, folder / f"{name} {number}") for number in rounds])
        return [name, f"{np.median(ours):.1f}", f"{np.median(bare):.1f}", f"{np.median(ours / bare):.2f}"]

    header = ["Encoder", "naim train, CPU s", "NAIMRegressor.fit", "Ratio"]
    print_table(header, (row(*each) for each in encoders.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["images", "codes", "commands", "small"])
    for flag in ("--model", "--directions", "--table", "--target"):
        parser.add_argument(flag)
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller number of images")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        {"images": images, "codes": codes, "commands": commands, "small": small}[arguments.what](
            arguments, Path(scratch)
        )
