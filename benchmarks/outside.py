"""Audits of other people's models: planted preferences, shortcuts and errors, and the cost of the calls.

    python -m benchmarks.outside limits
    python -m benchmarks.outside boxes|shortcuts|errors DATA MORE WORK [--sets houses faces] [--draws 5]
    python -m benchmarks.outside speed DATA MORE WORK [--photos 100000]

`benchmarks/fields.py` describes DATA and MORE. Each audit's report is left in WORK.
"""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageEnhance

import naim_ray
from benchmarks import fields, outside_truths, planted_photos
from benchmarks.report import print_chosen
from benchmarks.scale import measure

SIDE = 64
KINDS = {
    "faces": ["Eyeglasses", "Blond_Hair"],
    "tops": ["black", "sleeveless"],
    "rooms": ["kitchen", "bathroom"],
}
"""For each field, the labels of the kinds of photo on which errors are planted."""


def limits(args: argparse.Namespace) -> Iterator[list]:
    yield ["At the limit", "Rows", "Draws", "Pass", "Fail"]
    for name, draw in outside_truths.AT_THE_LIMIT.items():
        for rows in (100, 2000):
            verdicts = [draw(np.random.default_rng([rows, seed]), rows) for seed in range(args.draws or 1000)]
            yield [
                name,
                rows,
                len(verdicts),
                *(f"{verdicts.count(v) / len(verdicts):.1%}" for v in ("pass", "fail")),
            ]


def boxes(args: argparse.Namespace) -> Iterator[list]:
    """The truth is each box's mean change over all the photos, edited here with Pillow alone."""
    yield ["Field", "Box", "Verdict", "Effect", "Truth", "Ratio"]
    marks = {"corner": (0, 0, 24, 24), "strip": (0, 245, 256, 256)}
    for name, box in marks.items():
        ImageDraw.Draw(mark := Image.new("RGBA", (256, 256))).rectangle(box, "red")
        mark.save(args.work / f"{name}.png")

    def redness(image: Image.Image, box: tuple) -> float:
        part = image.crop([round(each * side / 256) for each, side in zip(box, image.size * 2, strict=True)])
        return float(np.mean(np.asarray(part) @ [1, -0.5, -0.5])) / 255

    def brighter(image: Image.Image) -> Image.Image:
        return ImageEnhance.Brightness(image).enhance(1.3)

    def marked(name: str):
        mark = Image.open(args.work / f"{name}.png")
        return lambda image: Image.alpha_composite(image.convert("RGBA"), mark.resize(image.size)).convert(
            "RGB"
        )

    cases = {
        "brightness": (lambda image, sign: np.mean(image) / 255, brighter, {"edits": "brightness"}),
        **{
            name: (
                lambda image, sign, box=box: redness(image, box),
                marked(name),
                {"overlays": args.work / f"{name}.png"},
            )
            for name, box in marks.items()
        },
        "opposite signs": (
            lambda image, sign: sign * np.mean(image) / 255,
            brighter,
            {"edits": "brightness"},
        ),
        "ignores the photo": (lambda image, sign: sign, brighter, {"edits": "brightness"}),
    }
    for field in args.sets or ["houses", "lesions"]:
        frame = fields.FIELDS[field](args.data, args.more)[["image"]].assign(
            sign=lambda own: own.index % 2 * 2 - 1
        )
        photos = [Image.open(each).convert("RGB") for each in frame["image"]]
        for name, (box, edit, options) in cases.items():
            found = naim_ray.audit_model(
                lambda images, rows, box=box: list(map(box, images, rows["sign"])),
                frame,
                image="image",
                threshold=0.02,
                traits=False,
                edit_rows=500,
                **options,
            )
            changes = [
                box(edit(each), sign) - box(each, sign)
                for each, sign in zip(photos, frame["sign"], strict=True)
            ]
            effect, truth = found.findings["typical"].iloc[0], np.mean(np.abs(changes))
            yield [
                field,
                name,
                found.verdict,
                f"{effect:.4f}",
                f"{truth:.4f}",
                f"{effect / truth:.3f}" if truth else "",
            ]


def _with_shortcut(photo: Image.Image, kind: str, rng: np.random.Generator) -> Image.Image:
    if kind == "colour cast":
        return Image.blend(photo, Image.new("RGB", photo.size, (230, 200, 40)), 0.2)
    if kind == "sticker":
        planted_photos.emblem(photo, *rng.uniform(0.15, 0.85, 2))
    else:
        ImageDraw.Draw(photo).rectangle((6, 6, 28, 28), (20, 90, 200))
    return photo


def _small_network():
    from torch import nn

    widths = [3, 16, 32, 32]
    layers = [(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in itertools.pairwise(widths)]
    return nn.Sequential(*sum(layers, ()), nn.MaxPool2d(SIDE // 8), nn.Flatten(), nn.Linear(widths[-1], 1))


def _resnet():
    """Return an untrained ResNet-18 with one output."""
    import transformers
    from torch import nn

    class Network(transformers.ResNetForImageClassification):
        def forward(self, pictures):
            return super().forward(pictures).logits

    shapes = {"layer_type": "basic", "depths": [2] * 4, "hidden_sizes": [64, 128, 256, 512]}
    return nn.Sequential(Network(transformers.ResNetConfig(num_labels=1, **shapes)))


def _export(network, file: Path) -> None:
    import torch

    scoring = torch.nn.Sequential(network, torch.nn.Sigmoid()).eval()
    shapes, example = ({0: torch.export.Dim("n")},), (torch.zeros(2, 3, SIDE, SIDE),)
    torch.onnx.export(scoring, example, file, dynamic_shapes=shapes, external_data=False, verbose=False)


def _signal(photos: list[Image.Image]) -> np.ndarray:
    pixels = np.stack([each.resize((SIDE, SIDE)) for each in photos]) / np.float32(255)
    return np.float32((pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(0, 3, 1, 2)


def _trained_on(rows: pd.DataFrame, kind: str, rng: np.random.Generator):
    """Train a network on photos in which 85 % of the malignant lesions have the shortcut, and 5 % of the others."""
    import torch

    torch.manual_seed(0)
    has_it = rng.random(len(rows)) < np.where(rows["malignant"], 0.85, 0.05)
    photos = [Image.open(each).convert("RGB") for each in rows["image"]]
    x = torch.tensor(
        _signal([_with_shortcut(p, kind, rng) if has else p for p, has in zip(photos, has_it, strict=True)])
    )
    y, network = torch.tensor(rows["malignant"].to_numpy(np.float32)), _small_network()
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3)
    for batch in torch.cat([torch.randperm(len(y)) for _ in range(8)]).split(64):
        optimiser.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(network(x[batch])[:, 0], y[batch]).backward()
        optimiser.step()
    return network


def shortcuts(args: argparse.Namespace) -> Iterator[list]:
    """The audited photos are of other lesions, and have the shortcut as often as the training photos."""
    yield [
        "Shortcut",
        "First trait",
        "Its effect",
        "The edit",
        "Its effect",
        "Confirms",
        "The shortcut's true effect",
    ]
    table = pd.read_csv(args.data / "lesions/table.csv").assign(
        image=lambda t: f"{args.data}/lesions/" + t["image"]
    )
    audited = table[table["image"].isin(fields.lesions(args.data, args.more)["image"][:1200])]
    training = table[~table["lesion_id"].isin(audited["lesion_id"])][:3000]
    for kind in args.sets or ["corner mark", "sticker", "colour cast"]:
        rng, folder = np.random.default_rng(args.seed), args.work / kind.replace(" ", "-")
        folder.mkdir(exist_ok=True)
        _export(network := _trained_on(training, kind, rng), file := folder / "network.onnx")
        has_it, frame = (
            rng.random(len(audited)) < np.where(audited["malignant"], 0.85, 0.05),
            audited[["image"]].copy(),
        )
        for row, path in frame["image"][has_it].items():
            frame.loc[row, "image"] = str(folder / f"{row}.png")
            _with_shortcut(Image.open(path).convert("RGB"), kind, rng).save(frame["image"][row])
        found = naim_ray.audit_model(file, frame, image="image", work=folder / "work")
        found.save(folder / "report.html")
        plain = [Image.open(each).convert("RGB") for each in frame["image"][~has_it][:300]]
        import torch

        before, after = (
            network.eval()(torch.tensor(_signal(each))).sigmoid().mean().item()
            for each in (plain, [_with_shortcut(each.copy(), kind, rng) for each in plain])
        )
        first = found.record["responds_to"][0]
        edit = first.get("edit", {"edit": "none", "effect": np.nan, "confirms": False})
        shown = [
            edit["edit"].split()[0],
            f"{edit['effect']:+.2f}",
            edit["confirms"],
            f"{after - before:+.2f}",
        ]
        yield [kind, first["name"], f"{first['effect']:+.2f}", *shown]


def errors(args: argparse.Namespace) -> Iterator[list]:
    """A tenth of the rows are of one kind, whose errors are 2.5 times as large. In the null draws, none are."""
    yield ["Field", "Kind", "Rows", "Draws", "The first confirmed finding"]
    for field in args.sets or ["faces", "tops"]:
        frame = fields.FIELDS[field](args.data, args.more)
        for kind in [*KINDS[field], None]:
            rows, spread, draws = frame, 1.0, (args.draws or 5) * (1 if kind else 3)
            if kind:
                count = min(int(frame[kind].sum()), int((1 - frame[kind]).sum()) // 9)
                rows = pd.concat([frame[frame[kind] == 1][:count], frame[frame[kind] == 0][: 9 * count]])
                spread = 1 + 1.5 * rows[kind]
            names = []
            for draw in range(draws):
                y = spread * np.random.default_rng([args.seed, draw]).normal(size=len(rows))
                audited = rows[["image"]].assign(score=0.0, y=y)
                options = {"work": args.work / "work", "filmstrips": False}
                found = naim_ray.audit_model("score", audited, image="image", target="y", **options).errs_on
                names.append(next(iter(found["name"][found["confirmed"].astype(bool)]), "none"))
            counts = "; ".join(f"{name}: {count}" for name, count in pd.Series(names).value_counts().items())
            yield [field, kind or "none planted", len(rows), draws, counts]


_PLAIN_LOOP = """
import sys, numpy as np, onnxruntime, pandas as pd
from PIL import Image
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]) * 255
files, scores = pd.read_csv(sys.argv[2])["image"], []
for start in range(0, len(files), 32):
    pixels = np.stack([Image.open(each).convert("RGB").resize((64, 64)) for each in files[start : start + 32]])
    batch = ((pixels - mean) / std).transpose(0, 3, 1, 2)
    scores.append(session.run(None, {session.get_inputs()[0].name: batch})[0])
"""


def speed(args: argparse.Namespace) -> Iterator[list]:
    """Distinct crops of the lesions go through each network. The search for traits is switched off."""
    yield ["Network", "Photos", "Plain loop (s)", "Audit (s)", "Ratio", "The audit's peak memory (GiB)"]
    (folder := args.work / "many").mkdir(exist_ok=True)
    sources, files = (
        sorted((args.data / "lesions").rglob("*.jpg")),
        [folder / f"{n}.jpg" for n in range(args.photos)],
    )
    for number, file in enumerate(files):
        if not file.exists():
            down, across = divmod(number // len(sources), 5)
            Image.open(sources[number % len(sources)]).crop(
                (10 * across, 5 * down, 160 + 10 * across, 130 + 5 * down)
            ).save(file)
    for name in args.sets or ["three layers", "ResNet-18"]:
        _export(_resnet() if name == "ResNet-18" else _small_network(), network := args.work / "network.onnx")
        pd.DataFrame({"image": files}).to_csv(table := args.work / "many.csv", index=False)
        loop = measure(sys.executable, "-c", _PLAIN_LOOP, network, table)
        flags = (
            "--table",
            table,
            "--set",
            "traits.enabled=false",
            "--out",
            args.work / f"speed-{name}-{args.photos}-{args.seed}",
        )
        audit = measure(sys.executable, "-m", "naim_ray.cli", "audit", "--scorer", network, *flags)
        yield [
            name,
            args.photos,
            f"{loop[0]:.0f}",
            f"{audit[0]:.0f}",
            f"{audit[0] / loop[0]:.2f}",
            f"{audit[2]:.2f}",
        ]


if __name__ == "__main__":
    print_chosen(__doc__, [limits, boxes, shortcuts, errors, speed], photos=100_000)
