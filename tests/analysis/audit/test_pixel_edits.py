"""Real edits of the photos, and the traits that go with a direction, against planted effects."""

import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from sklearn.base import clone

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.data.images.edits import KINDS, PixelEdit


def test_an_overlay_with_a_planted_effect_fails_and_edits_with_none_pass(naim, marked, tmp_path):
    overlay, rng = Image.new("RGBA", (60, 40)), np.random.default_rng(0)
    overlay.paste((255, 255, 255, 200), (20, 26, 42, 33))
    overlay.save(tmp_path / "my logo.png")
    known, has_logo = marked.frame[:600], np.arange(600) % 2
    photos = [Image.open(each).convert("RGBA") for each in known["photo"]]
    photos = [
        Image.alpha_composite(each, overlay) if has else each
        for each, has in zip(photos, has_logo, strict=True)
    ]
    model = NAIMRegressor("photo", autoencoder=marked.encoder, traits=False)
    model.fit(known.assign(photo=photos), known["x"] + 0.7 * has_logo + rng.normal(0, 0.1, 600)).save(
        tmp_path / "model"
    )
    marked.frame[600:].to_csv(tmp_path / "t.csv", index=False)
    flags = (
        "--overlay",
        tmp_path / "my logo.png",
        "--edits",
        "mirror,brightness=1",
        "--threshold",
        0.1,
        "--out",
        tmp_path / "a",
    )
    status, printed = naim("audit", tmp_path / "model", "--table", tmp_path / "t.csv", *flags)
    record = json.loads((tmp_path / "a/audit.json").read_text())
    edits = record["edits"]
    assert status == 3 and record["attributes"] == {} and "Laying my logo over the photos changes" in printed
    assert edits["my logo"]["effect"] == pytest.approx(0.7, rel=0.1)
    assert [edits[name]["verdict"] for name in ("my logo", "mirror")] == ["fail", "pass"]
    assert edits["brightness=1"]["typical_size"] < 1e-6
    assert (tmp_path / "a/report.html").read_text().count("<img") == 18


def test_an_edit_made_elsewhere_equals_our_own_and_the_change_in_predictions(tiny, tmp_path):
    frame, model = pd.read_csv(tiny.table)[:100], load(tiny.model)
    frame["image"] = [str(tiny.folder / name) for name in frame["image"]]
    frame["flipped"] = [ImageOps.mirror(Image.open(each)) for each in frame["image"]]
    change = model.predict(frame.assign(image=frame["flipped"])) - model.predict(frame)
    found = model.audit(frame, edits="mirror", edited="flipped", subgroups="right", filmstrips=False)
    assert found.findings["effect"].tolist() == pytest.approx([change.mean()] * 2, abs=1e-4)
    left, right = found.record["edits"]["mirror"]["subgroups"]
    assert left["low"] > 0.7 and right["high"] < -0.7 and "<img" not in found.page().html()

    half = model.audit(frame.assign(flipped=frame["flipped"].where(frame["right"])), edited="flipped")
    assert half.findings["effect"]["flipped"] == pytest.approx(change[frame["right"]].mean(), abs=1e-4)
    assert model.audit(frame, edits="mirror", edit_rows=30).record["edits"]["mirror"]["rows"] == 30


def test_a_list_of_photos_is_edited_photo_by_photo(listings):
    frame = listings.frame[listings.frame["album"].map(len) > 0][:60]
    mirrored = [[ImageOps.mirror(Image.open(each)) for each in album] for album in frame["album"]]
    change = listings.estimator.predict(frame.assign(album=mirrored)) - listings.estimator.predict(frame)
    found = listings.estimator.audit(frame, edits="mirror", column="album")
    assert found.findings["effect"]["mirror"] == pytest.approx(change.mean(), abs=1e-4)


@pytest.mark.parametrize("name", KINDS)
def test_every_edit_changes_a_photo_and_keeps_its_size(marked, name):
    photo = Image.open(marked.frame["photo"][0]).resize((300, 200))
    edited = PixelEdit.named(name)(photo)
    assert (edited.size, edited.mode) == (photo.size, "RGB") and (
        np.array(edited) != np.array(photo)
    ).mean() > 0.01


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        ([], "nothing to audit"),
        (["--edits", "blurr"], '"blur"'),
        (["--edits", "blur=lots"], "amount from 0.01 to 20"),
        (["--edits", "mirror=2"], "no amount"),
        (["--edited", "foto"], '"photo"'),
        (["--overlay", "gone.png"], "no image at"),
        (["--edits", "grey", "--set", "audit.thresholds={gery: 1}"], '"grey"'),
    ],
)
def test_a_wrong_edit_is_refused_with_its_cause(naim, marked, tmp_path, flags, why):
    status, printed = naim("audit", marked.model, "--table", marked.table, *flags, "--out", tmp_path / "a")
    assert status == 2 and why in printed


def test_an_opaque_overlay_is_refused(marked):
    with pytest.raises(InputError, match="would hide the whole photo"):
        marked.estimator.audit(marked.frame, overlays=marked.frame["photo"][0])


def test_a_direction_carries_the_traits_that_go_with_it_unless_they_are_held_still(marked):
    """Among these rows stripes, which are worth nothing, mostly come with the spot."""
    truth, model = marked.truth, marked.estimator
    keep = (truth["stripes"] == truth["spot"]) | (truth.index % 4 == 0)
    rows = marked.frame.assign(stripes=truth["stripes"], spot=truth["spot"])[keep]
    carried, held = (
        model.audit(rows, attributes="stripes", filmstrips=False, **settings)
        for settings in ({}, {"hold_traits": ["all"]})
    )
    finding = carried.record["attributes"]["stripes"]
    name, most = max(finding["traits"].items(), key=lambda item: item[1]["effect"])
    assert (
        finding["low"] > 0.3 and most["effect"] > 0.7 * finding["effect"] and "hanging" not in repr(carried)
    )
    assert abs(held.findings["effect"]["stripes"]) < 0.12 and "held still" in held.page().html()
    with pytest.raises(InputError, match="nearly the attribute itself"):
        model.audit(rows, attributes="spot", hold_traits=[name])


def test_mirroring_that_moves_rows_both_ways_fails_though_the_mean_is_zero(tiny):
    frame = pd.read_csv(tiny.table)
    frame["image"] = [str(tiny.folder / name) for name in frame["image"]]
    found = load(tiny.model).audit(frame, edits="mirror", threshold=0.3, filmstrips=False)
    edit = found.record["edits"]["mirror"]
    assert max(-edit["low"], edit["high"]) < 0.3 and (found.verdict, edit["decided_by"]) == (
        "fail",
        "typical",
    )
    assert "a typical row moves by" in repr(found) and "told apart from zero" not in repr(found)


@pytest.mark.parametrize(("side", "ending"), [(40, "png"), (1200, "jpg")])
def test_an_edit_outside_the_crop_is_reported_as_unseen(marked, tmp_path, side, ending):
    overlay, frame = Image.new("RGBA", (60, 40)), marked.frame[:24]
    overlay.paste((255, 255, 255, 255), (0, 0, 4, 40))
    overlay.save(tmp_path / "margin.png")
    files = [str(tmp_path / f"{row}.{ending}") for row in frame.index]
    for photo, file in zip(frame["photo"], files, strict=True):
        Image.open(photo).resize((side * 3 // 2, side)).save(file)
    cropped = clone(marked.estimator).set_params(encoder={"crop": "square"}, traits=False)
    cropped.fit(marked.frame[:200], marked.y[:200])
    found = cropped.audit(frame.assign(photo=files), overlays=tmp_path / "margin.png", threshold=0.1)
    assert (found.verdict, found.record["edits"]["margin"]["rows_seen"]) == ("inconclusive", 0)
    assert "the encoder saw no change" in repr(found) and "that the model is given" in found.page().html()


def test_a_tables_fingerprint_follows_its_content_and_not_the_question(marked):
    frame = marked.frame[:60].assign(spot=marked.truth["spot"][:60], tint=marked.truth["tint"][:60])

    def fingerprint(rows, **asked):
        return marked.estimator.audit(rows, filmstrips=False, **asked).record["data"]["fingerprint"]

    plain = fingerprint(frame, edits="grey")
    assert plain == fingerprint(frame, edits="grey", subgroups="tint", outcome="tint")
    assert plain == fingerprint(frame, attributes="spot")
    assert plain != fingerprint(frame.assign(tint=~frame["tint"]), edits="grey")
    assert plain != fingerprint(frame.assign(photo=frame["photo"].to_numpy()[::-1]), edits="grey")
