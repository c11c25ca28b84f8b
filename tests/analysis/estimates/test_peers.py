"""With only linear controls, an estimate is an ordinary regression. It must equal that of statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from doubleml import DoubleMLData, DoubleMLPLR
from doubleml.utils import DMLDummyRegressor
from statsmodels.miscmodels.ordinal_model import OrderedModel

import naim_ray
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.families import family_of
from naim_ray.additive.rows import Rows
from naim_ray.analysis.estimates.errors import standard_errors
from naim_ray.analysis.estimates.regression import regress

pytestmark = pytest.mark.filterwarnings("ignore")
TERMS = ["dose", "member"]


@pytest.fixture(scope="module")
def frame():
    rng, count = np.random.default_rng(0), 900
    shop, month = rng.integers(0, 40, count), rng.integers(0, 12, count)
    of_shop = rng.normal(0, 0.5, 40)[shop]
    rows = pd.DataFrame({"shop": shop, "month": month, "dose": of_shop + rng.normal(size=count)})
    rows["member"], rows["age"] = (rng.random(count) < 0.4) * 1.0, rng.normal(size=count) + rows["dose"]
    eta = 0.3 * rows["dose"] - 0.5 * rows["member"] + 0.2 * rows["age"] + of_shop + 0.05 * month
    return rows.assign(
        amount=eta + rng.normal(size=count) * (1 + rows["member"]),
        visits=rng.poisson(rng.gamma(2, np.exp(eta + 1) / 2)),
        cost=rng.gamma(3, np.exp(eta) / 3),
        bought=(eta + rng.logistic(size=count) > 0) * 1,
        stars=np.digitize(eta + rng.logistic(size=count), [-1.5, 0, 0.5, 2]),
        weight=rng.uniform(0.5, 2, count),
    )


def estimated(frame, target, data=None, **options):
    return naim_ray.estimate(
        frame, target, TERMS, linear="age", data={"features": [], **(data or {})}, **options
    )


def assert_equal(found, peer, factor=1.0):
    np.testing.assert_allclose(found.effects["value"], peer.params[TERMS], rtol=1e-5)
    np.testing.assert_allclose(found.effects["se"], factor * peer.bse[TERMS], rtol=2e-4)


@pytest.mark.parametrize(("robust", "kind"), [(True, "HC1"), (False, "nonrobust")])
def test_least_squares_without_groups(frame, robust, kind):
    peer = smf.ols("amount ~ dose + member + age + C(shop)", frame).fit(cov_type=kind, use_t=True)
    assert_equal(found := estimated(frame, "amount", fixed="shop", robust=robust), peer)
    np.testing.assert_allclose(found.effects["p"], peer.pvalues[TERMS], rtol=1e-6)
    np.testing.assert_allclose(found.effects[["low", "high"]], peer.conf_int().loc[TERMS], rtol=1e-6)
    raw = found.table.query("controls == 'none'")["value"]
    np.testing.assert_allclose(raw, smf.ols("amount ~ dose + member", frame).fit().params[TERMS])


def test_weighted_least_squares_with_two_fixed_effects_and_clusters(frame):
    formula, clusters = "amount ~ dose + member + age + C(shop) + C(month)", {"groups": frame["shop"]}
    peer = smf.wls(formula, frame, weights=frame["weight"]).fit(cov_type="cluster", cov_kwds=clusters)
    found = estimated(frame, "amount", {"weight": "weight"}, fixed=["shop", "month"], group="shop")
    # Like Stata and fixest, and unlike statsmodels, the correction does not count the 39 effects within the clusters.
    assert_equal(found, peer, np.sqrt(peer.df_resid / (peer.df_resid + 39)))
    assert (found.record["clusters"], found.record["fixed"]) == (40, {"shop": 40, "month": 12})


@pytest.mark.parametrize(
    ("target", "family", "theirs"),
    [
        ("visits", "poisson", sm.families.Poisson()),
        ("bought", "binary", sm.families.Binomial()),
        ("cost", "gamma", sm.families.Gamma(sm.families.links.Log())),
    ],
)
def test_generalised_linear_models(frame, target, family, theirs):
    model = smf.glm(f"{target} ~ dose + member + age + C(month)", frame, family=theirs)
    peer = model.fit(method="newton", cov_type="cluster", cov_kwds={"groups": frame["shop"]})
    assert_equal(estimated(frame, target, family=family, fixed="month", group="shop"), peer)


def test_the_negative_binomial(frame):
    peer = smf.negativebinomial("visits ~ dose + member + age", frame).fit(gtol=1e-9, maxiter=500, disp=0)
    assert_equal(found := estimated(frame, "visits", family="negative_binomial", robust=False), peer)
    stage = found.record["stages"][-1]
    assert 1 / stage["parameters"]["size"] == pytest.approx(peer.params["alpha"], rel=1e-5)
    assert stage["log_likelihood"] == pytest.approx(peer.llf)


def test_counts_without_overdispersion_give_the_poisson_estimate(frame):
    steady = frame.assign(visits=np.random.default_rng(0).binomial(6, 1 / (1 + np.exp(-frame["dose"] / 3))))
    found, poisson = (
        estimated(steady, "visits", family=each).effects for each in ("negative_binomial", "poisson")
    )
    np.testing.assert_allclose(found, poisson, rtol=1e-3)


def test_the_cumulative_logit(frame):
    model = OrderedModel(frame["stars"], frame[[*TERMS, "age"]], distr="logit")
    peer = model.fit(method="bfgs", gtol=1e-8, maxiter=500, disp=0)
    assert_equal(found := estimated(frame, "stars", family="ordinal", robust=False), peer)
    assert found.record["stages"][-1]["log_likelihood"] == pytest.approx(peer.llf)


def test_randalls_wine_ratings():
    """The numbers of each bitterness rating, from Randall (1989)."""
    counts = {("cold", "no"): [4, 9, 5, 0, 0], ("cold", "yes"): [1, 7, 8, 2, 0]}
    counts |= {("warm", "no"): [0, 5, 8, 3, 2], ("warm", "yes"): [0, 1, 5, 7, 5]}
    rows = [(*key, rating) for key, own in counts.items() for rating in np.repeat(range(1, 6), own)]
    wine = pd.DataFrame(rows, columns=["temp", "contact", "rating"])
    found = naim_ray.estimate(wine, "rating", ["temp", "contact"], family="ordinal", robust=False)
    assert found.effects[["value", "se"]].round(4).to_numpy().tolist() == [[2.5031, 0.5287], [1.5278, 0.4766]]
    assert round(found.record["stages"][-1]["log_likelihood"], 2) == -86.49


def test_doubleml_agrees_given_the_same_predictions(frame):
    rows = frame[["amount", "dose", "age", "member"]]
    found = naim_ray.estimate(rows, "amount", "dose")
    predicted = rows[["amount", "dose"]].to_numpy() - found.residuals.to_numpy()
    peer = DoubleMLPLR(DoubleMLData(rows, "amount", "dose"), DMLDummyRegressor(), DMLDummyRegressor())
    peer.fit(external_predictions={"dose": {"ml_l": predicted[:, :1], "ml_m": predicted[:, 1:]}})
    effect, parameters = found.record["effects"]["dose"], 11  # DoubleML makes no correction for those
    assert found.record["folds"] == 5 and effect["value"] == pytest.approx(peer.coef[0], rel=1e-9)
    assert effect["se"] * np.sqrt(1 - parameters / len(rows)) == pytest.approx(peer.se[0], rel=1e-9)


def test_the_jackknife_equals_refitting_without_each_cluster():
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(12), np.arange(3, 15))
    x = rng.normal(size=(len(clusters), 5)) + rng.normal(size=(12, 5))[clusters]
    y, weight = x.sum(axis=1) + rng.normal(size=len(x)), rng.uniform(0.5, 2, len(x))

    def refitted(rows):
        return sm.WLS(y[rows], sm.add_constant(x[rows]), weight[rows]).fit().params[1:3]

    moves = [refitted(clusters != each) - refitted(clusters >= 0) for each in range(12)]
    fit = regress(
        family_of(AdditiveConfig(family="gaussian"), 0), Rows(x[:, :2], y, weight=weight), [], x[:, 2:]
    )
    np.testing.assert_allclose(standard_errors(fit, "jackknife", clusters)[0], np.linalg.norm(moves, axis=0))
