"""An audit that is told nothing finds what a model responds to, and where it errs."""

import json

import numpy as np
import pandas as pd
import pytest

from naim_ray.data import synth
from tests.support.boxes import audit

pytestmark = pytest.mark.long


def has_spot(images, rows):
    return [float((np.asarray(image) @ [1, -1, -1] > 220).sum() > 30) for image in images]


def test_a_shortcut_is_found_and_an_edit_confirms_it(marked):
    found = audit(has_spot, marked.frame, traits=True, autoencoder=marked.encoder)
    first = found.record["responds_to"][0]
    assert first["confirmed"] and abs(first["effect"]) == pytest.approx(1, abs=0.15)
    assert first["edit"]["confirms"] and abs(first["edit"]["effect"]) > 0.7
    assert found.verdict is None and "An edit confirms" in found.page().html()


def test_no_edit_confirms_a_trait_that_only_comes_with_a_column(marked):
    frame = marked.frame.assign(tint=marked.truth["tint"])
    found = audit(
        lambda images, rows: rows["tint"] + 0.1 * rows["x"], frame, traits=True, autoencoder=marked.encoder
    )
    first = found.record["responds_to"][0]
    assert first["confirmed"] and first["edit"]["effect"] == 0 and not first["edit"]["confirms"]


def test_the_kind_of_photo_with_larger_errors_comes_first_and_even_errors_give_none(marked, naim, tmp_path):
    rng, frame = np.random.default_rng(0), marked.frame.assign(score=marked.truth["stripes"] * 2.0)
    for spread, expected in ((1 + 3 * marked.truth["spot"], 1), (1, 0)):
        frame.assign(y=frame["score"] + spread * rng.normal(size=len(frame))).to_csv(
            tmp_path / "t.csv", index=False
        )
        flags = ("--scores", "score", "--target", "y", "--image", "photo", "--autoencoder", marked.encoder)
        status, printed = naim("audit", "--table", tmp_path / "t.csv", *flags, "--out", tmp_path / "out")
        record = json.loads((tmp_path / "out" / "audit.json").read_text())
        errs_on = [each for each in record["errs_on"] if each["confirmed"]]
        assert status == 0 and len(errs_on) == expected and record["responds_to"][0]["confirmed"], printed
        if expected:
            assert errs_on[0]["low"] < 3 * np.sqrt(2 / np.pi) < errs_on[0]["high"]


def test_a_decoder_changes_one_attribute_against_the_reconstruction(tiny):
    def across(images, rows):
        return synth.square_centres(np.stack(images))[:, 0]

    frame = pd.read_csv(tiny.table).assign(photo=lambda own: f"{tiny.folder}/" + own["image"])
    options = {
        "autoencoder": tiny.autoencoder,
        "attributes": ["right", "low"],
        "generated_rows": 32,
        "threshold": 5,
    }
    right, low = audit(across, frame, **options).record["edits"].values()
    assert right["low"] > 0 and abs(low["effect"]) < right["effect"] / 3
    assert (right["verdict"] == "pass") == (right["shown"] >= 0.5)


def test_attributes_from_words_need_no_model(tiny, naim, planted_reader, tmp_path):
    frame = pd.read_csv(tiny.table).assign(image=lambda own: f"{tiny.folder}/" + own["image"])
    frame["score"] = 2.0 * frame["right"] + frame["x1"]
    (tmp_path / "words.yaml").write_text("right: [on the right, on the left]")
    shared = ("--table", tmp_path / "t.csv", "--autoencoder", tiny.autoencoder)
    for checked, status in ((0, 4), (200, 3)):
        frame.assign(right=frame["right"].where(frame.index < checked)).to_csv(
            tmp_path / "t.csv", index=False
        )
        assert (
            naim("directions", *shared, "--words", tmp_path / "words.yaml", "--out", tmp_path / "d.json")[0]
            == 0
        )
        flags = ("--directions", tmp_path / "d.json", "--threshold", 1, "--set", "traits.enabled=false")
        assert naim("audit", *shared, "--scores", "score", *flags, "--out", tmp_path / "out")[0] == status
    gap = json.loads((tmp_path / "out" / "audit.json").read_text())["attributes"]["right"]["gap"]
    assert gap["evidence"] == "checks" and gap["low"] < 2 < gap["high"]
