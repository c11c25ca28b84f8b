"""Audits against planted effects: generated images, faces, coverage and verdicts.

python -m benchmarks.audit_truth images --autoencoder dinov2-small
python -m benchmarks.audit_truth faces --faces FACES --attributes list_attr_celeba.txt --codes FILE.npy
python -m benchmarks.audit_truth simulations
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks import planted
from benchmarks.celeba import identity, read_attributes
from benchmarks.planted import NAMES, People
from benchmarks.report import print_table
from naim_ray.analysis.audit.fitted_model import FittedModel
from naim_ray.data.images.decoding import decode
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder

FACE_PAIRS = [
    ("Male", "Wearing_Lipstick"),
    ("Smiling", "High_Cheekbones"),
    ("Heavy_Makeup", "Attractive"),
    ("Eyeglasses", "Young"),
]


def draw(rng: np.random.Generator, labels: np.ndarray, size: int) -> np.ndarray:
    """Draw shapes that are red or blue (cause), on a light or dark ground (decoy), and round or square (other)."""
    pictures = []
    for cause, decoy, other in labels:
        canvas = Image.new("RGB", (128, 128), (int(rng.normal(90 + 70 * decoy, 15)),) * 3)
        radius, (x, y) = rng.uniform(22, 34), rng.uniform(40, 88, 2)
        colour = np.clip(rng.normal([90 + 110 * cause, 70, 200 - 110 * cause], 25), 0, 255).astype(int)
        pen = ImageDraw.Draw(canvas)
        (pen.ellipse if other else pen.rectangle)(
            (x - radius, y - radius, x + radius, y + radius), tuple(colour)
        )
        pictures.append(canvas.resize((size, size), Image.Resampling.LANCZOS))
    return np.stack(pictures)


def planted_row(people: People, fresh: np.ndarray, names: tuple[str, ...]) -> list[str]:
    """Audit an effect of 1 on the first attribute. The model and directions come from the rows that are not fresh.

    For the columns "Apart", the model is fitted to one half of the groups and the directions to the other.
    """
    known, held = people.take(~fresh), people.take(fresh)
    model, directions = planted.fit_model(known), planted.directions_of(known, names)
    ours, paper = (planted.audit(model, directions, held, method=m) for m in ("calibrated", "paper"))
    row = [
        f"{names[0]} / {names[1]}",
        f"{np.corrcoef(people.labels[:, :2].T)[0, 1]:.2f}",
        f"{directions.attributes[0].accuracy:.1%}",
    ]
    row += [f"{found[name]['effect'] or np.nan:.3f}" for found in (ours, paper) for name in names[:2]]
    half = people.groups % 2 == 0
    apart = planted.directions_of(people.take(half), names)
    found_apart = planted.audit(planted.fit_model(people.take(~half)), apart, held)
    row += [f"{found_apart[name]['effect'] or np.nan:.3f}" for name in names[:2]]
    return row


HEADER = [
    "Planted 1 / planted 0",
    "Correlation",
    "Accuracy",
    "Ours: 1",
    "Ours: 0",
    "Paper: 1",
    "Paper: 0",
    "Apart: 1",
    "Apart: 0",
]


def images(args: argparse.Namespace) -> None:
    rng, encoder = np.random.default_rng(args.seed), OnnxEncoder(autoencoder_folder(args.autoencoder))
    labels = planted.draw_labels(rng, args.rows or 3000)
    codes = np.concatenate(
        [encoder.encode(draw(rng, part, encoder.info.size)) for part in np.array_split(labels, 20)]
    )
    people = planted.with_outcomes(rng, codes, labels, np.arange(len(labels)), np.array([1, 0, 0]))
    print_table(HEADER, [planted_row(people, people.groups % 4 == 0, NAMES)])


def faces(args: argparse.Namespace) -> None:
    files, rng = sorted(args.faces.glob("*.jpg"))[: args.rows or 15_000], np.random.default_rng(args.seed)
    if not Path(args.codes).exists():
        encoder = OnnxEncoder(autoencoder_folder(args.autoencoder))
        pictures = np.stack([decode(file.read_bytes(), encoder.info.size) for file in files])
        np.save(args.codes, encoder.encode(pictures))
    codes, groups = np.load(args.codes), np.unique(list(map(identity, files)), return_inverse=True)[1]
    labels = read_attributes(args.attributes, files)

    def row(pair: tuple[str, str]) -> list[str]:
        people = planted.with_outcomes(
            rng, codes, labels[list(pair)].to_numpy(float), groups, np.array([1, 0])
        )
        return planted_row(people, groups % 4 == 0, pair)

    print_table(HEADER, map(row, FACE_PAIRS))


def simulations(args: argparse.Namespace) -> None:
    """Measure coverage and verdicts. Each run draws new training rows, labelled images and audited rows."""
    threshold, rng = 0.15, np.random.default_rng(args.seed)
    effects = [2 * threshold, 0, 0]
    population = planted.simulate(rng, 200_000, 1, effects)
    ideal, some = planted.directions_of(population), population.take(np.arange(20_000))
    seen: dict[str, list] = {name: [] for name in ("effect", "labels", "probes", "fails")}
    for _ in range(args.runs):
        model = planted.fit_model(planted.simulate(rng, 500, 3, effects))
        directions = planted.directions_of(planted.simulate(rng, 400, 3, effects))
        rows = planted.simulate(rng, 400, 3, effects)
        found, by_probes = (
            planted.audit(model, directions, rows, each, threshold=threshold) for each in (True, False)
        )
        predict = FittedModel(model, 0).scorer(some.audit_rows())
        truths = [ideal.shift(name).effect(predict, some.codes).mean() for name in NAMES]
        for what, intervals, true in (
            ("effect", found.values(), truths),
            ("labels", [each["gap"] for each in found.values()], effects),
            ("probes", [each["gap"] for each in by_probes.values()], effects),
        ):
            seen[what].append(
                all(each["low"] <= t <= each["high"] for each, t in zip(intervals, true, strict=True))
            )
        seen["fails"].append([each["verdict"] == "fail" for each in found.values()])
    fails = np.array(seen["fails"])
    shares = {
        "All three intervals cover the fitted model's population effects": np.mean(seen["effect"]),
        "All three cover the planted gaps, from labels": np.mean(seen["labels"]),
        "All three cover the planted gaps, from probes": np.mean(seen["probes"]),
        "Either attribute with nothing planted fails": fails[:, 1:].any(axis=1).mean(),
        "The attribute at twice the threshold fails": fails[:, 0].mean(),
    }
    print_table(
        [f"Of {args.runs} simulations", "Share"], [[name, f"{share:.1%}"] for name, share in shares.items()]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["images", "faces", "simulations"])
    parser.add_argument("--autoencoder", default="dinov2-small")
    parser.add_argument("--rows", type=int, help="3,000 generated images, or 15,000 faces")
    parser.add_argument("--faces", type=Path, help="aligned CelebA pictures named IDENTITY_NUMBER.jpg")
    parser.add_argument("--attributes", help="CelebA's list_attr_celeba.txt")
    parser.add_argument("--codes", help="a .npy file that keeps the faces' codes between runs")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    {"images": images, "faces": faces, "simulations": simulations}[arguments.what](arguments)
