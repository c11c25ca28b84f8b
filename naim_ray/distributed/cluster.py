"""The Ray cluster of a command, which is started only when a stage needs it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from naim_ray.cuda import cpu_only
from naim_ray.distributed.capacity import (
    LEAST_CPUS,
    Capacity,
    WorkerResources,
    launchable,
    least_asked,
    running,
)
from naim_ray.distributed.config import RayConfig
from naim_ray.distributed.session import cluster_address, ray_session
from naim_ray.distributed.tracking import Tracker
from naim_ray.errors import InputError
from naim_ray.io import storage
from naim_ray.io.parts import Task
from naim_ray.progress import say
from naim_ray.threads import cores_limited_to, machine_cores

WORTH_SECONDS, _RAYS_SHARE = 30, 1 / 3
"""Work stays in the command's process unless the idle cores would save more than a private Ray costs.

That is this many seconds, and this share of the work's time.
"""
PARTS_PER_GPU = 8
"""The fewest parts for each GPU. Fewer finish before a GPU's node has started and loaded the encoder."""

Pending = list[tuple[Any, str]]


class Cluster(contextlib.ExitStack):
    """A command's connection to Ray. The workers write to the folder `work`, and Ray's log goes to the file `log`."""

    def __init__(self, config: RayConfig, work: str, log: str | None = None) -> None:
        super().__init__()
        self.config, self.work, self._log = config, work, log
        self.is_given = bool(cluster_address(config))
        self.is_asked_for = self.is_given or bool(config.fit_workers)
        """Whether every stage is to run on Ray, however small."""
        self.may_use_gpus = 0 not in (config.gpus_per_worker, config.gpus)
        self.tracker = self.enter_context(Tracker(config, storage.name(storage.parent(work))))
        self._cores = config.cpus or machine_cores()
        self.enter_context(cores_limited_to(config.cpus))
        if not self.may_use_gpus:
            self.enter_context(cpu_only())

    @cached_property
    def capacity(self) -> Capacity:
        """Connect to Ray and return its capacity. Wait for the workers that the settings require, or refuse them."""
        log = f" Its log goes to {self._log}." if self._log else ""
        say(("Joining the Ray cluster." if self.is_given else "Starting a private Ray.") + log)
        self.enter_context(ray_session(self.config, self._log))
        asked, possible = least_asked(self.config), launchable() if self.is_given else running()
        if possible is None:  # KubeRay, or nodes that are started by other means
            self._wait_for(asked)
        capacity = max(running(), possible or Capacity(()), key=lambda each: (each.gpus, each.cpus))
        capacity.workers(asked.workers, asked.cpus, asked.on_gpus)
        if possible is not None:
            capacity.workers(self.config.fit_workers or 1, asked.cpus, on_gpus=False)
        self._refuse_unshared_folder()
        return capacity

    def connect(self) -> Capacity:
        return self.capacity

    def _wait_for(self, resources: WorkerResources) -> None:
        from naim_ray.distributed.nodes import wait_for

        wait_for(resources, self.config.wait_seconds)

    @cached_property
    def has_cuda(self) -> bool:
        """Return whether the cluster has working GPUs that may be used. This may start a GPU node."""
        if not self.may_use_gpus or not self.capacity.gpus:
            return False
        from naim_ray.distributed.nodes import problem_with_gpus

        self._wait_for(WorkerResources(1, LEAST_CPUS, on_gpus=True))
        if problem := problem_with_gpus():
            say(f"Ray counts a GPU, but {problem}. The work is done on CPUs.")
        return not problem

    def gpus_for(self, is_short: bool) -> int:
        """Return how many GPUs a stage may reserve. Short work gets only those of running nodes."""
        capacity = self.capacity
        if self.config.gpus_per_worker:
            return capacity.gpus
        gpus = (running() if is_short else capacity).gpus
        return gpus if gpus and self.has_cuda else 0

    def workers(self, count: int, on_gpus: bool) -> WorkerResources:
        """Return the resources of `count` workers, once their nodes are running."""
        capacity, now, cpus = self.capacity, running(), self.config.cpus_per_worker
        is_there = now.holds(WorkerResources(count, cpus or 1, on_gpus))
        resources = (now if is_there else capacity).workers(count, cpus, on_gpus)
        self._wait_for(resources)
        self._refuse_unshared_folder()
        return replace(resources, cuda=on_gpus and self.has_cuda)

    def _refuse_unshared_folder(self) -> None:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [node for node in ray.nodes() if node["Alive"]]
        if len(nodes) == 1:
            return
        with storage.scratch(self.work) as probe:
            storage.write_bytes(probe, b"")
            look = ray.remote(num_cpus=0)(storage.exists)
            on_each = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes)
            seen = ray.get([look.options(scheduling_strategy=place).remote(probe) for place in on_each])
        if not all(seen):
            raise InputError(
                f"{seen.count(False)} of the cluster's {len(nodes)} nodes cannot see {self.work}. "
                "Keep the data and the output on s3://, or in a folder that every node mounts."
            )

    def _on_ray_data(self, task: Task, pending: Pending, gpus: int = 0) -> Iterator[None]:
        self.connect()
        from naim_ray.distributed.mapping import on_ray_data

        return on_ray_data(task, pending, gpus, retries=self.config.max_failures)

    def _on_gpus_if_any(self, task: Task, pending: Pending) -> Iterator[None]:
        gpus = self.gpus_for(is_short=len(pending) <= PARTS_PER_GPU)
        return self._on_ray_data(task, pending, min(gpus, -(-len(pending) // PARTS_PER_GPU)))

    def _here_while_short(
        self, task: Task, pending: Pending, on_ray: Callable[[Task, Pending], Iterator[None]]
    ) -> Iterator[None]:
        """Run parts in this process, and hand the rest to Ray once the first show that it would save time."""
        started, cpu_started, done = time.monotonic(), time.process_time(), 0
        while done < len(pending) and not self.is_asked_for and "capacity" not in vars(self):
            task(*pending[done])
            done += 1
            yield
            left = len(pending) - done
            busy = (time.process_time() - cpu_started) / self._cores
            saved = (1 - _RAYS_SHARE) * (time.monotonic() - started) - busy
            if left > 1 and saved / done * left > WORTH_SECONDS:
                break
        if done < len(pending):
            yield from on_ray(task, pending[done:])

    def run(self, task: Task, pending: Pending) -> Iterator[None]:
        """Run parts on CPUs, as a `Runner`. They go to Ray Data unless starting it would cost more than it saves."""
        return self._here_while_short(task, pending, self._on_ray_data)

    def encode(self, task: Task, pending: Pending) -> Iterator[None]:
        """Run the encoder's parts as `run` does, but on GPUs if there are any."""
        return self._here_while_short(task, pending, self._on_gpus_if_any)
