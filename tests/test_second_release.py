"""All that the second release stored opens whole and gives the same results."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from naim_ray import load
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.record import read_audit
from naim_ray.bundle import store
from naim_ray.encoders.runtime import OnnxEncoder
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.store import JobStore
from naim_ray.serve.releases import Releases

pytestmark = [pytest.mark.usefixtures("second_release"), pytest.mark.filterwarnings("ignore::UserWarning")]
TABULAR = "--table table.parquet --target y --features x1,x2,ward --group owner"
ROUNDING = 2e-4
"""The stored results are from one CPU. Another's float32 kernels give an encoder's codes other last digits."""


def read_json(path):
    return json.loads(Path(path).read_text())


def test_every_model_gives_the_predictions_traits_and_intervals_that_it_did(naim):
    models = read_json("golden/models.json")
    assert len(models) == 15
    for model, flags in models.items():
        status, printed = naim("predict", model, "--table", "new.parquet", *flags, "--out", "now.parquet")
        assert status == 0, printed
        golden = pd.read_parquet(f"golden/{Path(model).name}.parquet")
        pd.testing.assert_frame_equal(pd.read_parquet("now.parquet"), golden, atol=ROUNDING, obj=model)


def assert_whole(model):
    assert len(model.training_rows) >= 200 and len(model.reference.photos) > 40
    assert len(model.traits.pictures) == len(model.traits.findings["traits"]) > 0
    assert model.traits.findings["traits"][0]["examples"][0].startswith("photos/")


def test_a_model_opens_with_its_examples_and_explains_a_photo_as_it_did():
    estimator, golden = load("out/train"), read_json("out/photo/photo.json")
    assert_whole(estimator.model_)
    found = estimator.explain_photo("photos/0.png")
    assert found.higher or found.lower
    for name in ("effect", "traits"):
        assert found.record[name] == pytest.approx(golden[name], abs=ROUNDING)
    # The photo is itself among those that it is ranked against, so rounding can put it on either side of its copy.
    assert found.record["rank"] == pytest.approx(golden["rank"], abs=1.01 / estimator.model_.reference.count)


def test_pickled_estimators_open_whole_and_predict_the_same_also_when_stored_again():
    rows, golden = pd.read_parquet("new.parquet"), pd.read_parquet("golden/blocks.parquet")
    regressor, classifier = (
        pickle.loads(Path(f"{name}.pickle").read_bytes()) for name in ("regressor", "classifier")
    )
    for each in (regressor, classifier):
        assert_whole(each.model_)
    regressor.save("again")
    for each in (regressor, pickle.loads(pickle.dumps(regressor)), load("again")):
        np.testing.assert_allclose(each.predict(rows), golden["prediction"], atol=ROUNDING)
        np.testing.assert_allclose(each.predict_interval(rows, 0.8), golden[["low", "high"]], atol=ROUNDING)
    probabilities = pd.read_parquet("golden/multiclass.parquet").filter(like="probability:")
    np.testing.assert_allclose(classifier.predict_proba(rows), probabilities, atol=ROUNDING)


@pytest.mark.parametrize(("name", "version"), [("tiny", 1), ("whole", 2), ("lean", 3)])
def test_every_format_of_autoencoder_encodes_and_decodes_what_it_did(name, version):
    from naim_ray.autoencoder.sampling.decoding import Decoder

    folder, golden = f"autoencoders/{name}", safetensors.numpy.load_file("golden/autoencoders.safetensors")
    assert read_json(f"{folder}/manifest.json")["format_version"] == version
    codes = OnnxEncoder(folder, provider="cpu").encode(pictures := golden[f"{name}.pictures"])
    np.testing.assert_allclose(codes, golden[f"{name}.codes"], atol=1e-4)
    decoder = Decoder(folder, device="cpu")
    frames = decoder.decode(codes, decoder.invert(pictures, codes, 10), 10)
    np.testing.assert_allclose(frames.astype(int), golden[f"{name}.frames"], atol=2)


def test_directions_and_an_audit_open_and_the_audit_repeats_in_place(naim):
    assert Directions.load("out/words.json").described[0].phrases == ("on the right", "on the left")
    before = read_audit("out/audit")
    flags = "--directions out/directions.json --edits mirror --threshold 0.1 --set audit.filmstrips=false"
    status, printed = naim(*f"audit out/train --table table.parquet {flags} --out out/audit".split())
    after = read_audit("out/audit")
    assert status == 3 and after["created"] != before["created"], printed
    assert after["training_images_labelled"] == before["training_images_labelled"] == 1
    for kind, name in (("attributes", "right"), ("edits", "mirror")):
        assert after[kind][name]["effect"] == pytest.approx(before[kind][name]["effect"], abs=1e-3)


def test_the_services_state_opens():
    releases, jobs = Releases("state"), JobStore("state").all()
    assert [job.state for job in jobs] == ["done", "done"]
    assert AuditStore("state").whole(jobs[0].id).attributes["right"].judged == "effect"
    for release in releases.history():
        assert releases.model(release).id == release.model and releases.directions(release).names == ["right"]


@pytest.mark.parametrize("flags", ["", "--set additive.heredity=true"])
def test_an_unfinished_run_goes_on_from_its_checkpoint(flags, naim, monkeypatch):
    from naim_ray.fitting.checkpoints import Checkpoints

    found, read = [], Checkpoints.load
    monkeypatch.setattr(Checkpoints, "load", lambda self: found.append(read(self)) or found[-1])
    status, printed = naim(*f"train {TABULAR} --out unfinished/train {flags}".split())
    assert status == 0 and any(found), printed
    resumed, unbroken = (
        store.load(run).about["metrics"]["test"] for run in ("unfinished/train", "out/table")
    )
    assert resumed["rmse"] < 1.03 * unbroken["rmse"]
