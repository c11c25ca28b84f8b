"""All that the first release stored opens, predicts what it did, and can be run again in place."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
import torch

from naim_ray import InputError, load
from naim_ray.analysis.audit.record import read_audit
from naim_ray.autoencoder.architecture.networks import build_networks
from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.autoencoder.sampling.decoding import Decoder
from naim_ray.data import synth
from naim_ray.encoders.config import EncoderConfig
from naim_ray.encoders.registry import autoencoder_folder
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.releases import Releases

pytestmark = pytest.mark.long
TABULAR = "--table table.parquet --target y --features x1,x2,ward --group owner"
ROWS = "out/train --table table.parquet"


def read_json(path):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize("table", ["new.csv", "new.xlsx", "new.parquet"])
def test_every_family_and_preset_predicts_what_it_did(released, naim, table):
    """The rows have gaps, an unseen category, a value out of range and a missing photo."""
    models = read_json("golden/models.json")
    assert len(models) == 21
    for model in models:
        status, printed = naim("predict", model, "--table", table, "--out", "now.parquet")
        assert status == 0, printed
        golden = pd.read_parquet(f"golden/{Path(model).name}.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet("now.parquet"), golden, atol=1e-5, obj=model)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_released_model_predicts_the_same_from_python_and_after_saving_again(released):
    rows = pd.read_parquet("new.parquet")
    load("models/gaussian-default").save("again")
    golden = pd.read_parquet("golden/gaussian-default.parquet")["prediction"]
    np.testing.assert_allclose(load("again").predict(rows), golden, atol=1e-5)


@pytest.mark.parametrize("design", ["tiny", "attention", "original"])
def test_every_design_of_autoencoder_encodes_and_decodes_what_it_did(released, design):
    golden = safetensors.numpy.load_file("golden/autoencoders.safetensors")
    codes = OnnxEncoder(f"autoencoders/{design}", provider="cpu").encode(golden["pictures"])
    np.testing.assert_allclose(codes, golden[f"{design}.codes"], atol=1e-4)
    decoder = Decoder(f"autoencoders/{design}", device="cpu")
    frames = decoder.decode(codes, decoder.invert(golden["pictures"], codes, 10), 10)
    np.testing.assert_allclose(frames.astype(int), golden[f"{design}.frames"], atol=2)


def test_every_presets_weights_still_fit_its_networks_and_its_runs_resume(released):
    for name, golden in read_json("golden/presets.json").items():
        recipe = resolve(AutoencoderConfig(preset=name), gpus=0)
        assert recipe.fingerprint_fields() == recipe.parse(golden["recipe"]).fingerprint_fields()
        with torch.device("meta"):
            networks = build_networks(recipe)
        shapes = [{key: list(value.shape) for key, value in each.state_dict().items()} for each in networks]
        assert shapes == golden["shapes"], name


def test_dinov2_keeps_its_id_and_its_codes(released):
    as_before = EncoderConfig(crop="square", measurements=False, precision="float32", resolution=126)
    try:
        encoder = OnnxEncoder(autoencoder_folder("dinov2-small", settings=as_before), provider="cpu")
    except InputError as error:
        pytest.skip(str(error))
    with safetensors.safe_open("golden/autoencoders.safetensors", "numpy") as golden:
        assert encoder.info.encoder_id == golden.metadata()["dinov2"]
        codes = encoder.encode(synth.draw("squares", np.eye(2), encoder.info.size))
        np.testing.assert_allclose(codes, golden.get_tensor("dinov2-small.codes"), atol=1e-3)


def test_the_services_state_opens(released):
    releases, jobs = Releases("state"), JobStore("state").all()
    assert [job.state for job in jobs] == ["done", "done"]
    assert AuditStore("state").whole(jobs[0].id).attributes["right"].judged == "effect"
    for release in releases.history():
        assert releases.model(release).id == release.model and releases.directions(release).names == ["right"]


@pytest.mark.parametrize(
    "command",
    [
        "synth colors --rows 4 --size 8 --out out/synth",
        f"train {TABULAR} --out out/tune",
        f"train {TABULAR} --out out/demo",
        f"train {TABULAR} --out out/remedy",
        "check --table new.csv --target y --image photo --set data.missing_images=drop --out out/check",
        f"evaluate {ROWS} --out out/evaluate",
        f"explain {ROWS} --out out/explain",
        f"directions {ROWS} --attributes right --out out/directions.json",
        "interpolate out/train photos/0.png photos/2.png --steps 3 --out out/interpolate",
    ],
)
def test_a_command_runs_again_in_a_released_folder_and_leaves_nothing_stale(released, naim, command):
    for _ in range(2):
        status, printed = naim(*command.split())
        assert status == 0, printed
    out = Path(command.split()[-1])
    assert not [name for name in ("trials.csv", "remedy.json", "recovery.json") if (out / name).exists()]
    assert not (out / "frames/003.png").exists() and not (out / "images/000004.png").exists()


def test_a_released_audit_repeats_with_its_correction(released, naim):
    before = read_audit("out/audit")
    naim(*f"audit {ROWS} --directions out/directions.json --threshold 0.1 --out out/audit".split())
    after = read_audit("out/audit")
    assert after["created"] != before["created"]
    assert after["attributes"]["right"]["effect"] == pytest.approx(
        before["attributes"]["right"]["effect"], abs=0.02
    )


def test_an_unfinished_run_keeps_its_split_and_goes_on_from_its_checkpoint(released, naim, monkeypatch):
    from naim_ray.fitting.checkpoints import Checkpoints

    def interrupt(*_):
        raise KeyboardInterrupt

    command, saves, save = f"train {TABULAR} --out unfinished/train".split(), [], Checkpoints.save
    monkeypatch.setattr(Checkpoints, "save", interrupt)
    assert naim(*command)[0] == 130  # once more, now under this release
    monkeypatch.setattr(Checkpoints, "save", lambda *given: saves.append(save(*given)))
    assert naim(*command)[0] == 0 and len(saves) == 2  # of three stages
    resumed, unbroken = (
        read_json(f"{run}/model/manifest.json")["about"] for run in ("unfinished/train", "out/table")
    )
    assert resumed["data"]["shuffle"] == 1
    assert resumed["metrics"]["test"]["rmse"] < 1.02 * unbroken["metrics"]["test"]["rmse"]


def test_a_finished_run_is_fitted_anew_after_an_upgrade(released, naim, monkeypatch):
    command = f"train {TABULAR} --out".split()
    assert [naim(*command, out)[0] for out in ("out/table", "fresh")] == [0, 0]
    assert read_json("out/table/metrics.json") == read_json("fresh/metrics.json")
    assert "Fitting" not in naim(*command, "fresh")[1]
    monkeypatch.setattr("naim_ray.fitting.stored.release", lambda: "the next one")
    assert "Fitting" in naim(*command, "fresh")[1]


def test_evaluating_a_released_model_on_its_training_table_is_told(released, naim):
    assert "the model was trained on 240 of its 300 rows" in naim(*f"evaluate {ROWS} --out e".split())[1]
    shutil.copy("table.parquet", "renamed.parquet")
    printed = naim("evaluate", "out/train", "--table", "renamed.parquet", "--out", "e")[1]
    assert "have a photo that the model was trained on" in printed
