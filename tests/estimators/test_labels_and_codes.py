"""Lists of labels as one term, and `naim encode`."""

import json

import numpy as np
import pandas as pd
import pytest

from naim_ray import NAIMRegressor, load
from naim_ray.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
WORTH = {
    "Pool": 2.0,
    "Soap, shampoo": -1.0,
    "Café’s wifi": 0.5,
    **{f"extra {n}": 0.02 * n for n in range(20)},
}


@pytest.fixture(scope="module")
def flats():
    rng = np.random.default_rng(0)
    lists = [[name for name in WORTH if rng.random() < 0.2] for _ in range(1200)]
    y = [sum(map(WORTH.get, each)) for each in lists] + rng.normal(0, 0.1, 1200)
    return pd.DataFrame({"amenities": lists, "size": rng.random(1200)}), y


def test_a_column_of_lists_gives_each_label_its_effect_however_a_file_writes_it(flats, tmp_path):
    frame, y = flats
    frame.assign(y=y).to_parquet(table := tmp_path / "t.parquet")
    assert main(f"train --table {table} --target y --out {tmp_path / 'run'}".split()) == 0
    model = load(tmp_path / "run")
    effects = model.term_table().query("term == 'amenities'").set_index("value")["effect"]
    assert dict(effects[["pool", "soap, shampoo", "café's wifi"]]) == pytest.approx(
        {"pool": 2, "soap, shampoo": -1, "café's wifi": 0.5}, abs=0.03
    )
    assert "The effects of 23 labels of amenities" in (tmp_path / "run/report.html").read_text()
    for written in (json.dumps, str, lambda each: str(np.array(each))):
        as_text = frame.assign(amenities=frame["amenities"].map(written))
        np.testing.assert_allclose(model.predict(as_text), model.predict(frame))


def test_a_named_column_is_read_as_labels_however_few_they_are(flats):
    lists = flats[0]["amenities"].map(lambda own: [each for each in own if "extra" not in each])
    frame = pd.DataFrame({"amenities": lists.map("; ".join)})
    model = NAIMRegressor(data={"tags": ["amenities"]}).fit(frame, flats[1])
    assert set(model.parts(frame, "amenities")["part"]) == {"(base)", "pool", "soap, shampoo", "café's wifi"}


def test_lists_of_paths_are_no_labels(flats):
    frame = flats[0].assign(amenities=[[f"{row}.jpg"] for row in range(1200)])
    with pytest.warns(UserWarning, match='"amenities" is set aside'):
        NAIMRegressor().fit(frame, flats[1])


def test_encode_writes_the_keys_codes_measurements_and_traits_of_each_row(marked, tmp_path):
    rows = marked.frame[:200].assign(item_id=np.arange(200) + 7)
    rows.loc[3, "photo"] = "gone.png"
    rows.to_csv(table := tmp_path / "t.csv", index=False)
    flags = f"--table {table} --set data.missing_images=keep --out {tmp_path}"
    assert main(f"encode {marked.model} {flags}/with.parquet".split()) == 0
    assert (
        main(f"encode --image photo --keep x --autoencoder {marked.encoder} {flags}/alone.parquet".split())
        == 0
    )
    found, alone = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("with", "alone"))
    assert list(found)[:3] == ["row", "item_id", "photo"] and list(found["row"][:2]) == [2, 3]
    assert list(alone)[:3] == ["row", "x", "measured:brightness"]
    assert found.iloc[3, 3:-1].isna().all() and np.isnan(found["code"][3]).all()
    found, rows, truth = found.drop(3), rows.drop(3), marked.truth[:200].drop(3)
    effect = marked.estimator.model_.image_effect(np.vstack(found["code"]))[:, 0]
    np.testing.assert_allclose(effect, marked.estimator.effects(rows)["image"], atol=1e-4)
    assert found[f"trait:{marked.estimator.traits_['name'][0]}"].corr(truth["spot"]) > 0.9
    assert found["measured:red"][truth["spot"]].mean() - found["measured:red"][
        ~truth["spot"]
    ].mean() == pytest.approx(100 / 2400, abs=0.015)
