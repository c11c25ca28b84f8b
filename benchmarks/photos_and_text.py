"""Held-out loss beside tuned black boxes, on the same folds, codes and TF-IDF.

    python -m benchmarks.photos_and_text DATA --out RESULTS [--sets ads films] [--models naim ridge]

Each model's held-out links are stored in RESULTS, and are not fitted again.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.black_boxes import PEERS, PROBES, Fold
from benchmarks.real_data import SETS, held_out_links, in_folds, naim, prepared, score
from benchmarks.report import print_table
from naim_ray.additive.families import family_of


def compare(data: Path, out: Path, name: str, models: list[str]) -> list[str]:
    dataset, config = prepared(data, name)
    split, family, losses = in_folds(dataset), family_of(config, len(dataset.schema.classes)), {}
    for model in models:
        if not (file := out / f"{name}-{model}.npy").exists():
            fit = (
                naim(config)
                if model == "naim"
                else lambda fold, peer=(PEERS | PROBES)[model]: peer(Fold(fold, family))
            )
            np.save(file, held_out_links(split, fit))
        losses[model] = score(split, config, np.load(file))
    best = min((loss for model, loss in losses.items() if model != "naim"), default=np.nan)
    return [
        name,
        *(f"{loss:.4f}" for loss in losses.values()),
        f"{losses.get('naim', np.nan) / best - 1:+.1%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--models", nargs="+", choices=["naim", *PEERS, *PROBES], default=["naim", *PEERS])
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        rows = (compare(args.data, args.out, name, args.models) for name in args.sets)
        print_table(["Data", *args.models, "Beside the best peer"], rows)


if __name__ == "__main__":
    main()
