"""Measure on faces whether a remedy removes one attribute and keeps the signal of another.

    python -m benchmarks.remedy FACES list_attr_celeba.txt

The outcome is two attributes, each worth 1, plus a column and noise, and the first is removed. The second one's gain
is the variance of its part that the image term explains. It is compared with that of a model whose outcome never held
the first.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.celeba import identity, read_attributes, sample_of
from benchmarks.report import print_table
from naim_ray import NAIMRegressor

PAIRS = [("Male", "Wearing_Hat"), ("Smiling", "Bangs"), ("Eyeglasses", "Smiling"), ("Blond_Hair", "Smiling")]


def measure(frame: pd.DataFrame, pair: tuple[str, str], erasure: str, rng: np.random.Generator) -> list[str]:
    first, second = (frame[name].astype(float) for name in pair)
    rest, fresh = second + 0.5 * frame["x"] + rng.normal(0, 0.3, len(frame)), frame["person"] % 4 == 0
    known, held = frame[~fresh], frame[fresh]

    def fitted(y: pd.Series) -> NAIMRegressor:
        return NAIMRegressor("photo", traits=False, bands=False).fit(
            known[["photo", "x"]], y[~fresh], groups=known["person"]
        )

    def remedied(model: NAIMRegressor, y: pd.Series, name: str) -> NAIMRegressor:
        return model.remedy(known, y[~fresh], attributes=name, groups=known["person"], erasure=erasure)

    def gap_and_gain(model: NAIMRegressor) -> tuple[float, float]:
        effect = model.effects(held).filter(like="image").sum(axis=1)
        spreads = (
            (each - each.groupby(first).transform("mean")).var()
            for each in (second[fresh], second[fresh] - effect)
        )
        return effect.groupby(first).mean().diff().iloc[-1], next(spreads) - next(spreads)

    model, started = fitted(first + rest), time.process_time()
    after = remedied(model, first + rest, pair[0])
    seconds, (gap, _), (left, kept) = time.process_time() - started, gap_and_gain(model), gap_and_gain(after)
    # A remedy holds out a test set, so its peer is fitted to the same share of the rows.
    ideal = fitted(rest).cross_validate(known, rest[~fresh], folds=None, groups=known["person"]).trained.model
    model.model_ = ideal
    probe = after.remedy_["attributes"][pair[0]]["probe_r2"]
    return [
        " / ".join(pair),
        f"{gap:.2f} → {left:.3f}",
        f"{kept / gap_and_gain(model)[1]:.0%}",
        f"{after.remedy_['dimensions']['removed']}",
        f"{probe['before']:.2f} → {probe['after']:.2f}",
        f"{seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faces", type=Path)
    parser.add_argument("attributes")
    parser.add_argument("--photos", type=int, default=6000)
    parser.add_argument("--erasure", default="auto")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    files, rng = sample_of(args.faces, args.photos), np.random.default_rng(args.seed)
    frame = read_attributes(args.attributes, files).assign(
        photo=list(map(str, files)),
        person=[int(identity(each)) for each in files],
        x=rng.normal(size=len(files)),
    )
    header = ["Removed / kept", "Gap", "Gain kept", "Dimensions removed", "A nonlinear probe's R²", "CPU s"]
    print_table(header, (measure(frame, pair, args.erasure, rng) for pair in PAIRS))


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=UserWarning):
        main()
