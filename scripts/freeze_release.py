"""Store what a release writes, and what it predicts, for the tests that hold later releases to it.

    PYTHONPATH=RELEASE python scripts/freeze_release.py tests/stored/v2/release.tar.xz

RELEASE is a checkout of the released commit, which is cf6cfae for `v2`. All data is generated. The script as it
was in that commit made `v1`.
"""

import contextlib
import json
import pickle
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from transformers import Dinov2Config, Dinov2Model

from benchmarks.service_rig import naim_serve
from naim_ray import NAIMClassifier, NAIMRegressor
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.pretraining.batches import ImageArray
from naim_ray.autoencoder.pretraining.loop import pretrain
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.bundle import store
from naim_ray.cli import main
from naim_ray.client import Client
from naim_ray.data import synth
from naim_ray.data.images.decoding import to_png
from naim_ray.encoders.folder import read_info
from naim_ray.encoders.pretrained import import_pretrained
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.fitting.checkpoints import Checkpoints
from naim_ray.io import storage
from tests.support.reader import phrase_reader

ROWS = 300
FEATURES = ["x1", "x2", "ward", "month", "day", "lift", "fee"]
WORDS = [
    "house",
    "flat",
    "near",
    "park",
    "Quiet",
    "street",
    "o'clock",
    "well-kept",
    "café",
    "東京の家",
    "3.5m",
    "बड़ा",
]
PHONE = "5550142857"
"""Only two rows' titles hold it."""
FAMILIES = {
    "gaussian": ("y", {}),
    "log-median": ("price", {"log_target": True}),
    "log-mean": ("price", {"log_target": True, "additive": {"log_prediction": "mean"}}),
    "quantile": ("y", {"family": "quantile", "quantile": 0.8}),
    "poisson": ("claims", {"family": "poisson", "data": {"exposure": "years"}}),
    "gamma": ("price", {"family": "gamma"}),
    "tweedie": ("claims", {"family": "tweedie"}),
    "binary": ("sold", {}),
    "multiclass": ("band", {}),
}


def naim(command: str) -> None:
    assert main(command.split()) in (0, 3, 4), command


def write_tables() -> pd.DataFrame:
    """Every kind of column, with gaps; and new rows, with unseen values and no photo."""
    rng, drawn = np.random.default_rng(11), synth.sample("squares", "sine", ROWS, 7)
    ward, days = rng.integers(0, 4, ROWS), rng.integers(0, 700, ROWS)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    lift, fee = rng.random(ROWS) > 0.5, rng.uniform(500, 3000, ROWS)
    x1, x2 = drawn.table["x1"], drawn.table["x2"]
    y = x1 + 4 * (x1 - 0.5) * (x2 - 0.5) + ward / 3 + days / 700 + lift / 2 + fee / 3000
    y += drawn.truth["effect:image"] + drawn.truth["noise"] - 2
    word, sound = rng.choice(["renovated", "damp", "plain"], ROWS), rng.normal(size=(ROWS, 3)).round(4)
    y += 0.5 * (word == "renovated") - 0.5 * (word == "damp") + 0.2 * sound[:, 0]
    titles = [" ".join([each, *rng.choice(WORDS, 3)]) for each in word]
    titles[5:7] = [f"{title}, call {PHONE}" for title in titles[5:7]]
    photos = [f"photos/{row}.png" for row in range(ROWS)]
    for name, picture in zip(photos, synth.draw("squares", drawn.factors, 16), strict=True):
        storage.write_bytes(name, to_png(picture))
    years = rng.uniform(0.5, 2, ROWS)
    frame = pd.DataFrame(
        {
            "x1": x1.round(5),
            "x2": x2.round(5).where(rng.random(ROWS) > 0.1),
            "ward": np.array(["North", "north ", "None", "Hill"])[ward],
            "month": dates.strftime("%Y-%m"),
            "day": dates.strftime("%Y-%m-%d"),
            "lift": np.where(lift, "t", "f"),
            "fee": [f"${each:,.2f}" for each in fee],
            "years": years.round(3),
            "owner": [f"owner {row // 2}" for row in range(ROWS)],
            "y": y.round(5),
            "price": np.exp(y).round(5),
            "claims": rng.poisson(years * np.exp(y)),
            "sold": np.where(y + rng.logistic(0, 0.3, ROWS) > 0, "yes", "no"),
            "band": np.array(["low", "mid", "top"])[np.digitize(y + rng.normal(0, 0.3, ROWS), [-0.4, 0.6])],
            "right": drawn.factors[:, 0] > 0.5,
            "photo": photos,
            "album": [photos[row - row % 2 : row + 1] for row in range(ROWS)],
            "title": titles,
            "sound": sound.tolist(),
        }
    )
    frame.to_parquet("table.parquet")
    new = frame.head(12).copy()
    new.loc[1, "photo"], new.loc[2, "ward"], new.loc[3, "month"], new.loc[4, "x1"] = "", "Sea", "2026-05", 9
    new.to_csv("new.csv", index=False)
    new.to_parquet("new.parquet")
    return frame


def write_autoencoders() -> None:
    """One small autoencoder of each format version, with the codes and frames that it computes."""
    factors = np.random.default_rng(3).random((64, 2))
    tiny = resolve(AutoencoderConfig(preset="tiny"), gpus=0)
    pretrain(ImageArray(synth.draw("squares", factors, 16)), tiny, "autoencoders/tiny")
    pretrain(ImageArray(synth.draw("squares", factors, 16)), tiny.replace(crop="whole"), "autoencoders/whole")
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
    with tempfile.TemporaryDirectory() as source:
        Dinov2Model(Dinov2Config(**shape, image_size=64, initializer_range=0.2)).save_pretrained(source)
        import_pretrained(source, imported := "autoencoders/imported")
    lean = resolve(AutoencoderConfig(), gpus=0, start_from=read_info(imported))
    lean = lean.replace(frame_size=16, widths=(16, 16), embed_width=32, batch=8, steps=8)
    pictures = ImageArray(synth.draw("squares", factors, lean.size))
    pretrain(pictures, lean, "autoencoders/lean", start_from=imported)
    arrays = {}
    for name in ("tiny", "whole", "lean"):
        encoder, decoder = OnnxEncoder(f"autoencoders/{name}"), Decoder(f"autoencoders/{name}", device="cpu")
        arrays[f"{name}.pictures"] = shown = synth.draw("squares", factors[:4], encoder.info.size)
        arrays[f"{name}.codes"] = codes = encoder.encode(shown)
        arrays[f"{name}.frames"] = decoder.decode(codes, decoder.invert(shown, codes, 10), 10)
    safetensors.numpy.save_file(arrays, "golden/autoencoders.safetensors")


def write_models(frame: pd.DataFrame) -> None:
    """A model of every family, one of the paper's preset, and two pickled estimators."""
    paper = {"preset": "paper", "additive": {"paper": {"width": 8, "image_width": 8, "epochs": 3}}}
    for name, (target, options) in (FAMILIES | {"paper": ("y", paper)}).items():
        kind = NAIMClassifier if name in ("binary", "multiclass") else NAIMRegressor
        settings = options | {
            "force": [*FEATURES, *([] if name == "paper" else ["x1 & x2", "image & lift"])],
            "data": options.get("data", {}) | {"missing_images": "keep", "features": FEATURES},
            "traits": name == "multiclass",
        }
        estimator = kind("photo", autoencoder="autoencoders/tiny", **settings).fit(frame, frame[target])
        estimator.save(f"models/{name}")
        if name == "multiclass":
            Path("classifier.pickle").write_bytes(pickle.dumps(estimator))
    blocks = NAIMRegressor(
        ["photo", "album"],
        text="title",
        codes="sound",
        autoencoder="autoencoders/imported",
        data={"missing_images": "keep", "features": ["x1", "ward"]},
    )
    paired = 2.0 * (frame["title"].str.contains("damp") & (frame["ward"] == "Hill"))
    blocks.fit(frame, (frame["y"] + paired).rename("y"), groups=frame["owner"]).save("models/blocks")
    assert blocks.model_.additive.text_pairs and blocks.model_.traits
    Path("regressor.pickle").write_bytes(pickle.dumps(blocks))


def write_outputs() -> None:
    """The folders that the commands write, and a run that was interrupted."""
    tabular = "--table table.parquet --target y --features x1,x2,ward --group owner"
    photos = "--image photo --text title --autoencoder autoencoders/tiny --set data.missing_images=keep"
    rows = "out/train --table table.parquet"
    Path("words.yaml").write_text("on the right: [on the right, on the left]\n")
    with mock.patch("naim_ray.workflows.described_photos.phrase_reader", phrase_reader):
        for command in (
            f"train {tabular} {photos} --set data.test_share=0.3 --out out/train",
            f"train {tabular} --out out/table",
            f"tune {tabular} --trials 2 --out out/tune",
            f"evaluate {rows} --out out/evaluate",
            f"explain {rows} --out out/explain",
            "explain out/train --photo photos/0.png --out out/photo",
            f"directions {rows} --attributes right --out out/directions.json",
            f"directions {rows} --words words.yaml --out out/words.json",
            f"audit {rows} --directions out/directions.json --edits mirror --threshold 0.1 --out out/audit",
            f"remedy {rows} --attributes right --out out/remedy",
            f"edit {rows} --flatten x1 --from 0.8 --reason Capped --out out/edit",
        ):
            naim(command)
    save = Checkpoints.save

    def interrupt(*given: object) -> None:
        save(*given)
        raise KeyboardInterrupt

    with mock.patch.object(Checkpoints, "save", interrupt):
        assert main(f"train {tabular} --out unfinished/train".split()) == 130


def write_service_state() -> None:
    Path("service").mkdir()
    settings = {"directions": "out/directions.json", "roots": [Path.cwd()]}
    with naim_serve("out/train", Path("service").resolve(), settings) as server, Client(server.url) as client:
        client.wait(client.submit("predict", "new.parquet")["id"])
        client.wait(client.submit("audit", "table.parquet", audit={"filmstrips": False})["id"])
        client.roll("models/gaussian")
    shutil.move("service/state", "state")
    shutil.rmtree("service")


def freeze(archive: Path) -> None:
    Path("golden").mkdir()
    frame = write_tables()
    write_autoencoders()
    write_models(frame)
    write_outputs()
    write_service_state()
    write_predictions()
    pack(archive)


def write_predictions() -> None:
    """Each model's predictions, with its traits and its intervals if it has them, and the flags for those."""
    flags = {}
    runs = [Path("out", run) for run in ("train", "tune", "remedy", "edit")]
    for folder in (*sorted(Path("models").iterdir()), *runs):
        model = store.load(folder)
        flags[str(folder)] = ["--traits"] if model.traits else []
        if not model.schema.classes:
            flags[str(folder)] += ["--interval", "0.8"]
        given = " ".join(flags[str(folder)])
        naim(f"predict {folder} --table new.parquet {given} --out golden/{folder.name}.parquet")
    Path("golden/models.json").write_text(json.dumps(flags))


def pack(archive: Path) -> None:
    for log in Path().rglob("ray.log"):  # the other lines name this machine's folders
        log.write_text(log.read_text().partition("\n")[0] + "\n")

    def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)

    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for path in sorted(Path().iterdir()):
            tar.add(path, filter=plain)


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory(prefix="release-") as scratch, contextlib.chdir(scratch):
        freeze(destination)
