"""Logical GPUs: Ray schedules them like real ones, and torch cannot compute on them."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.service_rig import wait_for
from naim_ray.encoders.measurements import MEASUREMENTS
from naim_ray.io.parts import read_part
from tests.support.processes import end, marked
from tests.support.ray import ray_head

pytestmark = pytest.mark.long
ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_a_job_waits_for_gpu_nodes_works_on_them_and_outlives_a_killed_worker(tiny, tmp_path):
    run, log, mark = tmp_path / "run", tmp_path / "log", str(tmp_path / "node")
    job = ["python", ROOT / "jobs/train.py", "--table", tiny.table, "--target", "y", "--image", "image"]
    job += ["--features", "x1,x2,x3", "--out", run]
    for setting in (
        "autoencoder.preset=tiny",
        "ray.gpus_per_worker=1",
        "traits.enabled=false",
        "report.photos=false",
    ):
        job += ["--set", setting]

    def worker():
        assert driver.poll() is None, log.read_text()
        titles = {
            each: " ".join(each.cmdline()) for each in marked(mark) if each.status() != psutil.STATUS_ZOMBIE
        }
        return next((each for each, title in titles.items() if title.startswith("ray::RayTrainWorker")), None)

    with ray_head(cpus=1, jobs=True) as cluster, open(log, "w") as printed:
        command = ["ray", "job", "submit", "--address", cluster.dashboard, "--", *job]
        environment = cluster.environment | {"PYTHONUNBUFFERED": "1"}
        driver = subprocess.Popen(command, env=environment, stdout=printed, stderr=printed)
        try:
            wait_for(lambda: "Waiting for nodes to join, for 1 GPU worker" in log.read_text(), 120)
            cluster.add_node(cpus=2, gpus=1, environment={"MARK": mark, "CUDA_VISIBLE_DEVICES": "99"})
            wait_for(lambda: "Fitting" in log.read_text() or "Pretraining" in log.read_text(), 300)
            wait_for(worker, 300, every=0.05).kill()
            assert driver.wait(600) == 0, log.read_text()
        finally:
            end(driver)
    said = log.read_text()
    assert "px, on 1 GPU worker" in said and "Fitting on 1 GPU worker" in said
    assert "Ray counts a GPU, but torch finds no CUDA device" in said
    codes = np.concatenate(
        [read_part(str(part))["code"] for part in sorted(run.glob("work/codes-*/*.parquet"))]
    )
    assert codes.shape == (600, len(MEASUREMENTS) + 8) and np.isfinite(codes).all()


def test_a_gpu_that_torch_cannot_use_is_left_alone_and_no_cpu_task_opens_one(tmp_path):
    program = """
import pathlib, sys
from naim_ray.distributed.cluster import Cluster, RayConfig
from naim_ray.cuda import auto_provider
with Cluster(RayConfig(gpus=1, cpus=1, fit_workers=1), sys.argv[1]) as cluster:
    print(cluster.gpus_for(is_short=False))
    list(cluster.encode(lambda _, path: pathlib.Path(path).write_text(auto_provider()), [(0, sys.argv[1] + "/p")]))
"""
    hidden = ["env", "CUDA_VISIBLE_DEVICES=99"]
    done = subprocess.run([*hidden, sys.executable, "-c", program, tmp_path], capture_output=True, text=True)
    assert done.stdout == "0\n" and "The work is done on CPUs" in done.stderr, done.stderr
    assert (tmp_path / "p").read_text() == "cpu"
