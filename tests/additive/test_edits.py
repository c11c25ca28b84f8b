"""An edit changes what it names and nothing else, and says what that cost."""

import copy
import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.additive.edits import ACTIONS
from naim_ray.bundle import store
from naim_ray.fitting.terms import describe
from naim_ray.report.config import ReportConfig
from naim_ray.report.model_report import write_report
from naim_ray.workflows.edit import edit_summary
from tests.support.shops import band, dataset_of, edit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANGES = {"size": (20, 60), "day": ("2023-06-01", "2024-03-31"), "grade": ("fair", "fine")}


def link(model, frame):
    rows = dataset_of(model, frame.assign(y=band(frame["y"])) if model.outputs else frame).rows
    return model.linear_predictor(rows.x, rows.codes)


def effect(model, frame, term):
    rows = dataset_of(model, frame).rows
    return model.effects(rows.x, rows.codes)[:, model.additive.term_names.index(term), 0]


def amount(action):
    return {"amount": 0.5} if action == "shift" else {}


@pytest.mark.parametrize("action", ACTIONS)
@pytest.mark.parametrize("term", RANGES)
def test_an_action_changes_its_range_as_it_says_and_no_other_row(shops, term, action):
    (low, high), rows = RANGES[term], shops.new
    child = edit(shops.model, term, action, low=low, high=high, **amount(action))
    inside = (rows[term].dt.normalize() if term == "day" else rows[term]).between(low, high).to_numpy()
    change = (link(child, rows) - link(shops.model, rows))[:, 0]
    np.testing.assert_allclose(change[~inside], 0, atol=1e-9)
    x = dataset_of(child, rows).rows.x[inside, list(rows).index(term)]
    old, new = effect(shops.model, rows, term)[inside], effect(child, rows, term)[inside]
    if action == "shift":
        np.testing.assert_allclose(change[inside], 0.5)
    elif action == "remove":
        np.testing.assert_allclose(change[inside], -old, atol=1e-9)
    elif action == "flatten":
        assert np.ptp(new) < 1e-9 and abs(change[inside].mean()) < 0.1
    elif action == "straighten":
        np.testing.assert_allclose(np.polyval(np.polyfit(x, new, 1), x), new, atol=1e-6)
    else:
        bends = [np.abs(np.diff(each[np.argsort(x)])).sum() for each in (new, old)]
        assert 0.3 * bends[1] < bends[0] < bends[1]
    assert abs(effect(child, shops.frame.assign(y=shops.y), term).mean()) < 0.02


@pytest.mark.parametrize("action", ["smooth", "straighten"])
@pytest.mark.parametrize("ends", [{"low": 25}, {"high": 25}, {"low": 25, "high": 70}])
def test_smoothing_and_straightening_leave_no_step(shops, action, ends):
    rows = shops.new.iloc[[0, 0]].assign(size=[25 - 1e-4, 25 + 1e-4])
    assert np.ptp(link(edit(shops.model, "size", action, **ends), rows)) < 1e-3


def test_a_whole_curve_is_straightened_by_least_squares_and_smoothed_by_the_amount(shops):
    rows = shops.frame.assign(y=shops.y)
    x, old = dataset_of(shops.model, rows).rows.x[:, 2], effect(shops.model, rows, "day")
    line = np.polyval(np.polyfit(x, old, 1), x)
    np.testing.assert_allclose(effect(edit(shops.model, "day", "straighten"), rows, "day"), line, atol=0.01)
    left = [
        np.std(effect(edit(shops.model, "day", "smooth", amount=a), rows, "day") - line)
        for a in (0.02, "10%", 1)
    ]
    assert np.std(old - line) > left[0] > left[1] > left[2]


@pytest.mark.parametrize(
    ("term", "levels", "chosen"),
    [
        ("kind", ["Bakery", "grocer"], lambda cells: cells.isin(["bakery", "grocer"])),
        ("open", [True], lambda cells: cells),
        ("size", "(missing)", lambda cells: cells.isna()),
    ],
)
def test_levels_are_edited_alone(shops, term, levels, chosen):
    rows = shops.new.assign(kind=["unseen", *shops.new["kind"][1:]])
    inside, before = chosen(rows[term]).to_numpy(), link(shops.model, rows)
    shifted = edit(shops.model, term, "shift", levels=levels, amount=-2)
    np.testing.assert_allclose((link(shifted, rows) - before)[:, 0], -2 * inside, atol=1e-9)
    assert np.ptp(effect(edit(shops.model, term, "flatten", levels=levels), rows, term)[inside]) < 1e-9


@pytest.mark.parametrize("term", ["size", "kind", "size & rent", "sign", "sign & kind"])
def test_flattening_takes_a_term_alone_and_removing_takes_its_pairs_too(shops, term):
    model, rows = shops.model, shops.new
    gone = [name for name in model.additive.term_names if term in (name, *name.split(" & "))]
    assert len(gone) == (1 if "&" in term else 2)
    for action, terms in (("flatten", [term]), ("remove", gone)):
        child, lost = edit(model, term, action), sum(effect(model, rows, name) for name in terms)
        np.testing.assert_allclose((link(model, rows) - link(child, rows))[:, 0], lost, atol=1e-9)
        shares = child.additive.summary["importance"]
        assert sum(shares.values()) == pytest.approx(1) and not shares.get(term)
        assert [each["name"] for each in describe(child.additive)["terms"]] == list(shares)
    np.testing.assert_allclose(link(edit(model, term, "shift", amount=1), rows), link(model, rows) + 1)


def test_the_report_lists_the_edits_whatever_they_left_of_the_terms(shops, tmp_path):
    model = edit(edit(edit(shops.model, "size", "flatten"), "sign", "flatten"), "day", "remove", shops.new)
    write_report(str(tmp_path / "report.html"), model, ReportConfig())
    text = (tmp_path / "report.html").read_text()
    assert all(
        each in text
        for each in ("flatten size", "flatten sign", "remove day", "not measured", shops.model.id)
    )


def test_importances_follow_the_edits(shops):
    child = edit(edit(shops.model, "kind", "flatten"), "kind", "shift", levels="grocer", amount=3)
    rows = dataset_of(child, shops.frame.assign(y=shops.y)).rows
    variances = child.effects(rows.x, rows.codes)[..., 0].var(axis=0)
    shares = list(child.additive.summary["importance"].values())
    np.testing.assert_allclose(shares, variances / variances.sum(), atol=0.01)


@pytest.mark.parametrize("action", ACTIONS)
def test_effects_still_sum_to_zero_over_the_classes(shops, action):
    fields = {"amount": "50%", "output": "top"} if action == "shift" else {}
    child = edit(shops.classifier, "size", action, low=50, **fields)
    change, inside = link(child, shops.new) - link(shops.classifier, shops.new), shops.new["size"] >= 50
    np.testing.assert_allclose(change.sum(axis=1), 0, atol=1e-6)
    np.testing.assert_allclose(change[~inside], 0, atol=1e-9)
    assert np.abs(change[inside]).max() > 0.01 and "intervals" not in edit_summary(child)
    if action == "shift":
        np.testing.assert_allclose(change[inside, 2:] - change[inside, :2], np.log(1.5))


def test_edits_are_measured_chained_and_stored_and_leave_their_parent_alone(shops, tmp_path):
    parent, rows = shops.model, shops.new
    before, about = link(parent, rows), copy.deepcopy((parent.about, parent.additive.summary))
    first = edit(parent, "day", "flatten", rows, low=datetime.date(2024, 1, 1))
    second = edit(first, "Kind", "remove", rows)
    store.save(second, tmp_path / "second")
    again = store.load(tmp_path / "second")
    np.testing.assert_array_equal(link(again, rows), link(second, rows))
    np.testing.assert_array_equal(link(parent, rows), before)
    assert (parent.about, parent.additive.summary) == about
    one, two = again.about["edits"]
    assert [one["parent"], two["parent"]] == [parent.id, first.id] and len(
        {parent.id, first.id, again.id}
    ) == 3
    assert (
        one["edit"] == {"term": "day", "action": "flatten", "low": "2024-01-01"} and one["reason"] == "a test"
    )
    losses = [np.sqrt(np.mean((rows["y"] - link(each, rows)[:, 0]) ** 2)) for each in (parent, first, again)]
    np.testing.assert_allclose([one["before"], one["after"], two["after"]], losses)
    assert two["before"] == one["after"] and two["gain"]["high"] < 0 and two["rows"] == len(rows)


def test_intervals_are_calibrated_anew_on_the_rows_given_and_dropped_without_any(shops):
    child = edit(shops.model, "day", "remove", shops.new[:500])
    rows = dataset_of(child, shops.new[500:]).rows
    low, high = child.additive.interval(rows.x, child.linear_predictor(rows.x, rows.codes), 0.8).T
    assert 0.74 < np.mean((low <= rows.y) & (rows.y <= high)) < 0.86
    for few in (None, shops.new[:12]):
        child = edit(shops.model, "day", "remove", few)
        assert child.additive.calibration is None and "no prediction intervals" in edit_summary(child)


def test_training_rows_never_pass_for_held_out_ones(shops):
    known = shops.frame.assign(y=shops.y)
    mixed = edit(shops.model, "day", "smooth", pd.concat([known, shops.new[:100]]))
    assert mixed.about["edits"][0]["rows"] == 100
    with pytest.raises(InputError, match="none that is surely new"):
        edit(shops.model, "day", "smooth", known)


@pytest.mark.parametrize(
    ("term", "action", "fields", "message"),
    [
        ("sise", "remove", {}, 'no term "sise".*size'),
        ("size", "bend", {}, "action.*flatten"),
        ("size", "shift", {}, "needs an amount"),
        ("size", "flatten", {"amount": 1}, "takes no amount"),
        ("size", "shift", {"amount": "1,5"}, "no number"),
        ("size", "shift", {"amount": float("nan")}, "no number"),
        ("size", "shift", {"amount": "5%"}, "needs a log link"),
        ("size", "shift", {"amount": 1, "output": "top"}, "takes no class"),
        ("size", "smooth", {"amount": 3}, "at most 1"),
        ("size", "flatten", {"low": 60, "high": 20}, "Swap them"),
        ("size", "flatten", {"low": 500}, "beyond the curve"),
        ("size", "flatten", {"levels": ["20"]}, "Name a range"),
        ("size", "flatten", {"levels": ["(missing)"], "low": 0}, "not both"),
        ("day", "flatten", {"low": "31/03/2024"}, "like 2024-03-31"),
        ("day", "flatten", {"low": "2024-13-01"}, "like 2024-03-31"),
        ("kind", "smooth", {}, "no order"),
        ("kind", "flatten", {"low": "bakery"}, "no order"),
        ("kind", "remove", {"levels": ["grocers"]}, 'no level "grocers".*grocer'),
        ("grade", "smooth", {"levels": ["good"]}, "name a range"),
        ("size & rent", "straighten", {}, "as a whole"),
        ("sign", "smooth", {}, "as a whole"),
        ("sign", "remove", {"low": 0}, "as a whole"),
    ],
)
def test_a_wrong_edit_is_refused_in_words(shops, term, action, fields, message):
    with pytest.raises(InputError, match=message):
        edit(shops.model, term, action, **fields)


def test_a_shift_of_log_odds_needs_its_class_and_a_size_that_makes_sense(shops):
    with pytest.raises(InputError, match="Name the class to shift: low, mid, top"):
        edit(shops.classifier, "size", "shift", amount=1)
    with pytest.raises(InputError, match="too large"):
        edit(shops.classifier, "size", "shift", amount=5000, output="top")


def test_no_edit_breaks_a_monotone_constraint_even_through_a_pair():
    frame = pd.DataFrame(np.random.default_rng(0).random((600, 2)), columns=["a", "b"])
    estimator = NAIMRegressor(monotone={"a": "increasing"}, force=["a & b"], pairs=0)
    model = estimator.fit(frame, 4 * frame["a"] * frame["b"]).model_
    for action, fields in (("flatten", {}), ("shift", {"low": 0.5, "amount": -1})):
        with pytest.raises(InputError, match="constrained to be increasing"):
            edit(model, "a", action, **fields)
    assert edit(model, "a", "shift", low=0.5, amount=1).additive.term_names == ["a", "b", "a & b"]
    assert edit(model, "a", "remove").additive.term_names == ["b"]


@pytest.mark.parametrize("term", ["front", "album", "sound"])
def test_a_removed_block_has_no_effect_and_no_traits_and_the_others_keep_theirs(listings, term, tmp_path):
    shutil.copytree(listings.model, tmp_path / "parent")
    estimator, rows = load(tmp_path / "parent"), listings.frame[:30]
    shutil.rmtree(tmp_path / "parent")
    parent, before = estimator.model_, estimator.effects(rows)
    estimator.model_ = edit(parent, term, "remove")
    estimator.save(tmp_path / "child")
    child = load(tmp_path / "child")
    pd.testing.assert_frame_equal(child.effects(rows), before.assign(**{term: 0.0}))
    assert parent.trait_names("front") and parent.trait_names("album")
    for name in ("front", "album"):
        assert child.model_.trait_names(name) == ([] if name == term else parent.trait_names(name))
    assert child.trait_effects(rows).filter(like=f"{term}:").eq(0).all(axis=None)


def test_the_command_edits_a_released_model_and_measures_it_on_its_own_test_rows(released, naim):
    metrics, parent = json.loads(Path("out/train/metrics.json").read_text()), store.load("out/train")
    flags = ["--from", 0.5, "--amount=-1", "--reason", "a <b>cap</b>", "--table", "table.parquet"]
    status, printed = naim("edit", "out/train", "--shift", "x1", *flags, "--out", "edited")
    assert status == 0 and f"Edit of model {parent.id}: shift x1 from 0.5 by -1." in printed, printed
    [record] = store.load("edited").about["edits"]
    assert record["rows"] == metrics["rows"]["test"]
    assert record["before"] == pytest.approx(metrics["test"][metrics["metric"]], rel=1e-4)
    assert "a &lt;b&gt;cap&lt;/b&gt;" in Path("edited/report.html").read_text()
    for model in ("out/train", "edited"):
        assert naim("predict", model, "--table", "new.csv", "--out", f"{Path(model).name}.csv")[0] == 0
    old, new = pd.read_csv("train.csv"), pd.read_csv("edited.csv")
    np.testing.assert_allclose(
        old["prediction"] - new["prediction"], pd.read_csv("new.csv")["x1"] >= 0.5, atol=1e-9
    )
    np.testing.assert_allclose(new["intercept"] + new.filter(like="effect:").sum(axis=1), new["prediction"])
    assert naim("edit", "edited", "--shift", "x1", *flags, "--out", "edited")[0] == 2
    assert naim("edit", "edited", "--shift", "x1", *flags, "--out", "twice")[0] == 0
    assert store.load("twice").about["edits"][1]["before"] == pytest.approx(record["after"])
    assert naim("edit", "edited", "--remove", "x1", "--reason", " ", "--out", "other")[0] == 2


def test_a_shift_in_per_cent_multiplies_the_predictions_of_a_released_model(released):
    estimator, rows = load("models/log-mean-paper"), pd.read_parquet("new.parquet")
    before, parent = estimator.predict(rows), estimator.model_
    estimator.model_ = edit(parent, "ward", "shift", levels="Hill", amount="-5%")
    np.testing.assert_allclose(estimator.predict(rows) / before, np.where(rows["ward"] == "Hill", 0.95, 1))
    estimator.model_ = edit(parent, "image", "remove")
    assert not estimator.effects(rows)["image"].any()
