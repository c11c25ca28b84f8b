"""`naim train` and `naim check`, as far as they need no Ray."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from naim_ray.io.lease import exclusive

NAME = "<script>$x$</script>"


@pytest.fixture
def table(tmp_path):
    rng = np.random.default_rng(0)
    x, years = rng.random(900), rng.uniform(0.5, 2, 900)
    y = 2 * x + rng.normal(0, 0.3, 900)
    frame = pd.DataFrame(
        {"x": x, NAME: rng.choice(["<b>", "=1"], 900), "years": years, "y": y, "price": np.exp(y)}
    )
    frame["day"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 300, 900), unit="D")
    frame = frame.assign(claims=rng.poisson(years * np.exp(x)), sold=np.where(y > 1, "yes", "no"))
    frame.assign(band=np.array(["low", "mid", "top"])[np.digitize(y, [0.6, 1.4])]).to_csv(
        tmp_path / "t.csv", index=False
    )
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    ("flags", "response"),
    [
        (("--target", "y", "--family", "quantile", "--weight", "years"), lambda link: link),
        (("--target", "price", "--log-target", "--time", "day"), np.exp),
        (("--target", "claims", "--family", "poisson", "--exposure", "years"), np.exp),
        (("--target", "sold"), expit),
        (("--target", "band"), None),
    ],
)
def test_effects_add_up_to_the_prediction_in_every_family(naim, table, tmp_path, flags, response):
    terms = ("--features", f"x,day,{NAME}", "--set", f'additive.force=["x & {NAME}", day, "{NAME}"]')
    status, printed = naim("train", "--table", table, *flags, *terms, "--out", tmp_path / "run")
    assert status == 0, printed
    assert naim("predict", tmp_path / "run", "--table", table, "--out", tmp_path / "p.csv")[0] == 0
    rows = pd.read_csv(tmp_path / "p.csv")
    if response:
        np.testing.assert_allclose(
            response(rows.filter(regex="^(intercept|offset|effect:)").sum(axis=1)), rows["prediction"]
        )
    else:
        links = np.column_stack(
            [rows.filter(regex=f"^(intercept|effect:.*):{c}$").sum(axis=1) for c in ("low", "mid", "top")]
        )
        np.testing.assert_allclose(softmax(links, axis=1), rows.filter(like="probability:"))
        assert (rows["prediction"] == pd.read_csv(table)["band"]).mean() > 0.65
    report = (tmp_path / "run/report.html").read_text()
    assert (
        "<script>" not in report
        and "&lt;script&gt;" in report
        and "http" not in report.replace("http-equiv", "")
    )


def test_test_rows_have_no_part_in_the_fit_and_an_unchanged_stage_is_skipped(naim, table, tmp_path):
    frame = pd.read_csv(table)[["x", "y"]].assign(side=["train"] * 700 + ["test"] * 200)
    results = []
    for shift in (0, 100):
        frame.assign(y=frame["y"] + shift * (frame["side"] == "test")).to_csv(table, index=False)
        printed = naim(
            "train", "--table", table, "--target", "y", "--split", "side", "--out", tmp_path / "run"
        )[1]
        results.append((json.loads((tmp_path / "run/metrics.json").read_text()), "Fitting" in printed))
    (first, fitted), (second, fitted_again) = results
    assert first["model"] == second["model"] and (fitted, fitted_again) == (True, False)
    assert (first["test"]["rmse"], second["test"]["rmse"]) == pytest.approx((0.3, 100), abs=0.06)


def test_a_table_alone_trains_without_ray(table, tmp_path):
    program = "import sys, naim_ray.cli; assert naim_ray.cli.main(sys.argv[1:]) == 0; assert 'ray' not in sys.modules"
    flags = ["train", "--table", table, "--target", "y", "--features", "x", "--out", tmp_path / "run"]
    subprocess.run([sys.executable, "-c", program, *flags], check=True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--target", "prize"), 'no column "prize". Did you mean "price"'),
        (("--target", "y", "--log-target"), "but a log target must be above 0"),
        (("--target", "band", "--family", "gaussian"), 'row 2: "band"'),
        (("--target", "y", "--features", "x,y"), "cannot be a feature too"),
        (("--target", "y", "--image", "band"), "which does not exist"),
        (("--target", "y", "--exposure", "years"), "needs a log link"),
        (("--target", "y", "--autoencoder", "dinov2-small"), "needs images"),
        (("--target", "y", "--set", "tune.space={droput: [0]}"), 'Did you mean "dropout"'),
        (("--target", "y", "--set", "autoencoder.preset=tini"), 'Did you mean "tiny"'),
    ],
)
def test_wrong_input_gets_one_message_and_writes_nothing(naim, table, tmp_path, flags, message):
    status, printed = naim("tune", "--table", table, *flags, "--out", tmp_path / "run")
    assert (status, printed.count("naim: ")) == (2, 1) and message in printed
    assert not (tmp_path / "run").exists()


def test_a_second_run_is_kept_out_of_a_busy_folder(naim, table, tmp_path):
    with exclusive(tmp_path / "run"):
        status, printed = naim("train", "--table", table, "--target", "y", "--out", tmp_path / "run")
    assert status == 2 and "Another run is writing" in printed


def test_check_warns_of_leakage_and_lists_every_unusable_image(naim, tiny, tmp_path):
    frame = pd.read_csv(tiny.table).rename(columns={"owner": "owner_id"})
    frame = frame.assign(image=[str(tiny.folder / name) for name in frame["image"]], tax=frame["y"] * 0.2)
    frame.loc[[4, 9], "image"] = "gone.png"
    frame.to_csv(tmp_path / "t.csv", index=False)
    command = (
        "check",
        "--table",
        tmp_path / "t.csv",
        "--target",
        "y",
        "--image",
        "image",
        "--out",
        tmp_path / "c",
    )
    status, printed = naim(*command)
    assert status == 2 and '"tax" alone explains' in printed and '--group "owner_id"' in printed
    assert pd.read_csv(tmp_path / "c/unusable_images.csv")["row"].tolist() == [6, 11]
    status, printed = naim(
        *command, "--group", "owner_id", "--features", "x1,x2", "--set", "data.missing_images=drop"
    )
    assert status == 0 and "Leakage" not in printed


def test_synth_writes_a_table_whose_truth_adds_up(naim, tmp_path):
    assert naim("synth", "colors", "--effect", "sine", "--rows", 20, "--size", 8, "--out", tmp_path)[0] == 0
    table, truth = pd.read_csv(tmp_path / "table.csv"), pd.read_csv(tmp_path / "truth.csv")
    assert list(table) == ["image", "x1", "x2", "x3", "y"] and (tmp_path / table["image"][19]).exists()
    np.testing.assert_allclose(truth.filter(regex="effect:|noise").sum(axis=1), table["y"])
