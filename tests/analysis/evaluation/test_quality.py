"""Scores equal scikit-learn's, their intervals cover the truth, and a planted weak subgroup shows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtr
from sklearn import metrics

from naim_ray import InputError, NAIMClassifier, NAIMRegressor
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.outcomes import Outcomes
from naim_ray.analysis.evaluation.ranking import Ranking


def patients(seed, count=3000):
    """The marker shows the illness only from the age of 45."""
    rng = np.random.default_rng(seed)
    age, ill = rng.integers(20, 90, count), rng.random(count) < 0.3
    marker = rng.normal(3 * ill * (age >= 45))
    return pd.DataFrame({"marker": marker, "age": age}), pd.Series(np.where(ill, "yes", "no"), name="ill")


@pytest.fixture(scope="module")
def screening():
    return NAIMClassifier(pairs=0).fit(*patients(0))


def test_a_classifiers_figures_equal_scikit_learns_at_any_threshold_and_with_weights(screening):
    (X, y), weight = patients(1), np.random.default_rng(0).integers(0, 4, 3000)
    found = screening.evaluate(X, y, threshold=0.2, sample_weight=weight)
    probability, is_ill = screening.predict_proba(X)[:, 1], y == "yes"
    expected = {
        "log_loss": metrics.log_loss(is_ill, probability, sample_weight=weight),
        "auc": metrics.roc_auc_score(is_ill, probability, sample_weight=weight),
        "accuracy": metrics.accuracy_score(is_ill, probability >= 0.2, sample_weight=weight),
        "sensitivity": metrics.recall_score(is_ill, probability >= 0.2, sample_weight=weight),
        "precision": metrics.precision_score(is_ill, probability >= 0.2, sample_weight=weight),
    }
    scores, quality = found.scores.xs(("(all)", "(all)")), found.metrics["quality"]
    assert scores["value"][list(expected)].to_dict() == pytest.approx(expected)
    constant = np.full(len(y), np.average(is_ill, weights=weight))
    assert scores["constant"]["log_loss"] == pytest.approx(
        metrics.log_loss(is_ill, constant, sample_weight=weight)
    )
    assert (
        quality["confusion"]
        == metrics.confusion_matrix(is_ill[weight > 0], probability[weight > 0] >= 0.2).tolist()
    )
    rules = {each["rule"]: each["sensitivity"]["value"] for each in quality["thresholds"]}
    assert rules["finds 90 %"] == pytest.approx(0.9, abs=0.005)


def test_a_subgroup_in_which_the_model_misses_the_illness_is_named_with_its_counts(screening):
    X, y = patients(1)
    found = screening.evaluate(X, y, by="age", cuts={"age": [45, 65]})
    found_ill = found.scores.xs("sensitivity", level="score").loc["age"]
    young = (X["age"] < 45) & (y == "yes")
    assert list(found_ill.index) == ["under 45", "45 to under 65", "65 or more"]
    assert found_ill["high"]["under 45"] < 0.3 < 0.8 < found_ill["low"]["65 or more"]
    counts = f"{(screening.predict(X[young]) == 'yes').sum()} of {young.sum()}"
    assert counts in repr(found) and counts in found.page().html()


def test_subgroups_may_stand_outside_the_frame_and_none_is_dropped(screening):
    X, y = patients(1)
    clinic = pd.Series([None, *(f"clinic {n % 70}" for n in range(2999))], X.index[::-1], name="clinic")
    rows = screening.evaluate(X, y, by=clinic).scores.xs("log_loss", level="score").loc["clinic"]["rows"]
    assert rows.sum() == 3000 and rows["(missing)"] == 1 and "(21 others)" in rows
    with pytest.raises(InputError, match='"age"'):
        screening.evaluate(X, y, by="aeg")


def test_every_class_has_its_own_figures_and_a_row_names_the_predicted_one():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2400)})
    y = pd.Series(
        np.array(["low", "middle", "high", "rare"])[np.digitize(rng.normal(X["x"], 0.4), [-0.5, 0.5, 2.8])],
        name="grade",
    )
    model = NAIMClassifier().fit(X[:1200], y[:1200])
    found = model.evaluate(X[1200:], y[1200:])
    recall = metrics.recall_score(y[1200:], model.predict(X[1200:]), average=None)
    assert [each["sensitivity"]["value"] for each in found.metrics["quality"]["classes"]] == pytest.approx(
        recall
    )
    assert "Confusion matrix" in found.page().html()
    for x, name in ((-2.0, "low"), (0.0, "middle"), (1.5, "high")):
        assert f"grade = {name}, with a probability" in model.explain({"x": x}).page().html()
    assert "grade = low" in repr(model.explain({"x": -2.0}))


def test_intervals_cover_the_truth_when_rows_come_in_groups():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        group = np.repeat(np.arange(80), 5)
        is_class = (rng.random(80) < 0.4)[group]
        score = is_class + np.sqrt(0.5) * (rng.normal(size=80)[group] + rng.normal(size=400))
        rows = Outcomes.of(Rows(np.empty((400, 0)), 1.0 * is_class, group=group), score[:, None])
        truths = (
            (rows.mean(score**2), 1.4),
            (rows.take(is_class).share(score[is_class] > 0.5), ndtr(0.5)),
            (Ranking(rows, is_class, expit(score)).auc(), ndtr(np.sqrt(0.5))),
        )
        covered.append([figure["low"] <= truth <= figure["high"] for figure, truth in truths])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.03)


def test_calibration_shows_a_model_that_is_off_and_not_one_that_is_right(screening):
    def missed(X, y):
        bins = screening.evaluate(X, y).metrics["quality"]["classes"][0]["calibration"]
        return sum(
            not each["observed"]["low"] <= each["predicted"] <= each["observed"]["high"] for each in bins
        )

    X, rng = patients(1)[0], np.random.default_rng(0)
    link = screening.decision_function(X)
    right, off = (np.where(rng.random(len(X)) < expit(link + shift), "yes", "no") for shift in (0, 1))
    assert missed(X, right) <= 2 and missed(X, off) >= 7


@pytest.mark.parametrize("three_way", [False, True])
def test_boosting_wins_only_where_effects_and_pairs_cannot_hold_the_outcome(three_way):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((3000, 3)), columns=list("abc"))
    y = np.sin(6 * X["a"]) + X["b"] + 3 * three_way * (X > 0.4).all(axis=1) + rng.normal(0, 0.2, 3000)
    tested = NAIMRegressor(bands=False).fit(X[:300], y[:300]).cross_validate(X, y, folds=None)
    assert (tested.metrics["boosting"]["gain"]["low"] > 0) == three_way
    assert ("price of being readable" in repr(tested)) == three_way


@pytest.mark.filterwarnings("ignore:.*no better than a constant")
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_readability_is_judged_against_a_kernel_machine_where_that_beats_boosting(classes):
    """The effect is smooth in all ten numbers of a code, and the rows are too few for our network."""
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(1200, 10))
    y = np.linalg.norm(codes, axis=1) + rng.normal(0, 0.1, 1200)
    X, y = pd.DataFrame({"code": list(codes)}), pd.qcut(y, classes, labels=False) if classes else y
    model = (NAIMClassifier if classes else NAIMRegressor)(codes="code", bands=False).fit(X[:200], y[:200])
    tested = model.cross_validate(X, y, folds=None)
    kernel, trees = (tested.metrics[name]["gain"] for name in ("kernel_machine", "boosting"))
    assert kernel["low"] > 0 and kernel["value"] > trees["value"]
    assert "With a kernel machine, the stronger" in repr(tested) and "price of being readable" in repr(tested)


def test_a_count_model_names_its_exposure_and_gets_diagnostics_that_suit_it():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"power": rng.random(3000), "years": rng.uniform(0.1, 1, 3000)})
    y = pd.Series(rng.poisson(X["years"] * np.exp(X["power"] - 1)), name="claims")
    model = NAIMRegressor(family="poisson", data={"exposure": "years"}).fit(X[:1500], y[:1500])
    html = model.evaluate(X[1500:], y[1500:]).page().html() + model.explain(X.iloc[0]).page().html()
    assert all(
        part in html for part in ("years = ", "Lift", "Rows with each count", "constant&#39;s deviance")
    )
    assert not any(part in html for part in ("R²", ">offset", "observed − predicted"))
