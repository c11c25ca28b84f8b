"""Rows that are unlike the training rows draw a warning by every route, and sound rows draw none."""

import contextlib
import io
import json
import pickle
import shutil
import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.bundle import store
from naim_ray.data import synth
from naim_ray.serve.deployments.predictions import Query, RowReader


def houses(seed, rows=1000):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"sqft": rng.lognormal(7.5, 0.5, rows).round(), "ward": rng.choice(list("abc"), rows)}
    )
    frame = frame.assign(
        age=rng.normal(40, 10, rows), lot=np.where(rng.random(rows) < 0.05, np.nan, rng.random(rows))
    )
    signal = np.log(frame["sqft"]) + (frame["ward"] == "a") + frame["age"] / 20 + frame["lot"].fillna(0)
    return frame.assign(y=signal + rng.normal(0, 0.2, rows))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    frame, folder = houses(0), tmp_path_factory.mktemp("houses") / "model"
    NAIMRegressor().fit(frame.drop(columns="y"), frame["y"]).save(folder, examples=True)
    return folder


@pytest.fixture
def heard(naim, tmp_path):
    """Collect the warnings that each route gives about some rows."""

    def by_route(folder, frame):
        frame.to_parquet(table := tmp_path / "t.parquet")
        model = store.load(folder)
        said = {
            name: naim(name, folder, "--table", table, "--out", tmp_path / f"{name}.csv")[1]
            for name in ("predict", "evaluate")
        }
        said["report"] = (tmp_path / "evaluate.csv/report.html").read_text().replace("&#34;", '"')
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            load(folder).predict(frame)
        said["python"] = " ".join(str(each.message) for each in caught)
        reader = RowReader(model, model.encoder if model.autoencoder else None, 10**6)
        [answer] = reader.answer([Query(frame[:64].to_dict("records"))])
        said["http"] = " ".join(
            w for row in json.loads(answer.body)["predictions"] for w in row.get("warnings", [])
        )
        return said

    return by_route


@pytest.mark.parametrize(
    ("change", "count", "warning"),
    [
        ({"sqft": -1500}, 1, '"sqft" is far outside its training range'),
        ({"age": 480}, 3, '"age" is far outside its training range'),
        ({"ward": "z"}, 7, '"ward" is a category that training never saw'),
        ({"age": np.nan}, 2, '"age" is empty, as it never was'),
        ({"lot": np.nan}, 200, '"lot" is empty, as it was in only'),
    ],
)
def test_every_route_names_the_column(model, heard, change, count, warning):
    frame = houses(1, 200)
    frame.loc[: count - 1, list(change)] = list(change.values())
    for route, said in heard(model, frame).items():
        assert warning in said and (route == "http" or f"In {count} of 200 rows" in said), route


def test_sound_rows_draw_no_warning(model, heard):
    for seed in range(1, 6):
        said = heard(model, houses(seed))
        assert not said["python"] and not said["http"] and "Warnings" not in said["report"]


def test_unfamiliar_photos_draw_a_warning_and_familiar_ones_do_not(tiny, heard):
    def png(picture):
        Image.fromarray(picture).save(file := io.BytesIO(), "PNG")
        return file.getvalue()

    drawn = synth.sample("squares", "linear", 200, 5)
    frame = drawn.table.assign(image=[png(each) for each in synth.draw("squares", drawn.factors, 16)])
    assert not [route for route, said in heard(tiny.model, frame).items() if "an unfamiliar" in said]
    odd = frame.assign(image=[png(each) for each in synth.draw("colors", np.eye(3)[frame.index % 3], 16)])
    for rows in (odd[:1], pd.concat([odd[:30], frame[30:]])):
        assert all('"image" is an unfamiliar photo' in said for said in heard(tiny.model, rows).values())


def test_evaluate_warns_of_training_rows_and_not_of_coincidental_matches(naim, model, tmp_path):
    def printed(model, frame):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return naim("evaluate", model, "--table", tmp_path / "t.csv", "--out", tmp_path / "e")[1]

    assert "30 of the 230 rows equal a row that" in printed(
        model, pd.concat([houses(0)[:30], houses(1, 200)])
    )
    old, new = (
        houses(seed).assign(age=lambda f: f["age"].round(), y=lambda f: f["y"].round(1)) for seed in (2, 3)
    )
    NAIMRegressor().fit(old[["ward", "age"]], old["y"]).save(tmp_path / "coarse", examples=True)
    assert "was trained on" in printed(tmp_path / "coarse", old)
    assert "was trained on" not in printed(tmp_path / "coarse", new)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_model_keeps_its_own_encoder_when_its_folder_is_saved_over_or_gone(released, tiny, monkeypatch):
    monkeypatch.setenv("NAIM_CACHE", str(released / "cache"))
    rows, path = pd.read_parquet("new.parquet"), "models/gaussian-default"
    expected = pd.read_parquet("golden/gaussian-default.parquet")["prediction"]
    loaded, undetached = load(path), store.load(path)
    load(tiny.model).save(path)
    loaded.save("copy")
    pickled = pickle.dumps(loaded)
    with pytest.raises(InputError, match="replaced while in use"):
        store.save(undetached, "wrong")
    for folder in (path, "cache"):
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(folder)
    for each in (loaded, load("copy"), pickle.loads(pickled)):
        np.testing.assert_allclose(each.predict(rows), expected, atol=1e-5)


def adverts(seed, rows=300):
    rng = np.random.default_rng(seed)
    word, sound = rng.choice(["renovated", "damp"], rows), rng.normal(size=(rows, 12))
    titles = [" ".join([each, *rng.choice(["flat", "house", "garden", "street"], 3)]) for each in word]
    y = (word == "damp") + sound[:, 0] + rng.normal(0, 0.1, rows)
    return pd.DataFrame({"title": titles, "sound": sound.tolist(), "y": y})


@pytest.fixture(scope="module")
def block_model(tmp_path_factory):
    frame, folder = adverts(0), tmp_path_factory.mktemp("adverts") / "model"
    NAIMRegressor(text="title", codes="sound").fit(frame.drop(columns="y"), frame["y"]).save(folder)
    return folder


@pytest.mark.parametrize(
    ("column", "change", "warning"),
    [
        ("sound", lambda code: [20 * each for each in code], "is an unfamiliar code"),
        ("sound", lambda code: [each / 20 for each in code], "is an unfamiliar code"),
        ("sound", lambda code: [each + 3 for each in code], "is an unfamiliar code"),
        ("sound", lambda code: None, "is empty, as it never was"),
        ("title", lambda title: "", "is empty, as it never was"),
        ("title", lambda title: "новый дом", "has no word that the model knows"),
        ("title", lambda title: "renovierte Gartenwohnung", "has no word that the model knows"),
    ],
)
def test_changed_codes_and_texts_draw_a_warning_in_a_table_and_over_http(
    block_model, column, change, warning
):
    frame = adverts(1, 50).drop(columns="y")
    frame[column] = list(map(change, frame[column]))
    with pytest.warns(UserWarning, match=f'In 50 of 50 rows.*"{column}" {warning}'):
        load(block_model).predict(frame)
    [answer] = RowReader(store.load(block_model), None, 10**6).answer([Query(frame.to_dict("records"))])
    assert all(warning in row["warnings"][0] for row in json.loads(answer.body)["predictions"])


@pytest.mark.filterwarnings("error::UserWarning")
def test_sound_codes_and_texts_draw_no_warning(block_model):
    for seed in range(1, 6):
        frame = adverts(seed)
        frame.loc[0, "title"] = "gardens"
        assert len(load(block_model).predict(frame)) == 300


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_every_route_gives_a_newly_empty_text_the_same_wider_interval(block_model, naim, tmp_path):
    frame = adverts(1, 2).drop(columns="y").assign(title=["damp flat", ""])
    frame.to_parquet(table := tmp_path / "t.parquet")
    ends = np.asarray(load(block_model).predict_interval(frame, 0.8))
    assert np.ptp(ends[1]) > 2 * np.ptp(ends[0])
    naim("predict", block_model, "--table", table, "--interval", 0.8, "--out", tmp_path / "p.csv")
    query = Query(frame.to_dict("records"), interval=0.8)
    [answer] = RowReader(store.load(block_model), None, 10**6).answer([query])
    for found in (pd.read_csv(tmp_path / "p.csv"), pd.DataFrame(json.loads(answer.body)["predictions"])):
        np.testing.assert_allclose(found[["low", "high"]], ends, atol=1e-5)
