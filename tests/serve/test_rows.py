import copy
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from naim_ray.bundle import store
from naim_ray.data.images.decoding import to_png
from naim_ray.estimators import NAIMClassifier, NAIMRegressor
from naim_ray.serve.deployments.description import describe
from naim_ray.serve.deployments.predictions import Query, RowReader
from naim_ray.serve.monitoring.drift import Drift
from naim_ray.serve.problems import HttpError

ROW = {"size": 1.5, "kind": "b", "since": "2020-03-04", "open": True, "years": 2}


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    columns = {"size": rng.normal(size=rows), "kind": rng.choice(["a", "b", "1"], rows), "since": days}
    return pd.DataFrame(columns | {"open": rng.random(rows) < 0.5, "years": rng.uniform(1, 3, rows)})


@pytest.fixture(scope="module")
def counts():
    frame = draw(1500, 0)
    link = 0.5 * frame["size"] + (frame["kind"] == "1") + frame["open"] + (frame["since"].dt.year == 2021)
    y = np.random.default_rng(1).poisson(frame["years"] * np.exp(link))
    return NAIMRegressor(pairs=0, additive={"family": "poisson"}, data={"exposure": "years"}).fit(frame, y)


def answer(model, *requests):
    found = RowReader(model.model_, None, 1).answer(list(map(Query, requests)))
    return [
        (each.status, each.message) if isinstance(each, HttpError) else json.loads(each.body)
        for each in found
    ]


def test_categories_dates_and_exposure_equal_local(counts):
    [served] = answer(counts, [{name.upper(): value for name, value in ROW.items()}])[0]["predictions"]
    assert served["prediction"] == pytest.approx(counts.predict(pd.DataFrame([ROW]))[0])
    link = served["intercept"] + served["offset"] + sum(served["effects"].values())
    assert np.exp(link) == pytest.approx(served["prediction"])


def test_each_request_in_a_batch_gets_its_own_interval_or_its_own_refusal(counts):
    model, rows = counts.model_, [ROW, ROW | {"size": -1, "years": 9}]
    frame, levels = pd.DataFrame(rows), (0.5, None, 0.9, 0, 80, float("nan"), 0.99999)
    half, plain, most, *refused = RowReader(model, None, 1).answer(
        [Query(rows, interval=each) for each in levels]
    )
    for level, found in ((0.5, half), (0.9, most)):
        local = model.breakdown(
            model.schema.encode(frame), None, np.log(frame["years"].to_numpy()), interval=level
        )
        served = pd.DataFrame(json.loads(found.body)["predictions"])
        pd.testing.assert_frame_equal(served[["low", "high"]], local[["low", "high"]], rtol=1e-12)
    assert b'"low"' not in plain.body
    for problem, why in zip(refused, [*["between 0 and 1"] * 3, "Choose a lower level"], strict=True):
        assert problem.status == 422 and why in problem.message


def test_a_model_without_intervals_says_so_and_why(counts):
    frame, uncalibrated = draw(300, 0), copy.deepcopy(counts.model_)
    uncalibrated.additive.calibration = None
    classifier = NAIMClassifier(pairs=0).fit(frame, frame["size"] > 0).model_
    for model, why in ((classifier, "A classifier has no"), (uncalibrated, "Train it again")):
        reader = RowReader(model, None, 1)
        [problem] = reader.answer([Query([ROW], interval=0.8)])
        assert problem.status == 422 and why in problem.message
        assert describe(reader)["highest_interval"] is None


def test_the_description_gives_the_training_ranges_of_numbers_and_dates(counts):
    ranges, frame = describe(RowReader(counts.model_, None, 1))["ranges"], draw(1500, 0)
    assert ranges["size"] == pytest.approx([frame["size"].min(), frame["size"].max()])
    assert ranges["since"] == [f"{frame['since'].min():%F}", f"{frame['since'].max():%F}"]


def test_an_unseen_category_is_answered_with_a_warning(counts):
    [served] = answer(counts, [ROW | {"kind": "z"}])[0]["predictions"]
    assert served["warnings"] == [
        '"kind" is a category that training never saw. It counts as an average one.'
    ]


def test_a_picture_that_is_mostly_cut_off_is_answered_with_a_warning(tiny):
    model, row = store.load(tiny.model), {"x1": 0.5, "x2": 0.5, "x3": 0.5}
    panorama = to_png(np.zeros((16, 64, 3), np.uint8))
    [found] = RowReader(model, model.encoder, 10**6).answer([Query([row | {"image": panorama}])])
    assert "cuts off 75%" in json.loads(found.body)["predictions"][0]["warnings"][0]


TEXTS = ["", "1", "b", "1,250", "2,5", "5%", "\ud800", "03/04/2021", "13/04/2021", "2021-04-03", "2021-13-45"]
CELLS = st.sampled_from([None, True, 1, 1.0, 1.125, 10**400, 1e308, float("inf"), *TEXTS])
REQUESTS = st.lists(st.dictionaries(st.sampled_from(list(ROW)), CELLS, max_size=2), min_size=1, max_size=2)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(st.lists(REQUESTS, min_size=2, max_size=4))
def test_no_answer_depends_on_the_other_requests_in_its_batch(counts, changes):
    requests = [[ROW | change for change in each] for each in changes]
    together = answer(counts, *requests)
    assert together == [answer(counts, request)[0] for request in requests]
    assert all(each[0] == 422 for each in together if isinstance(each, tuple))


def test_a_multiclass_answer_gives_each_class_its_effects():
    frame = draw(400, 0)
    model = NAIMClassifier(pairs=0).fit(
        frame, np.array(["low", "mid", "top"])[np.digitize(frame["size"], [-1, 1])]
    )
    [served] = answer(model, [ROW])[0]["predictions"]
    links = {
        name: value + sum(each[name] for each in served["effects"].values())
        for name, value in served["intercept"].items()
    }
    odds = np.exp(list(links.values()))
    assert served["prediction"] == "top"
    assert list(served["probabilities"].values()) == pytest.approx(odds / odds.sum())
    assert list(served["probabilities"].values()) == pytest.approx(
        model.predict_proba(pd.DataFrame([ROW]))[0]
    )


def test_drift_finds_the_planted_shift_and_no_other(counts):
    model, frame, drift = counts.model_, draw(2000, 5), Drift()
    frame["size"] += 1  # two unit normals one apart have a total variation distance of 0.383
    frame.loc[:599, "kind"] = "new"
    for row in model.schema.encode(frame):
        drift.add(model.id, (row, None))
    distances, _ = drift.measure(model)
    assert distances == pytest.approx({"size": 0.383, "kind": 0.3, "since": 0, "open": 0}, abs=0.06)
