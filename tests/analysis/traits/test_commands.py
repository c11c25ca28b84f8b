import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from naim_ray.bundle import store
from naim_ray.report.units import higher_or_lower

SPOT = "more different colours"


def read(path):
    return json.loads(Path(path).read_text())


def test_predict_splits_the_images_effect(naim, marked, tmp_path):
    assert (
        naim("predict", marked.model, "--table", marked.table, "--traits", "--out", tmp_path / "p.csv")[0]
        == 0
    )
    found = pd.read_csv(tmp_path / "p.csv")
    parts = found.filter(regex="^trait:")
    assert list(parts) == [f"trait:{name}" for name in (*marked.estimator.traits_["name"], "rest")]
    np.testing.assert_allclose(parts.sum(axis=1), found["effect:image"], atol=1e-6)


def test_a_released_model_gets_traits_and_predicts_what_it_did(released, naim):
    flags = ("--table", "new.csv", "--traits", "--out", "now.parquet")
    assert "naim traits MODEL" in naim("predict", "models/gaussian-default", *flags)[1]
    status, printed = naim("traits", "models/gaussian-default", "--table", "table.parquet", "--out", "found")
    assert status == 0, printed
    assert any(each["confirmed"] for each in read("found/traits.json")["traits"]), printed
    assert naim("predict", "found", *flags)[0] == 0
    golden = pd.read_parquet("golden/gaussian-default.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("now.parquet")[list(golden)], golden, atol=1e-5)


def test_a_users_name_replaces_the_models_and_stays_text(naim, marked, tmp_path):
    status, printed = naim("traits", marked.model, "--rename", f"{SPOT}=<b>red spot", "--out", tmp_path)
    assert status == 0 and 'Showing "<b>red spot", as' in printed and "At the same x" in printed
    first = read(tmp_path / "traits.json")["traits"][0]
    assert (first["name"], first["named_by"]) == ("<b>red spot", "user")
    page = (tmp_path / "report.html").read_text()
    assert "<b>red spot" not in page and "&lt;b&gt;red spot" in page and "not causes" in page
    assert page.count("data:image/jpeg") == 18 * len(marked.estimator.traits_)
    assert store.load(tmp_path).trait_names("image")[0] == "<b>red spot"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--rename", SPOT], "OLD=NEW"),
        (["--rename", "unnamed 9=a"], "has no trait"),
        (["--rename", f"{SPOT}=Rest"], "Choose another name"),
        (["--rename", f"{SPOT}=cooler, bluer colours"], "the same name"),
        (["--table", "TABLE", "--phrases", "gone.txt"], "no file of phrases"),
        ([], "Name the table"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(naim, marked, tmp_path, flags, message):
    flags = [marked.table if flag == "TABLE" else flag for flag in flags]
    status, printed = naim("traits", marked.model, *flags, "--out", tmp_path / "out")
    assert status == 2 and message in printed and not (tmp_path / "out").exists()


def test_one_photo_is_explained_beside_similar_ones(naim, marked, tmp_path):
    photo = marked.frame["photo"][marked.truth.query("not spot and not tint").index[0]]
    status, printed = naim("explain", marked.model, "--photo", photo, "--out", tmp_path)
    assert status == 0 and "Compared with an average photo" in printed
    effect = marked.estimator.effects(pd.DataFrame({"x": [0], "photo": [photo]}))["image"][0]
    found = read(tmp_path / "photo.json")
    assert found["effect"] == pytest.approx(effect, abs=1e-5) and "rest" in found["traits"]
    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/jpeg") == 1 + 4 + 4 and "as a whole" in page
    assert "has warmer, yellower colours" in page and "has fewer different colours" in page
    status, printed = naim("explain", marked.model, "--photo", marked.table, "--out", tmp_path)
    assert status == 2 and str(marked.table) in printed and read(tmp_path / "photo.json") == found


def test_no_page_shows_a_photo_if_that_is_turned_off(naim, marked, tmp_path):
    off = "--set", "report.photos=false", "--out"
    a, b = marked.frame["photo"][marked.truth.query("spot and not tint").index[:2]]
    assert naim("explain", marked.model, "--table", marked.table, *off, tmp_path / "model report")[0] == 0
    assert "data:image" not in (tmp_path / "model report/report.html").read_text()
    assert naim("interpolate", marked.model, a, b, *off, tmp_path / "path")[0] == 0
    assert read(tmp_path / "path/path.json")["frame_kind"] == "none"
    assert naim("explain", marked.model, "--photo", a, "--against", b, *off, tmp_path / "photo")[0] == 0
    assert (tmp_path / "photo/report.html").read_text().count("data:image") == 1  # the bare map


def test_a_path_starts_and_ends_with_the_users_two_photos(naim, marked, tmp_path):
    for name, colour in (("a.png", (9, 200, 9)), ("b.png", (250, 250, 9))):
        Image.new("RGB", (60, 60), colour).save(tmp_path / name)
    assert (
        naim("interpolate", marked.model, tmp_path / "a.png", tmp_path / "b.png", "--out", tmp_path / "p")[0]
        == 0
    )
    first, *between, last = (
        Image.open(file).getpixel((5, 5)) for file in sorted(tmp_path.glob("p/frames/*"))
    )
    assert (first, last) == ((9, 200, 9), (250, 250, 9)) and not {first, last} & set(between)


def test_a_decoder_draws_each_trait(naim, tiny, tmp_path):
    assert naim("explain", tiny.model, "--out", tmp_path)[0] == 0
    traits = store.load(tiny.model).trait_names("image")
    assert traits and (tmp_path / "report.html").read_text().count("<p>Generated pictures") == len(traits)


@pytest.mark.parametrize(
    ("model", "change", "words"),
    [
        ("gaussian-default", -0.25, "0.25 lower y (−0.35 to −0.15)"),
        ("gamma-default", -0.25, "22 % lower {} (−30 % to −14 %)"),
        ("binary-default", 3.0, "20 times the odds of {} (18 to 22)"),
    ],
)
def test_worth_is_worded_in_the_users_units(released, model, change, words):
    model = store.load(f"models/{model}")
    assert higher_or_lower(model, change, -1, (change - 0.1, change + 0.1)) == words.format(model.target)


@pytest.mark.long
def test_a_first_report_is_on_disk_while_phrases_are_read_and_gone_afterwards(
    naim, marked, tmp_path, monkeypatch
):
    out, pages = tmp_path / "run", []

    def read_for_words(*_):
        pages.append((out / "first-report.html").read_text())
        return {}

    monkeypatch.setattr("naim_ray.workflows.traits.read_for_words", read_for_words)
    (tmp_path / "p.txt").write_text("a red square")
    data = ("--table", marked.table, "--target", "y", "--image", "photo", "--autoencoder", marked.encoder)
    status, printed = naim("train", *data, "--phrases", tmp_path / "p.txt", "--out", out)
    assert status == 0 and "first-report.html" in printed, printed
    gain = f"removes {read(out / 'metrics.json')['image_gain']['value']:.1%}"
    assert gain in pages[0] and "This is a first report" in pages[0]
    assert [each.name for each in out.glob("*.html")] == ["report.html"]
