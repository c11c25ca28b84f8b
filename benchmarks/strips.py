"""Measure whether decoded filmstrips of unseen photos show the attribute that they claim, and nothing else.

    python -m benchmarks.strips faces FACES WORK --attributes list_attr_celeba.txt
    python -m benchmarks.strips lesions LESIONS WORK [--preset NAME] [--steps N]

A tenth of the groups is held out. The others train a decoder for DINOv2, the directions, an additive model, and a
judge: logistic probes on SigLIP's codes of photos at the frames' size. WORK keeps the codes and the decoder, so a
second call does not train again, and gets a sheet of strips.
"""

import argparse
import time
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.celeba import identity, read_attributes, sample_of
from benchmarks.report import print_table
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.analysis.audit.labels import Attribute
from naim_ray.analysis.audit.learning import learn_directions
from naim_ray.analysis.paths.routes import draw
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.bundle.reference import Reference
from naim_ray.cuda import auto_device
from naim_ray.data.images.decoding import decode, resize
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.fitting.fit import fit
from naim_ray.io import manifest
from naim_ray.progress import Meter

FACE_EFFECTS = {"Smiling": 1.0, "Eyeglasses": -1.0, "Blond_Hair": 0.5, "Male": -0.5}
JUDGE_PHOTOS, LABELLED_PHOTOS, SHOWN = 2000, 5000, 6
CLEAR = 0.25
"""A strip's effect is clear from this share of the image term's standard deviation."""


def photos_of(args: argparse.Namespace) -> tuple[list[Path], pd.DataFrame, list[str]]:
    """Return the files, their labels and their groups."""
    if args.kind == "faces":
        files = sample_of(args.folder, args.faces)
        return files, read_attributes(args.attributes, files)[list(FACE_EFFECTS)], list(map(identity, files))
    table = pd.read_csv(next(args.folder.glob("table.csv*")))
    labels = table[["malignant"]].isin([1, True, "yes"])
    return [args.folder / name for name in table["image"]], labels, list(table["lesion_id"].astype(str))


def cached(file: Path, make: Callable[[], np.ndarray]) -> np.ndarray:
    if not file.exists():
        np.save(file, make())
    return np.load(file)


def train_judge(
    pictures: np.ndarray, labels: np.ndarray, side: int, work: Path
) -> Callable[[np.ndarray], np.ndarray]:
    encoder = OnnxEncoder(
        autoencoder_folder("siglip-base", settings=EncoderConfig(precision="int8", measurements=False))
    )

    def codes(some: np.ndarray) -> np.ndarray:
        return encoder.encode(resize(resize(some, side), encoder.info.size))

    known = cached(work / "judge.npy", lambda: codes(pictures))
    probes = [
        make_pipeline(StandardScaler(), LogisticRegression(C=0.02, max_iter=300)).fit(known, each)
        for each in labels.T
    ]

    def judge(some: np.ndarray) -> np.ndarray:
        seen = codes(some)
        return np.stack([probe.predict(seen) for probe in probes], axis=1)

    return judge


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=["faces", "lesions"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--attributes")
    parser.add_argument("--faces", type=int, default=24_000)
    parser.add_argument("--resolution", type=int, default=112, help="the encoder's")
    parser.add_argument("--preset", default="auto")
    parser.add_argument("--steps", type=int, help="default: the preset's")
    parser.add_argument("--strips", type=int, default=100, help="for each attribute")
    parser.add_argument("--frames", type=int, default=4)
    parser.add_argument("--plain", action="store_true", help="with no steering and no guidance")
    return parser.parse_args()


def main() -> None:
    args = parse()
    args.work.mkdir(parents=True, exist_ok=True)
    files, named, groups = photos_of(args)
    labels, group = named.to_numpy(), np.unique(groups, return_inverse=True)[1]
    unseen = np.array([zlib.crc32(each.encode()) % 10 == 0 for each in groups])
    start = autoencoder_folder("dinov2-small", settings=EncoderConfig(resolution=args.resolution))
    encoder = OnnxEncoder(start)
    pictures = cached(
        args.work / "pictures.npy", lambda: np.stack([decode(f.read_bytes(), args.resolution) for f in files])
    )
    codes = cached(args.work / "codes.npy", lambda: encoder.encode(pictures))
    if not manifest.is_sealed(folder := args.work / "decoder"):
        device, started = auto_device(), time.process_time()
        recipe = resolve(
            AutoencoderConfig(preset=args.preset, steps=args.steps),
            gpus=int(device == "cuda"),
            start_from=encoder.info,
        )
        given = {"start_from": start, "codes": codes[~unseen], "device": device}
        pretrain(ImageArray(pictures[~unseen]), recipe, folder, **given, progress=Meter("Steps"))
        print(f"Training took {time.process_time() - started:.0f} CPU seconds.")
    decoder, rng = Decoder(folder), np.random.default_rng(0)

    seen = rng.permutation(np.flatnonzero(~unseen))
    judge = train_judge(pictures[seen[:JUDGE_PHOTOS]], labels[seen[:JUDGE_PHOTOS]], decoder.size, args.work)
    rows = seen[-LABELLED_PHOTOS:]
    attributes = [Attribute(name=name, kind="binary") for name in named]
    directions = learn_directions(codes[rows], labels[rows].astype(float), group[rows], attributes, "")
    chosen, radius = Reference.choose(codes[rows], group[rows], 0)
    reference, no_columns = Reference(codes[rows][chosen], radius), np.zeros((len(rows), 0))
    if args.kind == "faces":
        y = labels[rows] @ list(FACE_EFFECTS.values()) + rng.normal(0, 0.5, len(rows))
        config = AdditiveConfig()
    else:
        y, config = labels[rows, 0].astype(float), AdditiveConfig(family="binary")
    model = fit(
        [],
        Rows(no_columns, y, codes[rows], group=group[rows]),
        None,
        config,
        classes=2 * (args.kind != "faces"),
    )

    def effect(some: np.ndarray) -> np.ndarray:
        return model.linear_predictor(np.zeros((len(some), 0)), some)[:, 0]

    # The sampler's settings were chosen on the second half of the unseen faces.
    tested = rng.permutation(np.flatnonzero(unseen)[: unseen.sum() // (2 if args.kind == "faces" else 1)])
    tested = tested[np.sort(np.unique(group[tested], return_index=True)[1])]  # one photo of each group
    lines, sheet, clear = [], [], CLEAR * effect(codes[rows]).std()
    for at, name in enumerate(named):
        lacking, having = (tested[labels[tested, at] == has][: args.strips] for has in (False, True))
        routes = [
            directions.strip(name, pictures[r], codes[r], args.frames, reference, "calibrated", None)
            for r in lacking
        ]
        strips = np.stack(
            [
                decoder.decode(each.codes, decoder.invert(each.pictures, each.picture_codes))
                if args.plain
                else draw(decoder, each)
                for each in routes
            ]
        )
        again = [decoder.encode(frames) for frames in strips]
        meant, shown = (
            np.array([np.diff(effect(c[[0, -1]]))[0] for c in s]) for s in ([r.codes for r in routes], again)
        )
        before, after = judge(pictures[lacking]), judge(strips[:, -1])
        stay = np.delete(before == after, at, axis=1)
        shares = [
            after[:, at].mean(),
            before[:, at].mean(),
            judge(pictures[having])[:, at].mean(),
            stay.all(axis=1).mean(),
            stay.mean(axis=0).min(initial=1),
            np.median([route.share_shown(each) or 0 for route, each in zip(routes, again, strict=True)]),
            np.mean((meant * shown > 0)[abs(meant) > clear]),
        ]
        lines.append([name, *(f"{100 * each:.0f} %" for each in shares), int((abs(meant) > clear).sum())])
        sheet += [np.hstack([np.hstack(frames) for frames in strips[i : i + SHOWN]]) for i in (0, SHOWN)]
    Image.fromarray(np.vstack(sheet)).save(args.work / "strips.png")
    header = ["Attribute", "In the last frame", "In the photo", "In photos that have it", "All others stay"]
    print_table([*header, "The least steady", "Move shown", "Curve's sign", "Clear strips"], lines)


if __name__ == "__main__":
    main()
