"""The commands that read a saved model."""

import contextlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from naim_ray import NAIMRegressor, load
from naim_ray.analysis.audit.directions import Directions
from naim_ray.analysis.paths import routes
from naim_ray.analysis.paths.occlusion import occlusion
from naim_ray.bundle import store
from naim_ray.data import synth
from naim_ray.io import manifest


def with_absolute_paths(tiny):
    frame = pd.read_csv(tiny.table)
    return frame.assign(image=[str(tiny.folder / name) for name in frame["image"]])


def test_predictions_add_up_keep_their_order_and_do_not_depend_on_their_batch(naim, tiny, tmp_path):
    assert (
        naim(
            "predict", tiny.model, "--table", tiny.table, "--keep", "OWNER,y", "--out", tmp_path / "all.csv"
        )[0]
        == 0
    )
    whole = pd.read_csv(tmp_path / "all.csv")
    assert list(whole)[:4] == ["owner", "y", "prediction", "intercept"]
    np.testing.assert_allclose(
        whole["intercept"] + whole.filter(like="effect:").sum(axis=1), whole["prediction"]
    )
    assert np.std(whole["prediction"] - whole["y"]) < 0.15
    with_absolute_paths(tiny).iloc[[599, 3]].to_parquet(tmp_path / "two.parquet")
    assert (
        naim("predict", tiny.model, "--table", tmp_path / "two.parquet", "--out", tmp_path / "out.parquet")[0]
        == 0
    )
    np.testing.assert_allclose(
        pd.read_parquet(tmp_path / "out.parquet")["prediction"], whole["prediction"][[599, 3]], atol=1e-5
    )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.csv", "out.parquet", "two.parquet"]


def test_a_missing_image_fails_drops_or_has_no_effect_and_never_spoils_the_output(naim, tiny, tmp_path):
    frame = with_absolute_paths(tiny)[:3]
    frame.loc[1, "image"] = "gone.png"
    frame.to_csv(tmp_path / "t.csv", index=False)
    (out := tmp_path / "out.csv").write_text("earlier")
    command = ("predict", tiny.model, "--table", tmp_path / "t.csv", "--out", out)
    status, printed = naim(*command)
    assert (status, out.read_text()) == (2, "earlier")
    assert 't.csv, row 3: "image" names gone.png, which does not exist.' in printed
    naim(*command, "--set", "data.missing_images=drop")
    assert len(pd.read_csv(out)) == 2
    naim(*command, "--set", "data.missing_images=keep")
    assert (pd.read_csv(out)["effect:image"] == 0).tolist() == [False, True, False]


def test_evaluate_and_explain_write_their_figures(naim, tiny, tmp_path):
    assert naim("evaluate", tiny.model, "--table", tiny.table, "--out", tmp_path / "e")[0] == 0
    assert (
        naim("predict", tiny.model, "--table", tiny.table, "--keep", "y", "--out", tmp_path / "p.csv")[0] == 0
    )
    rmse = pd.read_csv(tmp_path / "p.csv").eval("(y - prediction) ** 2").mean() ** 0.5
    assert json.loads((tmp_path / "e/metrics.json").read_text())["test"]["rmse"] == pytest.approx(rmse)
    assert rmse < 0.15  # the noise is 0.1, and without the image it would be 0.6
    assert "Calibration" in (tmp_path / "e/report.html").read_text()
    flags = ("--table", tiny.table, "--rows", "7", "--directions", tiny.directions, "--out", tmp_path / "x")
    assert naim("explain", tiny.model, *flags)[0] == 0
    x1 = next(
        term
        for term in json.loads((tmp_path / "x/effects.json").read_text())["terms"]
        if term["name"] == "x1"
    )
    assert np.polyfit(x1["x"], x1["effect"][0], 1)[0] == pytest.approx(2, abs=0.1)
    report = (tmp_path / "x/report.html").read_text()
    assert "Row 7: y " in report and "Every step" in (tmp_path / "x/row-7.html").read_text()
    assert "The global shift" in report and "What the image does" in report


def test_evaluate_scores_subgroups_and_another_model_on_the_same_rows(naim, tiny, tmp_path):
    flags = ("--table", tiny.table, "--by", "right,x1", "--against", tiny.plain_model, "--out", tmp_path)
    status, printed = naim("evaluate", tiny.model, *flags)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    parts = pd.DataFrame(metrics["quality"]["subgroups"])
    assert status == 0 and parts.groupby("column")["rows"].agg(list).map(sum).to_dict() == {
        "right": 600,
        "x1": 600,
    }
    assert metrics["against"]["gain"]["high"] < -2 and "This model is better." in printed
    assert "By right" in (tmp_path / "report.html").read_text()
    status, printed = naim("evaluate", tiny.model, "--table", tiny.table, "--by", "rigth", "--out", tmp_path)
    assert status == 2 and '"right"' in printed


def test_a_path_ends_at_its_images_own_effects_and_carries_its_check(naim, tiny, tmp_path):
    ends = tiny.images / "000000.png", tiny.images / "000001.png"
    for steps in (6, 4):
        assert naim("interpolate", tiny.model, *ends, "--steps", steps, "--out", tmp_path)[0] == 0
    path = json.loads((tmp_path / "path.json").read_text())
    model = store.load(tiny.model)
    effects = model.image_effect(model.encoder.encode(np.stack([Image.open(each) for each in ends])))[:, 0]
    np.testing.assert_allclose([path["effect"][0], path["effect"][-1]], effects, atol=1e-5)
    frames = np.stack([Image.open(each) for each in sorted((tmp_path / "frames").iterdir())])
    np.testing.assert_allclose(
        path["reencoded_effect"], model.image_effect(model.encoder.encode(frames))[:, 0], atol=1e-5
    )
    assert path["t"] == pytest.approx([0, 1 / 3, 2 / 3, 1]) and path["frame_kind"] == "decoded"
    assert Image.open(tmp_path / "figure.png").width > 1000


def test_a_manipulation_raises_the_effect_and_is_marked_once_it_leaves_the_data(naim, tiny, tmp_path):
    flags = ("--directions", tiny.directions, "--attribute", "Right", "--steps", 21, "--strength", 20)
    assert naim("manipulate", tiny.model, tiny.images / "000001.png", *flags, "--out", tmp_path)[0] == 0
    path = json.loads((tmp_path / "path.json").read_text())
    assert path["effect"][1] - path["effect"][0] > 0.7
    assert not path["far_from_training"][0] and path["far_from_training"][-1]


def test_a_strip_runs_from_absent_to_present_through_the_photo_and_stays_among_real_codes(
    naim, tiny, tmp_path
):
    frame, model = pd.read_csv(tiny.table), store.load(tiny.model)
    for photo in (tiny.folder / name for name in frame.groupby("right")["image"].first()):
        flags = ("--directions", tiny.directions, "--attribute", "right", "--steps", 7, "--out", tmp_path)
        status, printed = naim("manipulate", tiny.model, photo, *flags)
        path = json.loads((tmp_path / "path.json").read_text())
        own = model.image_effect(model.encoder.encode(np.stack([Image.open(photo)])))[0, 0]
        assert status == 0 and 0 <= path["t"][0] < path["t"][-1] <= 1 and not any(path["far_from_training"])
        assert np.abs(np.subtract(path["effect"], own)).min() < 1e-4
        assert f"show {100 * path['shown']:.0f} % of the move" in printed


def test_a_strip_of_a_number_stays_within_its_range(tiny):
    frame, model = with_absolute_paths(tiny), load(tiny.model)
    pictures = np.stack([Image.open(each) for each in frame["image"]])
    frame["place"] = 100 * synth.square_centres(pictures)[:, 0]
    curve = model.manipulate(
        frame["image"][frame["place"].idxmax()], model.directions(frame, "place"), "place"
    ).curve
    assert frame["place"].min() <= curve.index[0] < curve.index[-1] < 1.1 * frame["place"].max()


def test_frames_that_show_too_little_of_their_move_give_way_to_real_photos(tiny):
    model, picture = store.load(tiny.model), np.array(Image.open(tiny.images / "000001.png"))
    code = model.encoder.encode(picture[None])[0]
    route = Directions.load(tiny.directions).strip(
        "right", picture, code, 6, model.reference, "calibrated", 1
    )
    still = routes.trace(model, route, np.stack([picture] * 6))
    real, about = routes.to_show(model, route, still)
    assert still.shown == pytest.approx(0, abs=1e-3) and "Decoded frames showed only 0 %" in about
    assert real.shown > 0.7 and np.diff(synth.square_centres(real.frames)[[0, -1], 0]) > 0
    faithful = replace(still, shown=0.9)
    assert routes.to_show(model, route, faithful)[0] is faithful


def test_the_pixel_view_points_at_the_square(tiny):
    picture = synth.draw("squares", np.array([[1.0, 0.0]]), 16)[0]
    lost = np.abs(occlusion(store.load(tiny.model), picture))
    assert lost[:4, 4:].sum() > 0.99 * lost.sum() > 0


def test_a_model_with_no_decoder_shows_the_nearest_real_photos(naim, tiny, tmp_path):
    manifest.copy_sealed(tiny.autoencoder, tmp_path / "encoder")
    record = json.loads((tmp_path / "encoder/manifest.json").read_text())
    (tmp_path / "encoder/manifest.json").write_text(json.dumps(record | {"has_decoder": False}))
    frame = pd.read_csv(tiny.table)
    with contextlib.chdir(tiny.folder):
        model = NAIMRegressor("image", autoencoder=str(tmp_path / "encoder")).fit(
            frame[["image"]], frame["y"]
        )
    model.save(tmp_path / "model", examples=True)
    ends = tiny.images / "000000.png", tiny.images / "000001.png"
    assert naim("interpolate", tmp_path / "model", *ends, "--steps", 3, "--out", tmp_path / "path")[0] == 0
    assert json.loads((tmp_path / "path/path.json").read_text())["frame_kind"] == "nearest real photos"
    first = np.stack([Image.open(tmp_path / "path/frames/000.png")])
    np.testing.assert_allclose(
        synth.square_centres(first), synth.square_centres(np.stack([Image.open(ends[0])])), atol=0.1
    )
