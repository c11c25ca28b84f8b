import contextlib
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from naim_ray import InputError, NAIMClassifier, NAIMRegressor, load


@parametrize_with_checks([NAIMRegressor(), NAIMClassifier()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"size": rng.random(600), "city": rng.choice(["a", "b", None], 600)}, index=np.arange(600) * 2
    )
    return frame, 2 * frame["size"] + (frame["city"] == "b") + rng.normal(0, 0.1, 600)


def test_it_works_in_a_pipeline_under_grouped_cross_validation(homes):
    frame, y = homes
    numbers = frame.assign(city=frame["city"] == "b").astype(float)
    pipeline = make_pipeline(StandardScaler(), NAIMRegressor())
    assert cross_val_score(pipeline, numbers, y, groups=np.arange(600) // 5, cv=GroupKFold(2)).min() > 0.95


def test_effects_add_up_on_the_log_scale_whatever_the_column_order(homes):
    frame, y = homes
    model = NAIMRegressor(log_target=True).fit(frame, np.exp(y))
    effects = model.effects(frame[["city", "size"]].assign(extra=1))
    assert effects.index.equals(frame.index)
    np.testing.assert_allclose(np.exp(model.intercept_ + effects.sum(axis=1)), model.predict(frame))
    assert np.polyfit(frame["size"], effects["size"], 1)[0] == pytest.approx(2, abs=0.06)
    with pytest.raises(InputError, match='no column "size"'):
        model.predict(frame[["city"]])


def test_a_saved_classifier_keeps_its_classes(homes, tmp_path):
    frame, y = homes
    model = NAIMClassifier().fit(frame, np.digitize(y, [1, 2]) * 10)
    model.save(tmp_path / "model")
    again = load(tmp_path / "model")
    assert again.classes_.tolist() == [0, 10, 20]
    np.testing.assert_array_equal(again.predict_proba(frame), model.predict_proba(frame))
    assert again.score(frame, np.digitize(y, [1, 2]) * 10) > 0.85


def test_a_saved_model_predicts_the_same_in_a_new_process_without_torch_or_ray(tiny, tmp_path):
    frame = pd.read_csv(tiny.table)[["image", "x1", "x2", "x3", "y"]]
    with contextlib.chdir(tiny.folder):
        model = NAIMRegressor("image", autoencoder=str(tiny.autoencoder)).fit(
            frame.drop(columns="y"), frame["y"]
        )
        model.save(tmp_path / "model")
        here = model.predict(frame)
    program = (
        "import sys, numpy, pandas, naim_ray;"
        "numpy.save(sys.argv[2], naim_ray.load(sys.argv[1]).predict(pandas.read_csv('table.csv')));"
        "assert not {'torch', 'ray'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", program, tmp_path / "model", tmp_path / "there.npy"],
        cwd=tiny.folder,
        check=True,
    )
    np.testing.assert_allclose(np.load(tmp_path / "there.npy"), here, atol=1e-6)
    assert np.std(here - frame["y"]) < 0.15
