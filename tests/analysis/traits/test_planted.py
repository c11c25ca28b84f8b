"""The search finds the traits that were planted in generated photos, and no others."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load
from tests.support.marked import EFFECTS, PATCH, ROWS, SIDE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def partner(estimator, frame, planted, **filters):
    """Return the record of the trait whose part follows a planted one."""
    parts = estimator.trait_effects(frame).filter(**filters) if filters else estimator.trait_effects(frame)
    alike = parts.loc[:, parts.std() > 0].corrwith(planted.astype(float)).abs()
    assert alike.max() > 0.9, alike
    return next(each for each in estimator.traits_.to_dict("records") if each["name"] in alike.idxmax())


def test_each_planted_effect_is_one_confirmed_trait_and_what_has_none_is_no_trait(marked):
    assert marked.estimator.traits_["confirmed"].sum() == 2
    labelled = np.c_[marked.truth[["spot", "tint"]], marked.frame["x"], np.ones(ROWS)].astype(float)
    for name, with_labels in zip(("spot", "tint"), np.linalg.lstsq(labelled, marked.y)[0], strict=False):
        found = partner(marked.estimator, marked.frame, marked.truth[name])
        assert found["confirmed"] and found["two_valued"] and found["share"] == pytest.approx(0.3, abs=0.05)
        assert found["effect"] == pytest.approx(EFFECTS[name], rel=0.2)
        assert found["effect"] == pytest.approx(with_labels, abs=0.02) and found["high"] - found["low"] < 0.2
        shown, others = (marked.frame["photo"].isin(found[key]) for key in ("examples", "counter_examples"))
        assert marked.truth[name][shown].tolist() == [True] * 6
        assert marked.truth[name][others].tolist() == [False] * 6


def test_the_parts_add_up_and_no_prediction_changes(marked):
    estimator, frame = marked.estimator, marked.frame
    parts, effect = estimator.trait_effects(frame), estimator.effects(frame)["image"]
    np.testing.assert_allclose(parts.sum(axis=1), effect, atol=1e-6)
    assert parts["rest"].var() < 0.1 * effect.var()
    plain = clone(estimator).set_params(traits=False).fit(frame, marked.y)
    np.testing.assert_array_equal(plain.predict(frame), estimator.predict(frame))
    assert plain.traits_.empty
    with pytest.raises(InputError, match="holds no traits"):
        plain.trait_effects(frame)


def test_traits_outlive_saving_and_pickling(marked):
    saved, pickled, own = (
        load(marked.model),
        pickle.loads(pickle.dumps(marked.estimator)),
        marked.estimator.traits_,
    )
    pd.testing.assert_frame_equal(saved.traits_, own)
    no_names = [[]] * len(own)
    pd.testing.assert_frame_equal(pickled.traits_, own.assign(examples=no_names, counter_examples=no_names))
    for again in (saved, pickled):
        pd.testing.assert_frame_equal(
            again.trait_effects(marked.frame[:9]), marked.estimator.trait_effects(marked.frame[:9]), atol=1e-6
        )


@pytest.mark.parametrize("seed", range(4))
def test_photos_that_only_show_a_column_get_no_trait(marked, seed):
    y = marked.frame["x"] + np.random.default_rng(seed).normal(0, 0.4, ROWS)
    model = clone(marked.estimator).fit(marked.frame, y).model_
    assert model.traits.findings["traits"] == [] and "no trait is named" in model.traits.findings["notes"][0]


@pytest.mark.parametrize("family", ["binary", "poisson", "gamma", "tweedie", "quantile", "log"])
def test_a_traits_effect_is_on_each_familys_link_scale(marked, family):
    rng, link = np.random.default_rng(1), 1.5 * marked.truth["spot"].to_numpy() + 0.3 * marked.frame["x"]
    y = {
        "binary": rng.random(ROWS) < expit(link - 0.5),
        "poisson": rng.poisson(np.exp(link)),
        "gamma": rng.gamma(4, np.exp(link) / 4),
        "tweedie": rng.poisson(np.exp(link)) * rng.gamma(4, 1 / 4, ROWS),
        "quantile": link + rng.normal(0, 0.4, ROWS),
        "log": np.exp(link + rng.normal(0, 0.4, ROWS)),
    }[family]
    options = {"binary": {}, "log": {"log_target": True}}.get(family, {"family": family})
    kind = NAIMClassifier if family == "binary" else NAIMRegressor
    estimator = kind("photo", autoencoder=marked.encoder, bands=False, **options).fit(marked.frame, y)
    found = partner(estimator, marked.frame, marked.truth["spot"])
    assert found["confirmed"] and found["effect"] == pytest.approx(1.5, rel=0.2)


def test_a_multiclass_trait_has_an_effect_for_each_class(marked):
    noise = np.random.default_rng(2).gumbel(size=(ROWS, 3))
    y = np.array(["a", "b", "c"])[(noise + np.outer(marked.truth["spot"], [0, 2, 0])).argmax(axis=1)]
    estimator = NAIMClassifier("photo", autoencoder=marked.encoder, bands=False).fit(marked.frame, y)
    found = partner(estimator, marked.frame, marked.truth["spot"], regex=":b$")
    assert found["output"] == "b" and found["low"] < 2 < found["high"] and found["by_class"]["a"]["high"] < 0


def test_each_photo_column_has_its_own_traits_and_a_missing_photo_has_none(marked):
    other = np.random.default_rng(3).permutation(ROWS)
    # Files of their own: a photo that two rows share joins their groups.
    frame = marked.frame[: ROWS // 2].assign(back=marked.frame["photo"][ROWS // 2 :].to_numpy())
    front, back = marked.truth["spot"][: ROWS // 2], marked.truth["tint"][ROWS // 2 :].reset_index(drop=True)
    y = 1.0 * front - back + np.random.default_rng(3).normal(0, 0.3, len(frame))
    frame.loc[other[other < len(frame)][:20], "back"] = None
    estimator = NAIMRegressor(["photo", "back"], autoencoder=marked.encoder, bands=False).fit(frame, y)
    parts, effects = estimator.trait_effects(frame), estimator.effects(frame)
    for column, planted in (("photo", front), ("back", back)):
        own = parts.filter(regex=f"^{column}:")
        np.testing.assert_allclose(own.sum(axis=1), effects[column], atol=1e-6)
        assert own.corrwith(planted.astype(float)).abs().max() > 0.9
    assert (parts.filter(regex="^back:(?!rest)")[frame["back"].isna()] == 0).all(axis=None)


def test_a_model_on_the_traits_alone_has_no_rest(marked, tmp_path):
    clone(marked.estimator).set_params(traits={"alone": True}).fit(marked.frame, marked.y).save(
        tmp_path / "m"
    )
    alone = load(tmp_path / "m")
    assert alone.traits == {"alone": True} and alone.trait_effects(marked.frame)["rest"].std() < 1e-4
    assert np.std(alone.effects(marked.frame)["image"] - marked.signal) < 0.12


def test_the_map_is_high_on_the_spot(marked):
    misses = []
    for row in marked.truth.query("spot and not tint")[:20].itertuples():
        record = marked.estimator.explain_photo(marked.frame["photo"][row.Index]).record
        cells = np.array(record["map"])
        centre = (np.argwhere(cells > cells.max() / 2).mean(axis=0) + 0.5) * SIDE / len(cells)
        misses.append(np.linalg.norm(centre - [row.down, row.across]))
        assert cells.shape == (32, 48) and cells[:, 0].any() and cells[:, -1].any()
        assert cells.sum() == pytest.approx(record["effect"], abs=0.35) and record["rank"] > 0.7
        assert sum(record["traits"].values()) == pytest.approx(record["effect"], abs=1e-5)
    assert np.mean(misses) < PATCH * 2 / 3  # a guess would miss by 15 px


def test_the_map_is_zero_outside_a_central_square(marked):
    cropped = clone(marked.estimator).set_params(encoder={"crop": "square"}, traits=False)
    photo = marked.frame["photo"][marked.truth.query("spot and 20 < across < 40").index[0]]
    cells = np.array(cropped.fit(marked.frame, marked.y).explain_photo(photo).record["map"])
    assert cells.any() and not cells[:, :7].any() and not cells[:, -7:].any()


def test_a_tint_is_named_by_its_measurement_and_gets_no_map_of_its_own(marked):
    found = partner(marked.estimator, marked.frame, marked.truth["tint"])
    assert (found["name"], found["named_by"]) == ("cooler, bluer colours", "measurement")
    tinted, spotted = (marked.truth.query(each).index[:8] for each in ("tint and not spot", "spot"))
    drawn = [
        [marked.estimator.explain_photo(each).cells is not None for each in marked.frame["photo"][rows]]
        for rows in (tinted, spotted)
    ]
    assert np.mean(drawn[0]) < 0.3 and np.mean(drawn[1]) > 0.7
