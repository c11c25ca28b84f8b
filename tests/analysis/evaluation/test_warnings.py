"""`check`, `train`, the report and the estimators warn alike, and rarely on sound data."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from naim_ray import NAIMRegressor
from naim_ray.additive.config import AdditiveConfig
from naim_ray.analysis.evaluation.fit_warnings import before_fitting
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.readers import read_table
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset

ROWS = 1000


def sound(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": rng.uniform(20, 200, ROWS), "ward": rng.choice(list("abcd"), ROWS)})
    return frame.assign(y=frame["area"] / 50 + (frame["ward"] == "a") + rng.normal(size=ROWS))


FAULTS = {
    '"tax" alone explains': lambda frame: frame.assign(tax=frame["y"] / 5),
    'share their "owner_id"': lambda frame: frame.assign(owner_id=np.arange(ROWS) // 5),
    "equal a training row": lambda frame: pd.concat([frame, frame[:200]], ignore_index=True),
    '"y" is heavily skewed': lambda frame: frame.assign(y=np.exp(1.2 * frame["y"])),
    '"note" looks like free text': lambda frame: frame.assign(
        note=[f"a bright flat, number {n}" for n in frame.index]
    ),
    "no better than a constant": lambda frame: frame.assign(y=np.random.default_rng(7).normal(size=ROWS)),
}


def heard_from_python(frame):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        features = frame.drop(columns="y")
        NAIMRegressor(data={"features": list(features)}).fit(features, frame["y"])
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize("warning", FAULTS)
def test_every_route_gives_the_warning(naim, tmp_path, warning):
    (frame := FAULTS[warning](sound())).to_csv(tmp_path / "t.csv", index=False)
    flags = ("--table", tmp_path / "t.csv", "--target", "y", "--features", ",".join(frame.columns.drop("y")))
    assert warning in naim("check", *flags)[1] or warning == "no better than a constant"
    assert warning in naim("train", *flags, "--out", tmp_path / "run")[1]
    report = BeautifulSoup((tmp_path / "run/report.html").read_text(), "html.parser")
    assert warning in report.section.text and report.h2.text == "Warnings"
    assert warning in " ".join(json.loads((tmp_path / "run/metrics.json").read_text())["warnings"])
    assert warning in heard_from_python(frame)


def test_sound_data_draws_no_warning(naim, tmp_path):
    for seed in range(5):
        sound(seed).to_csv(tmp_path / "t.csv", index=False)
        naim("train", "--table", tmp_path / "t.csv", "--target", "y", "--out", tmp_path / "run")
        assert json.loads((tmp_path / "run/metrics.json").read_text())["warnings"] == []
        assert not heard_from_python(sound(seed))


def checked(table, **additive):
    dataset, config = prepare(table, AdditiveConfig(**additive))
    return before_fitting(split_dataset(dataset, "unused"), config)


def test_coarse_columns_and_round_prices_that_repeat_by_chance_are_no_leak():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"kind": rng.integers(0, 60, 4000), "county": rng.integers(0, 40, 4000)})
    frame["y"] = 10 * np.round(frame["kind"] / 10 + rng.normal(size=4000))
    assert frame.duplicated().mean() > 0.1
    assert checked(Table.of(frame, DataConfig(target="y"))) == []


def test_real_tables_draw_no_warning_but_for_the_ads_raw_prices(shared):
    for name, about in json.loads((shared / "data/tables/tables.json").read_text()).items():
        config = DataConfig(target=about["target"], exposure=about.get("exposure"))
        assert (
            checked(read_table(shared / f"data/tables/{name}.csv.gz", config), family=about["family"]) == []
        )
    config = DataConfig(target="price", group="group", features=("category", "subcategory", "county"))
    [skewed] = checked(ads := read_table(shared / "data/ads/table.csv", config))
    assert "heavily skewed" in skewed and "--log-target" in skewed
    assert checked(ads, log_target=True) == []


def test_a_simulated_column_does_not_decide_the_split():
    for seed in range(3):
        first = np.random.default_rng(seed).uniform(size=ROWS)
        table = Table.of(pd.DataFrame({"x": first, "y": first}), DataConfig(target="y", seed=seed))
        sides = split_dataset(prepare(table, AdditiveConfig())[0], "unused").sides
        assert pd.Series(first).groupby(sides).mean().tolist() == pytest.approx([0.5] * 3, abs=0.08)


def test_a_repeated_flag_is_joined_or_draws_a_warning(naim, tmp_path):
    sound().to_csv(tmp_path / "t.csv", index=False)
    command = ("check", "--table", tmp_path / "t.csv", "--target", "area", "--target", "y")
    printed = naim(*command, "--features", "area", "--features", "ward", "--out", tmp_path)[1]
    assert '"y" is used, and "area" is not' in printed
    assert [each["name"] for each in json.loads((tmp_path / "check.json").read_text())["columns"]] == [
        "area",
        "ward",
    ]


def test_counts_whose_effects_multiply_get_the_family_that_closes_the_gap_to_boosting(naim, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(0, 2, (4000, 5)), columns=list("abcde"))
    frame.assign(y=rng.poisson(20 * np.exp(0.9 * frame.sum(axis=1)))).to_csv(tmp_path / "t.csv", index=False)
    flags = ("train", "--table", tmp_path / "t.csv", "--target", "y")
    assert "try --family poisson" in naim(*flags, "--out", tmp_path / "sum")[1]
    assert "Boosting predicts" not in naim(*flags, "--family", "poisson", "--out", tmp_path / "product")[1]
    assert json.loads((tmp_path / "product/metrics.json").read_text())["boosting"]["gain"]["low"] < 0
