"""Gaps for attributes from words, against planted truth on faces.

    python -m benchmarks.words FACES list_attr_celeba.txt WORK

FACES holds aligned CelebA pictures named IDENTITY_NUMBER.jpg. The published labels stand in for a person's checks.
Each draw takes new rows, noise and checks. The outcome is one attribute plus noise of the same size, 1.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from benchmarks import planted
from benchmarks.celeba import identity, read_attributes, sample_of
from benchmarks.report import print_table
from naim_ray.analysis.audit.checks import Checks, draws_of, sampling_weights, sizes_of
from naim_ray.analysis.audit.phrase_probes import better_probe, phrase_probes
from naim_ray.analysis.audit.phrases import Described
from naim_ray.data.images.sources import ImageColumn
from naim_ray.data.tables.table import Table
from naim_ray.encoders.codes import encode_images
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.phrase_codes import phrase_codes
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.stats.intervals import Level

WORDS = {
    "Male": ("a photo of a man", "a photo of a woman"),
    "Smiling": ("a smiling person", "a person who is not smiling"),
    "Blond_Hair": ("a person with blond hair", "a person with dark hair"),
    "Bangs": ("a person with bangs", "a person with a bare forehead"),
    "Eyeglasses": ("a face with eyeglasses", "a face"),
    "Wearing_Hat": ("a person wearing a hat", "a bareheaded person"),
    "Wearing_Hat, negated": ("a person wearing a hat", "a person without a hat"),
    "Smiling, useless": ("a photo taken on a Tuesday", "a photo taken on a Friday"),
    "Eyeglasses, useless": ("a photo taken on a Tuesday", "a photo taken on a Friday"),
}


def encoded(files: list[Path], work: Path, name: str, settings: EncoderConfig) -> np.ndarray:
    if not (file := work / f"{name}-{len(files)}.npy").exists():
        images = ImageColumn(Table.of(pd.DataFrame({"image": list(map(str, files))})), "image")
        np.save(file, encode_images(images, autoencoder_folder(name, settings=settings))[0])
    return np.load(file)


def checks_of(
    rng: np.random.Generator, people: planted.People, score: np.ndarray, count: int, design: bool
) -> Checks:
    digests = np.arange(1, len(score) + 1, dtype=np.uint64)
    sizes = sizes_of(score) if design else np.ones(len(score))
    draws = draws_of(digests, sizes, int(rng.integers(2**32)))
    chosen = np.argsort(draws)[:count]
    return Checks(digests[chosen], people.labels[chosen, 0], sampling_weights(sizes[chosen], draws[chosen]))


def width_from_labels_alone(rng: np.random.Generator, people: planted.People, count: int) -> float:
    """Return the width of the interval that a simple random sample of `count` labelled rows gives."""
    some = people.take(rng.permutation(len(people.y))[:count])
    design = np.c_[some.labels, some.x, np.ones(count)]
    if not some.labels.std():
        return np.inf
    squares = np.linalg.lstsq(design, some.y)[1][0]
    return (
        2
        * Level(0.95, 1).half_width(count - 2)
        * (squares / (count - 3) * np.linalg.inv(design.T @ design)[0, 0]) ** 0.5
    )


def measure(
    everyone: planted.People, probes: np.ndarray, phrase_auc: float, design: bool, args: argparse.Namespace
) -> list[str]:
    rng, found, widths = np.random.default_rng(args.seed), [], []
    x = everyone.x[:, 0]
    model = planted.fit_model(
        replace(everyone, codes=everyone.codes[:, :8], y=0.5 * x + rng.normal(size=len(x)))
    )
    for _ in range(args.draws):
        people = everyone.take(rng.permutation(len(x))[: args.rows])
        people = replace(
            people, y=0.5 * people.x[:, 0] + people.labels[:, 0] + rng.normal(size=len(people.y))
        )
        checks = checks_of(rng, people, people.codes @ probes[:-1], args.checks, design)
        labels = checks.by_row(
            np.arange(1, len(people.y) + 1, dtype=np.uint64), np.full(len(people.y), np.nan)
        )[0]
        gap = planted.checked_gap(
            model, Described(("", ""), better_probe(probes, people.codes, labels), checks), people
        )
        found.append([gap[key] for key in ("effect", "low", "high")] if gap else [np.nan] * 3)
        widths.append(width_from_labels_alone(rng, people, args.checks))
    effect, low, high = np.array(found, float).T
    given = ~np.isnan(low)
    return [
        f"{everyone.labels.mean():.0%}",
        f"{phrase_auc:.2f}",
        f"{max(roc_auc_score(everyone.labels[:, 0], each) for each in (everyone.codes @ probes[:-1]).T):.2f}",
        f"{effect[given].mean():.2f}",
        f"{((low <= 1) & (high >= 1))[given].mean():.1%}",
        f"{np.median((high - low)[given]) / np.median(widths):.2f}",
        f"{(~given).sum()}",
        f"{((low >= -0.5) & (high <= 0.5)).sum()}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("faces", type=Path)
    parser.add_argument("attributes")
    parser.add_argument("work", type=Path, help="keeps the codes between runs")
    parser.add_argument("--photos", type=int, default=6000)
    parser.add_argument("--rows", type=int, default=4000, help="audited in each draw")
    parser.add_argument("--read", type=int, default=1000, help="photos that SigLIP scores")
    parser.add_argument("--checks", type=int, default=200)
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    files = sample_of(args.faces, args.photos)
    labels, groups = read_attributes(args.attributes, files), pd.factorize(pd.Series(map(identity, files)))[0]
    codes = encoded(files, args.work, "dinov2-small", EncoderConfig())
    reader = EncoderConfig(precision="int8", measurements=False)
    seen = encoded(files, args.work, "siglip-base", reader)
    pictures = read_info(autoencoder_folder("siglip-base", settings=reader))
    meanings = phrase_codes(str(pictures.source), [phrase for pair in WORDS.values() for phrase in pair])
    pooled, rng = seen[:, : meanings.shape[1]], np.random.default_rng(args.seed)
    similarity = pooled @ meanings.T / np.linalg.norm(pooled, axis=1, keepdims=True)
    read = rng.permutation(len(files))[: args.read]
    probes, x = phrase_probes(codes, read, similarity[read]), rng.normal(size=(len(files), 1))

    def row(at: int, name: str, design: bool) -> list[str]:
        truth = labels[[name.partition(",")[0]]].to_numpy(float)
        auc = roc_auc_score(truth[:, 0], similarity[:, 2 * at] - similarity[:, 2 * at + 1])
        people = planted.People(codes, truth, x, np.zeros(len(x)), groups)
        return [
            name,
            *measure(people, probes[:, at], auc, design, args),
        ]

    header = [
        "Present",
        "Phrases' AUC",
        "On the code",
        "Mean",
        "Coverage",
        "Width",
        "No interval",
        "Passes at 0.5",
    ]
    for design, title in ((True, "Sampled by `naim label`"), (False, "Sampled at random")):
        print_table([title, *header], (row(at, name, design) for at, name in enumerate(WORDS)))
        print()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
