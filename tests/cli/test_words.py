"""From a file of words, through the page of checks in a real browser, to an audit."""

import json

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from naim_ray import InputError, NAIMRegressor, load
from naim_ray.analysis.audit.phrases import phrases_of
from tests.support.browser import chromium

pytestmark = pytest.mark.long
NAME = "</script> right"


@pytest.fixture
def folder(tiny, tmp_path, monkeypatch, planted_reader):
    frame = pd.read_csv(tiny.table)
    frame = frame.assign(image=[str(tiny.folder / name) for name in frame["image"]])
    frame.drop(columns="right").to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "words.yaml").write_text(f"{NAME}: [on the right, on the left]\n")
    monkeypatch.chdir(tmp_path)
    return frame


def audited(naim, tiny, *flags):
    status, printed = naim(
        "directions", tiny.model, "--table", "t.csv", "--words", "words.yaml", *flags, "--out", "d.json"
    )
    assert status == 0, printed
    settings = ("--threshold", 5, "--set", "audit.filmstrips=false", "--out", "audit")
    status, more = naim("audit", tiny.model, "--table", "t.csv", "--directions", "d.json", *settings)
    with open("audit/audit.json") as file:
        return status, printed + more, json.load(file)["attributes"][NAME]


def test_checks_made_with_one_key_a_photo_turn_an_exploratory_audit_into_one_that_can_pass(
    naim, tiny, folder, tmp_path
):
    status, printed, found = audited(naim, tiny)
    assert status == 4 and found["exploratory"] and "model-labelled" in printed
    assert "naim label" in (tmp_path / "audit/report.html").read_text()

    def make_page(count, *flags):
        flags = ("--table", "t.csv", "--words", "words.yaml", "--count", count, *flags, "--out", "page.html")
        assert naim("label", tiny.model, *flags)[0] == 0
        tab = browser.new_page(viewport={"width": 360, "height": 700})
        tab.on("dialog", lambda dialog: dialog.accept())
        tab.goto((tmp_path / "page.html").as_uri())
        return tab

    with chromium() as browser:
        tab = make_page(80)
        expect(tab.locator("h1")).to_have_text(f"{NAME}?")
        rows = [each["row"] for each in json.loads(tab.text_content("#content"))["record"]["photos"]]
        keys = ["y" if folder["right"][row - 2] else "n" for row in rows]
        for key in ("u", "ArrowLeft", *keys[:30]):
            tab.keyboard.press(key)
        tab.reload()
        expect(tab.locator("#place")).to_have_text("Photo 31 of 80")
        for key in (*keys[30:69], "u"):
            tab.keyboard.press(key)
        with tab.expect_download() as saving:
            tab.keyboard.press("s")
        saving.value.save_as("checks.json")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        expect(make_page(120, "--checks", "checks.json").locator("#place")).to_have_text("Photo 71 of 120")

    status, printed, found = audited(naim, tiny, "--checks", "checks.json")
    assert status == 0 and "among 69 checked photos" in printed and not found["exploratory"]
    gap = found["gap"]
    assert (gap["evidence"], gap["checked"]) == ("checks", 69) and gap["effect"] == pytest.approx(1, abs=0.15)


def test_filled_cells_are_checks_and_words_stand_beside_labelled_columns(tiny, folder):
    model, words = load(tiny.model), {"right": ["on the right", "on the left"]}
    some = folder.assign(right=folder["right"].where(folder.index % 6 == 0))
    found = model.audit(some, attributes="low", words=words, filmstrips=False).record["attributes"]
    assert found["right"]["gap"]["checked"] == 100 and found["right"]["gap"]["effect"] == pytest.approx(
        1, abs=0.15
    )
    assert found["low"]["gap"]["evidence"] == "labels" and abs(found["low"]["effect"]) < 0.2

    elsewhere = model.audit(
        folder[1::6].drop(columns="right"), directions=model.directions(some, words=words), filmstrips=False
    )
    assert elsewhere.record["attributes"]["right"]["gap"]["evidence"] == "probes"
    swapped = model.audit(some, words={"right": words["right"][::-1]}, threshold=5, filmstrips=False)
    assert swapped.verdict == "inconclusive" and "Perhaps the two are swapped" in repr(swapped)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ("", "1 to 50"),
        ("- a\n- b", "1 to 50"),
        ("hat: a hat", "two phrases"),
        ("hat: [a red, wide hat, no hat]", "in quotes"),
        ("hat: [a hat, A hat]", "the same"),
        ("hat: [a, b]\nHat: [c, d]", "twice"),
        ("hat: [a hat, no hat", "not valid YAML"),
    ],
)
def test_bad_words_are_refused_with_their_cause(tmp_path, text, why):
    (tmp_path / "w.yaml").write_text(text)
    with pytest.raises(InputError, match=why):
        phrases_of(tmp_path / "w.yaml")


def test_words_that_yaml_would_take_for_other_things_stay_words(tmp_path):
    (tmp_path / "w.yaml").write_text("no:\r\n  - yes\r\n  - 2020\r\n", encoding="utf-16")
    assert phrases_of(tmp_path / "w.yaml") == {"no": ("yes", "2020")}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_siglip_and_a_few_checks_find_a_gap_on_real_photos(shared):
    rooms = pd.read_csv(shared / "data/rooms/table.csv")[:120]
    files = [
        str(shared / "data/rooms" / name)
        for room in ("kitchen", "bedroom")
        for name in rooms[f"{room}_photo"]
    ]
    frame, is_kitchen = pd.DataFrame({"photo": files, "x": np.arange(240) % 7}), np.arange(240) < 120
    y = is_kitchen + np.random.default_rng(0).normal(0, 0.3, 240)
    model = NAIMRegressor("photo", traits=False).fit(frame, y)
    frame["kitchen"] = pd.Series(is_kitchen).where(frame.index % 5 == 0)
    found = model.audit(frame, y, words={"kitchen": ["a kitchen", "a bedroom"]}).record["attributes"][
        "kitchen"
    ]
    assert found["direction"]["auc"] > 0.9 and found["gap"]["effect"] == pytest.approx(1, abs=0.2)
