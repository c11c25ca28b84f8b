"""Estimates against planted truth, and what a user gets for input that allows none."""

import json

import numpy as np
import pandas as pd
import pytest

import naim_ray
from benchmarks.estimates import clustered
from naim_ray import InputError
from naim_ray.cli import main
from naim_ray.report import estimate_tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def by_stage(found, name):
    return found.table[found.table["effect"] == name].set_index("controls")


@pytest.fixture(scope="module")
def confounded(marked):
    """The spot shows only in the photos, and raises both the treatment and the outcome."""
    rng, spot = np.random.default_rng(1), marked.truth["spot"]
    treated = 1.5 * spot + rng.normal(size=len(spot))
    return marked.frame[["photo"]].assign(
        treated=treated, y=0.5 * treated + 3 * spot + rng.normal(0, 0.5, len(spot))
    )


def test_the_photos_remove_a_confounder_that_only_they_show(confounded, marked, tmp_path, capsys):
    confounded.assign(noise=np.arange(len(confounded)) % 7).to_csv(table := tmp_path / "t.csv", index=False)
    flags = f"--table {table} --target y --effects treated --image photo --autoencoder {marked.encoder}"
    out = tmp_path / "out"
    assert main(["estimate", *flags.split(), "--out", str(out)]) == 0
    values = pd.read_csv(out / "estimates.csv").set_index("controls")["value"]
    assert values["none"] > 1 and values["columns"] > 1 and abs(values["photos"] - 0.5) < 0.06
    effect = json.loads((out / "estimates.json").read_text())["effects"]["treated"]
    assert effect["value"] == pytest.approx(values["photos"]) and effect["p"] < 1e-6
    assert effect["low"] < effect["value"] - effect["se"] < effect["value"] + effect["se"] < effect["high"]
    assert (out / "estimates.txt").read_text() in capsys.readouterr().out
    assert {*estimate_tables.FILES} <= {each.name for each in out.iterdir()}


def test_a_column_that_the_photos_show_leaves_little_to_compare(marked):
    label = marked.truth["spot"] ^ (np.arange(len(marked.y)) % 50 == 0)
    rows = marked.frame[["photo"]].assign(label=label, y=marked.y)
    with pytest.warns(UserWarning, match='predict "label" so well that little is left'):
        found = naim_ray.estimate(rows, "y", "label", image="photo", autoencoder=marked.encoder)
    assert found.record["units"] == {"label": "true rather than false"}


def test_a_trait_is_adjusted_for_the_columns_and_the_other_traits(marked):
    trait = marked.estimator.traits_.iloc[0]
    found = naim_ray.estimate(marked.frame.assign(y=marked.y), "y", trait["name"], model=marked.estimator)
    stages = by_stage(found, trait["name"])
    assert stages["value"]["none"] > 1.5 * trait["effect"]
    assert stages["value"]["photos"] == pytest.approx(trait["effect"], rel=0.15)
    assert stages["se"]["photos"] < stages["se"]["columns"]


def test_a_measurement_needs_no_encoder(marked):
    rows = marked.frame[["photo"]].assign(y=marked.truth["tint"] * 1.0)
    found = naim_ray.estimate(rows, "y", "blue", image="photo", family="gaussian", autoencoder=marked.encoder)
    assert found.effects["value"]["blue"] > 0.3 and found.record["units"]["blue"].startswith("one standard")


def test_a_curved_confounder_and_a_text_are_adjusted_for():
    rng = np.random.default_rng(0)
    age, is_new = rng.normal(size=1500), rng.random(1500) < 0.4
    dose = age**2 + is_new + rng.normal(size=1500)
    rows = pd.DataFrame(
        {"age": age, "dose": dose, "note": np.where(is_new, "a brand new flat", "an old flat")}
    )
    rows["y"] = 0.2 * dose + age**2 + 2 * is_new + rng.normal(0, 0.5, 1500)
    values = by_stage(naim_ray.estimate(rows, "y", "dose", text="note"), "dose")["value"]
    assert values["none"] > 0.8 and abs(values["columns"] - 0.2) < 0.05


def test_the_robustness_value_is_the_confounder_that_explains_the_effect_away():
    rng = np.random.default_rng(0)
    hidden = rng.normal(size=50_000)
    # The confounder explains 30 % of d, and 30 % of what d leaves of y.
    rows = pd.DataFrame(
        {"d": rng.normal(0.3**0.5 * hidden, 0.7**0.5), "y": rng.normal(hidden, 0.7 / 0.3**0.5)}
    )
    effect = naim_ray.estimate(rows, "y", "d").record["effects"]["d"]
    assert effect["robustness"] == pytest.approx(0.3, abs=0.01)
    assert 0.28 < effect["robustness_of_interval"] < effect["robustness"]


@pytest.mark.long
def test_intervals_cover_with_thirty_clusters_and_learned_controls():
    effects = (clustered(np.random.default_rng(seed), 30, True, pairs=0) for seed in range(60))
    assert sum(each["low"] < 1 < each["high"] for each in effects) >= 54


@pytest.fixture
def shops():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"shop": np.arange(300) // 3, "x": rng.normal(size=300), "kind": ["=a&b", "c_d", "e"] * 100}
    )
    return rows.assign(y=rows["x"] + rng.normal(size=300), size=rows["shop"] % 7, won=rows["x"] > 0)


def test_rows_that_say_nothing_are_left_out_and_counted(shops):
    shops.loc[[0, 1], "x"] = np.nan
    found = naim_ray.estimate(shops[["y", "x", "shop"]], "y", "x", fixed="shop")
    assert found.record["rows"] == 297 and found.residuals.index[0] == 4
    assert [each.split(": ")[-1] for each in found.record["warnings"]] == [
        "2 of 300, left out.",
        "1 of 298, left out.",
    ]


def test_levels_are_compared_with_the_first_and_their_names_stay_text(shops, tmp_path):
    found = naim_ray.estimate(shops[["y", "kind"]].rename(columns={"kind": "=k%"}), "y", "=k%")
    means = shops.groupby("kind")["y"].mean()
    assert found.effects["value"].to_dict() == pytest.approx(
        {f"=k%={n}": means[n] - means["=a&b"] for n in ("c_d", "e")}
    )
    assert r"=k\%=c\_d & " in found.latex() and r"rather than =a\&b" in found.latex()
    found.save(tmp_path)
    assert "\n'=k%=c_d," in (tmp_path / "estimates.csv").read_text()


@pytest.mark.parametrize(
    ("target", "effects", "options", "message"),
    [
        ("y", "size", {"fixed": "shop"}, '"size" is wholly determined by the fixed effects'),
        ("y", "xx", {}, 'no column "xx". Did you mean "x"'),
        ("y", "x", {"fixed": "x"}, '"x" is named twice'),
        ("y", "y", {}, '"y" is named twice'),
        ("y", None, {}, "Name the columns or traits"),
        ("kind", "x", {}, "no estimates for the multiclass family"),
        ("won", "x", {}, '"x" has no finite estimate'),
        ("won", "y", {"fixed": "shop"}, "fixed effects inflate log odds"),
    ],
)
def test_what_cannot_be_estimated_is_refused(shops, target, effects, options, message):
    with pytest.raises(InputError, match=message):
        naim_ray.estimate(shops, target, effects, data={"features": []}, **options)
