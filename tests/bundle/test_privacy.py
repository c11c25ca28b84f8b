"""No model, pickle, export or shared report holds training data, and the owner keeps all of it in the examples."""

import copy
import json
import pickle
import pickletools
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from naim_ray import InputError, load
from naim_ray.analysis.audit.directions import Directions
from naim_ray.bundle import store
from naim_ray.cli import main
from naim_ray.serve.config import ServeConfig
from naim_ray.serve.deployments.traits import trait_list
from naim_ray.serve.releases import Releases
from naim_ray.serve.startup import install, with_full_paths
from tests.support.secrets import content, leaks, unpacked

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
PHONE, LOST_FILE, SENTENCE = "5550187234", "jane-doe-passport.png", "near the park, and so on"
SECRETS = (PHONE, LOST_FILE, SENTENCE)
EXAMPLES = {"photos", "codes", "hashes", "file names"}


def training(table, tiny, out, *more):
    flags = "--target y --features x1,x2,ward --image image --text title --group owner --set data.missing_images=drop"
    flags += " --set data.near_duplicates=false"
    given = [
        "train",
        "--table",
        table,
        *flags.split(),
        "--autoencoder",
        tiny.autoencoder,
        *more,
        "--out",
        out,
    ]
    return main(list(map(str, given)))


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """One owner's nine rows hold a phone number, one photo is lost, and one ward has two rows."""
    folder, frame = tmp_path_factory.mktemp("private"), pd.read_csv(tiny.table)[:360]
    frame["image"] = [str(tiny.folder / name) for name in frame["image"]]
    word = np.random.default_rng(0).choice(["renovated", "damp"], len(frame))
    frame["title"], frame["ward"] = (
        [f"{each} flat {row} {SENTENCE}" for row, each in enumerate(word)],
        np.where(frame["low"], "a", "b"),
    )
    frame["y"] += (word == "renovated") + (frame["ward"] == "a")
    frame.loc[:8, "owner"], frame.loc[:8, "title"] = "owner 0", frame["title"][:9] + f" {PHONE}"
    frame.loc[:1, "ward"], frame.loc[20, "image"] = "Tiny Island", LOST_FILE
    frame.to_csv(table := folder / "table.csv", index=False)
    out = folder / "run"
    assert training(table, tiny, out) == 0
    alone = shutil.copytree(out / "model", folder / "elsewhere" / "model")
    usable = frame.drop(index=20)
    return SimpleNamespace(folder=out, table=table, frame=usable, model=store.load(out), alone=alone)


def test_a_runs_training_data_is_in_its_examples_and_not_in_its_model(run):
    assert leaks(content(run.folder / "examples"), run.model, SECRETS) == {*EXAMPLES, LOST_FILE}
    assert not leaks(content(run.folder / "model"), run.model, SECRETS)
    assert run.model.without_examples().summaries["image"].sizes.min() >= 20


def test_a_pickle_names_no_class_of_the_package_but_the_estimator(run):
    texts = (
        text for _, text, _ in pickletools.genops(pickle.dumps(load(run.folder))) if isinstance(text, str)
    )
    assert [text for text in texts if text.startswith("naim_ray")] == ["naim_ray.estimators.regressor"]


def test_no_saved_pickled_exported_or_edited_model_holds_any(run, tmp_path):
    owner = load(run.folder)
    owner.predict(run.frame)  # which fills the model's caches
    edited = owner.edit("x1", "shift", amount=1, reason="a test").rename_traits({})
    for name, each in {"copy": copy.deepcopy(owner), "edited": edited}.items():
        assert each.model_.reference.photos and each.traits_["examples"][0]
        each.save(tmp_path / name)
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps([each, each.model_]))
        for ending in ("onnx", "csv"):
            each.export(tmp_path / f"{name}.{ending}")
    assert not leaks(content(tmp_path), run.model, SECRETS)
    for again in (load(tmp_path / "copy"), pickle.loads(pickle.dumps(owner))):
        np.testing.assert_array_equal(again.predict(run.frame), owner.predict(run.frame))


def test_examples_are_saved_and_loaded_when_asked_for(run, tiny, tmp_path):
    owner = load(run.alone, examples=run.folder / "examples")
    owner.save(tmp_path / "a", examples=True)
    owner.save(tmp_path / "b", examples=tmp_path / "vault")
    for again in (load(tmp_path / "a"), load(tmp_path / "b", examples=tmp_path / "vault")):
        assert again.model_.traits.findings == run.model.traits.findings
        assert again.model_.traits.pictures == run.model.traits.pictures
        assert again.model_.reference.photos == run.model.reference.photos
        assert again.model_.about["notices"] == run.model.about["notices"]
    assert not any(
        each.model_.has_examples for each in (load(tmp_path / "b"), load(run.folder, examples=False))
    )
    with pytest.raises(InputError, match="belong to model"):
        load(tiny.model, examples=tmp_path / "vault")
    with pytest.raises(InputError, match="apart from the model"):
        owner.save(tmp_path / "c", examples=tmp_path / "c" / "examples")
    with pytest.raises(InputError, match="no examples to save"):
        load(run.alone).save(tmp_path / "c", examples=True)
    load(tiny.plain_model).save(tmp_path / "a")
    assert not store.load(tmp_path / "a").has_examples  # those beside it are now another model's


def test_damaged_examples_do_not_keep_a_model_from_predicting(run, naim, tmp_path):
    for name in ("model", "examples"):
        shutil.copytree(run.folder / name, tmp_path / name)
    (tmp_path / "examples/rows.safetensors").write_bytes(b"x")
    status, printed = naim("predict", tmp_path, "--table", run.table, "--out", tmp_path / "p.csv")
    assert status == 0 and "without its examples" in printed and "rows.safetensors" in printed


def test_the_owners_report_shows_photos_and_says_so_but_prints_no_row(run):
    report = (run.folder / "report.html").read_text()
    assert leaks(unpacked(report.encode()), run.model, [PHONE, SENTENCE]) == {"photos"}
    assert report.index("shows example photos") < report.index("<section>") and "Single rows" not in report


def test_without_examples_ranks_and_maps_come_from_summaries(run):
    owner, alone = load(run.folder), load(run.alone)
    for photo in run.frame["image"][:60:10]:
        exact, summarised = (each.explain_photo(photo) for each in (owner, alone))
        assert summarised.record["rank"] == pytest.approx(exact.record["rank"], abs=0.04)
        assert (exact.higher or exact.lower) and not (summarised.higher or summarised.lower)
        np.testing.assert_allclose(summarised.record["map"], exact.record["map"], atol=1e-4)


def test_without_examples_each_check_works_or_says_that_it_could_not_be_made(run, tiny):
    owner, alone = load(run.folder), load(run.alone)
    whole, part = (alone.evaluate(rows).metrics for rows in (run.frame, run.frame[:100]))
    assert "the table that the model was trained on" in whole["warnings"][0] and not whole["notes"]
    assert "could not be checked" in part["notes"][0]
    assert (
        "equal a row that the model was trained on" in owner.evaluate(run.frame[:100]).metrics["warnings"][0]
    )
    directions = Directions.load(tiny.directions)
    assert directions.share_of_training(owner.model_) == 1 and not directions.warnings(owner.model_)
    assert directions.share_of_training(alone.model_) is None
    assert "could not be checked" in directions.warnings(alone.model_)[0]


def test_sharing_writes_no_training_data_and_lists_what_remains(run, naim, tmp_path):
    status, printed = naim("share", run.folder, "--out", out := tmp_path / "shared")
    assert status == 0 and not leaks(content(out), run.model, SECRETS), printed
    record, report = json.loads((out / "share.json").read_text()), (out / "report.html").read_text()
    assert all("Tiny Island" in each for each in (printed, " ".join(record["remains"]), report))
    assert record["rare_categories"] == {"ward": ["Tiny Island"]}
    assert not record["changes"] and "<img" not in report and "example photos" not in report
    np.testing.assert_array_equal(load(out).predict(run.frame), load(run.folder).predict(run.frame))
    shutil.copytree(run.folder / "examples", out / "examples")
    assert "examples would be handed on" in naim("share", run.folder, "--out", out)[1]


@pytest.mark.parametrize(
    ("model", "flags"), [("models/blocks", ""), ("models/blocks", "--table table.parquet --group owner")]
)
def test_sharing_a_released_model_removes_its_examples_and_rare_words(second_release, naim, model, flags):
    phone, frame = "5550142857", pd.read_parquet("table.parquet")
    secrets, released = [phone, '"1428"', '"5550"'], load(model)
    assert leaks(content(store.find(model)), released.model_, secrets) == {*EXAMPLES, *secrets}
    status, printed = naim("share", model, *flags.split(), "--out", "shared")
    assert status == 0 and not leaks(content("shared"), released.model_, secrets), printed
    change = np.abs(load("shared").predict(frame) - released.predict(frame))
    assert list(frame.index[change > 1e-6]) == list(frame.index[frame["title"].str.contains(phone)]) == [5, 6]
    assert "pieces of words were removed" in printed and ("2 of the 300 rows" in printed) == bool(flags)


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({}, False),
        ({"examples": True}, True),
        ({"report_photos": True}, True),
        ({"examples": True, "report_photos": False}, False),
    ],
)
def test_a_service_shows_examples_only_if_its_config_asks(run, second_release, settings, shown):
    """`naim serve` sets `examples` on loopback. One state folder serves both, as after a change of the config."""
    install(with_full_paths(ServeConfig(model=str(run.folder), state="used", examples=True)))
    for model, state in ((run.folder, "used"), ("out/train", "used"), (run.folder, "new")):
        config = with_full_paths(ServeConfig.parse({"model": str(model), "state": state, **settings}))
        served = Releases(config.state, config.shows_examples).model(install(config))
        [first, *_] = trait_list(served, photos=True)["traits"]
        assert bool(first["pictures"]) == bool(first["examples"]) == bool(served.reference.photos) == shown
    assert bool(leaks(content("new"), run.model)) == bool(settings)


def test_a_run_without_photos_keeps_none_and_a_failing_renderer_loses_no_fit(
    run, tiny, tmp_path, monkeypatch
):
    def fail(*_, **__):
        assert store.load(tmp_path).has_examples and (tmp_path / "metrics.json").exists()
        raise MemoryError

    monkeypatch.setattr("naim_ray.report.rendering.inline_svg", fail)
    with pytest.raises(MemoryError):
        training(run.table, tiny, tmp_path, "--set", "report.photos=false", "--set", "traits.enabled=false")
    assert "photos" not in leaks(content(tmp_path / "model", tmp_path / "examples"), run.model)
    assert "has not been drawn" in Path(tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("flags", "shown"),
    [
        ("", True),
        ("--host 0.0.0.0", False),
        ("--host 0.0.0.0 --set serve.examples=true", True),
        ("--set serve.examples=false", False),
        ("--set report.photos=false", False),
    ],
)
def test_naim_serve_asks_for_examples_by_itself_only_on_loopback(naim, monkeypatch, tmp_path, flags, shown):
    def stop_before_listening(config):
        raise InputError(f"shows examples: {config.shows_examples}")

    monkeypatch.setattr("naim_ray.serve.launch._listen", stop_before_listening)
    assert f"shows examples: {shown}" in naim("serve", "model", "--state", tmp_path, *flags.split())[1]


def test_an_audit_without_examples_finds_the_same_and_says_what_it_could_not_check(run, tiny):
    settings = {"directions": tiny.directions, "threshold": 0.3, "filmstrips": False}
    exact = load(run.folder).audit(run.frame, **settings)
    with pytest.warns(
        UserWarning, match="could not be checked whether the model was trained on the labelled"
    ):
        summarised = load(run.alone).audit(run.frame, **settings)
    for name, own in exact.record["attributes"].items():
        found = summarised.record["attributes"][name]
        assert found["verdict"] == own["verdict"] and found["effect"] == pytest.approx(
            own["effect"], abs=0.05
        )
    assert summarised.record["training_images_labelled"] is None


def test_a_report_on_the_training_table_prints_only_the_rows_that_are_named(run, naim, tmp_path):
    run.frame.drop(columns="y").to_csv(bare := tmp_path / "bare.csv", index=False)
    cases = {"unasked": (run.table, []), "no target": (bare, []), "asked": (run.table, ["--rows", 30])}
    for name, (table, flags) in cases.items():
        status, printed = naim("explain", run.folder, "--table", table, *flags, "--out", tmp_path / name)
        assert status == 0 and (SENTENCE.encode() in content(tmp_path / name / "report.html")) == bool(
            flags
        ), printed
    assert "Single rows" not in load(run.folder).evaluate(run.frame).page().html()
