"""Every chart is valid Vega-Lite, keeps users' text as text, and shows all of it."""

import io
import subprocess
import sys
from datetime import UTC, datetime

import numpy as np
import pytest
import vl_convert
from bs4 import BeautifulSoup
from PIL import Image

from naim_ray.analysis.paths.routes import Path
from naim_ray.report import charts, page, quality_charts, rendering
from naim_ray.report.audit import audit_charts
from naim_ray.report.filmstrip import path_curve
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import term_chart
from naim_ray.report.waterfalls import Steps, waterfall
from tests.support.browser import chromium

pytestmark = pytest.mark.long
ODD = [
    "<b>bold</b>",
    'a"b\\',
    "it's",
    "a.b[0]",
    "datum.x + 1",
    "__proto__",
    "constructor",
    "{x}&amp;",
    "Ünï−€",
]
LONG = "A very long name of a level that goes on and on, well past the width of any axis"
NAMES = [*ODD, LONG]
X = np.linspace(0, 1, 30)
DENSITY = {"edges": [0, 0.3, 0.6, 1], "counts": [5, 9, 2]}
MISSING = {"effect": [0.1], "low": [0.0], "high": [0.2], "count": 7}
OUTSIDE = """svg => [...svg.querySelectorAll("text")].filter((text) => {
    const [inner, outer] = [text.getBoundingClientRect(), svg.getBoundingClientRect()];
    return inner.width && (inner.left < outer.left - 1 || inner.right > outer.right + 1
        || inner.top < outer.top - 1 || inner.bottom > outer.bottom + 1);
}).map((text) => text.textContent)"""


def main_effect(name, kind, x, **more):
    effect = np.linspace(-1, 1, len(x))
    band = {"effect": [effect.tolist()], "low": [(effect - 0.2).tolist()], "high": [(effect + 0.2).tolist()]}
    return {"name": name, "kind": kind, "x": list(x), "missing": MISSING, **band, **more}


def pair(kind, *axes):
    effect = np.outer(*(np.linspace(-1, 1, len(axis["x"])) for axis in axes))
    return {"name": "a & b", "kind": kind, "axes": axes, "effect": [effect.tolist()]}


def every_chart(name):
    """One chart of each kind, with `name` wherever a user's text can stand."""
    days = 19_000 + 700 * X
    numeric = main_effect(name, "numeric", X, density=DENSITY)
    date = main_effect(name, "date", days, density={"edges": days[[0, 9, -1]], "counts": [3, 4]})
    levels = main_effect(name, "categorical", NAMES, counts=[50] * len(NAMES))
    terms = {
        "numeric": numeric,
        "date": date,
        "categorical": levels,
        "pair": pair("pair", levels, date),
        "pair of categories": pair("pair", levels, levels),
        "image_pair": pair("image_pair", numeric, numeric),
    }
    places = (main_effect(name, "numeric", first + X / 5) for first in (59.2, 18.0))
    terms["location"] = pair("location", *places) | {"near": ["1" * 20 + "0" * 10] * 30, "missing": MISSING}
    for kind in ("image", "text", "codes"):
        terms[kind] = {"name": name, "kind": kind, "density": DENSITY, "missing": MISSING}
    shifted = {"names": [name, "as they are", name], "edges": [0, 1, 2], "means": [0.5, 1, 1.5]}
    findings = [
        {"finished": datetime(2026, month, 1, tzinfo=UTC), "threshold": 0.1, "verdict": verdict}
        | {"effect": effect, "low": effect and effect - 0.05, "high": effect and effect + 0.05}
        for month, effect, verdict in ((1, 0.02, "pass"), (2, None, "inconclusive"), (3, 0.3, "fail"))
    ]
    scale, classes = Scale("log", (5.0,), name), Scale("softmax", (0.0, 0.0, 0.0), "y", (name, "b", "c"))
    three = {key: [*numeric[key], *[X.tolist()] * 2] for key in ("effect", "low", "high")} | {"missing": None}
    bins = [{"rows": 9, "predicted": x, "observed": {"value": x, "low": x - 0.1, "high": x + 0.1}} for x in X]
    curve = {"x": X, "y": X**0.5, "thresholds": 1 - X}
    return {kind: term_chart(term, scale).chart for kind, term in terms.items()} | {
        "classes": term_chart(numeric | three, classes, every_class=True).chart,
        "waterfall": waterfall(Steps([name, "b"], np.array([[0.4, -0.1]])), scale),
        "calibration": quality_charts.calibration({name: bins, "b": bins}, "y", True),
        "roc": quality_charts.roc({name: curve, "b": curve}),
        "lift": quality_charts.lift(curve, "rows", name),
        "residuals": quality_charts.residuals(X, X, name, "error"),
        "bars": charts.bars([name, name], [1, -2], name, [0, -3], [2, -1], ["one", "two"], [-1, 1]),
        "trials": charts.trials(name, np.arange(30) % 2, X, X > 0.5, X == 0, [name, "other"]),
        "recovery": charts.recovery(name, (X, X), (X, X)),
        "distributions": audit_charts.distributions(
            shifted | {"shares": [[0.8, 0.2], [0.5, 0.5], [0.3, 0.7]]}, name
        ),
        "dose": audit_charts.dose_response({"dose": X, "change": X, "axis": name}, name, 0.1),
        "path": path_curve(Path(X, X, X > 0.9, None, "none", X**2, name), name),
        "trend": audit_charts.trend(name, findings),
    }


def squeezed(text):
    return "".join(text.split())


def words(chart):
    return squeezed(BeautifulSoup(rendering.inline_svg(chart), "html.parser").get_text())


def test_every_spec_follows_the_schema():
    for chart in every_chart("size").values():
        assert chart.to_dict(validate=True) == rendering.spec(chart)


def test_users_text_is_shown_whole_and_never_evaluated():
    name = " ".join(ODD)
    for kind, chart in every_chart(name).items():
        assert squeezed(name) in words(chart) or (kind == "trend" and name in chart.description), kind
        assert "<b>" not in rendering.inline_svg(chart)
    assert not any("…" in words(chart) for chart in every_chart(LONG.upper()).values())
    shown = words(every_chart("size")["categorical"])
    assert [level for level in NAMES if squeezed(level) not in shown] == []


def test_control_characters_and_values_that_are_not_finite_still_give_a_png():
    chart = charts.bars(["a\x00\x1bb", "\ud800", ""], [1, np.nan, 0], "x\x07", [0, None, 0], [2, None, 0])
    assert Image.open(io.BytesIO(rendering.png(chart))).width > 500


def test_a_notebook_gets_a_finished_picture_and_the_chart_can_still_be_changed():
    shown = charts.bars(["a"], [1], "x").properties(title="Mine")._repr_mimebundle_()
    assert "Mine" in shown["image/svg+xml"] and "<title>a: 1</title>" in shown["text/html"]
    assert "<script" not in shown["text/html"]


def test_a_heat_map_puts_each_cell_under_its_own_labels():
    rooms, size = {"name": "room", "kind": "categorical", "x": ["a", "b"]}, main_effect("size", "numeric", X)
    term = {"kind": "pair", "axes": [rooms, size], "effect": [[(0 * X).tolist(), (2 * X - 1).tolist()]]}
    chart = term_chart(term, Scale("identity", (0.0,), "y")).chart
    labels = BeautifulSoup(rendering.inline_svg(chart), "html.parser")
    a, b = (float(labels.find("text", string=name)["transform"].split(",")[1][:-1]) for name in "ab")
    pixels = np.array(Image.open(io.BytesIO(rendering.png(chart))).convert("RGB"), int)
    red, _, blue = pixels[len(pixels) // 3].T
    assert b < a and np.argmax(blue - red) < np.argmax(red - blue) and (red - blue).max() > 100


def test_a_heat_map_labels_every_level_and_gives_its_colours_in_the_users_units():
    hours = {"name": "hour", "kind": "numeric", "x": list(range(24))}
    days = {"name": "day", "kind": "categorical", "x": [f"day {n}" for n in range(14)]}
    term = pair("pair", days, hours)
    term["effect"] = (0.4 * np.sign(term["effect"])).tolist()
    chart, caption = term_chart(term, Scale("log", (5.0,), "price"))
    shown = {each.get_text() for each in BeautifulSoup(rendering.inline_svg(chart), "html.parser")("text")}
    assert {*days["x"], "0", "5", "10", "15", "20", "+49 %", "−33 %"} <= shown and caption == ""


def test_a_thin_tail_is_cut_off_and_the_caption_says_so():
    term = main_effect("age", "numeric", range(101), density=DENSITY, bulk=[0, 30])
    chart, caption = term_chart(term, Scale("identity", (0.0,), "y"))
    assert rendering.spec(chart)["encoding"]["x"]["scale"]["domain"] == [0, 30] and "from 0 to 100" in caption


def test_a_waterfall_goes_from_the_typical_row_to_the_prediction():
    effects, scale = np.random.default_rng(0).normal(0, 0.1, (40, 1)), Scale("log", (5.0,), "claims")
    steps = Steps.of([f"x{i}" for i in range(40)], effects, scale, ("Exposure = 0.5", np.log(0.5)))
    boxes = rendering.spec(waterfall(steps, scale))["layer"][0]["data"]["values"]
    assert steps.names[-2:] == ["30 other terms", "Exposure = 0.5"]
    assert [boxes[0]["x2"], boxes[-1]["x2"]] == pytest.approx([np.exp(5), 0.5 * np.exp(5 + effects.sum())])
    assert [box["x"] for box in boxes[1:]] == [box["x2"] for box in boxes[:-1]]


def test_a_page_fits_a_phone_and_paper_cuts_no_label_and_fetches_nothing(tmp_path):
    figures = [page.figure(chart, kind) for kind, chart in every_chart(LONG).items()]
    page.write_page(str(tmp_path / "report.html"), "Charts", "", [page.Section("All", [page.grid(figures)])])
    with chromium() as browser:
        for width, media in ((360, "screen"), (700, "print"), (1200, "screen")):
            tab, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
            tab.on("request", lambda request, fetched=fetched: fetched.append(request.url))
            tab.emulate_media(media=media)
            tab.goto((tmp_path / "report.html").as_uri())
            tab.screenshot(path=tmp_path / f"{width}.png", full_page=True)
            assert [url for url in fetched if not url.startswith("data:")] == [tab.url]
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            drawn = tab.get_by_role("img").all()
            assert len(drawn) == len(figures) and min(svg.bounding_box()["width"] for svg in drawn) >= 300
            assert [text for svg in drawn for text in svg.evaluate(OUTSIDE)] == []


def test_the_interpreter_that_the_explorer_uses_draws_what_compiled_vega_draws():
    draw = """async ([spec, ast]) => {
        const { view } = await vegaEmbed(document.createElement("div"), spec, { ast, renderer: "svg" });
        return (await view.toSVG()).replace(/gradient_[0-9]+/g, "");
    }"""
    with chromium() as browser:
        tab = browser.new_page()
        tab.add_script_tag(content=vl_convert.javascript_bundle())
        for kind, chart in every_chart(LONG).items():
            interpreted, compiled = (
                tab.evaluate(draw, [rendering.spec(chart), ast]) for ast in (True, False)
            )
            assert interpreted == compiled and "NaN" not in compiled, kind


@pytest.mark.parametrize(
    "module", ["cli.predict", "estimators", "serve.http.routes", "serve.deployments.predictor"]
)
def test_prediction_loads_no_chart_library(module):
    program = f"import sys, naim_ray.{module}; assert not {{'altair', 'vl_convert'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
