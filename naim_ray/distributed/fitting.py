"""Fitting additive models on Ray Train, or in this process if no cluster was asked for."""

from functools import partial

from naim_ray.additive.model import AdditiveModel
from naim_ray.distributed.capacity import WorkerResources
from naim_ray.distributed.cluster import Cluster
from naim_ray.distributed.tracking import labelled
from naim_ray.fitting.process_group import ALONE, ProcessGroup, TorchProcessGroup
from naim_ray.fitting.stored import Fit, read_fit
from naim_ray.io import storage
from naim_ray.progress import Meter, OnLosses, Progress, say

_UNITS, _NAME = 100, len("fit-") + 6


def _run(
    pending: list[tuple[Fit, str]], processes: ProcessGroup, progress: Progress, on_losses: OnLosses
) -> None:
    def overall(number: int, done: int, total: int, note: str) -> None:
        progress((number * total + done) * _UNITS // (total * len(pending)), _UNITS, note)

    for number, (fit, folder) in enumerate(pending):
        if not fit.is_stored(folder):  # Train restarts the whole list after a lost worker
            fit.run(
                folder, processes, partial(overall, number), labelled(storage.name(folder)[:_NAME], on_losses)
            )


def _loop(pending: list[tuple[Fit, str]], device: str, progress: Progress, on_losses: OnLosses) -> None:
    _run(pending, TorchProcessGroup(), progress, on_losses)


def _workers(cluster: Cluster, fits: list[Fit]) -> WorkerResources:
    """Return the workers for `fits`. Unless the settings ask for GPUs, only networks get them, on running nodes."""
    count = cluster.config.fit_workers or 1
    wants_gpus = bool(cluster.config.gpus_per_worker) or any(fit.may_train_networks for fit in fits)
    return cluster.workers(count, on_gpus=wants_gpus and cluster.gpus_for(is_short=True) >= count)


def fit_all(fits: list[Fit], cluster: Cluster) -> list[AdditiveModel]:
    folders = [storage.join(cluster.work, fit.folder_name) for fit in fits]
    pending = [(fit, folder) for fit, folder in zip(fits, folders, strict=True) if not fit.is_stored(folder)]
    meter = Meter("Fitting, per cent")
    if pending and cluster.is_asked_for:
        resources = _workers(cluster, [fit for fit, _ in pending])
        say(f"Fitting on {resources}.")
        from naim_ray.distributed.workers import run_on_workers

        run_on_workers(partial(_loop, pending), resources, cluster, meter)
    elif pending:
        _run(pending, ALONE, meter, cluster.tracker)
    return [read_fit(folder) for folder in folders]
