"""The estimators take the frames, targets and settings that Python users have."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from PIL import Image
from sklearn.base import clone

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from naim_ray.data.tables.table import Table
from naim_ray.fitting.terms import describe
from naim_ray.workflows.executor import Executor

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RNG = np.random.default_rng(0)
DAYS, GRADES = RNG.integers(0, 400, 240), ["poor", "fair", "good"]
FRAME = pd.DataFrame(
    {
        "size": RNG.random(240),
        "grade": RNG.choice(GRADES, 240),
        "sold": pd.Timestamp("2023-01-01") + pd.to_timedelta(DAYS, "D"),
        "wait": pd.to_timedelta(RNG.integers(1, 99, 240), "h"),
    }
)
Y = (
    FRAME["size"]
    + FRAME["grade"].map(GRADES.index)
    + DAYS / 200
    + FRAME["wait"].dt.days
    + RNG.normal(0, 0.1, 240)
)


def regressor(**parameters):
    return NAIMRegressor(**{"pairs": 0, "bands": False, **parameters})


@pytest.fixture(scope="module")
def fitted():
    return regressor().fit(FRAME, Y)


NAMED = {
    "polars": pl.from_pandas(FRAME),
    "polars, lazy, in other units": pl.from_pandas(FRAME)
    .lazy()
    .cast({"sold": pl.Date, "wait": pl.Duration("ms"), "grade": pl.Categorical}),
    "arrow": pa.table(FRAME),
    "pandas on arrow": pa.table(FRAME).to_pandas(types_mapper=pd.ArrowDtype),
    "records": FRAME.to_dict("records"),
    "columns": FRAME.to_dict("list"),
    "structured array": FRAME.to_records(index=False),
}
UNNAMED = {
    "object array": FRAME.to_numpy(),
    "rows": FRAME.to_numpy().tolist(),
    "texts": FRAME.astype(str).to_numpy().astype(str),
    "numbered columns": FRAME.set_axis(range(4), axis=1),
}


@pytest.mark.parametrize("kind", NAMED | UNNAMED)
def test_every_kind_of_frame_gives_the_model_of_the_pandas_frame(fitted, kind):
    given, expected = (NAMED | UNNAMED)[kind], fitted.predict(FRAME)
    np.testing.assert_allclose(regressor().fit(given, Y).predict(given), expected, atol=1e-6)
    if kind in NAMED:
        np.testing.assert_allclose(fitted.predict(given), expected, atol=1e-9)


def test_a_model_that_took_polars_dates_as_numbers_goes_on_doing_so():
    dates = pl.from_pandas(FRAME[["sold", "size"]]).cast({"sold": pl.Date})
    counts = dates.cast({"sold": pl.Int32})
    model = regressor().fit(counts, Y)
    np.testing.assert_array_equal(model.predict(dates), model.predict(counts))


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"grade": pd.Categorical(FRAME["grade"], GRADES, ordered=True)}),
        pl.DataFrame({"grade": FRAME["grade"].tolist()}, {"grade": pl.Enum(GRADES)}),
    ],
)
def test_an_ordered_categorical_keeps_its_order_and_can_be_monotone(frame, tmp_path):
    y = FRAME["grade"].map({"poor": 0.0, "fair": 3.0, "good": 2.0}) + FRAME["size"] / 10
    regressor(monotone={"grade": "increasing"}).fit(frame, y).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert describe(model.model_.additive)["terms"][0]["x"] == GRADES
    assert model.predict({"grade": GRADES}) == pytest.approx([0.05, 2.55, 2.55], abs=0.1)


def test_a_target_of_prices_is_read_as_numbers():
    amounts = (Y * 500).round(2)
    prices = amounts.map("${:,.2f}".format)
    model, plain = regressor().fit(FRAME, prices), regressor().fit(FRAME, amounts)
    np.testing.assert_allclose(model.predict(FRAME), plain.predict(FRAME))
    assert model.score(FRAME, prices) == pytest.approx(plain.score(FRAME, amounts))
    with pytest.raises(InputError, match=r'row 3: "y" is "on request"'):
        model.fit(FRAME, prices.where(prices.index != 2, "on request"))


@pytest.mark.parametrize("classes", [("a", "A"), ("1", "1.0"), ("1", "01")])
def test_classes_that_look_alike_stay_apart_in_a_saved_model(classes, tmp_path):
    frame = FRAME[["size"]].assign(y=np.where(FRAME["size"] > 0.5, *classes))
    NAIMClassifier(pairs=0).fit(frame[["size"]], frame["y"]).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert (model.classes_[model.model_.schema.targets(Table.of(frame)).astype(int)] == frame["y"]).all()


@pytest.fixture
def fits(monkeypatch):
    """The training and validation rows of each fit."""
    calls, fit = [], Executor.fit
    monkeypatch.setattr(
        Executor,
        "fit",
        lambda self, fits: calls.extend((f.train, f.valid) for f in fits) or fit(self, fits),
    )
    return calls


def test_a_column_says_which_rows_validate_and_which_stay_out(fits):
    frame = FRAME.assign(side=["Train"] * 150 + ["val"] * 60 + ["test"] * 30)
    with pytest.warns(UserWarning, match="says test: 30, left out"):
        model = regressor(data={"split": "side"}).fit(frame, Y)
    assert [rows.y.tolist() for rows in fits[0]] == [Y[:150].tolist(), Y[150:210].tolist()]
    assert model.score(FRAME, Y) > 0.9


def test_the_newest_rows_validate_and_a_column_gives_the_weights(fits):
    data = {"time": "sold", "validation_share": 0.25, "weight": "w", "features": list(FRAME)}
    regressor(data=data).fit(FRAME.assign(w=DAYS + 0.5), Y)
    [(train, valid)] = fits
    assert train.weight.max() < valid.weight.min() and len(valid) == pytest.approx(60, abs=2)


def test_groups_are_equal_only_where_their_values_are(fits):
    regressor().fit(FRAME, Y, groups=[f"{'aA'[row % 2]}{row // 8}" for row in range(240)])
    assert len(set(fits[0][0].group)) == 60


def test_a_loaded_model_refits_with_its_settings_on_any_of_its_frames(tmp_path, naim):
    frame = FRAME.assign(floor=DAYS % 4, host=DAYS % 40, y=Y)
    frame.to_csv(tmp_path / "t.csv", index=False, sep=";")
    settings = ("data.exclude=[size]", "data.categorical=[floor]", "data.separator=;", "additive.pairs=0")
    flags = [word for each in settings for word in ("--set", each)]
    assert (
        naim(
            "train",
            "--table",
            tmp_path / "t.csv",
            "--target",
            "y",
            "--group",
            "host",
            *flags,
            "--out",
            tmp_path / "r",
        )[0]
        == 0
    )
    model = load(tmp_path / "r/model")
    assert clone(model).fit(frame, Y).model_.schema.columns == model.model_.schema.columns
    with pytest.warns(UserWarning, match='X lacks "host"'):
        again = clone(model).fit(frame[list(model.feature_names_in_)], Y)
    assert again.model_.schema.columns == model.model_.schema.columns


@pytest.mark.parametrize("parameters", [{"quantile": 0.9}, {"additive": {"quantile": 0.9}}])
def test_a_quantile_needs_no_family(parameters):
    y = 4 * FRAME["size"] + np.random.default_rng(1).normal(size=240)
    assert np.mean(y < regressor(**parameters).fit(FRAME, y).predict(FRAME)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({"family": "gamma", "quantile": 0.9}, "quantile"),
        ({"additive": {"tweedie_power": 1.2}}, "tweedie_power"),
        ({"additive": {"log_prediction": "mean"}}, "log_prediction"),
        ({"additive": {"paper": {"epochs": 3}}}, "paper"),
        ({"pairs": 3, "additive": {"pairs": 0}}, "pairs"),
        ({"autoencoder": "dinov2-base"}, "autoencoder"),
        ({"data": {"test_share": 0.3}}, "test_share"),
    ],
)
def test_a_parameter_with_no_effect_is_told(parameters, name):
    with pytest.warns(UserWarning, match=f"{name} has no effect"):
        regressor(**parameters).fit(FRAME[["size"]], Y + 1)


def test_pictures_in_memory_predict_as_their_files_and_a_panorama_is_told(tiny):
    rows = pd.read_csv(tiny.table)[:60]
    data = {"image": "image", "image_folder": str(tiny.folder)}
    model = regressor(autoencoder=str(tiny.autoencoder), data=data).fit(rows[["image"]], rows["y"])
    pictures = [Image.open(tiny.folder / name) for name in rows["image"][:5]]
    expected = model.predict(rows[:5])
    assert expected.std() > 0
    for frame in ({"image": pictures}, pl.DataFrame({"image": pl.Series(pictures, dtype=pl.Object)})):
        np.testing.assert_allclose(model.predict(frame), expected, atol=1e-6)
    with pytest.warns(UserWarning, match="cuts off 75%|unfamiliar") as caught:
        model.predict({"image": [pictures[0].resize((64, 16))]})
    assert "cuts off" in str(caught[0].message) and caught[0].filename == __file__
