from dataclasses import replace

import numpy as np
import pytest

from naim_ray.additive.config import AdditiveConfig
from naim_ray.errors import InputError
from naim_ray.fitting.checks import check, members
from tests.support.planted import COLUMNS, gaussian_rows

ROWS = gaussian_rows(50)


@pytest.mark.parametrize(
    ("settings", "changes", "message"),
    [
        ({"family": "poisson"}, {}, "0 or more"),
        ({"family": "poisson"}, {"y": np.zeros(50)}, "0 in every row"),
        ({"family": "poisson"}, {"y": np.ones(50), "offset": np.full(50, 365.0)}, "log of an exposure"),
        ({"family": "gamma"}, {"y": np.arange(50.0)}, "1 row, with 0"),
        ({"log_target": True}, {}, "above 0"),
        ({"family": "binary"}, {}, "class from 0 to 1"),
        ({"family": "binary"}, {"y": np.ones(50)}, "one class"),
        ({"family": "binary", "log_target": True}, {}, "log_target needs"),
        ({}, {"y": np.full(50, np.nan)}, "finite"),
        ({}, {"weight": -np.ones(50)}, "weight"),
        ({}, {"weight": np.eye(50)[0]}, "at least 2 rows"),
        ({}, {"x": np.full((50, 4), np.inf)}, '"a" must be finite'),
        ({}, {"codes": np.full((50, 3), np.nan)}, "No training row has an image"),
        ({}, {"codes": np.where(np.eye(50), np.nan, 0)}, "partly NaN"),
        ({"force": ["a & knid"]}, {}, 'Did you mean "kind"'),
        ({"force": ["a & a"]}, {}, "two different"),
        ({"force": ["a & b"], "forbid": ["b"]}, {}, "forced, but"),
        ({"force": ["a & b"], "preset": "paper"}, {}, "no pairs"),
        ({"forbid": ["image"]}, {}, "no image column"),
        ({"monotone": {"kind": "increasing"}}, {}, "no order"),
        ({"monotone": {"c": "increasing"}}, {}, "no feature"),
    ],
)
def test_wrong_input_is_refused_with_its_reason(settings, changes, message):
    with pytest.raises(InputError, match=message):
        check(COLUMNS, replace(ROWS, **changes), AdditiveConfig.parse(settings))


def test_a_columns_name_may_hold_an_ampersand():
    assert members("R & D & year", ["R", "R & D", "year"], "force") == {"R & D", "year"}
