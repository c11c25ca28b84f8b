"""The commands as a user runs them, each on a private Ray with a GPU."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.service_rig import naim_serve, wait_for
from naim_ray.client import Client
from naim_ray.data import synth
from naim_ray.encoders.folder import read_info
from naim_ray.io import manifest
from tests.support.processes import end

NAIM = [sys.executable, "-m", "naim_ray.cli"]
ONE_GPU = ["--set", "ray.cpus=4", "--set", "ray.gpus=1"]
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def run(*command, environment=None):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=os.environ | (environment or {})
    )
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def history(autoencoder):
    return json.loads((autoencoder / "history.json").read_text())["history"]


def test_the_demo_recovers_its_effects_from_a_straight_code(tmp_path):
    assert "on 1 GPU worker" in run(*NAIM, "demo", "--out", tmp_path, *ONE_GPU)
    recovery = json.loads((tmp_path / "recovery.json").read_text())
    assert max(recovery["effect_rmse"].values()) < 0.03
    assert recovery["centre_error"] < 0.01
    assert history(next(tmp_path.glob("work/autoencoder-*")))[-1]["obedience"] > 0.9


def test_pretraining_that_is_killed_goes_on_from_its_checkpoint(tmp_path):
    synth.write("squares", "linear", 600, 16, 0, str(tmp_path))
    out = tmp_path / "out"
    command = [*NAIM, "pretrain", "--images", tmp_path / "images", "--out", out, "--preset", "tiny", *ONE_GPU]
    command += ["--set", "autoencoder.steps=600", "--set", "autoencoder.checkpoint_every=200"]
    first = subprocess.Popen([*command, "--set", "autoencoder.compile=true"])
    try:
        checkpoint = out / "checkpoints/step-00000200"
        wait_for(lambda: first.poll() is not None or manifest.is_sealed(checkpoint), 800)
        assert first.poll() is None
    finally:
        end(first)
    sample = out / "samples/step-00000200.png"
    written = sample.stat().st_mtime_ns

    assert "on 1 GPU worker" in run(*command)
    assert sample.stat().st_mtime_ns == written
    entries = history(out)
    assert [entry["step"] for entry in entries] == [200, 400, 600]
    assert entries[-1]["loss"]["sketch"] < entries[0]["loss"]["sketch"]
    assert read_info(out, verify=True).has_decoder


_ENCODE = """
import sys
from pathlib import Path
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.config import RayConfig

def task(folder, path):
    import ray
    from naim_ray.encoders.codes import shared_encoder
    from naim_ray.encoders.folder import read_info
    Path(path).write_text(f"{shared_encoder(folder, read_info(folder).encoder_id).provider} {len(ray.get_gpu_ids())}")

folder, work = sys.argv[1:]
with Cluster(RayConfig(cpus=4, gpus=1, fit_workers=1), work) as cluster:
    list(cluster.encode(task, [(folder, f"{work}/part-{part}") for part in range(3)]))
"""


def test_ray_datas_actors_encode_on_the_gpu_that_they_hold(tiny, tmp_path):
    run(sys.executable, "-c", _ENCODE, tiny.autoencoder, tmp_path)
    assert [part.read_text() for part in tmp_path.glob("part-*")] == ["cuda 1"] * 3


def test_the_service_answers_from_a_gpu_as_the_cpu_would(tiny, tmp_path):
    out = tmp_path / "cpu.csv"
    run(*NAIM, "predict", tiny.model, "--table", tiny.table, "--out", out, environment=NO_GPU)
    rows = pd.read_csv(tiny.table)[["image", "x1", "x2", "x3"]][:20].to_dict("records")
    rows = [row | {"image": tiny.folder / row["image"]} for row in rows]
    settings = {"predictor": {"cpus": 1}, "decoder": {"cpus": 1, "device": "cuda"}}
    with naim_serve(tiny.model, tmp_path, settings) as server, Client(server.url) as client:
        assert client.model()["provider"] == "cuda"
        found = [each["prediction"] for each in client.predict(rows)["predictions"]]
        first, again = (client.interpolate(rows[0]["image"], rows[1]["image"], steps=10) for _ in range(2))
    np.testing.assert_allclose(found, pd.read_csv(out)["prediction"][:20], atol=1e-3)
    assert first["frame_kind"] == "decoded"
    assert first["frames"] == again["frames"]
    for frame, row in ((first["frames"][0], rows[0]), (first["frames"][-1], rows[1])):
        shown, wanted = (np.asarray(Image.open(file), int) for file in (io.BytesIO(frame), row["image"]))
        assert np.abs(shown - wanted).mean() < 1
