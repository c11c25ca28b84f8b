"""One real service, with a token, answers all of this folder's quick tests."""

import base64
import shutil
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

from benchmarks.service_rig import naim_serve, wait_for
from naim_ray.bundle import store
from naim_ray.client import Client
from naim_ray.data.tables.readers import read_table
from naim_ray.workflows.executor import Executor
from naim_ray.workflows.predict import predict
from tests.support.browser import chromium

TOKEN = "a-token-for-tests"


@pytest.fixture(scope="package")
def data(tiny, tmp_path_factory):
    """Return a root folder, its table's first rows as requests, and what each model predicts for them locally."""
    root = tmp_path_factory.mktemp("root")
    shutil.copytree(tiny.images, root / Path(tiny.images).name)
    shutil.copytree(tiny.other_model, root / "other")
    frame = pd.read_csv(tiny.table).rename_axis("line").reset_index()
    frame.to_csv(root / "table.csv", index=False)
    frame.head(40).to_csv(root / "short.csv", index=False)
    local = {}
    for model in map(store.load, (tiny.model, tiny.other_model)):
        table, out = read_table(root / "short.csv", model.reading()), tmp_path_factory.mktemp("local")
        predict(model, table, str(out / "p.parquet"), Executor(str(out)), interval=0.8)
        local[model.id] = pd.read_parquet(out / "p.parquet")
    photos = [root / name for name in frame["image"].head(40)]
    rows = [
        row | {"image": base64.b64encode(photo.read_bytes()).decode()}
        for row, photo in zip(frame.head(40).to_dict("records"), photos, strict=True)
    ]
    first, other = local
    return SimpleNamespace(
        root=root, frame=frame, photos=photos, rows=rows, local=local, first=first, other=other
    )


@pytest.fixture(scope="package")
def service(tiny, data, tmp_path_factory):
    schedule = {
        "name": "yearly",
        "cron": "0 0 1 1 *",
        "table": data.root / "table.csv",
        "audit": {"threshold": 0.05},
    }
    folder = tmp_path_factory.mktemp("service")
    # As if the service had been down for years, so that the schedule catches up once.
    shutil.copytree(Path(__file__).parent / "stored" / "schedules", folder / "state" / "schedules")
    shutil.copy(folder / "state" / "schedules" / "yearly.json", folder / "state" / "schedules" / "lost.json")
    lost = {"name": "lost", "cron": "0 3 2 1 *", "timezone": "Asia/Tokyo", "table": data.root / "<i>gone.csv"}
    settings = {
        "directions": tiny.directions,
        "roots": [data.root],
        "predictor": {"max_replicas": 1, "cpus": 1},
        "decoder": {"max_replicas": 1, "cpus": 1, "batch_rows": 3},
        "limits": {"body_bytes": 1_000_000, "rows": 64, "pixels": 250_000, "steps": 12, "queued_paths": 4},
        "schedules": [schedule, lost],
    }
    with naim_serve(tiny.model, folder, settings, {"NAIM_TOKEN": TOKEN}) as server:
        server.token, server.state = TOKEN, folder / "state"
        yield server
        started = server.processes()
    assert server.process.returncode == 0
    assert not [each for each in started if each.is_running() and each.status() != "zombie"]


@pytest.fixture
def http(service):
    with httpx.Client(
        base_url=service.url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=240
    ) as client:
        yield client


@pytest.fixture
def client(service):
    with Client(service.url, TOKEN) as client:
        yield client


@pytest.fixture(scope="package")
def scheduled_audit(service):
    with Client(service.url, TOKEN) as client:
        [job] = wait_for(lambda: [job for job in client.jobs() if job["schedule"] == "yearly"])
        job = client.wait(job["id"], 300)
        assert job["state"] == "done", job["error"]
        return client.audit(job["id"])


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def opening():
    """The view that `page` starts on, and the width of its screen."""
    return "effects", 1150


@pytest.fixture
def page(browser, service, opening, tmp_path):
    """A signed-in explorer. Its last screenshot is left in the test's folder."""
    view, width = opening
    page = browser.new_page(viewport={"width": width, "height": 850}, timezone_id="America/Denver")
    errors, fetched = [], []
    page.set_default_timeout(120_000)
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security" in message.text and errors.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{service.url}/#{view}")
    page.get_by_label("token").fill(service.token)
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text("predicts y")
    yield page
    page.screenshot(path=tmp_path / "page.png", full_page=True)
    widest = page.evaluate("document.documentElement.scrollWidth")
    page.close()
    assert errors == [] and widest <= width
    assert [url for url in fetched if not url.startswith((service.url, "data:", "blob:"))] == []
