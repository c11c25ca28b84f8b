"""A remedy removes one signal of the photos and keeps another."""

import numpy as np
import pytest
from scipy.special import expit

from naim_ray import NAIMClassifier, NAIMRegressor
from tests.support.marked import WIDTH

pytestmark = pytest.mark.long


def worth(model, marked):
    effect = model.effects(marked.frame).filter(like="image").sum(axis=1)
    return [effect.groupby(marked.truth[name]).mean().diff().iloc[-1] for name in ("spot", "tint")]


def test_the_other_signal_stays_and_the_intervals_allow_for_what_was_removed(marked):
    X = marked.frame.assign(spot=marked.truth["spot"])
    model = NAIMRegressor("photo", autoencoder=marked.encoder, encoder={"measurements": False}, traits=False)
    model.fit(marked.frame, marked.y)
    fair = model.remedy(X, marked.y, attributes="spot")
    (spot, tint), (left, kept) = worth(model, marked), worth(fair, marked)
    assert (
        fair.remedy_["dimensions"]["removed"] < WIDTH / 4
        and abs(left) < 0.1 * spot
        and kept == pytest.approx(tint, rel=0.15)
    )
    ends = fair.predict_interval(X)
    assert marked.y.between(ends["low"], ends["high"]).mean() == pytest.approx(0.8, abs=0.07)
    thorough = model.remedy(X, marked.y, attributes="spot", erasure="thorough")
    assert thorough.remedy_["dimensions"]["removed"] > fair.remedy_["dimensions"]["removed"]


def test_a_classifiers_probabilities_stay_right_on_average(marked):
    y = np.random.default_rng(0).random(len(marked.y)) < expit(3 * marked.signal - 2)
    model = NAIMClassifier("photo", autoencoder=marked.encoder, traits=False).fit(marked.frame[["photo"]], y)
    fair = model.remedy(marked.frame.assign(spot=marked.truth["spot"]), y, attributes="spot")
    assert abs(worth(fair, marked)[0]) < 0.1 * worth(model, marked)[0]
    assert fair.predict_proba(marked.frame)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)
