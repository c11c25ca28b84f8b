"""Waiting for nodes, and testing their GPUs."""

import ray
from ray.util import placement_group, remove_placement_group

from naim_ray.cuda import cuda_problem
from naim_ray.distributed.capacity import WorkerResources, running
from naim_ray.errors import InputError
from naim_ray.progress import say


def wait_for(wanted: WorkerResources, seconds: float) -> None:
    """Return once running nodes could hold the workers. An autoscaler starts them for the pending reservation."""
    if running().holds(wanted):
        return
    say(f"Waiting for nodes to join, for {wanted}: up to {seconds:g} seconds (ray.wait_seconds).")
    reservation = placement_group(wanted.bundles)
    try:
        reservation.wait(seconds)
    finally:
        remove_placement_group(reservation)
    try:
        running().workers(wanted.workers, wanted.cpus, wanted.on_gpus)
    except InputError as error:
        raise InputError(f"{error} If its nodes are slow to start, raise ray.wait_seconds.") from None


def _try_cuda() -> str | None:
    return cuda_problem()


def problem_with_gpus() -> str | None:
    """Return why the cluster's GPUs do not work, or None. The test's process ends, and so frees its memory."""
    return ray.get(ray.remote(num_cpus=0, num_gpus=0.01, max_calls=1)(_try_cuda).remote())
