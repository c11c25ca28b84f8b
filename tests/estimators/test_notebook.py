"""From Python, an estimator does what the commands do, and every result shows itself."""

import inspect
import json
import pickle
import pydoc
import shutil
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from PIL import Image
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from naim_ray.report import rendering


def table(seed, count=1500):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-1, 1, (count, 3)), columns=["line", "wave", "noise"])
    X["kind"] = rng.choice(list("abc"), count)
    y = X["line"] + np.sin(6 * X["wave"]) + (X["kind"] == "b") * (1 + 2 * X["line"])
    return X, (y + rng.normal(0, 0.3, count)).rename("score")


@pytest.fixture(scope="module")
def plain():
    return NAIMRegressor().fit(*table(0))


@pytest.fixture(scope="module")
def squares(tiny):
    X = pd.read_csv(tiny.table)
    X["image"] = [str(tiny.folder / name) for name in X["image"]]
    return SimpleNamespace(X=X.drop(columns="y"), y=X["y"], model=load(tiny.model))


def test_the_summary_tells_a_line_from_a_wave_and_gives_evidence_and_intervals(plain):
    summary = plain.summary()
    terms = summary.terms
    assert terms["edf"]["line"] < 3.5 and terms["edf"]["wave"] > 8 and terms["evidence"].min() > 100
    kind = terms.loc["kind"]
    assert kind["highest_at"] == "b" and kind["highest_low"] < 2 / 3 < kind["highest_high"]
    assert "too little evidence: noise (" in str(summary) and "very strong" in summary._repr_html_()


def test_terms_are_plotted_by_any_of_their_names_and_need_no_network(plain):
    (pair,) = (name for name in plain.summary().terms.index if "&" in name)
    charts = [plain.plot(name) for name in ("Wave", "kind", pair, ("kind", "line"), ("line", "kind"))]
    assert len({json.dumps(chart.to_dict()) for chart in charts}) == 3
    shown = charts[0]._repr_mimebundle_()["text/html"]
    assert "change in score" in shown and "typical row" in shown and "<script" not in shown
    for name, why in (("wvae", '"wave"'), ("noise", "too little evidence")):
        with pytest.raises(InputError, match=why):
            plain.plot(name)


def test_a_text_is_plotted_as_its_words_and_a_trait_as_its_photos(listings):
    model = listings.estimator
    assert "renovated" in model.plot("title").html()
    assert model.plot(model.traits_["name"][0]).html().count("<img") > 10
    assert "change in y" in rendering.svg(model.plot("front"))


def test_an_estimator_shows_itself_and_documents_every_method(plain):
    assert (
        "wave" in plain._repr_mimebundle_()["text/html"] and "NAIMRegressor" in NAIMRegressor()._repr_html_()
    )
    for kind in (NAIMRegressor, NAIMClassifier):
        methods = inspect.getmembers(kind, inspect.isfunction)
        assert [name for name, method in methods if not name.startswith("_") and not method.__doc__] == []
        assert all(
            part in pydoc.plain(pydoc.render_doc(kind))
            for part in ("Parameters", "monotone", "explain(self, row")
        )
    for call in (NAIMRegressor().summary, NAIMRegressor().plot, lambda: NAIMRegressor().evaluate(*table(1))):
        with pytest.raises(NotFittedError):
            call()


def test_a_row_is_explained_in_whatever_form_it_comes(plain):
    X = table(1)[0]
    forms = X.iloc[3], X.iloc[[3]], X.iloc[3].to_dict(), X.iloc[3].tolist()
    for row in forms:
        found = plain.explain(row)
        assert found.table["prediction"].iloc[-1] == pytest.approx(plain.predict(X)[3])
    assert "80 % prediction interval" in repr(found) and "this row" in rendering.svg(found.plot())
    with pytest.raises(InputError, match="one row, not 2"):
        plain.explain(X[:2])


def test_intervals_keep_the_frames_index_and_hold_new_rows(plain):
    X, y = (each.set_axis(range(9000, 10_500)) for each in table(1))
    ends = plain.predict_interval(X, 0.8)
    assert y.between(ends["low"], ends["high"]).mean() == pytest.approx(0.8, abs=0.05)


def test_an_edit_is_measured_on_new_rows_and_the_edited_model_is_exported(plain, tmp_path):
    X, y = table(1)
    edited = plain.edit("wave", "straighten", reason="a line is easier to defend", X=X, y=y)
    rmse = [np.sqrt(np.mean((each.predict(X) - y) ** 2)) for each in (plain, edited)]
    assert edited.edits_.loc[0, ["before", "after"]].tolist() == pytest.approx(rmse) and rmse[1] > 2 * rmse[0]
    edited.export(tmp_path / "model.onnx")
    (link,) = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["/link"], edited.onnx_inputs(X))
    np.testing.assert_allclose(link[:, 0], edited.predict(X), atol=1e-4)
    assert set(edited.term_table()["term"]) == {"(intercept)", *edited.summary().terms.index}


def test_a_report_is_written_and_shown_with_or_without_rows(squares, tmp_path):
    page = squares.model.report(tmp_path / "r.html", squares.X[:50], rows=[0, 49])
    assert "Single rows" in (tmp_path / "r.html").read_text() and "<iframe" in page._repr_html_()
    unasked = squares.model.report(X=squares.X[:50], photos=False).html()
    assert "<img" not in unasked and "Single rows" not in unasked


def test_models_of_any_library_are_compared_on_the_same_rows(plain):
    (X, y), (new, outcome) = table(0), table(1)
    outcome[5] = np.nan
    line = LinearRegression().fit(X[["line"]], y).predict(new[["line"]])
    with pytest.warns(UserWarning, match="1 of 1,500, left out"):
        found = plain.compare(line, new, outcome, name="a line")
    assert found.scores["a line"]["rmse"] == pytest.approx(((outcome - line) ** 2).mean() ** 0.5)
    assert found.record["gain"]["high"] < -1 and "This model is better" in repr(found)
    same = plain.compare(NAIMRegressor(random_state=1).fit(X, y), *table(2))
    assert abs(same.record["gain"]["value"]) < 0.02 and "Importance" in same.page().html()
    numbers, is_high = X[["line", "wave"]], y > 0
    classifier = NAIMClassifier(pairs=0).fit(numbers, is_high)
    rival = LogisticRegression().fit(numbers, is_high)
    assert (
        classifier.compare(rival, table(2)[0][["line", "wave"]], table(2)[1] > 0).record["gain"]["high"] < 0
    )
    with pytest.raises(InputError, match="different classes"):
        plain.compare(classifier, new, outcome)


def test_an_unnamed_target_is_not_taken_for_a_column_named_y():
    (X, y), (new, outcome) = ((X.rename(columns={"wave": "y"}), y.to_numpy()) for X, y in map(table, (0, 1)))
    assert NAIMRegressor().fit(X, y).evaluate(new, outcome).metrics["test"]["rmse"] < 0.35


def test_cross_validation_gives_the_photos_gain_and_each_rows_held_out_prediction(squares):
    X = squares.X.set_axis(range(100, 700))
    tested = squares.model.cross_validate(X, squares.y, folds=2, groups=X["owner"])
    assert tested.gains["low"]["image"] > 0.6 and "What the image adds" in tested.page().html()
    rows = tested.rows
    assert (rows.groupby(X["owner"])["fold"].nunique() == 1).all()
    assert np.std(rows["prediction"].to_numpy() - squares.y) < 0.2


def test_an_audit_equals_the_commands_and_a_remedy_passes_it(squares, tiny, naim, tmp_path):
    naim("audit", tiny.model, "--table", tiny.table, "--directions", tiny.directions, "--out", tmp_path)
    command = json.loads((tmp_path / "audit.json").read_text())["attributes"]["right"]
    found = squares.model.audit(squares.X, squares.y, attributes=["right", "low"], threshold=0.3)
    right = found.findings.loc["right"]
    assert [right["effect"], right["gap"]] == pytest.approx(
        [command["effect"], command["gap"]["effect"]], rel=1e-3
    )
    assert found.verdict == "fail" and "Verdict: fail" in repr(found)

    fair = squares.model.remedy(squares.X, squares.y, attributes="right")
    gap = fair.remedy_["attributes"]["right"]["image_gap"]
    assert gap["before"]["low"] > 0.7 and abs(gap["after"]["effect"]) < 0.2
    fair.save(tmp_path / "fair")
    np.testing.assert_allclose(load(tmp_path / "fair").predict(squares.X), fair.predict(squares.X), atol=1e-6)
    assert squares.model.model_.eraser is None


def test_a_photo_is_moved_along_a_direction_that_was_learned_in_python(squares, tmp_path):
    squares.model.directions(squares.X, "right").save(file := tmp_path / "directions.json")
    strip = squares.model.manipulate(Image.open(squares.X["image"][1]), file, "right", steps=3, strength=1)
    assert strip.curve["effect"].diff().sum() > 0.7 and strip.frames.shape == (3, 16, 16, 3)
    strip.save(tmp_path / "strip.png")
    assert Image.open(tmp_path / "strip.png").width > 1000


def test_a_changed_estimator_is_a_new_one_that_outlives_its_parents_folder(squares, tiny, tmp_path):
    model = load(shutil.copytree(tiny.model, tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    before, name = model.predict(squares.X), model.traits_["name"][0]
    renamed = model.rename_traits({name: "place"})
    edited = pickle.loads(pickle.dumps(renamed.edit("x1", "shift", low=0.5, amount=1, reason="a known bias")))
    np.testing.assert_allclose(edited.predict(squares.X) - before, squares.X["x1"] >= 0.5, atol=1e-5)
    assert (model.traits_["name"][0], edited.traits_["name"][0]) == (name, "place")
    assert "a known bias" in str(edited.summary()) and "a known bias" not in str(model.summary())
    assert edited.edits_["edit"].tolist() == ["shift x1 from 0.5 by 1"] and model.edits_.empty
    again = model.find_traits(squares.X, squares.y)
    np.testing.assert_allclose(again.predict(squares.X), before)
    assert again.traits_["confirmed"].any()
