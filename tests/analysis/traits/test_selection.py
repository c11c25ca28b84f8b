"""One cause becomes one trait. The code holds three causes, and each phrase is a noisy view of one or of two."""

import numpy as np
import pandas as pd
import pytest

from naim_ray.additive.config import AdditiveConfig
from naim_ray.additive.rows import Rows
from naim_ray.analysis.traits.candidates import Description, correlations, scores_of
from naim_ray.analysis.traits.naming import Names
from naim_ray.analysis.traits.partialling import PartiallingOut
from naim_ray.analysis.traits.photos import DistinctPhotos
from naim_ray.analysis.traits.search import Search
from naim_ray.data.tables.schema import infer_schema
from naim_ray.fitting.fit import fit

ROWS, AXES = 3000, np.eye(17)
CODES = np.random.default_rng(0).normal(size=(ROWS, 16)).astype(np.float32)
CODES[:, 15] = 8 * (np.arange(ROWS) % 4 == 0) + CODES[:, 15] / 2
VIEWS = {
    "a": 0.88 * AXES[0] + 0.47 * AXES[3],
    "b": AXES[1],
    "c": AXES[2],
    "b and c": 0.68 * (AXES[1] + AXES[2]) + 0.27 * AXES[10],
}
VIEWS |= {f"like a {own}": 0.7 * AXES[0] + 0.71 * AXES[own] for own in range(4, 10)}


def chosen(signal, views=VIEWS, seed=1):
    rng = np.random.default_rng(seed)
    frame, codes, folds = pd.DataFrame({"x": rng.random(ROWS)}), {"image": CODES}, np.arange(ROWS) % 5
    x = frame.to_numpy()
    y = x[:, 0] + signal + rng.normal(0, np.std(signal) or 1, ROWS)
    baseline = fit(infer_schema(frame).columns, Rows(x, y), None, AdditiveConfig(bands=False))
    controls = PartiallingOut(
        Rows(x, y, codes, group=np.arange(ROWS)), baseline.family, ["image"], folds, {0: baseline}
    )
    photos = DistinctPhotos("image", None, np.arange(ROWS), CODES, np.arange(ROWS))
    described = [Description(name, CODES @ probe[:-1], probe) for name, probe in views.items()]
    search = Search(controls, codes, {"image": photos}, folds, 5, 0)
    found = search.choose({"image": Names(photos, described, None)}, 8)[-1]
    return {each.description and each.description.text: scores_of([each], codes) for each in found}


def alike(scores, truth):
    return abs(correlations(scores, truth[:, None])[0, 0])


def test_the_views_of_one_cause_sharpen_one_trait_under_the_best_name():
    found = chosen(CODES[:, 0])
    assert list(found) == ["a"] and alike(found["a"], CODES[:, 0]) > 0.94


def test_three_causes_are_three_traits_and_no_blend_of_two_is_kept():
    found = chosen(CODES[:, :3] @ [1.2, 1, 0.9])
    assert sorted(found) == ["a", "b", "c"]
    assert all(alike(found[name], CODES[:, at]) > 0.9 for at, name in enumerate("abc"))


def test_a_cause_with_no_name_is_not_sharpened_into_a_named_one():
    found = chosen(CODES[:, 1] + CODES[:, 12])
    assert list(found) == ["b"] and alike(found["b"], CODES[:, 1]) > 0.99


def test_a_trait_takes_a_curve_only_where_its_effect_has_one():
    threshold = np.maximum(CODES[:, 1] - 0.8, 0)
    assert alike(chosen(threshold)["b"], threshold) > 0.97 > 0.8 > alike(CODES[:, [1]], threshold)
    assert alike(chosen(CODES[:, 1])["b"], CODES[:, 1]) == pytest.approx(1)


def test_noise_gives_hardly_any_trait():
    assert sum(bool(chosen(np.zeros(ROWS), seed=seed)) for seed in range(8)) <= 1


def test_a_distinct_kind_of_photo_stands_alone_without_a_name():
    found = chosen(CODES[:, 1] + 2 * (is_marked := np.arange(ROWS) % 4 == 0))
    assert set(found) == {"b", None} and alike(found[None], is_marked * 1.0) > 0.98
