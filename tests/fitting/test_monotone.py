import numpy as np
import pytest

from naim_ray.additive.rows import Rows
from naim_ray.data.tables.columns import UNSEEN
from tests.support.planted import COLUMNS, fitted, gaussian_rows, numeric


@pytest.mark.parametrize(
    "settings", [{"force": ["a & kind", "image & a"]}, {"preset": "paper", "paper": {"epochs": 2}}]
)
def test_the_whole_prediction_is_monotone_even_against_the_data(settings):
    rows = gaussian_rows(2500)
    rows.x[::10, 1] = np.nan
    model = fitted(COLUMNS, rows, monotone={"a": "decreasing", "b": "increasing"}, **settings)
    starts = rows.take(slice(60))
    starts.x[::7, 3], starts.x[::11, 0], starts.codes["image"][::5] = UNSEEN, np.nan, np.nan
    for column, sign in ((0, -1), (1, 1)):
        x = np.repeat(starts.x, 300, axis=0)
        x[:, column] = np.tile(np.linspace(-0.1, 1.1, 300), 60)
        eta = model.linear_predictor(x, np.repeat(starts.codes["image"], 300, axis=0)).reshape(60, 300)
        assert (sign * np.diff(eta)).min() > -1e-10
    assert np.ptp(model.linear_predictor(rows.x)) > 1


def test_a_true_constraint_costs_no_accuracy_and_keeps_the_pair():
    rng = np.random.default_rng(0)
    x = rng.random((3000, 2))
    truth = 3 * x[:, 0] * x[:, 1] + np.square(x[:, 0])
    rows = Rows(x, truth + rng.normal(0, 0.3, 3000))
    models = (
        fitted(numeric("ab"), rows),
        fitted(numeric("ab"), rows, monotone=dict.fromkeys("ab", "increasing")),
    )
    free, bound = (np.mean((model.linear_predictor(x)[:, 0] - truth) ** 2) for model in models)
    assert bound < 1.2 * free < 0.002
