"""Groups, labels and time order reach the estimators, whichever way a user passes them."""

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags

from naim_ray import InputError, NAIMClassifier, NAIMRegressor

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
HOSTS = np.arange(300) // 10
X = pd.DataFrame({"size": RNG.random(30)[HOSTS] + RNG.normal(0, 0.01, 300)})
Y = pd.Series(6 * X["size"] + RNG.normal(0, 1, 30)[HOSTS] + RNG.normal(0, 0.1, 300), name="price")


def bands(model):
    return model.term_table()[["low", "high"]].dropna().to_numpy()


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("kind", "y"), [(NAIMRegressor, Y), (NAIMClassifier, np.where(Y > 3, "dear", "cheap"))]
)
def test_a_search_leaves_the_estimator_that_its_groups_would_give(routing, kind, y):
    with config_context(enable_metadata_routing=routing):
        search = GridSearchCV(kind(), {"pairs": [0]}, cv=GroupKFold(2)).fit(X, y, groups=HOSTS)
    found = bands(search.best_estimator_)
    np.testing.assert_allclose(found, bands(kind(pairs=0).fit(X, y, groups=HOSTS)))
    assert np.ptp(found, axis=1).mean() > np.ptp(bands(kind(pairs=0).fit(X, y)), axis=1).mean()


@pytest.mark.parametrize("routing", [False, True])
def test_each_fold_of_a_pipeline_is_fitted_with_its_own_groups(routing):
    given = {"params": {"groups": HOSTS}} if routing else {"groups": HOSTS}
    pipeline = make_pipeline(StandardScaler(), NAIMRegressor())
    with config_context(enable_metadata_routing=routing):
        found = cross_validate(
            pipeline, X, Y, cv=GroupKFold(2), return_estimator=True, return_indices=True, **given
        )
    for fitted, rows in zip(found["estimator"], found["indices"]["train"], strict=True):
        direct = NAIMRegressor().fit(fitted[0].transform(X.iloc[rows]), Y.iloc[rows], groups=HOSTS[rows])
        np.testing.assert_allclose(bands(fitted[-1]), bands(direct))


def test_groups_that_cannot_be_matched_to_the_rows_are_told():
    wrapped = TransformedTargetRegressor(NAIMRegressor(), func=np.negative, inverse_func=np.negative)
    with pytest.warns(UserWarning, match="groups .* do not reach this estimator"):
        GridSearchCV(wrapped, {}, cv=GroupKFold(2)).fit(X, Y, groups=HOSTS)


@pytest.fixture(scope="module")
def by_time():
    dated = X.assign(day=np.random.default_rng(1).permutation(300))
    return NAIMRegressor(data={"time": "day", "features": ["size"]}).fit(dated, Y), dated


def test_a_model_split_by_time_is_tested_on_the_newest_rows(by_time):
    model, dated = by_time
    tested = model.cross_validate(dated, Y).rows["side"] == "test"
    assert sorted(dated["day"][tested]) == list(range(240, 300))
    with pytest.warns(UserWarning) as told:
        model.cross_validate(dated, Y, folds=2)
    assert any('at random, and not by "day"' in str(each.message) for each in told)


def test_subgroups_are_matched_by_label_and_other_arguments_in_another_order_are_told(by_time):
    model, rows = by_time[0], X[100:]
    half = pd.Series(np.where(X["size"] > 0.5, "large", "small"), name="half")
    expected = model.evaluate(rows, Y[100:], by=half[100:].to_frame().to_dict("list")).scores
    for given in (half[100:].sort_values(), half):
        pd.testing.assert_frame_equal(model.evaluate(rows, Y[100:], by=given).scores, expected)
    with pytest.warns(UserWarning, match="y has the index of X in another order"):
        model.score(rows, Y[100:].sort_values())


def test_an_edits_range_is_read_on_the_scale_of_its_column():
    rates = np.arange(300) % 101
    y, written = rates / 20 + np.random.default_rng(2).normal(0, 0.1, 300), [f"{rate}%" for rate in rates]
    change = {"action": "shift", "amount": 1, "reason": "a test"}
    model = NAIMRegressor().fit(frame := pd.DataFrame({"rate": written}), y)
    moved = model.edit("rate", low="7%", high="57%", **change).predict(frame) - model.predict(frame)
    np.testing.assert_allclose(moved, (rates >= 7) & (rates <= 57), atol=1e-6)
    with pytest.raises(InputError, match="Write 57%"):
        model.edit("rate", high=57, **change)
    with pytest.raises(InputError, match="without the per cent sign"):
        NAIMRegressor().fit(pd.DataFrame({"rate": rates}), y).edit("rate", high="57%", **change)


def test_the_table_of_terms_gives_a_log_targets_mean():
    model = NAIMRegressor(log_target=True, additive={"log_prediction": "mean"}).fit(X, np.exp(Y))
    effects = model.term_table().set_index("term")
    knot = effects.loc["size"].iloc[3]
    link = effects.loc[["(intercept)", "(mean correction)"], "effect"].sum() + knot["effect"]
    assert model.predict(pd.DataFrame({"size": [float(knot["value"])]})) == pytest.approx(np.exp(link))


def test_the_tags_say_which_regressors_need_positive_targets():
    needing = [{"family": "gamma"}, {"log_target": True}, {"additive": {"family": "poisson"}}]
    tags = [get_tags(NAIMRegressor(**each)).target_tags.positive_only for each in (*needing, {})]
    assert tags == [True, True, True, False]
