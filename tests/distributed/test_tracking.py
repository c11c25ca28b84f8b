import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from benchmarks.service_rig import free_port, wait_for
from tests.support.processes import end
from tests.support.trackers import scalars

pytestmark = pytest.mark.long


def test_a_fit_without_ray_has_its_losses_tracked(naim, tiny, tmp_path):
    data = ("--table", tiny.table, "--target", "y", "--features", "x1,x2,x3", "--out", tmp_path / "run")
    assert naim("train", *data, "--set", f"ray.tensorboard={tmp_path}/board")[0] == 0
    ((name, losses),) = scalars(tmp_path / "board").items()
    assert name.endswith("/validation_loss") and list(losses) == [1, 2, 3]


def test_an_event_file_that_cannot_grow_is_given_up_and_the_work_goes_on(tmp_path):
    program = """
import resource, sys
from naim_ray.distributed.tracking import RayConfig, Tracker
with Tracker(RayConfig(tensorboard=sys.argv[1]), "run") as tracker:
    tracker(0, {"loss": 1.0}, None)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    for step in range(1, 2000):
        tracker(step, {"loss": 1.0}, None)
"""
    done = subprocess.run(
        [sys.executable, "-Bc", program, tmp_path], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and done.stderr.count("TensorBoard gets no more losses") == 1


def test_an_mlflow_server_that_does_not_answer_is_refused_before_any_work(naim, tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    data = ("--table", tiny.table, "--target", "y", "--features", "x1", "--out", tmp_path)
    status, printed = naim("train", *data, "--set", f"ray.mlflow=http://127.0.0.1:{free_port()}")
    assert status == 2 and "Setting ray.mlflow" in printed and not (tmp_path / "work").exists()


def test_a_loss_is_among_rays_metrics(head, tmp_path):
    program = """
import signal, sys
from naim_ray.distributed.cluster import Cluster, RayConfig
with Cluster(RayConfig(), sys.argv[1] + "/houses/work") as cluster:
    cluster.connect()
    cluster.tracker(10, {"pretraining/diffusion": 0.25}, None)
    signal.pause()
"""
    driver = subprocess.Popen([sys.executable, "-c", program, tmp_path], env=head.driver_environment)

    def lines():
        token = {"Authorization": f"Bearer {Path(head.home, '.ray/auth_token').read_text()}"}
        text = httpx.get(f"{head.metrics}/metrics", headers=token).text
        return [
            line for line in text.splitlines() if line.startswith("ray_naim_loss{") and 'run="houses"' in line
        ]

    try:
        (line,) = wait_for(lines, 90, every=0.5)
    finally:
        end(driver)
    assert 'loss="pretraining/diffusion"' in line and line.endswith(" 0.25")
