"""A word may be worth something else in each category."""

import numpy as np
import pandas as pd
import pytest

from naim_ray import NAIMRegressor, load

FILLERS = ["good", "clean", "cheap", "nice", "solid", "collect", "today", "boxed"]


def ads(seed, crossed, count=1200):
    """With `crossed`, "old" raises the price of furniture and lowers that of phones."""
    rng = np.random.default_rng(seed)
    category, is_old = rng.choice(["furniture", "phones", "toys"], count), rng.random(count) < 0.4
    titles = [" ".join(["old" if old else "new", *rng.choice(FILLERS, 2)]) for old in is_old]
    worth = np.select([category == "furniture", category == "phones"], [1, -1]) if crossed else -1
    y = worth * is_old + (category == "phones") + rng.normal(0, 0.3, count)
    return pd.DataFrame({"title": titles, "category": category}), pd.Series(y, name="y")


def test_the_pair_is_found_adds_up_and_is_stored_and_shown(tmp_path):
    model, (X, y) = NAIMRegressor(text="title").fit(*ads(0, True)), ads(1, True)
    effects = model.effects(X)
    assert "title & category" in effects and np.std(model.predict(X) - y) < 0.33
    np.testing.assert_allclose(effects.sum(axis=1) + model.intercept_, model.predict(X))
    model.save(tmp_path / "model")
    np.testing.assert_allclose((again := load(tmp_path / "model")).predict(X), model.predict(X), atol=1e-6)
    assert "furniture" in again.plot("title & category").html() and "title & category" in str(again.summary())
    with pytest.warns(UserWarning, match="boats"):
        assert model.effects(X[:1].assign(category="boats"))["title & category"].abs().max() < 0.05


@pytest.mark.parametrize(
    ("crossed", "settings"), [(False, {}), (True, {"pairs": 0}), (True, {"forbid": ["title & category"]})]
)
def test_there_is_no_pair_where_none_is_planted_or_allowed(crossed, settings):
    X, y = ads(0, crossed)
    assert "title & category" not in NAIMRegressor(text="title", **settings).fit(X, y).effects(X)
