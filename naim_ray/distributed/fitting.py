"""Fitting additive models on Ray Train, or in this process where that is all there is to do."""

from functools import partial

from naim_ray.additive.model import AdditiveModel
from naim_ray.distributed.capacity import WorkerResources
from naim_ray.distributed.cluster import Cluster
from naim_ray.fitting.process_group import ALONE, ProcessGroup, TorchProcessGroup
from naim_ray.fitting.stored import Fit, is_fitted, read_fit
from naim_ray.io import storage
from naim_ray.progress import Meter, Progress, say

_UNITS = 100


def _run(pending: list[tuple[Fit, str]], processes: ProcessGroup, progress: Progress) -> None:
    def overall(number: int, done: int, total: int, note: str) -> None:
        progress((number * total + done) * _UNITS // (total * len(pending)), _UNITS, note)

    for number, (fit, folder) in enumerate(pending):
        if not is_fitted(folder):  # Train restarts the whole list after a lost worker
            fit.run(folder, processes, partial(overall, number))


def _loop(pending: list[tuple[Fit, str]], device: str, progress: Progress) -> None:
    _run(pending, TorchProcessGroup(), progress)


def _workers(cluster: Cluster) -> WorkerResources:
    """A fit starts no GPU node unless the settings ask for GPUs."""
    count = cluster.config.fit_workers or 1
    return cluster.workers(count, on_gpus=cluster.gpus_for(is_short=True) >= count)


def fit_all(fits: list[Fit], cluster: Cluster) -> list[AdditiveModel]:
    folders = [storage.join(cluster.work, f"fit-{fit.fingerprint()}") for fit in fits]
    pending = [(fit, folder) for fit, folder in zip(fits, folders, strict=True) if not is_fitted(folder)]
    meter = Meter("Fitting, per cent")
    if pending and cluster.is_asked_for:
        resources = _workers(cluster)
        say(f"Fitting on {resources}.")
        from naim_ray.distributed.workers import run_on_workers

        run_on_workers(partial(_loop, pending), resources, cluster.config.max_failures, cluster.work, meter)
    elif pending:
        _run(pending, ALONE, meter)
    return [read_fit(folder) for folder in folders]
