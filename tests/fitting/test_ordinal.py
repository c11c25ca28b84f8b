"""Ordered classes and overdispersed counts, from the fit to the service's answer."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from naim_ray.cli import main
from naim_ray.serve.deployments.predictions import Query, RowReader

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRADES, CUTS = ["none", "mild", "moderate", "severe", "end stage"], np.array([-3, 0, 1, 4.5])


def graded(count, seed=0, bend=0.0):
    """With `bend`, the column "b" matters only for the higher grades."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.uniform(-1, 1, count), "b": rng.integers(0, 2, count)})
    latent = 4 * frame["a"] + rng.logistic(size=count)
    lifts = np.outer(frame["b"], 1 + bend * np.array([-1, -0.5, 0.5, 1]))
    return frame, (latent.to_numpy()[:, None] + lifts > CUTS).sum(axis=1)


def ordinal(**options):
    return NAIMClassifier(additive={"family": "ordinal"}, **options)


def test_the_cuts_and_the_effects_are_recovered():
    model = ordinal().fit(*graded(8000))
    np.testing.assert_allclose(model.model_.additive.family.cuts, CUTS, atol=0.15)
    assert model.contrast("a", -0.5, 0.5)["effect"] == pytest.approx(4, abs=0.25)
    new, _ = graded(50, seed=1)
    np.testing.assert_allclose(
        model.effects(new).sum(axis=1) + model.intercept_, model.decision_function(new)
    )
    above = model.predict_proba(new)[:, 2:].sum(axis=1)
    np.testing.assert_allclose(np.log(above / (1 - above)), model.decision_function(new))
    assert not any(each["differs"] for each in model.model_.about["proportional_odds"])


def test_a_term_whose_odds_are_not_proportional_is_named():
    with pytest.warns(UserWarning, match='The odds are not proportional in "b"'):
        model = ordinal().fit(*graded(4000, bend=0.9))
    assert [each["term"] for each in model.model_.about["proportional_odds"] if each["differs"]] == ["b"]
    assert "The order of the classes" in model.report().html()


def test_words_keep_the_order_that_the_user_gives():
    frame, y = graded(600)
    words, expected = np.array(GRADES)[y], ordinal().fit(frame, y).predict_proba(frame)
    declared = ordinal().fit(frame, pd.Series(pd.Categorical(words, GRADES, ordered=True)))
    for model in (declared, ordinal(data={"order": GRADES}).fit(frame, words)):
        assert list(model.classes_) == GRADES
        np.testing.assert_allclose(model.predict_proba(frame), expected)
    assert list(ordinal().fit(frame, np.array(["-2", "0.5", "1.5", "9", "10"])[y]).classes_)[-1] == "10"
    with pytest.raises(InputError, match="their order is unknown"):
        ordinal().fit(frame, words)
    with pytest.raises(InputError, match='also has the class "end stage"'):
        ordinal(data={"order": GRADES[:-1]}).fit(frame, words)


def test_a_trained_model_is_scored_beside_rivals_and_served(tmp_path):
    frame, y = graded(1500)
    frame.assign(grade=np.array(GRADES)[y]).to_csv(table := tmp_path / "t.csv", index=False)
    flags = [
        "--table",
        str(table),
        "--target",
        "grade",
        "--order",
        ",".join(GRADES),
        "--out",
        str(tmp_path / "run"),
    ]
    assert main(["train", *flags]) == 0
    metrics, model = json.loads((tmp_path / "run/metrics.json").read_text()), load(tmp_path / "run")
    score, shares = "ranked_probability_score", np.bincount(y) / len(y)
    assert metrics["test"][score] < metrics["boosting"]["test"][score] < metrics["quality"]["constant"][score]
    assert metrics["quality"]["constant"]["log_loss"] == pytest.approx(stats.entropy(shares), rel=0.05)
    assert "probability of grade = moderate or higher" in (tmp_path / "run/report.html").read_text()
    (answer,) = RowReader(model.model_, None, 10**6).answer([Query([{"a": 0.5, "b": 1}])])
    (served,) = json.loads(answer.body)["predictions"]
    assert served["prediction"] == "severe" and list(served["probabilities"]) == GRADES
    assert "itself predicts grade = severe" in repr(model.explain(pd.DataFrame({"a": [0.5], "b": [1]})))


def test_another_library_is_scored_by_its_own_probabilities():
    (frame, y), (new, y_new) = graded(500), graded(500, seed=1)
    other = LogisticRegression().fit(frame, y)
    found = ordinal().fit(frame, y).compare(other, new, y_new)
    expected = -np.log(other.predict_proba(new)[np.arange(500), y_new]).mean()
    assert found.record["test"]["log_loss"] == pytest.approx(expected) and "<svg" in found.page().html()


def test_a_class_that_training_lacks_stays_possible():
    frame, y = graded(300)
    model = ordinal().fit(frame, y, sample_weight=y != 2)
    assert 0 < model.predict_proba(frame)[:, 2].max() < 0.02


def test_overdispersed_counts_get_their_size_and_intervals_no_wider_than_needed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.uniform(0, 3, 9000)})
    truth = stats.nbinom(2, 2 / (2 + np.exp(1 + frame["x"])))
    y = truth.rvs(random_state=rng)
    model = NAIMRegressor(family="negative_binomial").fit(frame[:5000], y[:5000])
    assert model.model_.additive.family.parameters["size"] == pytest.approx(2, rel=0.1)
    low, high = model.predict_interval(frame[5000:]).to_numpy().T
    assert 0.78 < np.mean((low <= y[5000:]) & (y[5000:] <= high)) < 0.86
    assert np.mean(high - low) < 1.05 * np.mean((truth.ppf(0.9) - truth.ppf(0.1))[5000:])
