import base64

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from naim_ray.bundle import store
from naim_ray.estimators import NAIMRegressor
from naim_ray.fitting.terms import describe
from naim_ray.report import rendering
from naim_ray.report.numbers import number
from naim_ray.report.scales import Scale
from naim_ray.report.term_charts import term_chart
from tests.serve.explorer import draw_locally

DROP = """async ([zone, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(bytes)], "photo.png", { type: "image/png" }));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("node => node === document.activeElement"):
            return
    pytest.fail(f"The keyboard cannot reach {target}.")


def open_view(page, name):
    tab_to(page, page.get_by_role("link", name=name, exact=True))
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name=name, exact=True)).to_have_attribute("aria-current", "page")


def test_every_kind_of_effect_can_be_browsed_by_keyboard(page, client, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(600), "<b>room": rng.choice(["flat", "house", "boat"], 600)})
    frame["listed"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, 600), "D")
    y = frame["size"] * (frame["<b>room"] == "boat") + frame["listed"].dt.year + rng.normal(0, 0.05, 600)
    model, more = client.model(), describe(NAIMRegressor(pairs=1).fit(frame, y).model_.additive)
    terms = model["effects"]["terms"] = sorted(
        model["effects"]["terms"] + more["terms"], key=lambda t: -t["importance"]
    )
    model["columns"] += [
        {"name": term["name"], "kind": term["kind"], "levels": term["x"]}
        for term in more["terms"]
        if "x" in term
    ]
    assert {"numeric", "categorical", "date", "pair", "image"} <= {term["kind"] for term in terms}
    draw_locally(page, model)
    page.reload()
    for index, term in enumerate(terms):
        tab_to(page, page.locator(".shares button").nth(index))
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=term["name"], exact=True)).to_be_visible()
        expect(page.locator(".chart svg")).to_be_visible()
        assert "NaN" not in page.locator(".chart svg").inner_html() and page.locator("main b").count() == 0
        if term["name"] == "<b>room":
            tops = {
                name: page.locator("svg").get_by_text(name, exact=True).bounding_box()["y"]
                for name in frame["<b>room"].unique()
            }
            assert min(tops, key=tops.get) == "boat"  # the highest effect leads
        page.screenshot(path=tmp_path / f"{term['kind']}.png")


def test_a_typed_row_and_a_dropped_photo_give_a_waterfall_beside_the_photo(page, client, data):
    open_view(page, "Predict")
    row = {column["name"]: None for column in client.model()["columns"]} | {"image": data.rows[0]["image"]}
    for name in ("x1", "x2", "x3"):
        tab_to(page, page.get_by_label(name, exact=True))
        page.keyboard.type("0.25")
        row[name] = 0.25
    page.evaluate(DROP, [page.locator(".drop").element_handle(), list(base64.b64decode(row["image"]))])
    page.keyboard.press("Enter")
    [expected] = client.predict([row], interval=0.8)["predictions"]
    assert float(page.locator(".headline strong").inner_text()) == pytest.approx(
        expected["prediction"], rel=1e-3
    )
    expect(page.locator(".finding:visible")).to_have_text(
        f"80 % prediction interval: {expected['low']:.4g} to {expected['high']:.4g}"
    )
    page.get_by_text("Every step").click()
    shown = page.locator(".values tr", has=page.get_by_text("image", exact=True)).locator("td").nth(1)
    expect(shown).to_have_text(number(expected["effects"]["image"], sign=True))
    expect(page.locator(".answer svg")).to_contain_text("x3 = 0.25")
    expect(page.locator(".answer details").last.locator("tbody tr")).to_have_count(
        len(client.model()["traits"])
    )
    chart, photo = page.locator(".answer svg").bounding_box(), page.get_by_alt_text("This row's image")
    assert photo.get_attribute("src").endswith(row["image"])
    assert photo.bounding_box()["x"] >= chart["x"] + chart["width"]


def test_the_slider_moves_between_two_photos_and_along_an_attribute(page, client, data):
    open_view(page, "Image paths")
    page.get_by_label("From:").set_input_files(data.photos[0])
    page.get_by_label("To: a second").set_input_files(data.photos[1])
    for towards, path in (
        ("", client.interpolate(*data.photos[:2], steps=9)),
        ("right", client.manipulate(data.photos[0], "right", steps=9, strength=None)),
    ):
        page.get_by_label("Towards").select_option(value=towards)
        page.get_by_role("button", name="Draw").press("Enter")
        expect(page.locator("svg:visible")).to_contain_text(path["axis"][:30])
        ring = page.locator("svg:visible path[stroke='#22262b']")
        start = ring.bounding_box()["x"]
        tab_to(page, page.get_by_role("slider"))
        page.keyboard.press("End")
        page.keyboard.press("ArrowLeft")
        expect(page.locator("output")).to_contain_text(number(path["effect"][-2], sign=True))
        assert ring.bounding_box()["x"] > start + 200
        assert (
            page.locator(".frame")
            .get_attribute("src")
            .endswith(base64.b64encode(path["frames"][-2]).decode())
        )


def test_a_job_is_followed_to_its_end_and_its_text_stays_text(page, data):
    (data.root / "<i>markup.csv").write_text("a,b\n1,2\n")
    open_view(page, "Jobs")
    page.get_by_label("Table, under").fill("<i>markup.csv")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row").nth(1)).to_contain_text("<i>markup.csv has no column")
    assert page.locator("main i").count() == 0


def test_cancel_pressed_just_after_a_job_has_finished_keeps_its_results(page, client):
    job = client.wait(client.submit("predict", "short.csv")["id"], 300)
    stale = {"jobs": [job | {"state": "running", "finished": None}], "next": None, "unreadable": []}
    page.route("**/v1/jobs?*", lambda route: route.fulfill(json=stale))
    open_view(page, "Jobs")
    with page.expect_response(lambda response: response.request.method != "GET"):
        page.get_by_role("button", name="Cancel").click()
    assert client.job(job["id"]) == job and client.download(job["id"], "predictions.parquet")


def test_audits_are_shown_as_a_trend_with_their_reports(page, scheduled_audit):
    open_view(page, "Audits")
    expect(page.get_by_role("img", name="The effect of right, yearly over time")).to_be_visible()
    with page.expect_popup() as opened:
        page.get_by_role("row", name="yearly").get_by_role("link").click()
    expect(opened.value.locator("body")).to_contain_text("right")


def test_the_reference_lists_every_route_and_tries_one_with_the_token(page, http):
    page.get_by_role("link", name="API").click()
    routes = sum(map(len, http.get("/openapi.json").json()["paths"].values()))
    expect(page.locator(".opblock")).to_have_count(routes)
    page.locator(".opblock-get [data-path='/v1/jobs']").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("unreadable")


def test_the_pages_policy_allows_no_inline_or_compiled_script(http):
    for path in ("/", "/docs"):
        policy = http.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'self';") and "script-src" not in policy


def test_a_chart_is_the_reports_own_and_a_wrong_request_says_why(http, tiny):
    model = store.load(tiny.model)
    term = next(each for each in describe(model.additive)["terms"] if each["name"] == "x1")
    expected = rendering.spec(term_chart(term, Scale.of(model)).chart)
    assert http.post("/v1/charts", json={"kind": "term", "name": "x1"}).json()["spec"] == expected
    uneven = {"kind": "path", "axis": "t", "t": [0, 1], "effect": [0, 1, 2], "far_from_training": []}
    for body, status, why in (
        ({"kind": "term", "name": "imag"}, 404, 'mean "image"'),
        ({"kind": "term", "name": "x1", "output": "top"}, 422, "no such class"),
        ({"kind": "waterfall", "effects": {"x1": {"top": 1}}}, 422, "each must be one number"),
        (uneven, 422, "one length"),
    ):
        answer = http.post("/v1/charts", json=body)
        assert answer.status_code == status and why in answer.json()["error"]["message"]


def test_the_traits_stand_beside_their_photos(page, client):
    open_view(page, "Traits")
    listed = client.traits()["traits"]
    expect(page.locator("[data-view=traits] img")).to_have_count(18 * len(listed))
    expect(page.locator("[data-view=traits] strong").first).to_have_text(listed[0]["sentence"])


def test_an_uploaded_photo_is_explained(page, client, data):
    open_view(page, "One photo")
    page.get_by_label("Drop a photo").set_input_files(data.photos[0])
    page.get_by_role("button", name="Explain").click()
    expect(page.locator(".finding:visible")).to_have_text(client.explain(data.photos[0])["sentence"])
    assert page.locator(".map img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 640


def test_uploaded_photos_are_compared(page, client, data):
    open_view(page, "Compare photos")
    page.get_by_label("Your photo").set_input_files(data.photos[0])
    page.get_by_label("The photos to compare").set_input_files(data.photos[1:3])
    page.get_by_role("button", name="Compare", exact=True).press("Enter")
    sentences = [each["sentence"] for each in client.compare(data.photos[:3])["against"]]
    expect(page.locator("[data-view=compare] .finding")).to_have_text(sentences)
    expect(page.locator("[data-view=compare] .answer img")).to_have_count(3)


def test_two_values_of_a_column_are_compared(page, client):
    view = page.locator("section:visible")
    view.get_by_role("button", name="x1").first.click()
    view.get_by_label("From", exact=True).fill("0.2")
    view.get_by_label("To", exact=True).fill("0.8")
    view.get_by_role("button", name="Compare").click()
    expect(view.locator(".contrast .finding")).to_have_text(client.contrast("x1", 0.2, 0.8)["sentence"])
