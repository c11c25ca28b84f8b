import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors import numpy as safetensors

from naim_ray.additive.model import AdditiveModel
from naim_ray.errors import InputError
from naim_ray.fitting.terms import describe
from tests.support.planted import COLUMNS, effect, fitted, gaussian_rows

ROWS = gaussian_rows(1500)
ROWS.x[::8, 0] = ROWS.codes["image"][::13] = np.nan


@pytest.fixture(scope="module", params=["default", "paper"])
def model(request):
    if request.param == "paper":
        return fitted(COLUMNS, ROWS, preset="paper", paper={"epochs": 2})
    return fitted(COLUMNS, ROWS, force=["image & kind"])


def test_a_rows_prediction_does_not_depend_on_its_batch(model):
    alone = [model.linear_predictor(ROWS.x[[i]], ROWS.codes["image"][[i]])[0] for i in range(40)]
    np.testing.assert_array_equal(alone, model.linear_predictor(ROWS.x, ROWS.codes["image"])[:40])
    assert model.linear_predictor(ROWS.x[:0], ROWS.codes["image"][:0]).shape == (0, 1)


def test_effects_are_centred_and_importances_are_their_shares_of_variance(model):
    effects = model.effects(ROWS.x, ROWS.codes["image"])[..., 0]
    np.testing.assert_allclose(effects.mean(axis=0), 0, atol=1e-6)
    importances = {term["name"]: term["importance"] for term in describe(model)["terms"]}
    assert list(importances) == model.term_names
    assert list(importances.values()) == pytest.approx(effects.var(axis=0) / effects.var(axis=0).sum())


def test_the_plotted_table_is_the_served_one(model):
    term = describe(model)["terms"][0]
    plotted = np.interp(ROWS.x[:, 0], term["x"], term["effect"][0])
    np.testing.assert_allclose(
        np.nan_to_num(plotted, nan=term["missing"]["effect"][0]), effect(model, "a", ROWS.x)
    )
    assert sum(term["density"]["counts"]) + term["missing"]["count"] == len(ROWS)


def test_a_stored_model_predicts_the_same_in_a_process_without_torch(model, tmp_path):
    state, arrays = model.to_state()
    (tmp_path / "state.json").write_text(json.dumps(state, allow_nan=False))
    safetensors.save_file(arrays | {"x": ROWS.x, "codes": ROWS.codes["image"]}, tmp_path / "arrays")
    script = """
import json, sys
from safetensors.numpy import load_file
from naim_ray.additive.model import AdditiveModel
arrays = load_file(sys.argv[1] + "/arrays")
model = AdditiveModel.from_state(json.load(open(sys.argv[1] + "/state.json")), arrays)
link = model.linear_predictor(arrays["x"], arrays["codes"]).tolist()
from naim_ray.fitting.terms import describe
print(json.dumps([link, describe(model), sorted({"torch", "ray"} & set(sys.modules))]))
"""
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, check=True).stdout
    assert json.loads(printed) == [
        model.linear_predictor(ROWS.x, ROWS.codes["image"]).tolist(),
        describe(model),
        [],
    ]


def test_a_later_format_and_codes_of_another_width_are_refused(model):
    state, arrays = model.to_state()
    with pytest.raises(InputError, match="Upgrade"):
        AdditiveModel.from_state(state | {"version": state["version"] + 1}, arrays)
    with pytest.raises(InputError, match="width 8"):
        model.linear_predictor(ROWS.x, ROWS.codes["image"][:, :5])
