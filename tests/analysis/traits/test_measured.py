"""Measurements name the plain causes in drawn scenes, with no download."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from naim_ray import load

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
CAUSES = {
    "the subject's position, left to right": 0,
    "the subject's size": 2,
    "the background's brightness": 3,
}


def refitted(scenes, signal, **settings):
    y = scenes.frame["x1"] + signal + np.random.default_rng(0).normal(0, np.std(signal), len(signal))
    return clone(scenes.estimator).set_params(**settings).fit(scenes.frame, y)


def test_the_three_causes_are_named_in_order_and_the_decoy_is_not(scenes):
    traits, parts = scenes.estimator.traits_, scenes.estimator.trait_effects(scenes.frame)
    assert list(traits["name"]) == list(CAUSES) and traits["confirmed"].all()
    np.testing.assert_allclose(traits["effect"], np.array([2, 1.2, -0.8]) / 12**0.5, rtol=0.1)
    assert all(
        abs(np.corrcoef(parts[name], scenes.factors[:, at])[0, 1]) > 0.97 for name, at in CAUSES.items()
    )
    assert list(traits.loc[1, ["low_end", "high_end"]]) == ["a smaller subject", "a larger subject"]


def test_each_pair_of_photos_differs_in_its_trait_and_little_else(scenes):
    rows = {file: row for row, file in enumerate(scenes.frame["image"])}
    for trait in scenes.estimator.traits_.itertuples():
        high, low = (
            scenes.factors[[rows[each] for each in own]] for own in (trait.examples, trait.counter_examples)
        )
        gaps = np.abs(high - low).mean(axis=0)
        assert (
            gaps[CAUSES[trait.name]] > 0.5 and np.delete(gaps, CAUSES[trait.name]).max() < 0.25
        )  # two photos at random differ by 0.33


def test_an_encoder_without_measurements_still_gets_their_names(scenes):
    estimator = refitted(scenes, scenes.factors[:, 3], encoder={"measurements": False})
    assert list(estimator.traits_["name"]) == ["the background's brightness"]


def test_a_best_value_in_the_middle_is_one_trait_with_a_curve(scenes, tmp_path):
    hump = -np.square(scenes.factors[:, 0] - 0.5)
    estimator = refitted(scenes, hump, traits={"alone": True})
    [trait] = estimator.traits_.itertuples()
    assert trait.name == "the subject's position, left to right" and trait.confirmed and trait.curve
    estimator.save(tmp_path / "model", examples=True)
    for each in (estimator, load(tmp_path / "model"), pickle.loads(pickle.dumps(estimator))):
        parts = each.trait_effects(scenes.frame)
        assert np.corrcoef(parts[trait.name], hump)[0, 1] > 0.95 and parts["rest"].std() < 1e-4
    assert "highest between the extremes" in estimator.report().html()


def test_what_no_name_covers_is_one_remainder_with_its_photos(marked):
    model, files = marked.estimator.model_, (Path(each).read_bytes() for each in marked.frame["photo"])
    codes = model.encoder.encode(
        np.stack([model.image_info.picture(each, model.reading())[0] for each in files])
    )
    measured = np.c_[codes[:, :29], marked.truth[["spot", "tint", "stripes"]], np.ones(len(codes))].astype(
        float
    )
    hidden = (rest := codes[:, 29:] - measured @ np.linalg.lstsq(measured, codes[:, 29:])[0]) @ np.linalg.svd(
        rest, False
    )[2][0]
    y = hidden / hidden.std() + np.random.default_rng(0).normal(0, 0.5, len(hidden))
    estimator = clone(marked.estimator).fit(marked.frame, y)
    [remainder] = estimator.model_.traits.findings["remainders"]
    assert estimator.traits_.empty and remainder["share"] == 1
    high, low = (
        hidden[marked.frame["photo"].isin(remainder[key])] for key in ("examples", "counter_examples")
    )
    assert high.min() > 0 > low.max() and estimator.report().html().count("data:image/jpeg") >= 18
    assert pickle.loads(pickle.dumps(estimator)).model_.traits.findings["remainders"][0]["examples"] == []


def test_each_phrase_gets_its_worth_or_its_reason(scenes, naim, tmp_path, monkeypatch):
    def reader(model, phrases, crop, executor):
        def similarity(photos, places):
            _, down, size, _ = scenes.factors[photos.positions[places]].T
            fits = {
                "a <big> square": 0.2 * size,
                "a low square": 0.2 * down,
                "a giraffe": -0.2,
                "a picture": 0.2,
            }
            noise = np.random.default_rng(0).normal(0, 0.002, (len(phrases), len(places)))
            return np.transpose([own + fits.get(each, 0) for each, own in zip(phrases, noise, strict=True)])

        return similarity

    monkeypatch.setattr("naim_ray.workflows.reading_photos.phrase_reader", reader)
    phrases = [
        "a <big> square",
        "a low square",
        "a giraffe",
        "a picture",
        "The subject's size",
        "the share of red",
    ]
    (tmp_path / "p.txt").write_text("\n".join(phrases))
    flags = "--table", scenes.folder / "table.csv", "--phrases", tmp_path / "p.txt", "--out", tmp_path / "out"
    status, printed = naim("traits", scenes.model, *flags)
    assert status == 0 and all(f'"{each}"' in printed for each in phrases), printed
    big, low, giraffe, picture, size, red = json.loads((tmp_path / "out/traits.json").read_text())["asked"]
    assert all(each["low"] < 1.2 / 12**0.5 < each["high"] for each in (big, size)) and big["low"] > 0
    assert abs(low["effect"]) < 0.12 and len(big["examples"]) == 6
    assert len({each["reason"] for each in (giraffe, picture, red)} - {None}) == 3
    assert "a &lt;big&gt; square" in (tmp_path / "out/report.html").read_text()
    assert "images/" not in (tmp_path / "out/model/traits.json").read_text()
