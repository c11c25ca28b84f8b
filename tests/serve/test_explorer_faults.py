"""What the explorer shows when things go wrong or change, and the choices that it offers."""

import base64
import io
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from naim_ray.analysis.audit.record import read_audit, write_audit
from naim_ray.serve.jobs import audit_store
from naim_ray.serve.jobs.audit_store import AuditStore
from naim_ray.serve.jobs.store import JobStore, now
from naim_ray.serve.releases import Releases
from tests.serve.explorer import open_view
from tests.serve.run_folders import run_folder
from tests.support.browser import QUIET

pytestmark = pytest.mark.long
STORED = Path(__file__).parent / "stored"
LISTED = {"next": None, "unreadable": []}
MARKS = """(svg, selector) => [...svg.querySelectorAll(selector)].map((mark) => {
    const { x, y, width, height } = mark.getBoundingClientRect();
    return { x: x + width / 2, y: y + height / 2, height, shape: mark.getAttribute("d") };
}).sort((a, b) => a.x - b.x)"""
WATCH_TEXT = """() => {
    const { prototype } = CanvasRenderingContext2D, { fillText } = prototype;
    window.written = [];
    prototype.fillText = function (text, ...rest) { written.push(text); fillText.call(this, text, ...rest); };
}"""


@pytest.fixture
def opening():
    """Open on a phone, where `page` checks that nothing scrolls sideways, and on a view that is quick to build."""
    return "photo", 360


def sign_in(page, token):
    page.get_by_label("token").fill(token)
    page.keyboard.press("Enter")


def test_a_prediction_never_stands_beside_other_inputs(page, data):
    view = open_view(page, "Predict")
    answer, x1, button = (
        view.locator(".answer"),
        page.get_by_label("x1"),
        view.get_by_role("button", name="Predict"),
    )
    for change in (
        lambda: x1.fill("0.5"),
        lambda: view.locator("[type=file]").set_input_files(data.photos[0]),
    ):
        button.click()
        expect(answer.locator(".headline")).to_be_in_viewport()
        change()
        expect(answer).to_have_text("The inputs have changed. Press Predict again.")

    held = []
    page.route("**/v1/predict", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/predict"):
        button.click()
    x1.fill("0.6")
    held[0].continue_()
    expect(button).to_have_attribute("aria-disabled", "false")
    expect(answer).to_have_text("The inputs have changed. Press Predict again.")

    button.click()
    expect(answer.locator(".headline")).to_be_visible()
    page.route("**/v1/predict", lambda route: route.fulfill(status=503))
    button.click()
    expect(page.locator("#problem")).to_contain_text("503")
    expect(answer).to_have_text("There is no answer for these inputs.")


def test_a_number_field_shows_its_range_and_refuses_a_comma(page, client):
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request.post_data_json))
    open_view(page, "Predict")
    x1, (low, high) = page.get_by_label("x1"), client.model()["ranges"]["x1"]
    expect(x1).to_have_accessible_description(f"Training range: {low:.6g} to {high:.6g}")
    for typed, said in (
        ("2,5", "A comma could mean"),
        ("0x10", "Write a number"),
        ("2.5", "Outside the training"),
    ):
        x1.clear()
        x1.press_sequentially(typed)
        expect(x1).to_have_accessible_description(re.compile(said))
        x1.press("Enter")
    expect(page.locator(".warnings")).to_contain_text("far outside its training range")
    assert [body["rows"][0]["x1"] for body in sent if "rows" in body] == [2.5]

    open_view(page, "Jobs")
    page.get_by_label("Kind").select_option("audit")
    page.get_by_label("Threshold").press_sequentially("0,05")
    assert "comma" in page.get_by_label("Threshold").evaluate("field => field.validationMessage")


def test_a_service_that_stops_answering_is_announced_until_it_is_back(page):
    [job] = JobStore(str(STORED)).all()
    running = job.model_dump(mode="json") | {"state": "running", "finished": None}
    page.route("**/v1/jobs?*", lambda route: route.fulfill(json={"jobs": [running], **LISTED}), times=1)
    open_view(page, "Jobs")
    state = page.locator(".running")
    expect(state).to_be_visible()
    page.context.set_offline(True)
    expect(page.locator("#stale")).to_contain_text(re.compile("does not answer.*stale.* UTC"))
    assert "when last seen" in state.evaluate("node => getComputedStyle(node, '::after').content")
    page.get_by_label("Table, under").fill("half typed")
    page.get_by_role("link", name="Traits").click()
    expect(page.locator("#problem")).to_contain_text("does not answer")

    page.context.set_offline(False)
    expect(page.locator("[data-view=traits] img").first).to_be_visible()
    expect(page.locator("#banners")).to_have_text("")
    expect(page.get_by_label("Table, under")).to_have_value("half typed")


def test_a_roll_rebuilds_the_views_with_the_run_folders_directions(page, client, data, tiny):
    open_view(page, "Image paths")
    expect(page.get_by_label("Towards")).to_contain_text("the attribute right")
    open_view(page, "Effects")
    before = page.locator(".chart svg").first.text_content()
    rolled = client.roll(run_folder(data.root / "run", tiny.other_model, tiny.directions, ["east", "south"]))
    try:
        assert "run/directions.json" in rolled["directions_note"]
        expect(page.locator("#news")).to_contain_text(f"model {data.other} in place of {data.first}")
        expect(page.locator("#about")).to_contain_text(data.other)
        assert page.locator(".chart svg").first.text_content() != before
        open_view(page, "Image paths")
        expect(page.get_by_label("Towards")).to_contain_text("the attribute east")
    finally:
        client.rollback()


def test_a_wrong_token_is_named_and_forgotten_and_signing_out_leaves_nothing(page, service):
    page.get_by_role("button", name="Sign out").click()
    assert page.locator("main").inner_html() == page.locator("#about").inner_text() == ""
    assert page.evaluate("sessionStorage.length") == 0 and page.get_by_label("token").input_value() == ""
    for wrong in ("wrong", f"{service.token[:7]}…"):
        sign_in(page, wrong)
        expect(page.locator("#refused")).to_have_text("That is not this service's token.")
        assert page.evaluate("sessionStorage.length") == 0
    sign_in(page, service.token)
    expect(page.locator("#about")).to_contain_text("predicts y")
    page.evaluate("sessionStorage.setItem('token', 'the one before…')")
    page.get_by_role("link", name="Jobs").click()
    expect(page.locator("#refused")).to_contain_text("no longer accepts")


def test_a_report_opens_in_a_tab_that_cannot_reach_the_token(page, service, scheduled_audit):
    open_view(page, "Jobs")
    with page.expect_popup() as opened:
        page.get_by_role("row", name="yearly").get_by_role("link", name="report.html").click()
    report = opened.value
    expect(report.locator("body")).to_contain_text("right")
    assert f"{scheduled_audit['id']}/files/report.html?" in report.url and service.token not in report.url
    assert report.evaluate("[window.origin, window.opener]") == ["null", None]
    assert report.evaluate("() => { try { sessionStorage } catch (e) { return e.name } }") == "SecurityError"
    assert httpx.get(report.url.replace("report.html", "audit.json")).status_code == 401


def test_each_schedule_shows_its_next_due_time_and_how_its_last_run_went(page, client, scheduled_audit):
    yearly, lost = client.schedules()
    assert yearly["last_run"]["id"] == scheduled_audit["id"]
    page.route("**/v1/audits?*", lambda route: route.fulfill(json={"audits": [], **LISTED}))
    open_view(page, "Audits")
    rows = page.locator(".schedules tbody tr")
    expect(rows.first).to_contain_text(f"{datetime.now(UTC).year + 1}-01-01 00:00:00 UTC")
    expect(rows.first).to_contain_text(re.compile(f"verdict: . {scheduled_audit['verdict']}"))
    expect(rows.last).to_contain_text(re.compile("failed to run.*There is no table at .*<i>gone.csv"))
    expect(rows.last).to_contain_text(f"{lost['next_due'][:4]}-01-01 18:00:00 UTC")  # 03:00 in Tokyo
    assert page.locator("main i").count() == 0


def history(folder, findings, finished=()):
    """Return a listing of audits of a model of log price, as the service stores and reads them."""
    [job], audits = JobStore(str(STORED)).all(), AuditStore(str(folder / "state"))
    record = read_audit(STORED / "audits" / job.id) | {"link": "log", "target": "price"}
    shutil.copy(STORED / "audits" / job.id / "report.html", folder)
    for index, finding in enumerate(findings):
        own = record | {"verdict": finding["verdict"], "attributes": {"right": finding}}
        write_audit(folder, own)
        with mock.patch.object(audit_store, "now", return_value=finished[index] if finished else now()):
            audits.add(job.model_copy(update={"id": f"{job.id[:-1]}{index}"}), str(folder), own)
    return {"audits": [each.model_dump(mode="json") for each in audits.all()], **LISTED}


def test_each_audit_is_drawn_against_its_own_threshold_and_judged_figure(page, tmp_path):
    same, gap = {"effect": 0.2, "low": 0.18, "high": 0.22}, {"effect": 0.01, "low": 0.0, "high": 0.02}
    by_gap = same | {"judged": "gap", "threshold": 0.05, "verdict": "pass"}
    listed = history(
        tmp_path,
        [
            same | {"threshold": 0.1, "verdict": "fail"},
            same | {"threshold": 0.4, "verdict": "pass"},
            {"threshold": 0.3, "verdict": "inconclusive"},
            by_gap | {"gap": gap | {"scale": "link", "outcome": "price"}},
            by_gap | {"gap": gap | {"scale": "outcome", "outcome": "nights"}},
        ],
    )
    page.route("**/v1/audits?*", lambda route: route.fulfill(json=listed))
    open_view(page, "Audits")
    expect(page.locator(".trends svg")).to_have_count(3)
    effects, price_gap, nights_gap = page.locator(".trends svg").all()

    def inside(svg):
        dots, boxes = (
            svg.evaluate(MARKS, f".role-mark.mark-{kind} path:not([aria-label])")
            for kind in ("symbol", "rect")
        )
        assert len({dot["shape"] for dot in dots}) == len(dots)
        return [abs(dot["y"] - box["y"]) < box["height"] / 2 for dot, box in zip(dots, boxes, strict=False)]

    assert (inside(effects), inside(price_gap)) == ([False, True], [True])
    for words in ("no figure: inconclusive", "fail", "+22 %", "(UTC)"):
        expect(effects).to_contain_text(words)
    effects.locator("path[aria-label]").first.hover()
    expect(page.locator("#readout")).to_contain_text(
        "+22 % (+20 % to +25 %); threshold −9.5 % to +11 %; fail"
    )
    expect(price_gap).to_contain_text("gap in outcomes")
    assert "%" in price_gap.text_content() and "%" not in nights_gap.text_content()
    rows, finished = page.locator(".history tbody tr"), listed["audits"][-1]["finished"]
    expect(rows.first).to_contain_text("+0.01 in nights")
    expect(rows.last).to_contain_text("+22 % in price (+20 % to +25 %); threshold -9.5 % to +11 %")
    expect(rows.last).to_contain_text(f"{finished[:10]} {finished[11:19]} UTC")
    expect(effects).to_contain_text(finished[11:16])


def test_a_filmstrip_is_reversed_made_stronger_and_saved_with_its_curve(page, client, data, tmp_path):
    def draw():
        with page.expect_response(re.compile("manipulate|interpolate")) as answer:
            page.get_by_role("button", name="Draw").click()
        return answer.value.json()

    open_view(page, "Image paths")
    page.get_by_label("From:").set_input_files(data.photos[0])
    page.get_by_label("To: a second").set_input_files(data.photos[1])
    page.get_by_label("Steps").fill("3")
    page.get_by_label("Reverse").check()
    there = client.interpolate(*data.photos[:2], steps=3, frames=False)["effect"]
    assert draw()["effect"] == pytest.approx(there[::-1], abs=1e-5)

    page.get_by_label("Towards").select_option("right")
    page.get_by_label("Strength").fill("2")
    path, along = draw(), client.manipulate(data.photos[0], "right", steps=2, frames=False)["effect"]
    assert path["t"] == [0, -1, -2] and (path["effect"][1] - along[0]) * (along[1] - along[0]) < 0
    expect(page.locator("[data-view=paths] svg")).to_contain_text("Change in right")
    expect(page.locator("output")).to_contain_text("At 0,")
    expect(page.get_by_role("slider")).to_have_value("2")

    with page.expect_download() as download:
        page.get_by_role("button", name="Save as PNG").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    saved = np.array(Image.open(file, formats=["PNG"]).convert("RGB"), int)
    assert (saved[:-400] == (0x21, 0x66, 0xAC)).all(axis=2).sum() > 2000  # the curve's blue
    frames = [Image.open(io.BytesIO(base64.b64decode(each))).convert("RGB") for each in path["frames"]]
    wanted = np.array([frame.resize((320, 320), Image.Resampling.BILINEAR) for frame in frames[::-1]], int)
    for index, left in enumerate(saved.shape[1] // 2 - 160 + 328 * np.arange(-1, 2)):
        shown = saved[-442:-122, left : left + 320]
        assert np.abs(wanted - shown).mean(axis=(1, 2, 3)).argmin() == index


def test_a_job_takes_an_offered_table_and_options_and_an_audit_shows_its_verdict(
    page, client, scheduled_audit
):
    def row_of(job):
        return page.get_by_role("row").filter(has=page.locator(f"[data-key='{job['id']}']"))

    def start():
        with page.expect_response(lambda response: response.url.endswith("/v1/jobs")) as answer:
            page.get_by_role("button", name="Start").click()
        return answer.value.json()

    open_view(page, "Jobs")
    expect(page.locator("datalist option[value='short.csv']")).to_be_attached()
    page.get_by_label("Table, under").fill("short.csv")
    page.get_by_label("Format").select_option("csv")
    page.get_by_label("columns to keep").fill("line, owner")
    page.get_by_label("Prediction interval").select_option("0.8")
    predicting = start()
    page.get_by_label("Kind").select_option("audit")
    page.get_by_label("Threshold").fill("0.001")
    page.get_by_label("Applies to").select_option("gap")
    page.get_by_label("mirror").check()
    assert client.cancel(start()["id"])["request"]["audit"] == {
        "threshold": 0.001,
        "judge": "gap",
        "edits": ["mirror"],
    }

    expect(row_of(scheduled_audit).locator(".fail")).to_contain_text("fail")
    assert row_of(scheduled_audit).locator(".done").count() == 0
    with page.expect_download() as download:
        row_of(predicting).get_by_role("link", name="predictions.csv").click()
    assert list(pd.read_csv(download.value.path()))[:5] == ["line", "owner", "prediction", "low", "high"]


def test_without_directions_each_view_that_needs_them_says_why_and_how(page, client, tiny, tmp_path):
    run = run_folder(tmp_path / "<i>run", tiny.model, tiny.directions, encoder_id="another")
    release = Releases(str(tmp_path / "state")).install(str(run), None)
    model = client.model() | {"attributes": [], "directions": None, "directions_note": release.note}
    page.route("**/v1/model", lambda route: route.fulfill(json=model))
    page.reload()
    why = re.compile("<i>run/directions.json is not used.*another encoder.*naim directions MODEL")
    for name in ("Image paths", "Jobs", "Audits"):
        expect(open_view(page, name)).to_contain_text(why)


def test_the_other_views_fit_a_phone_too(page, client, data):
    model = client.model() | {"target": "a_name_without_any_space_" * 4}
    page.route("**/v1/model", lambda route: route.fulfill(json=model))
    page.reload()
    for name, button, drawn in (
        ("One photo", "Explain", ".map img"),
        ("Traits", None, "img"),
        ("Effects", None, "svg"),
        ("Predict", "Predict", "svg"),
    ):
        view = open_view(page, name)
        if button:
            view.locator("[type=file]").set_input_files(data.photos[0])
            view.get_by_role("button", name=button, exact=True).click()
        expect(view.locator(drawn).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name


def test_a_job_with_warnings_shows_them(page, client, data):
    data.frame.head(5).assign(x1=99).to_csv(data.root / "far.csv", index=False)
    job = client.wait(client.submit("predict", "far.csv")["id"], 300)
    open_view(page, "Jobs")
    row = page.get_by_role("row").filter(has=page.locator(f"[data-key='{job['id']}']"))
    expect(row).to_contain_text(re.compile("done, with . warning.*far outside its training range"))


def test_a_trend_ends_on_the_audit_that_finished_last(page, tmp_path):
    same = {"effect": 0.2, "low": 0.18, "high": 0.22, "threshold": 0.3}
    why = "The change lies beyond the threshold where shop is east."
    findings = [same | {"verdict": "fail", "reason": why}, same | {"verdict": "pass"}]
    listed = history(tmp_path, findings, finished=[datetime(2099, 1, 1, tzinfo=UTC), now()])
    listed["audits"][0] |= {"notices": ["A column is empty."]}
    page.route("**/v1/audits?*", lambda route: route.fulfill(json=listed))
    open_view(page, "Audits")
    expect(page.locator(".trends svg path[aria-label]").last).to_have_attribute(
        "aria-label", re.compile("^2099.*fail$")
    )
    expect(page.locator(".history tbody tr").first).to_contain_text(
        re.compile(f"2099.*{why}.*column is empty")
    )


def test_a_saved_strip_of_real_photos_gives_each_its_own_effect(page, data):
    one_photo = {"frames": [data.rows[0]["image"]] * 3, "reencoded_effect": [0.25] * 3, "shown": 0}
    path = {
        "model": "m",
        "axis": "t",
        "t": [0, 0.5, 1],
        "effect": [-1, 0, 1],
        "far_from_training": [False] * 3,
    }
    path |= one_photo | {"frame_kind": "nearest real photos"}
    page.route("**/v1/interpolate", lambda route: route.fulfill(json=path))
    open_view(page, "Image paths")
    for label in ("From:", "To: a second"):
        page.get_by_label(label).set_input_files(data.photos[0])
    page.get_by_role("button", name="Draw").click()
    expect(page.locator("output")).to_contain_text("is −1. For the picture shown, it is +0.25.")
    page.evaluate(WATCH_TEXT)
    with page.expect_download():
        page.get_by_role("button", name="Save as PNG").click()
    assert page.evaluate("written")[-7:-1] == ["at 0", "+0.25", "at 0.5", "+0.25", "at 1", "+0.25"]


@pytest.mark.parametrize("kept", ["answers", "the whole page"])
def test_back_after_signing_out_shows_nothing(browser, service, kept):
    """Going back, a browser reuses stored answers without asking, or restores the page as it was left."""
    ignored = ["--disable-back-forward-cache"] if kept == "the whole page" else []
    own = browser.browser_type.launch(
        executable_path=shutil.which("chromium"), args=QUIET.split(), ignore_default_args=ignored
    )
    with own:
        page = own.new_page()
        page.goto(f"{service.url}/#predict")
        sign_in(page, service.token)
        expect(page.get_by_label("x1")).to_be_visible()
        page.goto(f"{service.url}/?again")
        page.get_by_role("button", name="Sign out").click()
        # The browser itself goes back, since a script that did so could lose its page before it had answered.
        devtools = page.context.new_cdp_session(page)
        history = devtools.send("Page.getNavigationHistory")
        earlier = history["entries"][history["currentIndex"] - 1]
        devtools.send("Page.navigateToHistoryEntry", {"entryId": earlier["id"]})
        # A bare expression is compiled again at each poll, which the page's security policy forbids.
        locked = "() => location.hash === '#predict' && document.getElementById('login')?.hidden === false"
        page.wait_for_function(locked, polling=100)
        assert page.evaluate("document.querySelector('main').innerHTML") == ""
