"""The ONNX graph and the table of terms say what the model says."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.bundle import store
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import encoded_in_memory, labelled
from naim_ray.encoders.runtime import open_session
from naim_ray.export.feeds import feeds
from naim_ray.export.files import write_export
from naim_ray.export.onnx_model import to_onnx
from naim_ray.export.term_table import term_table
from tests.encoders.conftest import save_onnx  # noqa: F401
from tests.support.shops import band, dataset_of, edit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_same(model, *frames):
    onnx.checker.check_model(content := to_onnx(model), full_check=True)
    session = open_session(content, threads=1)
    for frame in frames:
        outcome = model.schema.classes[0] if model.schema.classes else 1.0
        dataset = labelled(Table.of(frame.assign(**{model.target: outcome}), model.reading()), model.schema)
        dataset = encoded_in_memory(dataset, model.autoencoder_folder()) if model.photos else dataset
        rows = dataset.rows
        prediction, link, effects = session.run(None, feeds(model, dataset))
        np.testing.assert_allclose(
            link, expected := model.linear_predictor(rows.x, rows.codes, rows.offset), 0, 1e-4
        )
        np.testing.assert_allclose(effects, model.effects(rows.x, rows.codes), 0, 1e-4)
        np.testing.assert_allclose(prediction, model.additive.response(expected), 1e-4, 1e-4)


def awkward(frame):
    """With each column missing in one row, and values that training never saw."""
    frame = frame[:60].astype({"grade": object, "open": object})
    for row, name in enumerate(frame):
        frame.loc[row, name] = None
    frame.loc[10:11, "size"], frame.loc[12, "day"] = [-1e9, 1e30], pd.Timestamp("1950-01-01")
    frame.loc[13, ["kind", "grade"]], frame.loc[14, "sign"] = "unseen", "zzz"
    return frame


@pytest.mark.parametrize("name", ["model", "classifier"])
def test_columns_pairs_and_texts_are_exported_whatever_the_rows_hold(shops, name):
    model, rows = getattr(shops, name), awkward(shops.new)
    assert {"size & rent", "sign & kind"} <= set(model.additive.term_names)
    assert_same(model, rows, rows[6:7])


def test_an_edited_model_is_exported_with_its_steps(shops):
    model = edit(shops.model, "size", "shift", low=20, high=60, amount=1)
    model = edit(edit(model, "day", "remove", high="2023-06-01"), "kind", "shift", levels="grocer", amount=1)
    rows = awkward(shops.new)
    rows.loc[20:23, "size"] = [20 - 1e-7, 20, 60, 60 + 1e-7]
    assert_same(model, rows)
    assert_same(edit(edit(model, "sign", "remove"), "kind", "remove"), rows)


def test_several_photos_lists_and_codes_are_exported_also_for_rows_with_none(listings):
    rows = listings.frame[:40].assign(sound=[None, *listings.frame["sound"][1:40]])
    bare = rows[:2].assign(front=None, back=None, album=None)
    assert_same(model := listings.estimator.model_, rows, bare)
    assert_same(edit(model, "front", "remove"), rows)


def test_a_model_of_traits_alone_is_exported(listings, tiny):
    estimator = NAIMRegressor("front", autoencoder=str(tiny.autoencoder), traits={"alone": True}, pairs=0)
    rows = listings.frame[["front", "x1"]].dropna()
    model = estimator.fit(rows, listings.y[rows.index]).model_
    assert model.trait_names("image") and model.additive.calibration
    assert_same(model, rows[:20])


def test_every_released_family_preset_and_eraser_is_exported(released):
    models = [store.load(folder) for folder in json.loads(Path("golden/models.json").read_text())]
    assert any(model.eraser for model in models) and any(model.schema.exposure for model in models)
    for model in models:
        assert_same(model, pd.read_parquet("new.parquet"))


def test_a_codes_curves_and_its_pair_with_a_column_are_exported():
    rng = np.random.default_rng(0)
    codes, x = rng.normal(size=(1500, 3)), rng.random(1500)
    frame = pd.DataFrame({"code": [None, *codes[1:].tolist()], "x": x})
    y = np.sin(2 * codes[:, 0]) + codes[:, 0] * (1 + 3 * x) + rng.normal(0, 0.1, 1500)
    model = NAIMRegressor(codes="code").fit(frame, y).model_
    assert {table.name for table in model.additive.tables} >= {"code", "code & x"}
    assert_same(model, frame[:50])
    assert_same(edit(model, "code", "flatten"), frame[:50])


@pytest.mark.parametrize("batch", ["n", 1])
def test_a_model_of_photos_alone_is_exported_with_the_users_own_encoder(listings, save_onnx, batch):  # noqa: F811
    nodes = [("Mul", "x half", "halved", {}), ("Flatten", "halved", "y", {})]
    file = save_onnx(nodes, (batch, 3, 4, 4), weights={"half": np.float32(0.5)})
    rows, kept = listings.frame[["front"]][:60], {"missing_images": "keep"}
    model = (
        NAIMRegressor("front", autoencoder=file, traits=False, data=kept).fit(rows, listings.y[:60]).model_
    )
    assert_same(model, rows[:8], rows[3:4])


def test_the_graph_runs_on_plain_values_and_names_its_terms(shops, tmp_path):
    frame = shops.frame[["size", "day", "kind"]]
    (estimator := NAIMRegressor(pairs=0).fit(frame, shops.y)).save(tmp_path / "model")
    write_export(estimator.model_, tmp_path / "model.onnx")
    session = open_session(str(tmp_path / "model.onnx"))
    given = {
        "size": np.array([30, np.nan]),
        "day": np.array([19_500.0, 19_600]),
        "kind": np.array(["grocer", ""]),
    }
    rows = pd.DataFrame(given).assign(day=pd.to_datetime(given["day"], unit="D"))
    np.testing.assert_allclose(session.run(["/prediction"], given)[0][:, 0], estimator.predict(rows))
    facts = {name: json.loads(each) for name, each in session.get_modelmeta().custom_metadata_map.items()}
    assert (
        facts["terms"] == list(estimator.effects(rows))
        and facts["model"] == load(tmp_path / "model").model_.id
    )


def test_the_table_gives_back_each_effect(shops):
    model = edit(shops.model, "kind", "shift", levels="grocer", amount=1)
    model, rows = edit(model, "day", "shift", low="2024-01-01", amount=1), shops.new.dropna()
    rows = rows.assign(kind=["(unseen)", *rows["kind"][1:]])
    lines, known = dict(list(term_table(model).groupby("term"))), dataset_of(model, rows).rows
    effects = dict(zip(model.additive.term_names, model.effects(known.x, known.codes)[..., 0].T, strict=True))
    size, day = lines["size"][:-1], lines["day"][:-1]
    np.testing.assert_allclose(
        np.interp(rows["size"], size["value"].astype(float), size["effect"]), effects["size"]
    )
    days = (pd.to_datetime(day["value"], format="ISO8601") - pd.Timestamp(0)) / pd.Timedelta(days=1)
    np.testing.assert_allclose(np.interp(known.x[:, 2], days, day["effect"]), effects["day"], atol=1e-6)
    np.testing.assert_allclose(rows["kind"].map(lines["kind"].set_index("value")["effect"]), effects["kind"])
    words = lines["sign"]["effect"].to_numpy()
    np.testing.assert_allclose(known.codes["sign"] @ words[:-1] + words[-1], effects["sign"], atol=1e-6)
    pair = lines["size & rent"].query("value != '(missing)' and second_value != '(missing)'")
    corners = rows.iloc[[1] * len(pair)].assign(
        size=pair["value"].to_numpy(float), rent=pair["second_value"].to_numpy(float)
    )
    at = dataset_of(model, corners).rows
    np.testing.assert_allclose(
        model.effects(at.x, at.codes)[:, list(effects).index("size & rent"), 0], pair["effect"], atol=1e-9
    )
    assert lines["(intercept)"]["effect"].item() == model.additive.intercept[0]
    assert (size["low"] < size["high"]).all() and day["low"].isna().all()


def test_the_command_writes_both_files_and_no_cell_is_a_formula(shops, naim, tmp_path):
    store.save(shops.classifier, model := tmp_path / "model")
    assert naim("export", model, "--out", tmp_path / "out")[0] == 0
    assert naim("export", model, "--out", tmp_path / "terms.parquet")[0] == 0
    assert onnx.load(tmp_path / "out/model.onnx").graph.output[0].name == "/prediction"
    text, exact = (
        pd.read_csv(tmp_path / "out/terms.csv", dtype=str),
        pd.read_parquet(tmp_path / "terms.parquet"),
    )
    assert not text.stack().dropna().str.startswith("=").any()
    assert {"'=1+1"} <= set(text["value"]) & set(text["second_value"]) and "=1+1" in set(exact["value"])
    assert set(exact["class"]) == set(band(shops.y))
    status, printed = naim("export", model, "--out", tmp_path / "terms.xlsx")
    assert status == 2 and ".parquet" in printed and not (tmp_path / "terms.xlsx").exists()


def test_a_name_that_the_graph_needs_for_itself_is_refused(shops):
    model = NAIMRegressor().fit(shops.frame[["rent"]][:30].add_prefix("/"), shops.y[:30]).model_
    with pytest.raises(InputError, match='"/rent" begins with a slash'):
        to_onnx(model)
