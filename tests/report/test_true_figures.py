"""What pages say of a row, a photo, a curve, a level and a subgroup is what the model and the data hold."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.base import clone

from naim_ray import NAIMClassifier, NAIMRegressor, load
from naim_ray.fitting.terms import describe as describe_terms
from naim_ray.report import photo_words
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import Levels, term_chart
from naim_ray.serve.chart_messages import WaterfallRequest
from naim_ray.serve.deployments.description import describe
from naim_ray.serve.deployments.predictions import RowReader
from naim_ray.serve.http import charts


def text_of(page):
    return BeautifulSoup(page.html(), "html.parser").get_text(" ")


@pytest.fixture(scope="module")
def homes():
    """Two areas lie far beyond the others, no home is 40 to 70 years old, and baths matter in Seal alone."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"city": rng.choice(["Seal", "Vale", "Glen"], 900), "baths": rng.integers(1, 4, 900)})
    X["area"] = np.r_[9497, 9000, rng.uniform(500, 3000, 898)]
    X["age"] = rng.uniform(0, 40, 900) + 70 * (rng.random(900) < 0.5)
    y = (X["city"] == "Seal") * (X["baths"] - 2.5) + X["area"].clip(upper=3000) / 1000 + X["age"] / 50
    y = (y + rng.normal(0, 0.05, 900)).rename("price")
    return X, y, NAIMRegressor(pairs=1, force=["city & baths"]).fit(X, y)


def terms_of(estimator):
    return {each["name"]: each for each in describe_terms(estimator.model_.additive)["terms"]}


def test_a_caption_gives_the_datas_range_and_where_the_curve_has_no_rows(homes):
    X, _, model = homes
    area, age = (
        term_chart(terms_of(model)[name], Scale.of(model.model_)).caption for name in ("area", "age")
    )
    assert f"run from {X['area'].min():.0f} to 9497" in area
    end = float(re.search(r"any higher value counts as (\d+)", area)[1])
    assert np.ptp(model.predict(X.iloc[[0, 0, 0]].assign(area=[end + 1, 6000, 9497]))) == 0 and end <= 3000
    gap = re.search(r"No training row lies between ([\d.]+) and ([\d.]+),", age).groups()
    assert list(map(float, gap)) == pytest.approx([40, 70], abs=3)
    assert f'"area" is 9497, but counts as {end:.0f}' in text_of(model.explain(X.iloc[0]).page())
    assert "counts as" not in text_of(model.explain(X.assign(area=1500, age=20).iloc[0]).page())


def test_a_level_table_gives_the_range_that_a_pair_makes_of_each_level(homes):
    X, _, model = homes
    terms = terms_of(model)
    header, rows = Levels.of(terms["city"]).table([Scale.of(model.model_)], list(terms.values()))
    pair = next(name for name in terms if "&" in name)
    seal = dict(zip(header, next(row for row in rows if row[0] == "Seal"), strict=True))
    said = re.fullmatch(r"(\S+) where baths is 1, to (\S+) where it is 3", seal[f"With the pair {pair}"])
    effects = model.effects(X.iloc[[5, 5]].assign(city="Seal", baths=[1, 3]))
    ends = [float(each.replace("−", "-")) for each in said.groups()]
    assert (
        ends == pytest.approx((effects["city"] + effects[pair]).tolist(), abs=0.006) and ends[0] < 0 < ends[1]
    )
    assert f"With the pair {pair}" in text_of(model.plot())


def test_each_subgroup_has_its_own_constant(homes):
    X, y, model = homes
    scores = model.evaluate(X, y, by="city").scores
    for city, own in y.groupby(X["city"]):
        assert scores.loc[("city", city, "rmse"), "constant"] == pytest.approx(own.std(ddof=0))


def test_a_subgroup_whose_counts_are_all_zero_has_a_perfect_constant(homes):
    X = homes[0][["city", "age"]]
    counts = pd.Series(np.random.default_rng(0).poisson(2, len(X)), name="visits")
    model = NAIMRegressor(family="poisson", pairs=0).fit(X, counts)
    scores = model.evaluate(X, counts * (X["city"] != "Seal"), by="city").scores
    assert scores.loc[("city", "Seal", "deviance"), "constant"] == pytest.approx(0, abs=1e-9)


def test_a_rows_title_and_steps_describe_the_class_that_was_asked_for(homes):
    X, y, _ = homes
    model = NAIMClassifier(pairs=0).fit(X, pd.qcut(y, 3, labels=["low", "mid", "top"]).astype(str))
    row = X.loc[y.idxmax()]
    found = model.explain(row, output="low")
    said = text_of(found.page())
    assert f"{found.label}: price = low, with" in said and "itself predicts price = top" in said
    assert found.table["prediction"].iloc[-1] < 5 and "The model predicts price = top" in repr(
        model.explain(row)
    )


def test_every_page_names_the_end_of_a_trait_that_the_photo_is_at(marked):
    estimator, model = marked.estimator, marked.estimator.model_
    parts = estimator.trait_effects(marked.frame)
    described = json.dumps(describe(RowReader(model, None, 1))).encode()
    for tint in (False, True):
        row = marked.truth.index[marked.truth["tint"] == tint][0]
        label = "has cooler, bluer colours" if tint else "has warmer, yellower colours"
        request = WaterfallRequest(kind="waterfall", effects={"x": 0}, traits=parts.loc[row].to_dict())
        assert label in [
            each[0] for each in json.loads(charts.answer(request, described))["tables"][1]["rows"]
        ]
        assert label in estimator.explain(marked.frame.loc[row]).page().html()
        found = estimator.explain_photo(marked.frame["photo"][row]).record
        assert label in photo_words.parts(model, found["traits"], None)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_row_without_a_photo_has_no_traits(marked):
    rows = marked.frame.assign(photo=marked.frame["photo"].where(marked.frame.index > 20))
    estimator = clone(marked.estimator).set_params(data={"missing_images": "keep"}).fit(rows, marked.y)
    assert "trait by trait" in text_of(estimator.explain(rows.iloc[30]).page())
    said = text_of(estimator.explain(rows.iloc[0]).page())
    assert "image = missing" in said and "this photo" not in said and "trait by trait" not in said


def test_a_map_adds_up_or_is_not_shown(marked, tiny):
    photos = [(marked.estimator, each) for each in marked.frame["photo"][:25]]
    squares = load(tiny.model)
    photos += [(squares, tiny.folder / name) for name in pd.read_csv(tiny.table)["image"][:10]]
    found = [model.explain_photo(photo) for model, photo in photos]
    mapped = [each.record for each in found if each.record["map"]]
    assert len(mapped) > 0.7 * len(found)
    assert [np.sum(each["map"]) for each in mapped] == pytest.approx([each["effect"] for each in mapped])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")
def test_training_under_a_limit_on_address_space_gives_a_model_and_the_charts_values(homes, tmp_path):
    X, y, _ = homes
    X.assign(price=y).to_csv(tmp_path / "t.csv", index=False)
    command = "ulimit -v 16000000 && naim train --table t.csv --target price --out run"
    done = subprocess.run(["sh", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("ulimit -v") == 1, done.stderr
    assert np.std(load(tmp_path / "run/model").predict(X) - y) < 0.2
    assert re.search(r"Seal, \d+ rows: −0\.3", (tmp_path / "run/report.html").read_text())
