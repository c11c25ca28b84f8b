"""A service with no model audits other people's, on a schedule and on request."""

import shutil
from pathlib import Path

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.service_rig import naim_serve, wait_for
from naim_ray.client import Client, ServiceError
from naim_ray.errors import InputError
from naim_ray.serve.config import ServeConfig
from tests.serve.explorer import open_view
from tests.support.boxes import write_photos

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def auditor(tmp_path_factory):
    folder, root = tmp_path_factory.mktemp("auditor"), tmp_path_factory.mktemp("tables")
    frame = write_photos(root, 120)
    frame.assign(rating=np.where(frame["shop"] == "a", 1, frame["id"] % 8 == 1)).to_csv(
        root / "t.csv", index=False
    )
    (folder / "box.py").write_text(
        "import numpy\ndef score(images, rows): return [numpy.mean(i) / 100 for i in images]"
    )
    shutil.copytree(Path(__file__).parent / "stored" / "schedules", folder / "state" / "schedules")
    schedule = {"name": "yearly", "cron": "0 0 1 1 *", "table": root / "t.csv", "system": "vendor"}
    policy = {"edits": ["brightness"], "attributes": ["shop"], "cut_off": 1, "threshold": 0.1}
    settings = {
        "roots": [root],
        "systems": {
            "vendor": {"spec": f"{folder}/box.py:score", "version": "v2", "traits": {"enabled": False}}
        },
        "schedules": [schedule | {"audit": policy}],
    }
    with naim_serve(None, folder, settings) as server, Client(server.url) as client:
        job = client.wait(wait_for(lambda: list(client.jobs()))[0]["id"], 300)
        assert job["state"] == "done", job["error"]
        server.client = client
        yield server


def test_a_schedule_audits_a_system_and_reports_to_prometheus(auditor):
    [audit] = auditor.client.audits("yearly")
    assert (audit["verdict"], audit["system"], audit["model"][:3]) == (
        "fail",
        "the function score in box.py",
        "v2 ",
    )
    assert audit["edits"]["brightness"]["effect"] == pytest.approx(0.3, rel=0.05)
    metrics = httpx.get(f"{auditor.url}/metrics").text
    assert 'naim_audit_verdict{attribute="brightness",schedule="yearly",verdict="fail"} 1.0' in metrics
    assert (
        'naim_audit_outcome{schedule="yearly",verdict="fail"} 1.0' in metrics
        and "naim_state_readable 1.0" in metrics
    )
    assert (
        'naim_audit_impact_ratio{attribute="shop"' in metrics and 'naim_audit_gap{attribute="shop"' in metrics
    )


@pytest.mark.parametrize(
    "request_",
    [
        {"system": "box.py:score"},
        {"system": "http://127.0.0.1:9/score"},
        {"scorer": {"spec": "box.py:score"}},
        {"audit": {"scores": "rating", "spec": "box.py:score"}},
        {"audit": {"scores": "rating", "edits": ["blur"]}},
        {},
    ],
)
def test_a_request_names_no_code_and_no_host(auditor, request_):
    with pytest.raises(ServiceError) as refused:
        auditor.client.submit("audit", "t.csv", **request_)
    assert refused.value.status == 422


def test_the_routes_of_a_model_say_that_there_is_none(auditor):
    assert httpx.get(f"{auditor.url}/healthz").json()["model"] is None
    for ask in (auditor.client.model, auditor.client.rollback, lambda: auditor.client.predict([{"x": 1}])):
        with pytest.raises(ServiceError, match="has no model"):
            ask()
    assert auditor.client.systems() == [{"name": "vendor", "version": "v2", "is_callable": True}]


def test_the_explorer_starts_an_audit_and_filters_the_history(auditor, browser, tmp_path):
    page, errors = browser.new_page(viewport={"width": 1150, "height": 850}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(auditor.url)
    expect(page.locator("nav a:visible")).to_have_text(["Jobs", "Audits", "API"])
    form = open_view(page, "Jobs")
    expect(form.get_by_label("System")).to_have_value("vendor")
    form.get_by_label("Table").fill("t.csv")
    for label, text in {"Column of scores": "rating", "Attributes": "shop"}.items():
        form.get_by_role("textbox", name=label).fill(text)
    form.get_by_role("button", name="Start").click()
    wait_for(lambda: len(list(auditor.client.audits())) == 2)
    page.screenshot(path=tmp_path / "jobs.png", full_page=True)
    rows = (view := open_view(page, "Audits")).locator(".history tbody tr")
    expect(rows).to_have_count(2)
    expect(rows.first).to_contain_text("shop (gap in scores): -0.75")
    expect(rows.first).to_contain_text("shop (lowest impact ratio): 0.25")
    expect(view.locator(".trends svg")).to_have_count(3, timeout=60_000)
    page.screenshot(path=tmp_path / "audits.png", full_page=True)
    view.get_by_label("Show").select_option("yearly")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("the function score in box.py, version v2")
    expect(rows).to_contain_text("t.csv")
    page.close()
    assert errors == []


def test_the_settings_hold_no_password_and_no_unknown_system():
    with pytest.raises(InputError, match="may hold no password") as refused:
        ServeConfig.parse({"systems": {"vendor": {"spec": "https://ann:secret@vendor.example"}}})
    assert "secret" not in str(refused.value)
    with pytest.raises(InputError, match=r"names a system that serve\.systems lacks"):
        ServeConfig.parse(
            {"schedules": [{"name": "a", "cron": "0 0 * * *", "table": "t.csv", "system": "b"}]}
        )
