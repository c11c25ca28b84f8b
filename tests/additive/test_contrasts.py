"""A contrast is the model's own average change between two values, with an interval that covers the truth."""

import numpy as np
import pandas as pd
import pytest

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from naim_ray.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PREMIUM = {"north": 0.0, "south": 0.1, "west": 0.3}


def houses(count, seed=0):
    """The area is worth more in the west, where houses are also larger."""
    rng = np.random.default_rng(seed)
    city = rng.choice(list(PREMIUM), count)
    frame = pd.DataFrame({"city": city, "sqft": rng.uniform(500, 3000, count) + 800 * (city == "west")})
    frame["noise"], frame["sold"] = (
        rng.random(count),
        pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 1000, count), "D"),
    )
    slope, days = 2e-4 + 3e-4 * (city == "west"), (frame["sold"] - pd.Timestamp("2020")).dt.days
    log_price = 12 + frame["city"].map(PREMIUM) + slope * frame["sqft"] + 3e-4 * days
    return frame, np.exp(log_price + rng.normal(0, 0.15, count)).rename("price")


@pytest.fixture(scope="module")
def fitted():
    frame, price = houses(3000)
    return NAIMRegressor(log_target=True).fit(frame, price), frame


@pytest.mark.parametrize(
    ("column", "a", "b"),
    [("sqft", 1500, 2500), ("city", "north", "west"), ("sold", pd.Timestamp("2020-06-01"), "2021-06-01")],
)
def test_it_is_the_mean_change_of_the_rows_predictions(fitted, column, a, b):
    model, frame = fitted
    found = model.contrast(column, a, b)
    change = np.log(model.predict(frame.assign(**{column: b})) / model.predict(frame.assign(**{column: a})))
    assert found["effect"] == pytest.approx(change.mean(), abs=2e-4)
    assert (
        found["value"] == pytest.approx(found["end"] - found["start"])
        and found["low"] < found["value"] < found["high"]
    )
    assert model.contrast(column, b, a)["low"] == pytest.approx(-found["high"])


def test_near_values_have_a_narrow_interval_and_the_command_says_the_same(fitted, tmp_path, capsys):
    model, _ = fitted
    near, far = model.contrast("sqft", 1500, 1510), model.contrast("sqft", 1500, 2500)
    assert near["high"] - near["low"] < (far["high"] - far["low"]) / 8
    assert "differs by city & sqft" in far.name and "95 % interval" in far.name
    model.save(tmp_path / "model")
    assert main(f"contrast {tmp_path / 'model'} --column SQFT --from 1500 --to 2500".split()) == 0
    assert (
        capsys.readouterr().out.strip()
        == far.name
        == load(tmp_path / "model").contrast("sqft", 1500, 2500).name
    )


def test_a_pruned_or_edited_column_has_no_interval(fitted):
    model, _ = fitted
    pruned = model.contrast("noise", 0.1, 0.9)
    assert pruned["value"] == 0 and np.isnan(pruned["low"]) and "naim estimate" in pruned.name
    assert np.isnan(model.edit("sqft", "smooth", reason="test").contrast("sqft", 1000, 2000)["low"])


@pytest.mark.parametrize(
    ("column", "b", "message"),
    [
        ("sqft", 50_000, "only from 50"),
        ("sqft", "1,500", "is no number"),
        ("city", "wset", 'Did you mean "west"'),
    ],
)
def test_a_value_that_the_model_does_not_know_is_refused(fitted, column, b, message):
    with pytest.raises(InputError, match=message):
        fitted[0].contrast(column, fitted[1][column][0], b)


def test_a_classifiers_contrast_is_in_the_probability_of_a_class():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"member": rng.random(3000) < 0.5})
    y = np.where(
        rng.random(3000) < 0.2 + 0.4 * frame["member"], "stays", rng.choice(["leaves", "pauses"], 3000)
    )
    for target in (y, y == "stays"):
        found = NAIMClassifier().fit(frame, target).contrast("member", False, True, output="stays")
        assert found["low"] < 0.4 < found["high"] < found["low"] + 0.1 and "points" in found.name


@pytest.mark.long
def test_the_intervals_cover_the_planted_changes():
    covered = []
    for seed in range(40):
        frame, price = houses(600, seed)
        model = NAIMRegressor(log_target=True).fit(frame, price)
        truths = {
            ("sqft", 1500, 2500): 0.2 + 0.3 * (frame["city"] == "west").mean(),
            ("city", "north", "south"): 0.1,
        }
        for values, truth in truths.items():
            found = model.contrast(*values)
            covered.append(found["effect_low"] < truth < found["effect_high"])
    assert np.mean(covered) >= 0.9
