"""In a real browser, a report answers what a reader asks of it: on a screen, on a phone and on paper."""

import base64
import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from naim_ray import NAIMRegressor, load
from naim_ray.report import rendering, term_sections
from naim_ray.report.filmstrip import path_chart
from tests.support.browser import chromium

A4 = 680  # pixels between the margins
CUT_OFF = "cells => cells.filter((cell) => cell.getBoundingClientRect().right > innerWidth + 1).length"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def opened(browser, tmp_path):
    def open_page(result, width=1200, media="screen"):
        result.save(file := tmp_path / "page.html")
        tab = browser.new_page(viewport={"width": width, "height": 900})
        tab.emulate_media(media=media)
        tab.goto(file.as_uri())
        return tab

    return open_page


@pytest.fixture(scope="module")
def homes():
    """The commonest city has a middling price. The most expensive one is small, and its name is HTML."""
    rng = np.random.default_rng(0)
    worth = pd.Series(np.linspace(-0.4, 0.4, 41), [*(f"Town {n}" for n in range(40)), "<i>Dear</i>"])
    city = rng.permutation([*worth.index.repeat(25), *["Town 20"] * 500])
    X = pd.DataFrame({"city": city, "area": rng.uniform(50, 150, len(city))})
    log_price = 12 + worth[city].to_numpy() + (X["area"] - 100) / 100 + rng.normal(0, 0.01, len(city))
    y = pd.Series(np.exp(log_price), name="price")
    model = NAIMRegressor(log_target=True).fit(X, y)
    return SimpleNamespace(X=X, y=y, model=model, report=model.report())


@pytest.fixture(scope="module")
def squares(tiny):
    X = pd.read_csv(tiny.table)
    X = X.assign(
        image=[str(tiny.folder / name) for name in X["image"]], shop=[f"shop {n % 19}" for n in X.index]
    )
    X.loc[0, "shop"] = "a lone shop"
    return SimpleNamespace(X=X, model=load(tiny.model))


def test_every_level_can_be_found_with_its_value_in_per_cent_or_on_the_link_scale(homes, opened):
    tab = opened(homes.report)
    tab.get_by_text("All 41 levels of city").click()
    rows = tab.locator("details tbody tr:visible")
    expect(rows).to_have_count(41)
    tab.get_by_role("searchbox").fill("dear")
    expect(rows).to_have_count(1)
    name, rank, value = rows.locator("td").all_inner_texts()[:3]
    assert (name, rank) == ("<i>Dear</i>", "1") and float(value.removesuffix(" %")) == pytest.approx(
        49, abs=1
    )
    tab.get_by_label("Link scale").check()
    assert float(rows.locator("td").all_inner_texts()[2]) == pytest.approx(0.4, abs=0.01)
    expect(tab.get_by_text("effect on log price").first).to_be_visible()


def test_pointing_at_a_curve_or_a_bar_reads_out_its_value(homes, opened):
    tab, readout = opened(homes.report), "#readout"
    tab.locator('.in-units path[aria-label^="area "]').last.hover()
    area, change = re.match(r"area ([\d.]+): \+([\d.]+) %", tab.inner_text(readout)).groups()
    assert float(change) == pytest.approx(100 * np.expm1((float(area) - homes.X["area"].mean()) / 100), abs=1)
    tab.locator('.in-units path[aria-label^="<i>Dear"]').hover()
    expect(tab.locator(readout)).to_contain_text("<i>Dear</i>, 25 rows: +4")
    tab.locator("h1").hover()
    expect(tab.locator(readout)).to_be_hidden()


@pytest.mark.parametrize("in_a_notebook", [False, True])
def test_a_report_opens_with_its_findings_and_contents_that_lead_to_its_sections(
    homes, browser, tmp_path, in_a_notebook
):
    report = homes.model.report(X=homes.X, rows=[0])
    (file := tmp_path / "page.html").write_text(
        report._repr_html_() if in_a_notebook else report.html(), "utf-8-sig"
    )
    (tab := browser.new_page()).goto(file.as_uri())
    shown = tab.frame_locator("iframe") if in_a_notebook else tab
    expect(shown.locator("#findings")).to_contain_text(
        re.compile(r"leading terms are: area \(\d\d %\) and city")
    )
    expect(shown.locator("nav a")).to_have_text([section.title for section in report.sections])
    expect(shown.get_by_role("heading", name="The data")).not_to_be_in_viewport()
    shown.get_by_role("link", name="The data").click()
    expect(shown.get_by_role("heading", name="The data")).to_be_in_viewport()


def test_the_baseline_is_stated_and_is_the_typical_rows_prediction(homes):
    typical = re.search(r"Its predicted price is ([\d,]+)\.", homes.report.html())[1]
    assert float(typical.replace(",", "")) == pytest.approx(np.exp(homes.model.intercept_), abs=1)


def test_a_report_draws_only_the_most_important_terms_and_lists_the_others(tiny, monkeypatch):
    monkeypatch.setattr(term_sections, "_MOST_EFFECTS", 2)
    shown = load(tiny.plain_model).plot().html()
    assert shown.count("<svg") == 2 and "effects that are not drawn: 1," in shown and "<td>x2</td>" in shown


def test_a_rows_page_shows_its_own_photo_and_nothing_of_any_other_row(squares, opened):
    row = squares.X.loc[7]
    tab = opened(found := squares.model.explain(row), width=360)
    assert found.table["prediction"].iloc[-1] == pytest.approx(squares.model.predict(squares.X.loc[[7]])[0])
    (photo,) = (each.get_attribute("src") for each in tab.locator("img").all())
    shown = Image.open(io.BytesIO(base64.b64decode(photo.partition(",")[2]))).resize((16, 16))
    assert np.abs(np.array(shown, int) - np.array(Image.open(row["image"]).convert("RGB"))).mean() < 4
    assert set(re.findall(r"Row \d+", tab.content())) == {"Row 7"}
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_audit_could_be_filed(squares, tiny, opened):
    def audit(**settings):
        return squares.model.audit(squares.X, directions=tiny.directions, filmstrips=False, **settings)

    failed = audit(threshold=0.3, subgroups="shop")
    tab = opened(failed, A4, "print")
    text, banner = tab.inner_text("body"), tab.locator("p.verdict")
    assert banner.inner_text().startswith("✘ Failed on the model's effect") and "naim remedy" in text
    assert all(
        part in text for part in (failed.record["data"]["fingerprint"], "Calibrated directions", "UTC")
    )
    assert all(shop in text for shop in squares.X["shop"].unique()) and "no interval" in text
    assert not re.search(r"plausibly (\S+) to \1\)", text)
    assert tab.locator("th, td").evaluate_all(CUT_OFF) == 0
    red = banner.evaluate("node => getComputedStyle(node).color")

    passed = opened(audit(thresholds={"right": 5}, judge="gap"), width=360)
    said = (banner := passed.locator("p.verdict")).inner_text()
    assert (
        said.startswith("✔ Passed on the gap")
        and "Not judged: low, for lack of a threshold; what the model" in said
    )
    assert banner.evaluate("node => getComputedStyle(node).color") != red
    assert passed.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_inconclusive_audit_says_what_would_settle_it(squares, tiny):
    def audit(threshold):
        return squares.model.audit(
            squares.X, attributes="right", directions=tiny.directions, threshold=threshold, filmstrips=False
        )

    effect, high = audit(None).findings.loc["right", ["effect", "high"]]
    found = audit(effect + 0.51 * (high - effect))
    assert found.verdict == "inconclusive" and "about 3.9 times the rows" in found.page().html()


def test_an_evaluation_by_subgroup_fits_paper(homes, opened):
    tab = opened(
        homes.model.evaluate(homes.X.assign(area=homes.X["area"] + 0.01), homes.y, by="area"), A4, "print"
    )
    assert tab.locator("th, td").count() > 40 and tab.locator("th, td").evaluate_all(CUT_OFF) == 0


@pytest.mark.parametrize("steps", [2, 14, 15, 40])
def test_a_filmstrip_shows_both_ends(squares, steps):
    strip = squares.model.interpolate(*squares.X["image"][:2], steps)
    spec = rendering.spec(path_chart(strip.model, strip.route, strip.path))
    frames = spec["hconcat"][0]["vconcat"][1]["data"]["values"]
    assert [(each["x"] + each["x2"]) / 2 for each in (frames[0], frames[-1])] == pytest.approx([0, 1])
