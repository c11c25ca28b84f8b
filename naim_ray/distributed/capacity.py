"""The resources of a cluster, and the workers that fit in them."""

import os
from dataclasses import dataclass

import yaml

from naim_ray.distributed.config import RayConfig
from naim_ray.errors import InputError

LAUNCHER_CONFIG = "~/ray_bootstrap_config.yaml"
"""`ray up` leaves a cluster's config here on its head. Ray has no API that lists the nodes it could start."""
LEAST_CPUS = 0.5
"""The fewest CPUs that a worker reserves, so that two workers can share a core."""


@dataclass(frozen=True)
class WorkerResources:
    workers: int
    cpus: float
    """The CPUs of each worker."""
    on_gpus: bool = False
    """Whether each worker reserves a GPU."""
    cuda: bool = False
    """Whether torch is known to work on those GPUs."""

    def __str__(self) -> str:
        return f"{self.workers} {'GPU' if self.on_gpus else 'CPU'} worker{'s' if self.workers > 1 else ''}"

    @property
    def bundles(self) -> list[dict[str, float]]:
        return [{"CPU": self.cpus} | ({"GPU": 1} if self.on_gpus else {})] * self.workers


@dataclass(frozen=True)
class NodeKind:
    cpus: float
    gpus: float
    count: int
    """The most nodes of this kind, counting those that an autoscaler could start."""


@dataclass(frozen=True)
class Capacity:
    kinds: tuple[NodeKind, ...]

    @property
    def gpus(self) -> int:
        return int(sum(kind.gpus * kind.count for kind in self.kinds))

    @property
    def cpus(self) -> float:
        return sum(kind.cpus * kind.count for kind in self.kinds)

    def _most_workers(self, cpus: float, on_gpus: bool) -> int:
        fitting = (min(k.cpus // cpus, k.gpus) if on_gpus else k.cpus // cpus for k in self.kinds)
        return int(sum(each * kind.count for each, kind in zip(fitting, self.kinds, strict=True)))

    def holds(self, wanted: WorkerResources) -> bool:
        return self._most_workers(wanted.cpus, wanted.on_gpus) >= wanted.workers

    def workers(self, count: int, cpus: float | None, on_gpus: bool) -> WorkerResources:
        """Return the resources of `count` workers. Without `cpus`, each gets the most whole cores that fit."""
        if cpus is None:
            largest = int(max(kind.cpus for kind in self.kinds))
            fitting = (each for each in range(largest, 0, -1) if self._most_workers(each, on_gpus) >= count)
            cpus = next(fitting, LEAST_CPUS)
        if (room := self._most_workers(cpus, on_gpus)) < count:
            raise InputError(
                f"{count} workers with {cpus:g} CPUs{' and a GPU' if on_gpus else ''} each were asked for, "
                f"but the cluster holds no more than {room}: it has at most {self.cpus:g} CPUs and "
                f"{self.gpus} GPUs. Lower ray.workers, ray.fit_workers, ray.cpus_per_worker or "
                "ray.gpus_per_worker."
            )
        return WorkerResources(count, cpus, on_gpus)


def least_asked(config: RayConfig) -> WorkerResources:
    """Return the workers that the settings require, in the stage that needs the most."""
    count = max(config.workers or 1, config.fit_workers or 1)
    if config.gpus_per_worker:  # a fit with more workers than pretraining runs on CPUs
        count = config.workers or count
    return WorkerResources(count, config.cpus_per_worker or LEAST_CPUS, bool(config.gpus_per_worker))


def _kind(resources: dict[str, float], count: int) -> NodeKind:
    return NodeKind(resources.get("CPU", 0), resources.get("GPU", 0), count)


def running() -> Capacity:
    """Return the capacity of the live nodes of the cluster that this process is connected to."""
    import ray

    return Capacity(tuple(_kind(node["Resources"], 1) for node in ray.nodes() if node["Alive"]))


def launchable() -> Capacity | None:
    """Return the capacity of a `ray up` cluster with every node started, or None if this is not its head."""
    if not os.path.isfile(path := os.path.expanduser(LAUNCHER_CONFIG)):
        return None
    with open(path, "rb") as file:
        config = yaml.safe_load(file) or {}
    most, kinds = config.get("max_workers", 0), []
    for name, kind in config.get("available_node_types", {}).items():
        is_head = name == config.get("head_node_type")
        count = int(is_head) + min(most, kind.get("max_workers", 0 if is_head else most))
        kinds.append(_kind(kind.get("resources", {}), count))
    return Capacity(tuple(kinds)) if kinds else None
