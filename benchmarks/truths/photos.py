"""What a model claims of photos that only repeat the columns, that add nothing, or that hold one true trait."""

import warnings
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.repeated_text import gains, trained
from benchmarks.truths.planting import WIDTH, Cell, fitted, photos, pixel_encoder

TRUE_WORTH = 0.6


def _field(rng: np.random.Generator, place: np.ndarray, detail: float = 6) -> np.ndarray:
    """Return a smooth random surface of variance 1 over places [n, 2] in the unit square."""
    waves = np.cos(place @ rng.normal(0, detail, (2, 40)) + rng.uniform(0, 2 * np.pi, 40)).sum(axis=1)
    return (waves - waves.mean()) / waves.std()


def _shown(rng: np.random.Generator, rows: int, case: str) -> tuple[pd.DataFrame, np.ndarray]:
    """Return some columns, and a function of them with variance 1."""
    if case == "a city with 5 rows":
        city = rng.permutation(rows) // 5
        return pd.DataFrame({"city": [f"city {each}" for each in city]}), rng.normal(size=rows)[city]
    if case == "a field over lat and lon":
        place = rng.random((rows, 2))
        return pd.DataFrame(place, columns=["lat", "lon"]), _field(rng, place)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    return frame, (
        frame["a"] * frame["b"] if case == "a pure a·b" else 2**0.5 * np.sin(4 * frame["a"])
    ).to_numpy()


def traits(seed: int, rows: int, case: str, has_a_trait: bool = False, blur: float = 0.3) -> dict[str, float]:
    """Four of the photo's 16 blocks show the columns' effect. With `has_a_trait`, four others show a mark."""
    rng = np.random.default_rng([seed, rows])
    frame, effect = _shown(rng, rows, case)
    mark, codes = (rng.random(rows) < 0.4) * has_a_trait, rng.normal(size=(rows, WIDTH))
    codes[:, :4] = effect[:, None] + 2 * blur * codes[:, :4]
    codes[:, 4:8] = codes[:, 4:8] * (0.3 if has_a_trait else 1) + 2 * mark[:, None]
    y = effect + TRUE_WORTH * mark + rng.normal(0, 0.5, rows)
    estimator = fitted(
        frame.assign(photo=photos(codes)), y, image="photo", autoencoder=pixel_encoder(), bands=False
    )
    confirmed = [each for each in estimator.traits_.to_dict("records") if each["confirmed"]]
    if not has_a_trait:
        pair = {"the pair found": "a & b" in estimator.term_importances_} if case == "a pure a·b" else {}
        return {"a false trait": bool(confirmed)} | pair
    marks = [each for each in confirmed if each["two_valued"]]
    found = {"the true trait found": bool(marks), "a false trait": len(confirmed) > 1}
    return found | ({"its worth covered": marks[0]["low"] < TRUE_WORTH < marks[0]["high"]} if marks else {})


def never_worse(seed: int, rows: int, blur: float) -> dict[str, float]:
    """y = 2ab + a + b plus noise, and the photo shows the same function through noise of its own."""
    rng, count = np.random.default_rng([seed, rows]), rows + 2000
    frame = pd.DataFrame(rng.uniform(-(3**0.5), 3**0.5, (count, 2)), columns=["a", "b"])
    truth = (2 * frame["a"] * frame["b"] + frame["a"] + frame["b"]).to_numpy()
    codes, y = rng.normal(size=(count, WIDTH)), truth + rng.normal(size=count)
    codes[:, 0] = truth + blur * codes[:, 0]
    errors = []
    for table, options in ((frame, {}), (frame.assign(photo=list(codes)), {"codes": "photo"})):
        with warnings.catch_warnings(action="ignore"):
            predicted = fitted(table[:rows], y[:rows], bands=False, **options).predict(table[rows:])
        errors.append(np.sqrt(np.mean((predicted - y[rows:]) ** 2)))
    return {"over 3 % worse than without the photo": errors[1] > 1.03 * errors[0]}


def no_gain(seed: int, rows: int, folds: int | None, shows: str) -> dict[str, float]:
    """The price follows a field, four columns and weak pairs of them. The photo adds nothing."""
    rng = np.random.default_rng([seed, rows])
    x, codes = rng.random((rows, 6)), rng.normal(size=(rows, 48))
    if shows == "other fields over the same places":
        codes[:, :24] += np.column_stack([_field(rng, x[:, :2]) for _ in range(24)])
    z = (x[:, 2:] - 0.5) * 12**0.5
    y = _field(rng, x[:, :2], 4) + 0.4 * z.sum(axis=1) + 0.08 * (z * np.roll(z, 1, axis=1)).sum(axis=1)
    frame = pd.DataFrame(x).add_prefix("x").assign(photo=list(codes), y=y + rng.normal(0, 0.5, rows))
    gain = gains(frame, folds=folds)["photo"]
    return {"no gain covered": gain["low"] <= 0 <= gain["high"]}


def some_gain(seed: int, rows: int) -> dict[str, float]:
    """The photo could remove 10 % of the RMSE. The truth is what the finished model removes on new rows."""
    rng, count = np.random.default_rng([seed, rows]), rows + 20_000
    x, codes = rng.normal(size=count), rng.normal(size=(count, WIDTH)).astype(np.float32)
    y = x + 0.484 * codes[:, 0] + rng.normal(size=count)
    model = trained(pd.DataFrame({"x": x[:rows], "photo": list(codes[:rows]), "y": y[:rows]}), folds=5).model
    errors = y[rows:] - model.linear_predictor(x[rows:, None], {"photo": codes[rows:]})[:, 0]
    gain, truth = model.about["metrics"]["gains"]["photo"], 1 - errors.std() / (y - x)[rows:].std()
    return {"the gain found": gain["low"] > 0, "the gain covered": gain["low"] <= truth <= gain["high"]}


_CASES = ("a city with 5 rows", "a field over lat and lon", "a pure a·b", "a wave")
CELLS: dict[str, Cell] = {
    **{f"the photo shows only {case}": partial(traits, rows=600, case=case) for case in _CASES},
    "the photo shows only a field, sharply": partial(traits, rows=1500, case=_CASES[1], blur=0.1),
    **{
        f"the photo shows {case} and a true trait": partial(traits, rows=600, case=case, has_a_trait=True)
        for case in _CASES[:2]
    },
    **{
        f"the photo shows 2ab + a + b, noise {blur}": partial(never_worse, rows=600, blur=blur)
        for blur in (0.3, 0.7)
    },
    "the photo shows nothing, one split": partial(no_gain, rows=1000, folds=None, shows="nothing"),
    "the photo shows other fields, five folds": partial(
        no_gain, rows=1000, folds=5, shows="other fields over the same places"
    ),
    "the photo removes 10 % of the error, five folds": partial(some_gain, rows=600),
}
