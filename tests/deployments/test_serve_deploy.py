"""deployments/serve.yaml, deployed by `serve deploy` on three local nodes, two of them with a logical GPU."""

import contextlib
import re
import secrets
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest
import yaml

from benchmarks.service_rig import free_port, wait_for
from naim_ray.client import Client
from tests.support.ray import ray_head

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def cluster(tiny, tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("cluster"), secrets.token_hex()
    port = free_port()
    config = yaml.safe_load((Path(__file__).parents[2] / "deployments" / "serve.yaml").read_text())
    config["proxy_location"] = "HeadOnly"  # the nodes share one machine's ports
    config["http_options"] |= {"host": "127.0.0.1", "port": port}
    args = config["applications"][0]["args"]
    args |= {"directions": None, "state": str(folder / "state"), "roots": [], "schedules": []}
    args["predictor"] |= {"min_replicas": 1, "max_replicas": 1, "cpus": 1}
    args["decoder"] |= {
        "max_replicas": 2,
        "cpus": 1,
        "device": "auto",
        "upscale_seconds": 1,
        "downscale_seconds": 5,
    }
    with contextlib.ExitStack() as stack:
        tokens = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token, "NAIM_TOKEN": token}
        ray = stack.enter_context(ray_head(cpus=2, jobs=True, environment=tokens))
        for _ in range(2):
            ray.add_node(cpus=2, gpus=1)

        def get(url):
            return httpx.get(url, headers={"Authorization": f"Bearer {token}"}, timeout=60)

        def status():
            response = get(f"{ray.dashboard}/api/serve/applications/")
            return response.json()["applications"]["naim"]

        def deploy(model):
            args["model"] = str(model)
            (folder / "serve.yaml").write_text(yaml.safe_dump(config))
            command = ["serve", "deploy", folder / "serve.yaml", f"--address={ray.dashboard}"]
            subprocess.run(command, env=ray.environment, check=True)

        deploy(tiny.model)
        wait_for(lambda: status()["status"] == "RUNNING", 300)
        row = pd.read_csv(tiny.table).iloc[0].to_dict()
        row["image"] = Path(tiny.table).parent / row["image"]
        url = f"http://127.0.0.1:{port}"
        client = stack.enter_context(Client(url, token, retries=0, timeout=400))
        yield SimpleNamespace(
            client=client,
            row=row,
            deploy=deploy,
            status=status,
            url=url,
            metrics=lambda: get(f"{url}/metrics").text,
        )


def test_two_gateways_count_together_and_need_the_token(cluster):
    for _ in range(40):
        cluster.client.predict([cluster.row])
    wait_for(
        lambda: (
            'naim_requests_total{method="POST",route="/v1/predict",status="200"} 40.0' in cluster.metrics()
        ),
        30,
    )
    assert 'naim_replicas{deployment="gateway"} 2.0' in cluster.metrics()
    assert httpx.get(f"{cluster.url}/v1/model").status_code == 401


@pytest.mark.slow
def test_a_burst_takes_decoders_from_zero_to_two_and_back(cluster):
    def decoders():
        return float(re.search(r'naim_replicas{deployment="decoder"} (\S+)', cluster.metrics())[1])

    def keep_drawing():
        for _ in range(2000):
            assert len(cluster.client.interpolate(*[cluster.row["image"]] * 2, steps=16)["frames"]) == 16
            if over.is_set():
                return

    over = threading.Event()
    assert decoders() == 0
    with ThreadPoolExecutor(5) as threads:
        burst = [threads.submit(keep_drawing) for _ in range(5)]
        try:
            wait_for(lambda: decoders() >= 2, 400)
        finally:
            over.set()
    assert [each.exception() for each in burst] == [None] * 5
    wait_for(lambda: not cluster.status()["deployments"]["Decoder"]["replicas"], 240)
    assert decoders() == 0


@pytest.mark.slow
def test_deploying_a_damaged_model_fails_while_the_old_one_serves_on(cluster, tiny, tmp_path):
    before = cluster.client.predict([cluster.row])
    damaged = shutil.copytree(tiny.other_model, tmp_path / "damaged")
    next(damaged.rglob("additive.safetensors")).unlink()
    cluster.deploy(damaged)
    wait_for(lambda: "additive.safetensors is missing" in cluster.status()["message"])
    assert cluster.client.predict([cluster.row]) == before


@pytest.mark.slow
def test_deploying_a_new_model_fails_no_request(cluster, tiny):
    named = [cluster.client.predict([cluster.row])["model"]]
    cluster.deploy(tiny.other_model)

    def replaced():
        named.extend(cluster.client.predict([cluster.row])["model"] for _ in range(3))
        return cluster.status()["status"] == "RUNNING" and named[-1] != named[0]

    wait_for(replaced, 300)
    assert len(set(named)) == 2
