import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.audit.record import read_audit
from naim_ray.bundle import store
from naim_ray.errors import InputError
from naim_ray.io import storage

STORED = Path(__file__).parents[1] / "stored" / "v1"


def test_a_model_stored_in_format_1_predicts_what_it_did(naim, tmp_path):
    assert (
        naim("predict", STORED / "model", "--table", STORED / "table.parquet", "--out", tmp_path / "p.csv")[0]
        == 0
    )
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "p.csv"), pd.read_csv(STORED / "predictions.csv"), atol=1e-4
    )


def test_directions_and_an_audit_stored_in_format_1_open_and_repeat(naim, tmp_path):
    stored = read_audit(STORED)["attributes"]
    flags = (
        "--table",
        STORED / "table.parquet",
        "--directions",
        STORED / "directions.json",
        "--out",
        tmp_path,
    )
    assert naim("audit", STORED / "model", *flags)[0] == 0  # its filmstrips use the stored decoder
    for name, finding in read_audit(tmp_path)["attributes"].items():
        assert finding["effect"] == pytest.approx(stored[name]["effect"], abs=1e-3)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: (m / "manifest.json").unlink(), "no finished model: it has no manifest.json"),
        (lambda m: (m / "manifest.json").write_text('{"format": '), "manifest.json is damaged"),
        (lambda m: edit(m / "manifest.json", format_version=99), "model format 99.*Upgrade"),
        (lambda m: edit(m / "manifest.json", data={"seed": 9}), "manifest.json was changed"),
        (lambda m: (m / "additive.safetensors").write_bytes(b"x"), "additive.safetensors does not match"),
        (lambda m: (m / "autoencoder/encoder.onnx").unlink(), "autoencoder/encoder.onnx is missing"),
    ],
)
def test_a_damaged_or_newer_model_is_refused_by_name(tmp_path, damage, message):
    damage(shutil.copytree(STORED / "model", tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        store.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("change", "message"), [({"format_version": 3}, "format 3"), ({"replicates": 3}, "damaged")]
)
def test_damaged_or_newer_directions_are_refused(tmp_path, change, message):
    edit(shutil.copy(STORED / "directions.json", tmp_path / "d.json"), **change)
    with pytest.raises(InputError, match=message):
        Directions.load(tmp_path / "d.json")


def test_a_model_replaces_only_a_model_and_may_be_saved_over_itself(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    model = store.load(shutil.copytree(STORED / "model", tmp_path / "model"))
    with pytest.raises(InputError, match="something other than a model"):
        store.save(model, tmp_path)
    store.save(model, tmp_path / "model", examples=True)
    assert storage.children(tmp_path) == ["examples", "model", "notes.txt"]
    np.testing.assert_array_equal(store.load(tmp_path / "model").reference.codes, model.reference.codes)
