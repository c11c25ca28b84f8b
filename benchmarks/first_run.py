"""A default first run of `naim train` on real photos, beside that of another checkout.

    python -m benchmarks.first_run DATA OTHER_CHECKOUT WORK [--set houses] [--photos 3000]

No photo has been seen before. Each checkout has already exported its encoders, which a machine does once.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.report import print_table
from benchmarks.scale import measure

FLAGS = {
    "houses": ("--target", "price", "--group", "house", "--set", "additive.log_target=true"),
    "lesions": ("--target", "malignant", "--group", "lesion_id", "--exclude", "dx"),
}
_EXPORT = """
from naim_ray.encoders import config
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.reading_photos import phrase_reader
Executor(".").encoder("dinov2-small", config.DEFAULTS)
phrase_reader("siglip-base", ["a lawn"], getattr(config, "DEFAULT_CROP", "square"), Executor("."))
"""


def run(checkout: Path, table: Path, name: str, work: Path) -> list[str]:
    in_checkout = (
        "env",
        "-C",
        checkout,
        f"PYTHONPATH={checkout}",
        f"NAIM_CACHE={work / 'cache'}",
        sys.executable,
    )
    subprocess.run([*in_checkout, "-c", _EXPORT], check=True)
    subprocess.run([*in_checkout, "-m", "naim_ray.cli", "cache", "--clear"], check=True, stdout=sys.stderr)
    out = Path(tempfile.mkdtemp(dir=work)) / "run"
    flags = (
        "--table",
        table,
        "--image",
        "image",
        "--autoencoder",
        "dinov2-small",
        "--out",
        out,
        *FLAGS[name],
    )
    wall, cpu, _ = measure(*in_checkout, "-m", "naim_ray.cli", "train", *flags)
    test = json.loads((out / "metrics.json").read_text())["test"]
    names = (
        each["name"] for each in json.loads((out / "traits.json").read_text())["traits"] if each["confirmed"]
    )
    return [
        checkout.name,
        f"{wall:.0f}",
        f"{cpu:.0f}",
        f"{test.get('log_loss') or test['log_rmse']:.4f}",
        "; ".join(names),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for folder in ("data", "other", "work"):
        parser.add_argument(folder, type=lambda path: Path(path).resolve())
    parser.add_argument("--set", choices=FLAGS, default="houses")
    parser.add_argument("--photos", type=int, default=3000)
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    frame = pd.read_csv(args.data / args.set / "table.csv").drop_duplicates("image")
    frame = frame.sample(args.photos, random_state=0)
    frame["image"] = f"{args.data / args.set}/" + frame["image"]
    frame.to_csv(table := args.work / "table.csv", index=False)
    rows = (run(each, table, args.set, args.work) for each in (Path(__file__).parents[1], args.other))
    print_table(["Checkout", "Seconds", "CPU seconds", "Test loss", "Confirmed traits"], rows)


if __name__ == "__main__":
    main()
