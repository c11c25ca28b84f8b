"""The location is one surface in real distances, and its test rows are whole areas."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.spatial import KDTree

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def town(count=1500, latitude=59.0, longitude=18.0, seed=0):
    """Prices fall with the distance from a centre and rise along a coast, in a square of 20 km."""
    rng = np.random.default_rng(seed)
    north, east = rng.uniform(-10, 10, (2, count))
    degrees = longitude + east / 111.2 / np.cos(np.radians(latitude))
    frame = pd.DataFrame(
        {"lat": latitude + north / 111.2, "lon": (degrees + 180) % 360 - 180, "size": rng.random(count)}
    )
    place = 2 * np.exp(-np.hypot(north - 2, east + 3) / 3) + np.exp(-((north + east - 8) ** 2) / 6)
    return frame, place - place.mean(), place + frame["size"] + rng.normal(0, 0.2, count)


def located():
    return NAIMRegressor(data={"location": ["lat", "lon"]})


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    frame, _, y = town()
    frame.loc[::40, "lat"] = np.nan
    frame.assign(y=y).to_csv(table := tmp_path_factory.mktemp("town") / "t.csv", index=False)
    assert (
        main(f"train --table {table} --target y --location lat,lon --out {table.parent / 'run'}".split()) == 0
    )
    return table.parent / "run", frame


@pytest.mark.parametrize(("latitude", "longitude"), [(0, 0), (75, 18), (-17, 180)])
def test_the_same_town_is_found_anywhere_on_earth(latitude, longitude):
    frame, place, y = town(1000, latitude, longitude)
    effects = located().fit(frame, y).effects(frame)
    assert list(effects) == ["size", "location"] and abs(effects["location"].mean()) < 1e-9
    assert np.std(effects["location"] - place) < 0.08


def test_the_test_rows_are_whole_areas(run):
    folder, frame = run
    is_test, known = pd.read_parquet(folder / "rows.parquet")["side"] == "test", frame["lat"].notna()
    places = frame[["lat", "lon"]][known] * [1, 0.515]
    neighbour_is_test = is_test[known].to_numpy()[KDTree(places).query(places, [2])[1][:, 0]]
    assert 0.15 < is_test.mean() < 0.25 and neighbour_is_test[is_test[known]].mean() > 0.7
    assert json.loads((folder / "metrics.json").read_text())["split"] == "area"


def test_the_map_is_drawn_and_the_export_predicts_the_same(run, tmp_path):
    (folder, frame), model = run, load(run[0])
    report = (folder / "report.html").read_text()
    assert "the map is 21 km wide" in report and "Where missing (" in report and "from unseen areas" in report
    model.export(tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx", providers=["CPUExecutionProvider"])
    exported = session.run(["/prediction"], model.onnx_inputs(frame))[0][:, 0]
    np.testing.assert_allclose(exported, model.predict(frame), atol=1e-9)
    with pytest.warns(UserWarning, match='"lat" is far outside its training range'):
        model.predict(frame[1:2].assign(lat=18.0))


def test_a_place_without_an_effect_gets_next_to_none():
    frame, place, y = town(800)
    assert located().fit(frame, y - place).effects(frame)["location"].std() < 0.025


@pytest.mark.parametrize("places", [1, 3])
def test_a_few_distinct_places_are_fitted(places):
    frame, _, y = town(200)
    frame[["lat", "lon"]] = frame[["lat", "lon"]].to_numpy()[(which := np.arange(200) % places)]
    model = located().fit(frame, y + 5 * which)
    assert np.ptp(model.effects(frame)["location"]) == pytest.approx(5 * (places - 1), abs=0.4)
    assert "km wide" in model.report().html()


@pytest.mark.parametrize(
    ("names", "factor", "message"),
    [
        (["lon", "lat"], 1, "Give the latitude first: --location lat,lon"),
        (["lat", "lon"], 1e5, "row 1.*a latitude lies between -90 and 90"),
        (["lat"], 1, "location needs two columns"),
    ],
)
def test_what_is_no_latitude_and_longitude_is_refused(names, factor, message):
    frame, _, y = town(50)
    with pytest.raises(InputError, match=message):
        NAIMRegressor(data={"location": names}).fit(frame * factor, y)
