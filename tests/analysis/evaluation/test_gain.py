import numpy as np
import pandas as pd
import pytest

from benchmarks.coverage import gain_intervals
from benchmarks.repeated_text import gains, listings, trained
from naim_ray.additive.rows import Rows
from naim_ray.analysis.evaluation.gain import loss_removed
from naim_ray.bundle import store
from naim_ray.report.model_sections import headline


@pytest.mark.parametrize("signal", [0, 1])
def test_photos_shared_within_groups_show_a_gain_only_if_they_carry_signal(signal):
    rng = np.random.default_rng(signal)
    host, x, photos = np.arange(3000) // 10, rng.random(3000), rng.normal(size=(300, 128)).astype(np.float32)
    y = x + rng.normal(0, 0.5, 300)[host] + signal * photos[host, 0] + rng.normal(0, 0.2, 3000)
    frame = pd.DataFrame({"x": x, "y": y, "host": host, "photo": list(photos[host])})
    gain = gains(frame, group="host")["photo"]
    assert gain["low"] > 0.1 if signal else gain["low"] <= 0 and abs(gain["value"]) < 0.03


def test_a_photo_that_repeats_a_text_gains_only_without_it():
    frame = listings(0, "repeats the text")
    assert gains(frame.drop(columns="title"))["photo"]["low"] > 0.1
    both = gains(frame, text=["title"])
    assert both["photo"]["low"] < 0 and abs(both["photo"]["value"]) < 0.02 < both["title"]["low"]


def test_folds_test_every_row_once_by_fits_that_never_saw_its_group():
    """Each host has its own word and its own level, which a fit that had seen the host would learn."""
    rng = np.random.default_rng(0)
    host = np.arange(600) // 6
    names = ["".join(rng.choice(list("bcdfghjklm"), 9)) for _ in range(100)]
    frame = pd.DataFrame({"x": rng.random(600), "host": host, "title": np.array(names)[host]})
    frame = frame.assign(y=rng.normal(size=100)[host], photo=list(rng.normal(size=(600, 4))))
    result = trained(frame, group="host", text=["title"], folds=4)
    rows = result.held_out.by_row(
        result.model, result.split_data, result.split_data.dataset.table.frame.index
    )
    assert set(rows["side"]) == {"test"} and set(rows["fold"]) == {1, 2, 3, 4}
    assert (rows.groupby(host)["fold"].nunique() == 1).all()
    rmse = np.sqrt(np.mean(np.square(rows["prediction"] - frame["y"])))
    assert (
        rmse == pytest.approx(result.model.about["metrics"]["test"]["rmse"]) and rmse > 0.9 * frame["y"].std()
    )


@pytest.mark.parametrize(
    ("groups", "size", "tails"), [(200, 10, None), (10, 20, None), (10, 20, 2.5), (200, 1, 2.5)]
)
def test_the_gains_interval_covers_the_truth_with_few_groups_or_heavy_tails(groups, size, tails):
    low, high = gain_intervals(range(1000, 1200), groups, size, tails).T
    assert 0.9 <= np.mean((low <= 0.2) & (high >= 0.2)) <= 0.99


def test_too_few_test_groups_give_no_interval_and_say_why(tiny):
    group, losses = np.arange(90) // 10, np.random.default_rng(0).random(90)
    gain = loss_removed(losses, losses / 4, Rows(group, group, group=group), "rmse")
    assert (gain["value"], gain["low"], gain["high"]) == (pytest.approx(0.5), None, None)
    assert "the test rows hold 9" in gain["no_interval"]
    scores = {"rmse": 1.0}
    metrics = {
        "metric": "rmse",
        "image_gain": gain,
        "split": "group",
        "test": scores,
        "test_without_image": scores,
    }
    [shown] = headline(store.load(tiny.model), metrics | {"rows": {"test": 90}, "groups": {"test": 9}})
    assert gain["no_interval"] in "".join(shown.blocks)
