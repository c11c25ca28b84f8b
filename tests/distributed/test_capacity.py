import shutil
import time
from pathlib import Path

import pytest

from naim_ray.autoencoder.config import AutoencoderConfig
from naim_ray.autoencoder.presets import resolve
from naim_ray.cuda import auto_provider
from naim_ray.distributed import cluster as clusters
from naim_ray.distributed.capacity import Capacity, NodeKind, WorkerResources, launchable
from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.pretraining import workers_for
from naim_ray.errors import InputError

AUTOSCALED = Capacity((NodeKind(cpus=4, gpus=0, count=1), NodeKind(cpus=16, gpus=2, count=3)))


def test_each_gpu_worker_gets_a_share_of_its_nodes_cores():
    assert AUTOSCALED.workers(6, None, on_gpus=True) == WorkerResources(workers=6, cpus=8, on_gpus=True)


@pytest.mark.parametrize(("count", "cpus"), [(7, None), (1, 20)])
def test_workers_that_fit_on_no_set_of_nodes_are_refused(count, cpus):
    with pytest.raises(InputError, match="holds no more than"):
        AUTOSCALED.workers(count, cpus, on_gpus=True)


@pytest.fixture
def aws(tmp_path, monkeypatch):
    """Imitate the head of cluster.yaml with no worker running, whose nodes start at once and have working GPUs."""
    shutil.copy(Path(__file__).parents[2] / "cluster.yaml", tmp_path / "ray_bootstrap_config.yaml")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(clusters, "running", lambda: Capacity((NodeKind(6, 0, 1),)))
    cluster = clusters.Cluster(RayConfig(address="auto"), str(tmp_path))
    vars(cluster).update(capacity=launchable(), has_cuda=True, _wait_for=id, _refuse_unshared_folder=int)
    return cluster


@pytest.mark.parametrize(
    ("preset", "wanted"),
    [("demo", "1 CPU worker"), ("gpu-64", "4 GPU workers"), ("gpu-128", "8 GPU workers")],
)
def test_a_run_asks_an_autoscaler_for_the_gpus_that_it_can_use(aws, preset, wanted):
    assert (aws.capacity.gpus, aws.capacity.cpus) == (8, 6 + 8 * 8 + 4 * 16)
    assert str(workers_for(resolve(AutoencoderConfig(preset=preset), gpus=0), aws)) == wanted


@pytest.mark.parametrize(("worth", "here"), [(60, 10), (0.05, 1)])
def test_only_work_that_proves_long_moves_to_a_private_ray(tmp_path, monkeypatch, worth, here):
    monkeypatch.setattr(clusters, "WORTH_SECONDS", worth)
    cluster, done = clusters.Cluster(RayConfig(), str(tmp_path)), []
    cluster._on_ray_data = lambda task, pending: iter(pending)
    steps = list(cluster.run(lambda item, _: done.append(time.sleep(0.01)), [(n, "") for n in range(10)]))
    assert (len(steps), len(done)) == (10, here)


def test_long_work_that_keeps_the_cores_busy_needs_no_ray(tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "WORTH_SECONDS", 0.05)
    monkeypatch.setattr(clusters.time, "process_time", time.monotonic)
    with clusters.Cluster(RayConfig(cpus=1), str(tmp_path)) as cluster:
        cluster._on_ray_data, done = lambda task, pending: iter(pending), []
        list(cluster.run(lambda item, _: done.append(time.sleep(0.01)), [(n, "") for n in range(10)]))
    assert len(done) == 10


def test_with_no_gpus_allowed_the_command_itself_opens_none(tmp_path):
    with clusters.Cluster(RayConfig(gpus=0), str(tmp_path)):
        assert auto_provider() == "cpu"
    assert auto_provider() == "auto"
