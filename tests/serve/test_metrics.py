import json
import re
import subprocess
from functools import partial
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.service_rig import free_port, load, wait_for
from tests.serve.answers import one_row_each
from tests.support.tools import tool

MONITORING = Path(__file__).parents[2] / "deployments" / "monitoring"


def read(http, name, **labels):
    samples = [
        each
        for family in text_string_to_metric_families(http.get("/metrics").text)
        for each in family.samples
    ]
    return sum(each.value for each in samples if each.name == name and labels.items() <= each.labels.items())


def fill_drift_window(client, data, **change):
    for _ in range(6):
        client.predict([row | change for row in data.rows])


def test_counts_are_exact_and_requests_are_batched(service, http, data):
    def counts():
        requests = read(http, "naim_requests_total", route="/v1/predict", status="200")
        names = ("naim_predictions_total", "naim_batch_rows_sum", "naim_batch_rows_count")
        return [requests, *(read(http, name) for name in names)]

    before = counts()
    sent = len(load(service.port, one_row_each(data), 32, 2, token=service.token))

    def added():
        return [now - then for now, then in zip(counts(), before, strict=True)]

    wait_for(lambda: added()[:3] == [sent] * 3, 20)
    assert added()[3] < sent / 2
    assert read(http, "naim_replicas", deployment="predictor") == 1


def test_a_callers_paths_do_not_become_labels(http):
    http.get("/some-private-path")
    assert "some-private-path" not in http.get("/metrics").text


def test_prometheus_scrapes_every_metric_that_the_dashboard_and_alerts_use(
    service, client, http, data, scheduled_audit, tmp_path
):
    fill_drift_window(client, data)
    subprocess.run([tool("promtool"), "check", "metrics"], input=http.get("/metrics").content, check=True)
    config = yaml.safe_load((MONITORING / "prometheus.yml").read_text())
    config |= {"global": {"scrape_interval": "2s"}, "rule_files": [str(MONITORING / "alerts.yml")]}
    config["scrape_configs"][0] |= {
        "authorization": {"credentials": service.token},
        "static_configs": [{"targets": [f"127.0.0.1:{service.port}"]}],
    }
    (tmp_path / "config.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{free_port()}"
    flags = {
        "config.file": tmp_path / "config.yml",
        "storage.tsdb.path": tmp_path,
        "web.listen-address": address,
    }
    panels = json.loads((MONITORING / "dashboard.json").read_text())["panels"]
    groups = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"]
    queries = [each["expr"] for panel in panels for each in panel["targets"]]
    queries += [rule["expr"] for group in groups for rule in group["rules"]]

    def query(expression):
        response = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, timeout=30)
        return response.json()["data"]["result"] if response.is_success else None

    with subprocess.Popen(
        ["prometheus", *(f"--{key}={value}" for key, value in flags.items())]
    ) as prometheus:
        try:
            [effect] = wait_for(lambda: query('naim_audit_effect{schedule="yearly", attribute="right"}'), 120)
            assert float(effect["value"][1]) == pytest.approx(
                scheduled_audit["attributes"]["right"]["effect"]
            )
            assert [each for each in queries if query(each) is None] == []
            for name in set(re.findall(r"naim_\w+", " ".join(queries))):
                wait_for(
                    partial(query, name), 60
                )  # a scrape that times out hides every series until the next
        finally:
            prometheus.terminate()
