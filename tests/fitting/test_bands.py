import numpy as np
import pytest
from scipy.special import softmax

from benchmarks.bands import errors_and_margins, simulate
from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.fitting.terms import describe
from tests.support.planted import categorical, fitted

pytestmark = pytest.mark.long


@pytest.mark.parametrize("grouped", [False, True])
def test_bands_cover_nonlinear_truths_and_are_not_wide(grouped):
    found = [errors_and_margins(simulate(seed, 1200, grouped), AdditiveConfig()) for seed in range(500, 520)]
    errors, margins = np.stack(found, axis=1)
    assert 0.91 < (errors <= margins).mean() < 0.99
    assert margins.mean() < 1.5 * np.quantile(errors, 0.95, axis=0).mean()


def test_a_band_of_two_levels_is_the_textbook_interval_of_groups():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(500), 10)
    x = (group % 2.0)[:, None]
    model = fitted([categorical("a", 2)], Rows(x, 2 * x[:, 0] + rng.normal(size=500)[group], group=group))
    term = describe(model)["terms"][0]
    assert np.subtract(term["high"], term["effect"]) == pytest.approx(1.96 / 500**0.5, rel=0.1)


def test_multiclass_bands_match_the_delta_method():
    rng = np.random.default_rng(0)
    level, truth = np.arange(6000) % 2, softmax([[0, 1, -1.0], [1, -1, 0]], axis=1)
    y = (rng.random((6000, 1)) > truth[level].cumsum(axis=1)).sum(axis=1)
    model = fitted([categorical("a", 2)], Rows(1.0 * level[:, None], y), 3, family="multiclass")
    term = describe(model)["terms"][0]
    variance = np.square(np.eye(3) - 1 / 3) @ (1 / (3000 * truth)).sum(axis=0) / 4
    assert np.subtract(term["high"], term["effect"])[:, 0] == pytest.approx(1.96 * variance**0.5, rel=0.1)
