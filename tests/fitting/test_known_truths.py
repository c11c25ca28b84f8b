"""A quick slice of `benchmarks.truths`, on other seeds than its published figures."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.truths import intervals, photos, terms
from benchmarks.truths.planting import fitted
from naim_ray import InputError
from naim_ray.fitting.terms import describe

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::UserWarning")]


def draws(cell, count):
    return pd.DataFrame([cell(seed) for seed in range(1000, 1000 + count)], dtype=float)


def test_noise_rarely_gives_a_term_at_any_size_or_in_any_family():
    counts = {"30 × 50": 5, "90 × 50": 5, "100 × 50": 3}
    found = [
        draws(cell, counts.get(name.removeprefix("noise, "), 3))
        for name, cell in terms.CELLS.items()
        if name.startswith("noise")
    ]
    assert pd.concat(found)["a false term"].mean() <= 0.1


def test_a_term_at_four_standard_errors_is_kept():
    found = pd.concat(draws(cell, 4) for name, cell in terms.CELLS.items() if name.startswith("t = 4,"))
    assert found["kept"].mean() >= 0.9


def test_few_rows_keep_many_true_columns():
    assert draws(terms.CELLS["all columns true, 30 × 10"], 7)["variance explained"].median() > 0.8


def test_a_pruned_column_comes_with_the_size_that_could_have_been_missed():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(400, 2)), columns=["area", "idle"]).assign(copy=lambda f: f["area"])
    model = fitted(frame, frame["area"] + rng.normal(0, 2, 400))
    sizes = describe(model.model_.additive)["missable"]
    # One standard error is 2 / √400. The test's bar is 2.58 of them, and nine in ten draws need 1.28 more.
    assert sizes == {"idle": pytest.approx(0.386, rel=0.1)}
    assert f"too little evidence: idle ({sizes['idle']:.3f})" in repr(model.summary())
    with pytest.raises(InputError, match=r"too little evidence.*could have been missed"):
        model.plot("idle")
    with pytest.raises(InputError, match="a copy of another column"):
        model.plot("copy")


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("100 rows", 24),
        ("a city that is unseen, among 30 of 30 rows", 10),
        ("a city that is empty, among 30 of 30 rows", 4),
        ("a city that is seen once, among 100 of 10 rows", 6),
        ("a number that is newly empty", 4),
        ("a photo that is newly missing", 4),
        ("beside a fixed fare in 33% of the rides", 6),
        ("a remedy, 400 rows", 4),
    ],
)
def test_intervals_hold_their_level(name, count):
    found = draws(intervals.CELLS[name], count).mean()
    assert found["covered"] == pytest.approx(0.8, abs=0.035)
    assert found.get("width", 1) < (1.45 if "once" in name else 1.15)


@pytest.mark.parametrize("feature", ["as", "not"])
@pytest.mark.parametrize(
    "change", ["a step where validation begins", "a trend and that step", "a steady trend"]
)
def test_a_split_by_time_learns_a_step_once_and_allows_for_a_trend(change, feature):
    found = draws(intervals.CELLS[f"by time, {change}, with the date {feature} a feature"], 16).mean()
    assert 0.75 <= found["covered"] <= 0.85 and found.get("the latest level learned", 1) > 0.85


@pytest.mark.parametrize("case", ["a city with 5 rows", "a pure a·b", "a field over lat and lon"])
def test_a_photo_that_shows_only_the_columns_gets_no_trait(case):
    found = draws(photos.CELLS[f"the photo shows only {case}"], 1 if "field" in case else 2).mean()
    assert found["a false trait"] == 0 and found.get("the pair found", 1) == 1


def test_a_true_trait_is_still_found_beside_rare_levels():
    found = photos.CELLS["the photo shows a city with 5 rows and a true trait"](1000)
    assert found == {"the true trait found": True, "a false trait": False, "its worth covered": True}


def test_a_photo_that_mimics_a_pair_does_not_displace_it():
    assert not draws(photos.CELLS["the photo shows 2ab + a + b, noise 0.7"], 4).any(axis=None)


def test_a_photo_that_adds_nothing_changes_no_pair_of_the_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(800, 6))).add_prefix("x")
    y = frame.sum(axis=1) + 0.12 * (frame * np.roll(frame, 1, axis=1)).sum(axis=1) + rng.normal(size=800)
    with_photo = fitted(frame.assign(photo=list(rng.normal(size=(800, 40)))), y, codes="photo", bands=False)
    without = set(fitted(frame, y, bands=False).term_importances_.index)
    assert len(without) > 6 and set(with_photo.term_importances_.index) == without | {"photo"}


@pytest.mark.parametrize("units", [1e4, 1e-4])
def test_a_codes_entry_in_other_units_hides_no_other(units):
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(400, 12))
    y = codes[:, 0] + codes[:, -1] + rng.normal(0, 0.1, 400)
    frame = pd.DataFrame({"sound": list(codes * np.r_[np.ones(11), units])})
    assert np.std(fitted(frame[:200], y[:200], codes="sound").predict(frame[200:]) - y[200:]) < 0.12
