"""The explorer words each family's effects and predictions in the user's units."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from naim_ray.estimators import NAIMClassifier, NAIMRegressor
from naim_ray.fitting.terms import describe as describe_terms
from naim_ray.report.numbers import number, per_cent
from naim_ray.serve.chart_messages import PathRequest
from naim_ray.serve.deployments.description import describe
from naim_ray.serve.deployments.predictions import RowReader
from naim_ray.serve.http import charts
from tests.serve.explorer import open_view, show_model

pytestmark = pytest.mark.long
RNG = np.random.default_rng(0)
TOWNS = {f"<b>town {at}": at / 30 for at in range(30)}
FRAME = pd.DataFrame({"size": RNG.random(900), "town": RNG.choice(list(TOWNS), 900)})
SCORE = FRAME["size"] + FRAME["town"].map(TOWNS)
ROW = pd.DataFrame([{"size": 0.5, "town": "<b>town 14"}])


@pytest.fixture
def opening():
    return "photo", 360


@pytest.fixture(scope="module")
def prices():
    price = (100_000 * np.exp(SCORE + np.random.default_rng(1).normal(0, 0.05, 900))).rename("price")
    return NAIMRegressor(pairs=0, additive={"log_target": True}).fit(FRAME, price)


def classifier(names):
    noisy = SCORE + np.random.default_rng(2).normal(0, 0.2, 900)
    return NAIMClassifier(pairs=0).fit(
        FRAME, pd.qcut(noisy, len(names), labels=names).astype(str).rename("grade")
    )


def predict(page):
    view = open_view(page, "Predict")
    view.get_by_label("size").fill("0.5")
    view.get_by_label("town").select_option("<b>town 14")
    view.get_by_role("button", name="Predict").click()
    return view.locator(".answer")


def test_every_level_can_be_found_in_per_cent_and_on_the_link_scale(page, client, prices):
    additive = prices.model_.additive
    town = next(term for term in describe_terms(additive)["terms"] if term["name"] == "town")
    effects = dict(zip(town["x"], town["effect"][0], strict=True))
    typical = additive.response(additive.intercept[None])[0, 0]
    show_model(page, client, prices.model_)
    expect(page.get_by_role("link", name="One photo")).to_be_hidden()
    view = open_view(page, "Effects")
    view.get_by_role("button", name="town").click()
    expect(view.locator(".baseline")).to_contain_text(f"Its predicted price is {typical:,.0f}.")
    rows = view.locator(".values tbody tr:visible")
    expect(rows).to_have_count(30)
    view.locator("svg path[aria-label]").first.hover()
    expect(page.locator("#readout")).to_contain_text(f"rows: +{100 * np.expm1(max(effects.values())):.3g} %")
    view.get_by_role("searchbox").fill("TOWN 19")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text(f"+{100 * np.expm1(effects['<b>town 19']):.3g} %")
    view.get_by_label("Link scale").check()
    expect(view.locator("svg")).to_contain_text("effect on log price")
    expect(rows.filter(has_text="town 19")).to_contain_text(f"+{effects['<b>town 19']:.3g}")
    assert page.locator("main b").count() == 0


def test_a_waterfall_ends_at_the_prediction_in_money(page, client, prices, monkeypatch):
    monkeypatch.setitem(prices.model_.about, "currency", "$")
    show_model(page, client, prices.model_)
    answer, price = predict(page), f"${prices.predict(ROW)[0]:,.0f}"
    local = prices.model_.breakdown(prices.model_.schema.encode(ROW), None, interval=0.8)
    low, high = local.loc[0, ["low", "high"]]
    expect(answer.locator(".headline")).to_have_text(f"price: {price}")
    expect(answer.locator(".finding")).to_contain_text(f"${low:,.0f} to ${high:,.0f}")
    expect(answer.locator("svg path[aria-label]").last).to_have_attribute("aria-label", f"this row: {price}")
    answer.get_by_label("Link scale").check()
    expect(answer.locator("svg")).to_contain_text("log price")


def test_all_classes_are_drawn_at_once_and_the_predicted_one_is_named(page, client):
    grades = classifier(["low", "mid", "top"])
    probability = dict(zip(grades.classes_, 100 * grades.predict_proba(ROW)[0], strict=True))
    show_model(page, client, grades.model_)
    view = open_view(page, "Effects")
    view.get_by_role("button", name="size").click()
    expect(view.locator("svg .role-legend")).to_have_text("lowmidtop")
    view.get_by_role("combobox").select_option("low")
    expect(view.locator("svg")).to_contain_text("probability of grade = low")

    answer = predict(page)
    expect(answer.locator(".headline")).to_have_text("grade: mid")
    end = answer.locator("svg path[aria-label]").last
    expect(end).to_have_attribute("aria-label", f"this row: {per_cent(probability['mid'])}")
    answer.get_by_role("button", name="top").click()
    expect(end).to_have_attribute("aria-label", f"this row: {per_cent(probability['top'])}")
    expect(answer).not_to_contain_text("interval")


def test_a_binary_prediction_names_its_class_and_a_count_its_exposure(page, client):
    passed = classifier(["no", "yes"])
    show_model(page, client, passed.model_)
    answer = predict(page)
    expect(answer.locator(".headline")).to_have_text(f"grade: {passed.predict(ROW)[0]}")
    expect(answer.locator(".finding")).to_contain_text(
        f"yes is {per_cent(100 * passed.predict_proba(ROW)[0, 1])}"
    )

    frame = FRAME.assign(years=np.linspace(1, 3, 900))
    claims = pd.Series(np.random.default_rng(3).poisson(frame["years"] * np.exp(SCORE)), name="claims")
    counts = NAIMRegressor(pairs=0, additive={"family": "poisson"}, data={"exposure": "years"}).fit(
        frame, claims
    )
    show_model(page, client, counts.model_)
    page.get_by_label("years").fill("2")
    answer = predict(page)
    labels = answer.locator("svg path[aria-label]")
    expect(labels.nth(-2)).to_have_attribute("aria-label", re.compile(r"years = 2: \+100 %"))
    expected = number(counts.predict(ROW.assign(years=2))[0], 4)
    expect(labels.last).to_have_attribute("aria-label", f"this row: {expected}")


def test_a_path_is_worded_in_per_cent_unless_the_link_scale_is_asked_for(prices):
    described = json.dumps(describe(RowReader(prices.model_, None, 1))).encode()
    path = {"kind": "path", "axis": "t", "t": [0, 1], "effect": [0, 0.4], "far_from_training": [False, False]}
    for on_link, words in ((False, "+49.2 %"), (True, "+0.4")):
        answer = json.loads(charts.answer(PathRequest(**path, on_link=on_link), described))
        assert answer["tables"][0]["rows"][1] == ["1", words]


def test_a_value_beyond_the_curve_but_within_the_training_range_says_what_it_counts_as(page, client):
    frame = FRAME.assign(size=[5, *FRAME["size"][1:]])
    show_model(page, client, NAIMRegressor(pairs=0).fit(frame, SCORE.rename("score")).model_)
    size = open_view(page, "Predict").get_by_label("size")
    size.fill("4")
    expect(size).to_have_accessible_description(re.compile(r"Too few training rows.*It counts as 0\.99"))
    size.fill("0.5")
    expect(size).to_have_accessible_description(re.compile("^Training range: .* to 5$"))


def test_ordered_classes_and_a_map_are_shown(page, client, tmp_path):
    rng = np.random.default_rng(3)
    frame = FRAME.assign(lat=59 + rng.random(900) / 5, lon=18 + rng.random(900) / 3)
    stars = pd.Series(
        np.digitize(3 * SCORE + 15 * (frame["lat"] - 59) + rng.logistic(size=900), [3, 5, 6]) + 1,
        name="stars",
    )
    model = NAIMClassifier(pairs=0, additive={"family": "ordinal"}, data={"location": ["lat", "lon"]}).fit(
        frame, stars
    )
    show_model(page, client, model.model_)
    view = open_view(page, "Effects")
    view.get_by_role("button", name="location").click()
    expect(view.locator("svg")).to_contain_text("odds of stars = 3 or")
    expect(view).to_contain_text("North is up")
    page.screenshot(path=tmp_path / "map.png", full_page=True)
    answer, row = predict(page), ROW.assign(lat=np.nan, lon=np.nan)
    with pytest.warns(UserWarning, match="is empty"):
        probability = model.predict_proba(row)[0]
    expect(answer.locator(".headline")).to_have_text(f"stars: {1 + probability.argmax()}")
    expect(answer.locator("table").first.locator("tbody tr")).to_have_count(4)
    expect(answer.locator("svg")).to_contain_text("location")
