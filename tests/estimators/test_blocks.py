"""Several photos, lists of photos, texts and the user's own codes, from Python and by command."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from naim_ray import InputError, NAIMClassifier, load
from naim_ray.analysis.audit.record import read_audit
from naim_ray.data.config import DataConfig
from naim_ray.data.tables.table import Table
from naim_ray.datasets.dataset import prepare
from naim_ray.datasets.splitting import split_dataset
from tests.support.ray import ray_head

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FLAGS = "--target y --image front,back --image album --text title --codes sound --features x1"


def test_each_block_has_its_planted_effect(listings):
    effects = listings.estimator.effects(listings.frame)
    for name, truth in (listings.truth | {"back": np.zeros(len(effects))}).items():
        assert np.std(effects[name] - truth) < 0.1, name


@pytest.mark.parametrize("term", ["title", "album"])
def test_words_and_photos_add_up_to_their_term(listings, term):
    model, rows = listings.estimator, listings.frame[:40]
    parts = model.parts(rows, term)
    np.testing.assert_allclose(parts.groupby("row")["effect"].sum(), model.effects(rows)[term], atol=1e-5)
    if term == "title":
        by_word = parts.groupby("part")["effect"].mean()
        assert (by_word.idxmax(), by_word.idxmin()) == ("renovated", "damp")
    else:
        assert (parts.groupby("row").size() - 1).tolist() == rows["album"].map(len).tolist()


def test_a_row_alone_gets_the_effects_that_it_has_among_many(listings):
    model, rows = listings.estimator, listings.frame
    alone = pd.concat([model.effects(rows[at : at + 1]) for at in range(8)])
    pd.testing.assert_frame_equal(alone, model.effects(rows)[:8], atol=1e-5)


@pytest.mark.parametrize("spell", [json.dumps, str, "; ".join, ",".join, "|".join, "\n".join])
def test_a_list_means_the_same_however_a_file_spells_it(listings, spell):
    rows = listings.frame[:12]
    spelled = rows.assign(album=rows["album"].map(spell))
    np.testing.assert_array_equal(listings.estimator.predict(spelled), listings.estimator.predict(rows))


def test_a_saved_model_predicts_the_same_by_command_and_refits_with_its_blocks(listings, naim, tmp_path):
    status, printed = naim("predict", listings.model, "--table", listings.table, "--out", tmp_path / "p.csv")
    assert status == 0, printed
    expected = listings.estimator.predict(listings.frame)
    np.testing.assert_allclose(pd.read_csv(tmp_path / "p.csv")["prediction"], expected, atol=1e-5)
    again = clone(load(listings.model)).fit(listings.frame, listings.y)
    np.testing.assert_allclose(again.predict(listings.frame), expected, atol=1e-4)


def test_a_photo_in_two_rows_joins_their_groups_whatever_its_columns(listings, tmp_path):
    frame = listings.frame.assign(y=listings.y)[:60].copy()
    frame.loc[1, "back"], frame.at[2, "album"] = frame.loc[0, "front"], [frame.loc[5, "back"]]
    config = DataConfig(target="y", image=("front", "back", "album"), features=("x1",), near_duplicates=False)
    dataset = prepare(Table.of(frame, config), listings.estimator.model_.additive.config)[0]
    group = split_dataset(dataset, str(tmp_path)).dataset.rows.group
    assert group[0] == group[1] != group[2] == group[5] and len(set(group)) == 58


def test_wrong_codes_are_named_by_row(listings):
    rows = listings.frame[:3].assign(sound=[[1, 2, 3, 4], [1, 2], None])
    with pytest.raises(InputError, match=r'"sound".* has 2 numbers, where 4 are expected'):
        listings.estimator.predict(rows)


def test_a_text_tells_classes_apart(listings):
    rows, y = listings.frame[["title"]], listings.truth["title"].astype(int)
    model = NAIMClassifier(text="title").fit(rows, y)
    assert model.score(rows, y) == 1
    assert model.parts(rows, "title", -1).groupby("part")["effect"].mean().idxmax() == "damp"


def test_a_text_trains_by_folds_and_its_words_are_in_the_report(listings, naim, tmp_path):
    flags = ["--table", listings.table, "--target", "y", "--text", "title", "--features", "x1", "--folds", 3]
    status, printed = naim("train", *flags, "--out", tmp_path)
    assert status == 0, printed
    metrics, rows = (
        json.loads((tmp_path / "metrics.json").read_text()),
        pd.read_parquet(tmp_path / "rows.parquet"),
    )
    assert metrics["gains"]["title"]["low"] > 0.1 and metrics["image_gain"] is None
    assert np.sqrt(np.mean(np.square(rows["prediction"] - listings.y))) == pytest.approx(
        metrics["test"]["rmse"]
    )
    report = (tmp_path / "report.html").read_text()
    assert "Words that raise the prediction" in report and "renovated" in report


def test_check_evaluate_and_explain_take_every_kind_of_block(listings, naim, tmp_path):
    for command in (
        ["check", *FLAGS.split()],
        ["evaluate", listings.model, "--out", tmp_path / "scores"],
        ["explain", listings.model, "--rows", "2,5", "--out", tmp_path],
    ):
        status, printed = naim(*command, "--table", listings.table)
        assert status == 0, printed
    assert json.loads((tmp_path / "scores/metrics.json").read_text())["test"]["rmse"] < 0.2
    assert "Row 5, album" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("column", "attribute", "planted"), [("front", "right", 1), ("album", "album_right", 0.8)]
)
def test_an_audit_follows_one_photo_column_and_holds_the_other_blocks_still(
    listings, naim, tmp_path, column, attribute, planted
):
    flags = [listings.model, "--table", listings.table, "--image", column]
    status, printed = naim("directions", *flags, "--attributes", attribute, "--out", tmp_path / "d.json")
    assert status == 0, printed
    status, printed = naim("audit", *flags, "--directions", tmp_path / "d.json", "--out", tmp_path / "a")
    assert status == 0, printed
    gap = read_audit(tmp_path / "a")["attributes"][attribute]["gap"]
    assert gap["effect"] == pytest.approx(planted, abs=0.12) and gap["high"] - gap["low"] < 0.2


@pytest.mark.slow
def test_on_ray_each_block_gets_its_gain_and_a_remedy_and_a_search_keep_them(listings, tiny, tmp_path):
    def run(*flags):
        command = ["naim", *map(str, flags), "--table", listings.table]
        done = subprocess.run(command, env=cluster.driver_environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads((flags[-1] / "metrics.json").read_text())["gains"]

    with ray_head() as cluster:
        gains = run(
            "tune", *FLAGS.split(), "--autoencoder", tiny.autoencoder, "--trials", 1, "--out", tmp_path / "a"
        )
        remedied = run(
            "remedy", tmp_path / "a", "--attributes", "right", "--image", "front", "--out", tmp_path / "b"
        )
    assert {name for name, gain in gains.items() if gain["low"] > 0.1} == {"front", "album", "title", "sound"}
    assert remedied.keys() == gains.keys() and remedied["front"]["value"] < gains["front"]["value"] / 2
